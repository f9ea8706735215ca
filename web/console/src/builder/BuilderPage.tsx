// The builder: palette, canvas, settings and YAML over one draft.
import { useQuery } from '@tanstack/react-query';
import { ReactFlowProvider } from '@xyflow/react';
import '@xyflow/react/base.css';
import type { Problem } from 'convene';
import { Check, CircleAlert, Trash2, X } from 'lucide-react';
import { useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { link, useRoute } from '../route';
import { hasCode, useClient } from '../session';
import '../styles/builder.css';
import { plural } from '../ui/format';
import { IconButton, Notice, Pending } from '../ui/parts';
import { Canvas } from './Canvas';
import { useCheck } from './check';
import { dropDraft, editable, EMPTY, storedDraft, useDraft, type Action } from './draft';
import { blockAt } from './graph';
import { Header, Inspector } from './Inspector';
import { Palette } from './Palette';
import { Shape, type Rule } from './shape';
import { Side } from './Side';
import { Toolbar, type Message } from './Toolbar';
import { Trial } from './Trial';
import { useWorkbench, type Workbench } from './workbench';
import { YamlPane, type YamlHandle } from './YamlPane';

const MESSAGE_MS = 8000;

/** Undo and redo work everywhere but in a form's boxes, which have their own. */
function useUndoKeys(dispatch: (action: Action) => void) {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const key = event.key.toLowerCase();
    if (
      !(event.ctrlKey || event.metaKey) ||
      !['z', 'y'].includes(key) ||
      (event.target as Element).matches('input, textarea')
    )
      return;
    event.preventDefault();
    dispatch({ type: key === 'y' || event.shiftKey ? 'redo' : 'undo' });
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKeyDown(event);
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
}

/** A box commits when it loses focus, which leaving the page doesn't do by itself. */
function useLeaving(isStored: boolean) {
  useEffect(() => {
    const listener = (event: BeforeUnloadEvent) => {
      flushSync(() => (document.activeElement as HTMLElement | null)?.blur());
      if (!isStored) event.preventDefault();
    };
    addEventListener('beforeunload', listener);
    return () => removeEventListener('beforeunload', listener);
  }, [isStored]);
}

/** A message goes away after a while, or with the text that it was about. */
function useMessage(text: string) {
  const { segments, query } = useRoute();
  const published: Message = { tone: 'completed', content: `Published ${segments[1]} ${query.get('version')}.` };
  const [message, say] = useState(query.has('published') ? published : undefined);
  useEffect(() => say((said) => (said?.tone === 'completed' ? said : undefined)), [text]);
  useEffect(() => {
    if (typeof message?.content !== 'string') return;
    const timer = setTimeout(() => say(undefined), MESSAGE_MS);
    return () => clearTimeout(timer);
  }, [message]);
  return [message, say] as const;
}

function Verdict({
  check: { problems, error, isChecking },
  onPick,
}: {
  check: ReturnType<typeof useCheck>;
  onPick: (problem: Problem) => void;
}) {
  const isGood = !error && !problems.length;
  return (
    <section className="problems" aria-label="Problems" aria-busy={isChecking}>
      <p role="status" className={isGood ? 'completed' : error ? 'waiting' : 'failed'}>
        {isGood ? <Check size={14} /> : <CircleAlert size={14} />}
        {error
          ? `Not checked: ${error.message}`
          : problems.length
            ? plural(problems.length, 'problem')
            : isChecking
              ? 'Checking…'
              : 'No problems'}
      </p>
      <ul>
        {problems.map((problem, index) => (
          <li key={index}>
            <button onClick={() => onPick(problem)}>
              <span className="muted">Line {problem.line ?? 1}</span>
              {problem.message}
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Selection({ bench, language, problems }: { bench: Workbench; language: Shape; problems: Problem[] }) {
  const block = bench.blocks.get(bench.selected ?? '');
  const loose = bench.loose.find(({ id }) => id === bench.selected);
  if (block && block.kind !== 'slot')
    return <Inspector block={{ ...block, kind: block.kind }} bench={bench} language={language} problems={problems} />;
  if (block) return <p className="panel body muted">Choose a node in the palette to add it here.</p>;
  if (!loose) return null;
  return (
    <section className="panel" aria-label="Settings">
      <Header kind={loose.kind} onClose={() => bench.select(undefined)}>
        <IconButton icon={Trash2} label="Delete this node" onClick={() => bench.remove(loose.id)} />
      </Header>
      <div className="body form">
        <p className="muted">This node is not in the pattern yet. Drag from the dot under another node to this one.</p>
        <button onClick={() => bench.adopt(loose.id)}>Add it at the end</button>
      </div>
    </section>
  );
}

function Builder({
  draftKey,
  original,
  isOwn,
  schema,
}: {
  draftKey: string;
  original: string;
  isOwn: boolean;
  schema: Rule;
}) {
  const state = useDraft(draftKey, original, isOwn && original !== EMPTY);
  const { draft, dispatch } = state;
  const [message, say] = useMessage(draft.text);
  const bench = useWorkbench(draft, dispatch, (content) => say({ tone: 'waiting', content }));
  const check = useCheck(draft.text, bench.blocks);
  const language = useMemo(() => new Shape(schema, bench.pattern ?? {}), [schema, bench.pattern]);
  const [wantsTrial, setWantsTrial] = useState(false);
  const side = useRef<HTMLDivElement>(null);
  const yaml = useRef<YamlHandle>(null);
  useUndoKeys(dispatch);
  useLeaving(state.isStored);

  const block = bench.blocks.get(bench.selected ?? '');
  const place =
    block && block.kind !== 'slot' && !bench.isBroken ? bench.source.trail(block.path).at(-1)?.entry : undefined;
  const focusPanel = () =>
    requestAnimationFrame(() =>
      side.current
        ?.querySelector<HTMLElement>('.panel:not([hidden]) .body :is(input, select, textarea, button)')
        ?.focus(),
    );
  const onTry = () => {
    bench.select(undefined);
    setWantsTrial(true);
    focusPanel();
  };
  const onPick = (problem: Problem) => {
    bench.select(bench.isBroken ? undefined : blockAt(bench.blocks, problem.path)?.id);
    yaml.current?.goTo(problem);
  };
  const onPublished = ({ name, version }: { name: string; version: string }) => {
    dropDraft(draftKey);
    location.replace(link(['patterns', name], { version, published: 'now' }));
  };

  return (
    <div className="builder">
      <Toolbar state={state} bench={bench} say={say} onTry={onTry} onPublished={onPublished} />
      <Palette onAdd={bench.add} />
      <ReactFlowProvider>
        <Canvas bench={bench} problems={check.byBlock} onOpen={focusPanel} />
      </ReactFlowProvider>
      {message && (
        <div className="toast">
          <Notice tone={message.tone}>{message.content}</Notice>
          <IconButton icon={X} label="Dismiss" onClick={() => say(undefined)} />
        </div>
      )}
      <Side ref={side}>
        <Selection bench={bench} language={language} problems={check.problems} />
        <Trial
          source={bench.source}
          pattern={bench.pattern}
          hidden={!wantsTrial || !!bench.selected}
          onClose={() => setWantsTrial(false)}
        />
        <YamlPane
          ref={yaml}
          text={draft.text}
          problems={check.problems}
          language={language}
          from={place?.start}
          to={place?.end}
          onType={(text) => dispatch({ type: 'type', text: editable(text), at: Date.now() })}
        />
        {!check.isBlank && <Verdict check={check} onPick={onPick} />}
      </Side>
    </div>
  );
}

/** Opens a stored pattern by `name`, or one that exists only as a `draft`. */
export default function BuilderPage({ name, version, draft }: { name?: string; version?: string; draft?: string }) {
  const client = useClient();
  const schema = useQuery({ queryKey: ['schema'], queryFn: () => client.patternSchema(), staleTime: Infinity });
  const opened = useQuery({
    queryKey: ['open', name, version, draft],
    async queryFn() {
      if (draft) return { key: draft, original: storedDraft(draft)?.original ?? EMPTY, isOwn: true };
      try {
        const stored = await client.getPattern(name ?? '', { version });
        return { key: `${stored.name}@${stored.version}`, original: stored.text, isOwn: false };
      } catch (error) {
        // A draft outlives the version that it began from.
        const key = `${name}@${version}`;
        const orphan = hasCode(error, 'NOT_FOUND') ? storedDraft(key) : undefined;
        if (!orphan) throw error;
        return { key, original: orphan.original, isOwn: true };
      }
    },
    staleTime: Infinity,
    gcTime: 0,
  });
  if (!schema.data || !opened.data)
    return (
      <div className="page">
        <Pending error={opened.error ?? schema.error} />
      </div>
    );
  const { key, original, isOwn } = opened.data;
  return <Builder key={key} draftKey={key} original={original} isOwn={isOwn} schema={schema.data} />;
}
