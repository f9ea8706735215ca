// Between a setting's value and the text in its box.
import { printInline } from '../yaml/print';
import { Source } from '../yaml/source';
import { Refusal } from '../yaml/splice';
import type { Shape } from './shape';

type Allowed = Pick<Shape, 'types' | 'takesWords'>;

const isExpression = (text: string) => /^(\$|\w+\(|\{\{)/.test(text);

/** Reads what was typed as the kind of value that the schema allows there. Nothing gives `undefined`. */
export function readTyped(typed: string, { types, takesWords }: Allowed): unknown {
  const text = typed.trim();
  const allows = (type: string) => !types.length || types.includes(type);
  if (!text) return undefined;
  if (isExpression(text) && allows('string')) return typed;
  const isCollection = /^[[{]/.test(text) && (allows('array') || allows('object'));
  if (isCollection || (/^".*"$/.test(text) && !types.length)) {
    const {
      value,
      faults: [fault],
    } = new Source(text);
    // A prompt may well start with a bracket.
    if (fault && types.includes('string') && !takesWords && /^\[[^{]/.test(text)) return typed;
    if (fault) throw new Refusal(`That is not valid YAML: ${fault.message}.`);
    return value;
  }
  const scalar = /^[\w.+-]+$/.test(text) ? new Source(text).value : text;
  const type = scalar === null ? 'null' : typeof scalar === 'bigint' ? 'number' : typeof scalar;
  if (type !== 'string' && scalar !== undefined && allows(type)) return scalar;
  return takesWords
    ? text
        .split(',')
        .map((item) => item.trim())
        .filter(Boolean)
    : typed;
}

export function showTyped(value: unknown, { types, takesWords }: Allowed): string {
  if (value === undefined) return '';
  if (typeof value === 'string') {
    const looksLikeData = !types.length && !isExpression(value) && value !== '';
    return looksLikeData && (/^[[{"]/.test(value) || readTyped(value, { types, takesWords }) !== value)
      ? JSON.stringify(value)
      : value;
  }
  const isWords = Array.isArray(value) && value.every((item) => typeof item === 'string' && /^[\w#.-]+$/.test(item));
  return isWords && takesWords ? value.join(', ') : printInline(value);
}
