// Edits a YAML text by replacing the least of it, so that its comments and layout stay.
import { CST, isAlias, isMap, Lexer } from 'yaml';
import { isEqual, isFields, valueAt, type Path } from './path';
import { print, printItem, printPair, shift, type Style } from './print';
import { isBlock, isContainer, Source, type Collection, type Entry } from './source';

/** An edit that can't be made, with the reason in words for the user. */
export class Refusal extends Error {}

/** A value on its way into a list or mapping. `text` is its entry as it was written in block style, from column 0. */
export interface Piece {
  value: unknown;
  text?: string;
}

const splice = ({ text }: Source, from: number, to: number, insert: string) =>
  new Source(text.slice(0, from) + insert + text.slice(to));

function styleIn(source: Source, parent: Collection): Style {
  if (!parent.flow) return 'block';
  return /^\s*\{\s*"/.test(source.text) ? 'json' : 'flow';
}

function locate(source: Source, path: Path) {
  const trail = source.trail(path);
  return trail.length === path.length ? trail.at(-1) : undefined;
}

const nodeAt = (source: Source, path: Path) => (path.length ? locate(source, path)?.entry.value : source.root);

function checked(source: Source, path: Path, expected: unknown): Source {
  if (source.faults.length || !isEqual(valueAt(source.value, path), expected))
    throw new Refusal(
      'This change would break the YAML around it, such as an anchor that is in use. Make it in the YAML.',
    );
  return source;
}

/** Puts `block`, which starts in column 0, on the lines below an entry's key or dash. A comment on that line stays. */
function replaceBelow(source: Source, entry: Entry, block: string): Source {
  const indent = source.column(entry.start) + 2;
  const comment = /\s+#.*/y;
  comment.lastIndex = source.lineEnd(entry.opening) < entry.end ? entry.opening : entry.end;
  const kept = comment.exec(source.text.slice(0, source.lineEnd(comment.lastIndex)))?.[0] ?? '';
  return splice(source, entry.opening, source.lineEnd(entry.end), kept + shift(`\n${block}`, indent));
}

/** Replaces the whole value at a path that the text spells out. */
function replace(source: Source, path: Path, value: unknown): Source {
  const place = locate(source, path);
  if (!place) {
    const [from = source.text.length, to = from] = source.root?.range ?? [];
    return splice(source, from, to, `${source.startsLine(from) ? '' : '\n'}${print(value, 'block')}\n`);
  }
  const { parent, entry } = place;
  const wasFlow = isContainer(entry.value) && entry.value.flow && entry.value.items.length > 0;
  const style = styleIn(source, parent);
  let text = print(value, style === 'block' && wasFlow && typeof value === 'object' ? 'flow' : style);
  const isNested = style === 'block' && typeof value === 'object' && value !== null && !/^[[{]/.test(text);
  if (isNested && (isMap(parent) || entry.opening > entry.start + 1)) return replaceBelow(source, entry, text);
  if (!isNested && text.includes('\n')) {
    const endsInComment = source.text.slice(entry.end, source.lineEnd(entry.end)).trim();
    text = endsInComment ? print(value, 'flow') : shift(print([value], 'block').slice(2), -2);
  }
  const start = entry.value?.range?.[0] ?? entry.end;
  const inPlace = start < entry.end && (parent.flow || start < source.lineEnd(entry.opening));
  text = shift(text, source.column(entry.start) + 2);
  return inPlace ? splice(source, start, entry.end, text) : splice(source, entry.opening, entry.end, ` ${text}`);
}

/** Whether a blank line stands between the entries next to `index`, as it often does between sections and steps. */
function isAiry(source: Source, entries: Entry[], index: number): boolean {
  const later = Math.max(1, Math.min(index, entries.length - 1));
  return entries.length > 1 && source.text.slice(entries[later - 1]?.end, entries[later]?.start).includes('\n\n');
}

/** Adds the text of an entry to a collection that has at least one. */
function insertEntry(source: Source, collection: Collection, index: number, text: string): Source {
  const entries = source.entries(collection);
  const { start, end } = entries[Math.max(0, index - 1)] as Entry;
  const indent = ' '.repeat(source.column(start));
  const body = shift(text, indent.length);
  if (collection.flow) {
    const comma = source.startsLine(start) ? `,\n${source.text.slice(source.lineStart(start), start)}` : ', ';
    return index ? splice(source, end, end, comma + text) : splice(source, start, start, text + comma);
  }
  const gap = isAiry(source, entries, index) ? '\n\n' : '\n';
  if (index) return splice(source, source.lineEnd(end), source.lineEnd(end), gap + indent + body);
  const at =
    source.startsLine(start) && collection !== source.root ? source.commentsAbove(start) + indent.length : start;
  return splice(source, at, at, body + gap + indent);
}

/** Gives each alias or merged key along `path` a copy of its own, so that an edit there changes nothing else. */
function detach(source: Source, path: Path): Source {
  for (let depth = 1; depth <= path.length; depth++) {
    const prefix = path.slice(0, depth);
    const value = valueAt(source.value, prefix);
    if (value === undefined) break;
    const node = nodeAt(source, prefix);
    if (isAlias(node)) source = replace(source, prefix, value);
    else if (node === undefined) source = addPair(source, prefix, { value });
  }
  return source;
}

/** `order` lists keys as they should stand; a key that it lacks goes last. */
function addPair(source: Source, path: Path, piece: Piece, order: readonly string[] = []): Source {
  const key = String(path.at(-1));
  const parentPath = path.slice(0, -1);
  const parent = nodeAt(source, parentPath);
  if (!isMap(parent) || !parent.items.length) {
    const place = locate(source, parentPath);
    if (piece.text && place && !place.parent.flow) return replaceBelow(source, place.entry, piece.text);
    return write(source, parentPath, { [key]: piece.value }, order);
  }
  const map = parent as Collection;
  const later = order.includes(key) ? order.slice(order.indexOf(key) + 1) : [];
  const index = source.entries(map).findLastIndex((entry) => !later.includes(entry.key)) + 1;
  return insertEntry(
    source,
    map,
    index,
    (!map.flow && piece.text) || printPair(key, piece.value, styleIn(source, map)),
  );
}

function write(source: Source, path: Path, value: unknown, order?: readonly string[]): Source {
  if (!path.length || locate(source, path)) return replace(source, path, value);
  return addPair(source, path, { value }, order);
}

/** Changes only the parts of the value at `path` that differ. Mappings on the way are made; `undefined` removes. */
export function set(source: Source, path: Path, value: unknown, order?: readonly string[]): Source {
  const old = valueAt(source.value, path);
  if (isEqual(old, value)) return source;
  if (value === undefined) return remove(source, path);
  source = detach(source, path.slice(0, -1));
  const isSpelt = isContainer(nodeAt(source, path));
  if (isSpelt && isFields(old) && isFields(value) && Object.keys(old).some((key) => key in value)) {
    for (const key of new Set([...Object.keys(value), ...Object.keys(old)]))
      source = set(source, [...path, key], value[key]);
  } else if (isSpelt && Array.isArray(old) && Array.isArray(value) && old.length && value.length) {
    for (let index = old.length; index-- > value.length;) source = remove(source, [...path, index]);
    value.forEach((item, index) => {
      source = index < old.length ? set(source, [...path, index], item) : insert(source, path, index, { value: item });
    });
  } else {
    source = write(source, path, value, order);
  }
  return checked(source, path, value);
}

/** Adds a key that isn't there yet, keeping the text that it had elsewhere. */
export function add(source: Source, path: Path, piece: Piece): Source {
  return checked(addPair(detach(source, path.slice(0, -1)), path, piece), path, piece.value);
}

const tokensOf = (text: string, type: CST.TokenType) =>
  [...new Lexer().lex(text)].filter((token) => CST.tokenType(token) === type);

export const countComments = (text: string) => tokensOf(text, 'comment').length;

/** An alias means the nearest anchor above it, so taking one of two namesakes away would change it unseen. */
export function refuseNamesakes(source: Source, path: Path): void {
  const { start = 0, end = 0 } = locate(source, path)?.entry ?? {};
  const own = tokensOf(source.text.slice(start, end), 'anchor');
  const all = own.length ? tokensOf(source.text, 'anchor') : [];
  const twice = own.find((anchor) => all.indexOf(anchor) !== all.lastIndexOf(anchor));
  if (twice) throw new Refusal(`The anchor ${twice} is defined more than once. Make this change in the YAML.`);
}

/** Adds an item to the list at `path`, which is made if it isn't there. */
export function insert(source: Source, path: Path, index: number, piece: Piece, order?: readonly string[]): Source {
  source = detach(source, path);
  if (!Array.isArray(valueAt(source.value, path))) source = write(source, path, [], order);
  const place = locate(source, path);
  const list = place?.entry.value;
  if (!place || !isContainer(list)) return checked(source, path, [piece.value]);
  const item = piece.text ?? printItem(piece.value);
  if (list.flow && !place.parent.flow && piece.text && countComments(piece.text)) {
    // A list in brackets has no room for comments, so it becomes a block.
    const items = source.entries(list).map(({ start, end }) => `- ${source.text.slice(start, end)}`);
    source = replaceBelow(source, place.entry, items.toSpliced(index, 0, item).join('\n'));
  } else if (list.items.length)
    source = insertEntry(source, list, index, list.flow ? print(piece.value, styleIn(source, list)) : item);
  else if (place.parent.flow || typeof piece.value !== 'object') source = replace(source, path, [piece.value]);
  else source = replaceBelow(source, place.entry, item);
  return checked(source, [...path, index], piece.value);
}

/** The lines of a block entry. An item takes the comments above it along; so does a key, unless it opens the file. */
function linesOf(source: Source, { start, end }: Entry): [number, number] {
  return [source.commentsAbove(start) || source.lineStart(start), source.lineEnd(end)];
}

export function copy(source: Source, path: Path): Piece {
  const value = valueAt(source.value, path);
  const place = locate(source, path);
  if (!place || place.parent.flow) return { value };
  const { start } = place.entry;
  const [from, to] = linesOf(source, place.entry);
  const text = source.text.slice(source.startsLine(start) ? from + source.column(start) : start, to);
  return { value, text: shift(text, -source.column(start)) };
}

/** The comments of its neighbours stay: those above the next entry, and one at the end of the previous one's line. */
function cutInBrackets(source: Source, previous: Entry | undefined, entry: Entry, next: Entry | undefined): Source {
  if (next) {
    const above = source.startsLine(next.start) ? source.commentsAbove(next.start) : next.start;
    return splice(source, entry.start, above + source.text.slice(above).search(/\S/), '');
  }
  const from = previous?.end ?? entry.start;
  if (!source.text.slice(from, Math.min(source.lineEnd(from), entry.start)).includes('#'))
    return splice(source, from, entry.end, '');
  const rest = source.text.slice(entry.end, source.lineEnd(entry.end));
  return splice(
    source,
    source.lineEnd(from),
    entry.end + rest.length,
    /^[\s,]*(#|$)/.test(rest) ? '' : `\n${' '.repeat(source.column(entry.start))}${rest.replace(/^[\s,]*/, '')}`,
  );
}

function cut(source: Source, path: Path): Source {
  const place = locate(source, path);
  if (!place) throw new Refusal(`"${path.at(-1)}" comes from a merge key (<<). Remove it in the YAML.`);
  const { parent, entries, index, entry } = place;
  if (entries.length === 1) {
    // A comment at the end of the entry's line goes with it.
    const bare = parent.flow ? source : splice(source, entry.end, source.lineEnd(entry.end), '');
    return replace(bare, path.slice(0, -1), isMap(parent) ? {} : []);
  }
  const next = entries[index + 1];
  if (!isBlock(parent)) return cutInBrackets(source, entries[index - 1], entry, next);
  const [from, to] = linesOf(source, entry);
  if (!source.startsLine(entry.start)) return splice(source, entry.start, to + source.text.slice(to).search(/\S/), '');
  if (!index) return splice(source, from, to + (/^\n+/.exec(source.text.slice(to))?.[0].length ?? 0), '');
  const blankAbove = source.text[from - 2] === '\n' && (!next || source.text[to + 1] === '\n');
  return splice(source, from - (blankAbove ? 2 : 1), to, '');
}

export function remove(source: Source, path: Path): Source {
  const result = cut(detach(source, path.slice(0, -1)), path);
  return checked(result, [], result.value);
}

/** Renames a key in place. */
export function rename(source: Source, path: Path, name: string): Source {
  const target = [...path.slice(0, -1), name];
  if (valueAt(source.value, target) !== undefined) throw new Refusal(`The name "${name}" is taken.`);
  source = detach(source, path);
  const place = locate(source, path);
  const key = isMap(place?.parent) ? place.parent.items[place.index]?.key : undefined;
  if (!place || !key?.range) return source;
  const style = styleIn(source, place.parent) === 'json' ? 'json' : 'flow';
  return checked(splice(source, key.range[0], key.range[1], print(name, style)), target, valueAt(source.value, path));
}
