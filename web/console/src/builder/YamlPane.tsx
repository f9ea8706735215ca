// The pattern's text, beside the canvas.
import type { CompletionContext } from '@codemirror/autocomplete';
import { setDiagnostics, type Diagnostic } from '@codemirror/lint';
import { Transaction, type Text } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import type { Problem } from 'convene';
import { useEffect, useEffectEvent, useImperativeHandle, useLayoutEffect, useRef, type Ref } from 'react';
import { completions } from './complete';
import { difference, editorSetup, shadeLines } from './editor';
import type { Shape } from './shape';

export interface YamlHandle {
  goTo(problem: Problem): void;
}

interface Props {
  text: string;
  problems: Problem[];
  language: Shape;
  /** Where the selected node is in the text. */
  from?: number;
  to?: number;
  onType: (text: string) => void;
  ref: Ref<YamlHandle>;
}

function toDiagnostic(document: Text, { line = 1, column = 1, message }: Problem): Diagnostic {
  const place = document.line(Math.max(1, Math.min(line, document.lines)));
  // The daemon counts columns in code points.
  const from = place.from + [...place.text].slice(0, column - 1).join('').length;
  return { from: from === place.to ? Math.max(place.from, from - 1) : from, to: place.to, severity: 'error', message };
}

export function YamlPane({ text, problems, language, from, to, onType, ref }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const typed = useEffectEvent(onType);
  const complete = useEffectEvent((context: CompletionContext) => {
    const word = context.matchBefore(/[\w-]*/);
    if (!word || (!/^\w/.test(word.text) && !context.explicit)) return null;
    return {
      from: word.from,
      options: completions(context.state.doc.toString(), word.from, word.to, language),
      validFor: /^[\w-]*$/,
    };
  });

  useLayoutEffect(() => {
    // In a shadow root CodeMirror adopts a style sheet; elsewhere it adds a <style>, which the policy bars.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: 'open' });
    const listener = EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      if (docChanged && !transactions.some((one) => one.annotation(Transaction.remote))) typed(state.doc.toString());
    });
    const editor = new EditorView({
      root,
      parent: root,
      extensions: [editorSetup((context) => complete(context)), listener],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    const shown = view.current?.state.doc.toString();
    if (shown !== undefined && shown !== text)
      view.current?.dispatch({ changes: difference(shown, text), annotations: Transaction.remote.of(true) });
  }, [text]);

  useLayoutEffect(() => {
    const range = from === undefined || to === undefined ? undefined : { from, to };
    const scroll =
      range && !view.current?.hasFocus ? [EditorView.scrollIntoView(range.from, { y: 'start', yMargin: 44 })] : [];
    view.current?.dispatch({ effects: [shadeLines.of(range), ...scroll] });
  }, [from, to]);

  useEffect(() => {
    const state = view.current?.state;
    if (state)
      view.current?.dispatch(
        setDiagnostics(
          state,
          problems.map((problem) => toDiagnostic(state.doc, problem)),
        ),
      );
  }, [problems]);

  useImperativeHandle(ref, () => ({
    goTo(problem) {
      view.current?.dispatch({
        selection: { anchor: toDiagnostic(view.current.state.doc, problem).from },
        scrollIntoView: true,
      });
      view.current?.focus();
    },
  }));

  return <div className="yaml" ref={host} />;
}
