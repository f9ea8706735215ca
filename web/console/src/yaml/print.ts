// Prints new values in the style of the text around them.
import { stringifyJson } from 'convene';
import { Document, isScalar, visit } from 'yaml';

export type Style = 'block' | 'flow' | 'json';

const OPTIONS = {
  lineWidth: 0,
  flowCollectionPadding: false,
  aliasDuplicateObjects: false,
  doubleQuotedAsJSON: true,
} as const;

/** One line that can stand inside `[]` or `{}`. */
export function printInline(value: unknown): string {
  const document = new Document([value], OPTIONS);
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && node.value.includes('\n')) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document
    .toString({ ...OPTIONS, collectionStyle: 'flow' })
    .trim()
    .slice(1, -1);
}

/** Block style, with lists of plain values on one line. */
function printBlock(value: unknown): string {
  const document = new Document(value, OPTIONS);
  visit(document, {
    Seq(_, node) {
      node.flow = node.items.every((item) => isScalar(item) && !String(item.value).includes('\n'));
    },
    Scalar(_, node) {
      // A block scalar that keeps its final blank lines would take in those that follow it.
      if (typeof node.value === 'string' && /^\s|\n\s*\n$/.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString(OPTIONS).replace(/\n$/, '');
}

export function print(value: unknown, style: Style): string {
  if (style === 'json') return stringifyJson(value);
  return style === 'flow' ? printInline(value) : printBlock(value);
}

/** `key: value`, starting in column 0. */
export function printPair(key: string, value: unknown, style: Style): string {
  return style === 'block' ? printBlock({ [key]: value }) : `${print(key, style)}: ${print(value, style)}`;
}

/** Moves every line but the first to the right, or to the left where `columns` is negative. */
export function shift(text: string, columns: number): string {
  if (columns >= 0) return text.replace(/\n(?=.)/g, `\n${' '.repeat(columns)}`);
  return text.replace(new RegExp(`\\n {1,${-columns}}`, 'g'), '\n');
}

/** An item of a block list, starting in column 0. */
export const printItem = (value: unknown) => `- ${shift(printBlock(value), 2)}`;
