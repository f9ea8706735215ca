// The panel for the selected node.
import type { Problem } from 'convene';
import { ArrowDown, ArrowUp, Trash2, X } from 'lucide-react';
import { useAgents, usePatterns } from '../queries';
import { IconButton } from '../ui/parts';
import { fieldsOf, itemsOf, toPointer, valueAt, type Path } from '../yaml/path';
import { rename } from '../yaml/splice';
import { renameChannel, setField } from './edits';
import { Box, FormContext, NodeForm, type FormHost } from './Form';
import type { Block } from './graph';
import { isSection, isStep, KINDS, type Kind } from './kinds';
import type { Shape } from './shape';
import type { Workbench } from './workbench';

/** Lists of steps are edited on the canvas, and so are the parts of the pattern that have a node. */
function belongsInForm({ kind, path }: Block, field: Path): boolean {
  const [key = '', inner, deeper] = field.slice(path.length).map(String);
  if (kind === 'root') return !isSection(key) && key !== 'steps' && key !== 'channels';
  if (kind === 'execution') return key !== 'steps';
  if (!isStep(kind)) return true;
  if (inner === undefined) return !isStep(key) || (key === kind && key !== 'steps');
  const holdsSteps = key === 'execution' || (key === kind && ['fork', 'forEach', 'loop', 'switch'].includes(kind));
  return !holdsSteps || deeper !== undefined || !['steps', 'paths', 'cases', 'default'].includes(inner);
}

function useSuggestions(pattern: unknown) {
  const agents = useAgents(false).data ?? [];
  const patterns = usePatterns().data?.patterns ?? [];
  return (path: Path): string[] => {
    const key = String(path.at(-1));
    if (key === 'capability' || key === 'capabilities')
      return [...new Set(agents.flatMap(({ capabilities }) => capabilities))];
    if (['only', 'exclude', 'prefer'].includes(key)) return agents.map(({ id }) => id);
    if (key === 'channel' || key === 'channels') return Object.keys(fieldsOf(valueAt(pattern, ['channels'])));
    return key === 'pattern' && !path.includes('schema') && path[0] !== 'input' ? patterns.map(({ name }) => name) : [];
  };
}

function Names({ block: { kind, path }, bench }: { block: Block; bench: Workbench }) {
  const name = String(path.at(-1));
  if (kind === 'switch') {
    const add = (typed: string) =>
      bench.edit((source) => {
        const place = [...path, 'switch', 'cases', typed];
        return { source: setField(source, place, valueAt(source.value, place) ?? []) };
      });
    return <Box className="add" aria-label="Add a case" placeholder="Add a case, then Enter" text="" onCommit={add} />;
  }
  if (kind !== 'channel' && !(kind === 'case' && path.at(-2) === 'cases')) return null;
  const onCommit = (typed: string) =>
    typed &&
    bench.edit((source) =>
      kind === 'channel'
        ? renameChannel(source, name, typed)
        : { source: rename(source, path, typed), select: path.with(-1, typed) },
    );
  return (
    <label className="field">
      <span>name</span>
      <Box text={name} onCommit={onCommit} />
    </label>
  );
}

export function Header({
  kind,
  title,
  onClose,
  children,
}: {
  kind: Kind;
  title?: string;
  onClose: () => void;
  children?: React.ReactNode;
}) {
  const { icon: Icon, label, family } = KINDS[kind];
  return (
    <header>
      <span className={`glyph ${family}`}>
        <Icon size={14} />
      </span>
      <h2>
        {label} {title !== label && <span className="muted">{title}</span>}
      </h2>
      {children}
      <IconButton icon={X} label="Close the settings" onClick={onClose} />
    </header>
  );
}

export function Inspector({
  block,
  bench,
  language,
  problems,
}: {
  block: Block & { kind: Kind };
  bench: Workbench;
  language: Shape;
  problems: Problem[];
}) {
  const { path, kind } = block;
  const host: FormHost = {
    write: (field, make) => bench.edit((source) => ({ source: setField(source, field, make()) })),
    rename: (field, name) => bench.edit((source) => ({ source: rename(source, field, name) })),
    shows: (field) => belongsInForm(block, field),
    isFixed: (field) =>
      field.length === path.length + 1 &&
      (isStep(kind) ? field.at(-1) === kind : kind === 'root' && ['name', 'version'].includes(String(field.at(-1)))),
    suggestions: useSuggestions(language.value),
    problemAt: (pointer) => problems.find((problem) => problem.path === pointer)?.message,
  };
  const index = Number(path.at(-1));
  const siblings = itemsOf(valueAt(language.value, path.slice(0, -1))).length;
  const own = problems.filter((problem) => problem.path === toPointer(path));
  return (
    <section className="panel" aria-label="Settings">
      <Header kind={kind} title={block.title} onClose={() => bench.select(undefined)}>
        {isStep(kind) && (
          <IconButton icon={ArrowUp} label="Move earlier" disabled={!index} onClick={() => bench.nudge(block, -1)} />
        )}
        {isStep(kind) && (
          <IconButton
            icon={ArrowDown}
            label="Move later"
            disabled={index + 1 >= siblings}
            onClick={() => bench.nudge(block, 1)}
          />
        )}
        {kind !== 'root' && (
          <IconButton icon={Trash2} label="Delete this node" onClick={() => bench.remove(block.id)} />
        )}
      </Header>
      <div className="body form" key={block.id}>
        {own.map(({ message }) => (
          <p className="problem" key={message}>
            {message}
          </p>
        ))}
        <Names block={block} bench={bench} />
        {kind === 'case' ? (
          <p className="muted">The steps in this box run when the switch takes this way.</p>
        ) : (
          <FormContext value={host}>
            <NodeForm path={path} shape={language.at(path)} />
          </FormContext>
        )}
      </div>
      <footer className="help">{KINDS[kind].hint}.</footer>
    </section>
  );
}
