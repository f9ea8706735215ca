// CodeMirror, set up for a pattern's YAML.
import { autocompletion, type CompletionSource } from '@codemirror/autocomplete';
import { defaultKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { StateEffect, StateField, type Extension } from '@codemirror/state';
import { Decoration, EditorView, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--accent)' },
  { tag: tags.comment, color: 'var(--muted)', fontStyle: 'italic' },
  { tag: tags.string, color: 'var(--good)' },
  { tag: [tags.labelName, tags.typeName], color: 'var(--pink)' },
  { tag: [tags.punctuation, tags.separator], color: 'var(--muted)' },
]);

const theme = EditorView.theme({
  '&': { height: '100%', fontSize: '12px' },
  '&.cm-focused': { outline: '2px solid var(--accent)', outlineOffset: '-2px' },
  '.cm-scroller': {
    fontFamily: 'var(--mono)',
    fontVariantLigatures: 'none',
    lineHeight: '1.6',
    scrollbarWidth: 'thin',
  },
  '.cm-content': { caretColor: 'var(--text)', padding: '8px 0' },
  '.cm-gutters': { border: 'none', backgroundColor: 'var(--surface)', color: 'var(--muted)', paddingLeft: '6px' },
  '.cm-chosen': { backgroundColor: 'var(--accent-wash)' },
  // The built-in squiggle is a data: image, which the content security policy bars.
  '.cm-lintRange-error': {
    backgroundImage: 'none',
    backgroundColor: 'var(--bad-wash)',
    textDecoration: 'underline wavy var(--bad)',
    textUnderlineOffset: '3px',
  },
  '.cm-tooltip': {
    border: '1px solid var(--strong-line)',
    borderRadius: '6px',
    backgroundColor: 'var(--surface)',
    color: 'var(--text)',
  },
  '.cm-tooltip-autocomplete ul li[aria-selected]': { backgroundColor: 'var(--accent-fill)' },
  '.cm-tooltip.cm-completionInfo': { maxWidth: '240px' },
});

/** Shades the lines of the selected node. */
export const shadeLines = StateEffect.define<{ from: number; to: number } | undefined>();

const shading = StateField.define({
  create: () => Decoration.none,
  update(shaded, { effects, changes, newDoc }) {
    const effect = effects.find((one) => one.is(shadeLines));
    if (!effect) return shaded.map(changes);
    const starts = [];
    for (let at = effect.value?.from ?? 1; at <= (effect.value?.to ?? 0); at = newDoc.lineAt(at).to + 1)
      starts.push(newDoc.lineAt(at).from);
    return Decoration.set(starts.map((start) => Decoration.line({ class: 'cm-chosen' }).range(start)));
  },
  provide: (field) => EditorView.decorations.from(field),
});

/** It has no history of its own: the draft's covers both the text and the canvas. */
export const editorSetup = (complete: CompletionSource): Extension => [
  lineNumbers(),
  yaml(),
  syntaxHighlighting(colours),
  autocompletion({ override: [complete], icons: false }),
  keymap.of(defaultKeymap),
  EditorView.contentAttributes.of({ 'aria-label': 'YAML', tabindex: '0' }),
  shading,
  theme,
];

/** The one replacement that turns `before` into `after`. */
export function difference(before: string, after: string) {
  const shortest = Math.min(before.length, after.length);
  let from = 0;
  let tail = 0;
  while (from < shortest && before[from] === after[from]) from++;
  while (tail < shortest - from && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}
