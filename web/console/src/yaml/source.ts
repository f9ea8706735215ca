// A YAML text with the place of each of its values.
import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  type CST,
  type Document,
  type Node,
  type Pair,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import type { Path } from './path';

export type Collection = YAMLMap<Node, Node | null> | YAMLSeq<Node>;

/** One pair of a mapping or one item of a list. It starts at its key or dash. */
export interface Entry {
  key: string;
  start: number;
  end: number;
  /** Where the value may begin: after the colon or dash, and after any anchor or tag. */
  opening: number;
  value: Node | null;
}

export interface Fault {
  message: string;
  from: number;
  to: number;
}

const OPTIONS = {
  merge: true,
  // The daemon takes a key as it is written, so 1.0 and True are not 1 and true.
  stringKeys: true,
  keepSourceTokens: true,
  prettyErrors: false,
  intAsBigInt: true,
  logLevel: 'error',
} as const;

const narrow = (_: unknown, value: unknown) =>
  typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;

export const isContainer = (node: unknown): node is Collection => isMap(node) || isSeq(node);

export const isBlock = (node: unknown): node is Collection & { flow: false } => isContainer(node) && !node.flow;

const tokenEnd = (token: CST.SourceToken) => token.offset + token.source.length;

const isProperty = ({ type }: CST.SourceToken) => type === 'anchor' || type === 'tag';

const keyOf = ({ key }: Pair<Node, unknown>) => (isScalar(key) ? (key.source ?? '') : '');

export class Source {
  readonly text: string;
  readonly document: Document;
  /** The data, or undefined where there are `faults`. */
  readonly value: unknown;
  readonly faults: Fault[];

  constructor(text: string) {
    this.text = text;
    this.document = parseDocument(text, OPTIONS);
    this.faults = this.document.errors.map(({ message, pos: [from, to] }) => ({ message, from, to }));
    try {
      this.value = this.faults.length ? undefined : this.document.toJS({ reviver: narrow, maxAliasCount: 10_000 });
    } catch (error) {
      this.faults.push({ message: (error as Error).message, from: 0, to: 0 });
    }
  }

  get root(): Node | null {
    return this.document.contents;
  }

  lineStart(offset: number): number {
    return offset && this.text.lastIndexOf('\n', offset - 1) + 1;
  }

  lineEnd(offset: number): number {
    const end = this.text.indexOf('\n', offset);
    return end < 0 ? this.text.length : end;
  }

  column(offset: number): number {
    return offset - this.lineStart(offset);
  }

  startsLine(offset: number): boolean {
    return !this.text.slice(this.lineStart(offset), offset).trim();
  }

  /** The start of the line of `offset`, or of the comment lines that stand right above it at its indentation. */
  commentsAbove(offset: number): number {
    const lead = `${' '.repeat(this.column(offset))}#`;
    let start = this.lineStart(offset);
    while (start && this.text.startsWith(lead, this.lineStart(start - 1))) start = this.lineStart(start - 1);
    return start;
  }

  /** Where a value's own text ends, before any comment or blank line. */
  end(node: Node): number {
    if (isBlock(node)) return this.#entry(node, node.items.length - 1).end;
    const [start = 0, end = 0] = node.range ?? [];
    return start + this.text.slice(start, end).trimEnd().length;
  }

  entries(collection: Collection): Entry[] {
    const tokens = itemTokens(collection);
    return collection.items.map((_, index) => this.#entry(collection, index, tokens));
  }

  #entry(collection: Collection, index: number, tokens = itemTokens(collection)): Entry {
    const pair = isMap(collection) ? (collection.items[index] as Pair<Node, Node | null>) : undefined;
    const value = pair ? pair.value : (collection.items[index] as Node);
    const token = pair ? pair.srcToken : tokens[index];
    const marks = (token?.start ?? []).filter((one) => one.type === 'seq-item-ind' || isProperty(one));
    const start = marks[0]?.offset ?? (pair?.key ?? value)?.range?.[0] ?? 0;
    const last = (
      pair ? (token?.sep ?? []).filter((one) => one.type === 'map-value-ind' || isProperty(one)) : marks
    ).at(-1);
    const opening = last ? tokenEnd(last) : pair ? this.end(pair.key) : start;
    const isEmpty = !isNode(value) || value.range?.[0] === value.range?.[1];
    return { key: pair ? keyOf(pair) : String(index), start, end: isEmpty ? opening : this.end(value), opening, value };
  }

  /** The entry for each key of `path`, as far as the text spells it out. */
  trail(path: Path): { parent: Collection; entries: Entry[]; index: number; entry: Entry }[] {
    const trail = [];
    let parent = this.root;
    for (const key of path) {
      if (!isContainer(parent)) break;
      const entries = this.entries(parent);
      const index = entries.findIndex((entry) => entry.key === String(key));
      const entry = entries[index];
      if (!entry) break;
      trail.push({ parent, entries, index, entry });
      parent = entry.value;
    }
    return trail;
  }
}

function itemTokens(collection: Collection): CST.CollectionItem[] {
  const token = collection.srcToken;
  if (token?.type === 'block-seq')
    return token.items.filter(({ start }) => start.some(({ type }) => type === 'seq-item-ind'));
  return token?.type === 'flow-collection' ? token.items : [];
}
