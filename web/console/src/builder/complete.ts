// Completion of keys and values in the YAML, from the pattern language's schema.
import { fieldsOf, type Path } from '../yaml/path';
import { Source } from '../yaml/source';
import type { Shape } from './shape';

const MARK = '__cursor__';

function findMark(value: unknown, path: Path = []): Path | undefined {
  if (value === MARK) return path;
  if (typeof value !== 'object' || !value) return undefined;
  for (const [key, child] of Object.entries(value)) {
    const found = findMark(child, [...path, Array.isArray(value) ? Number(key) : key]);
    if (found) return found;
  }
  return undefined;
}

/** What may stand in place of the word from `from` to `to`. It finds the word's path by parsing with a mark there. */
export function completions(text: string, from: number, to: number, language: Shape) {
  const before = text.slice(0, from);
  const isValue = /: +$/.test(before.slice(-80));
  const hasColon = text[to] === ':';
  const { value } = new Source(
    before + (isValue ? MARK : `${MARK}: ${MARK}`) + (hasColon ? text.slice(to).replace(/.*/, '') : text.slice(to)),
  );
  const path = findMark(value);
  if (!path) return [];
  if (isValue)
    return language
      .holding(value)
      .at(path)
      .choices.map((choice) => ({ label: String(choice), type: 'enum' }));
  const shape = language.holding(value).at(path.slice(0, -1));
  return shape.keys
    .filter((key) => !(key in fieldsOf(shape.value)))
    .map((key) => ({
      label: key,
      apply: hasColon ? key : `${key}: `,
      type: 'property',
      info: shape.child(key).description,
    }));
}
