// The builder's title and commands: undo, save as a file, try and publish.
import { useMutation, useQueryClient } from '@tanstack/react-query';
import { ChevronRight, Download, Play, Redo2, Undo2, Upload } from 'lucide-react';
import type { ReactNode } from 'react';
import { link, useTitle } from '../route';
import { hasCode, useClient } from '../session';
import { asText } from '../ui/format';
import { IconButton } from '../ui/parts';
import { valueAt } from '../yaml/path';
import { fileOf, isChanged, type useDraft } from './draft';
import { setField } from './edits';
import type { Workbench } from './workbench';

export interface Message {
  tone: 'failed' | 'waiting' | 'completed';
  content: ReactNode;
}

interface Props {
  state: ReturnType<typeof useDraft>;
  bench: Workbench;
  say: (message: Message | undefined) => void;
  onTry: () => void;
  onPublished: (stored: { name: string; version: string }) => void;
}

function download(name: string, file: string) {
  const href = URL.createObjectURL(new Blob([file]));
  Object.assign(document.createElement('a'), {
    href,
    download: `${name}.${/^\s*\{/.test(file) ? 'json' : 'yaml'}`,
  }).click();
  URL.revokeObjectURL(href);
}

/** The patch release after the highest of `versions`. */
function nextVersion(versions: string[]): string {
  const highest = versions.toSorted(new Intl.Collator('en', { numeric: true }).compare).at(-1) ?? '';
  const [major = 1, minor = 0, patch = 0] = highest.split('.').map((part) => parseInt(part));
  return `${major}.${minor}.${patch + 1}`;
}

export function Toolbar({
  state: { draft, dispatch, canUndo, canRedo, isStored, isBehind },
  bench,
  say,
  onTry,
  onPublished,
}: Props) {
  const client = useClient();
  const cache = useQueryClient();
  const name = asText(valueAt(bench.pattern, ['name']) ?? 'Unnamed');
  useTitle(name);

  const publish = useMutation({
    mutationFn: (file: string) => client.registerPattern(file),
    onSuccess({ created, ...stored }) {
      void cache.invalidateQueries({ queryKey: ['patterns'] });
      if (!created && isChanged({ ...draft, loose: [] }))
        return offerVersion('The daemon has this version already, and keeps its comments and layout as they were.');
      if (created) onPublished(stored);
      else say({ tone: 'completed', content: 'This version is published already.' });
    },
    onError(error) {
      if (hasCode(error, 'CONFLICT')) return offerVersion("This version exists, and a version can't be changed.");
      say({
        tone: 'failed',
        content: `Not published: ${error.message}`,
      });
    },
  });

  async function offerVersion(reason: string) {
    const { patterns } = await client.listPatterns();
    const version = nextVersion(patterns.find((pattern) => pattern.name === name)?.versions ?? []);
    const accept = () => {
      const source = setField(bench.source, ['version'], version);
      bench.edit(() => ({ source }));
      publish.mutate(fileOf({ ...draft, text: source.text }));
    };
    say({
      tone: 'waiting',
      content: (
        <>
          {reason} <button onClick={accept}>Publish as {version}</button>
        </>
      ),
    });
  }

  const onPublish = () =>
    draft.loose.length
      ? say({ tone: 'waiting', content: 'Some nodes are not connected. Connect or delete them first.' })
      : publish.mutate(fileOf(draft));

  return (
    <header className="toolbar">
      <a href={link(['patterns'])}>Patterns</a>
      <ChevronRight size={14} className="muted" />
      <h1>{name}</h1>
      {isChanged(draft) && (
        <>
          <span className={isStored ? 'pill skipped' : 'pill failed'}>
            {isStored ? 'Draft' : 'Storage is full: save a file'}
          </span>
          {isBehind && <span className="pill waiting">The pattern has changed since this draft was begun</span>}
          <button className="link" onClick={() => dispatch({ type: 'discard' })}>
            Discard changes
          </button>
        </>
      )}
      <div className="actions">
        <IconButton icon={Undo2} label="Undo" disabled={!canUndo} onClick={() => dispatch({ type: 'undo' })} />
        <IconButton icon={Redo2} label="Redo" disabled={!canRedo} onClick={() => dispatch({ type: 'redo' })} />
        <button onClick={() => download(name, fileOf(draft))}>
          <Download size={15} />
          Save file
        </button>
        <button onClick={onTry}>
          <Play size={15} />
          Try it
        </button>
        <button className="primary" disabled={publish.isPending} onClick={onPublish}>
          <Upload size={15} />
          Publish
        </button>
      </div>
    </header>
  );
}
