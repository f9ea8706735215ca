// A pattern as a tree of blocks, which is what the canvas draws.
import { fieldsOf, itemsOf, toPointer, valueAt, type Fields, type Path } from '../yaml/path';
import { KINDS, stepKind, summarize, type Kind } from './kinds';

/** A place for a step: `index` in `list`. With `wrap`, that item is a lone path of a fork, and the step follows it. */
export interface Slot {
  list: Path;
  index: number;
  wrap?: boolean;
}

export interface Block {
  /** The JSON Pointer of its value, after a `#`. */
  id: string;
  path: Path;
  /** `slot` is the "+" that ends a list. */
  kind: Kind | 'slot';
  title: string;
  summary: string;
  condition?: string;
  /** Where a step that is connected from this block goes. */
  after?: Slot;
  /** Where a step that is dropped on this block's header goes. */
  inside?: Slot;
  /** Blocks in a `sequence` follow each other; the others stand side by side. */
  children?: Block[];
  sequence?: boolean;
  sends?: string[];
  receives?: string[];
}

export interface Graph {
  flow: Block[];
  channels: Block[];
}

export const idOf = (path: Path) => `#${toPointer(path)}`;

const text = (value: unknown) => (typeof value === 'string' ? value : undefined);

function block(kind: Kind, path: Path, value: unknown, more: Partial<Block> = {}): Block {
  return { id: idOf(path), path, kind, title: KINDS[kind].label, summary: summarize(kind, value), ...more };
}

function slot(list: Path, index: number, title: string): Block {
  return { id: `${idOf(list)}/+`, path: list, kind: 'slot', title, summary: '', after: { list, index } };
}

function sequence(list: Path, steps: unknown): Block[] {
  const items = itemsOf(steps);
  const blocks = items.map((step, index) => stepBlock([...list, index], step, { list, index: index + 1 }));
  return [...blocks, slot(list, items.length, 'Add a step')];
}

const holding = (list: Path, steps: unknown) => ({
  children: sequence(list, steps),
  sequence: true,
  inside: { list, index: 0 },
});

function branch(path: Path, steps: unknown, title: string): Block {
  return block('case', path, steps, { title, ...holding(path, steps) });
}

function contents(path: Path, step: Fields): Partial<Block> {
  const kind = stepKind(step);
  const own = fieldsOf(step[kind]);
  const channel = [text(own.channel) ?? ''];
  switch (kind) {
    case 'steps':
      return holding([...path, kind], step.steps);
    case 'forEach':
    case 'loop':
      return holding([...path, kind, 'steps'], own.steps);
    case 'fork': {
      const list = [...path, kind, 'paths'];
      const paths = itemsOf(own.paths).map((one, index) =>
        stepBlock([...list, index], one, { list, index, wrap: true }),
      );
      return { children: [...paths, slot(list, paths.length, 'Add a path')], inside: { list, index: paths.length } };
    }
    case 'switch': {
      const cases = Object.entries(fieldsOf(own.cases)).map(([name, steps]) =>
        branch([...path, kind, 'cases', name], steps, name),
      );
      return { children: [...cases, branch([...path, kind, 'default'], own.default, 'otherwise')] };
    }
    case 'send':
      return { sends: channel };
    case 'recv':
    case 'tryRecv':
      return { receives: channel };
    case 'stage':
      return { ...talking(step.agents), ...chain([...path, 'execution'], step.execution) };
    default:
      return {};
  }
}

const talking = (agents: unknown) => ({ sends: itemsOf(fieldsOf(agents).channels).map(String) });

const chain = (path: Path, execution: unknown) => {
  const { steps } = fieldsOf(execution);
  return steps === undefined ? {} : holding([...path, 'steps'], steps);
};

function stepBlock(path: Path, value: unknown, after: Slot): Block {
  const step = fieldsOf(value);
  const kind = stepKind(step);
  const title = text(step.id) ?? text(step.output) ?? KINDS[kind].label;
  return block(kind, path, value, { title, after, condition: text(step.if), ...contents(path, step) });
}

/** Whether the top level asks agents itself, rather than holding steps. */
export const isOneStage = (pattern: Fields) =>
  pattern.steps === undefined && ['agents', 'execution', 'aggregation', 'prompt'].some((key) => key in pattern);

export function graphOf(value: unknown): Graph {
  const pattern = fieldsOf(value);
  const first = { list: ['steps'], index: 0 };
  const last = { list: ['steps'], index: isOneStage(pattern) ? 1 : itemsOf(pattern.steps).length };
  const beforeSteps = isOneStage(pattern) ? last : first;
  const section = (key: Kind, after: Slot, more?: Partial<Block>) =>
    key in pattern ? [block(key, [key], pattern[key], { after, ...more })] : [];
  return {
    flow: [
      block('root', [], pattern, { title: text(pattern.name) ?? 'Pattern', after: first }),
      ...section('input', first),
      ...section('agents', beforeSteps, talking(pattern.agents)),
      ...section('execution', beforeSteps, chain(['execution'], pattern.execution)),
      ...(isOneStage(pattern) ? [] : sequence(['steps'], pattern.steps)),
      ...section('aggregation', last),
      ...section('validation', last),
      ...section('output', last),
    ],
    channels: Object.keys(fieldsOf(pattern.channels)).map((name) =>
      block('channel', ['channels', name], valueAt(pattern, ['channels', name]), { title: name }),
    ),
  };
}

export function allBlocks({ flow, channels }: Graph): Map<string, Block> {
  const blocks = new Map<string, Block>();
  const visit = (one: Block) => {
    blocks.set(one.id, one);
    one.children?.forEach(visit);
  };
  [...flow, ...channels].forEach(visit);
  return blocks;
}

/** The innermost block whose value holds the place that a JSON Pointer names. */
export function blockAt(blocks: Map<string, Block>, pointer: string): Block | undefined {
  let id = `#${pointer}`;
  while (!blocks.has(id) && id.includes('/')) id = id.slice(0, id.lastIndexOf('/'));
  return blocks.get(id);
}
