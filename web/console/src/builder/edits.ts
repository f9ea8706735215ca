// What dragging, connecting and deleting do to a pattern's text.
import { fieldsOf, itemsOf, startsWith, valueAt, type Path } from '../yaml/path';
import type { Source } from '../yaml/source';
import {
  add,
  copy,
  countComments,
  insert,
  Refusal,
  refuseNamesakes,
  remove,
  rename,
  set,
  type Piece,
} from '../yaml/splice';
import { allBlocks, graphOf, isOneStage, type Block, type Slot } from './graph';
import { isSection, isStep, KINDS, type Kind } from './kinds';

/** The new text, and the path of the block to select in it. */
export interface Edit {
  source: Source;
  select?: Path;
}

const STAGE_KEYS = ['agents', 'prompt', 'execution', 'aggregation', 'validation'];

const TOP_ORDER = [
  ...['name', 'version', 'description', 'author', 'tags', 'metadata', 'input', 'channels', 'budget'],
  ...['agents', 'prompt', 'execution', 'steps', 'result', 'confidence', 'aggregation', 'validation', 'output'],
];

const STEP_ORDER = [
  'id',
  'if',
  'capability',
  'pattern',
  'agents',
  'input',
  'prompt',
  'execution',
  'aggregation',
  'validation',
  'output',
];

/** Sets a value, and puts a new key where a reader would look for it. */
export function setField(source: Source, path: Path, value: unknown): Source {
  const inStep = typeof path.at(-2) === 'number';
  const hasParent = valueAt(source.value, path.slice(0, -1)) !== undefined;
  return set(
    source,
    path,
    value,
    inStep ? STEP_ORDER : path.length === 1 || (path.length === 2 && !hasParent) ? TOP_ORDER : [],
  );
}

/** Makes the top-level stage the first of a list of steps. */
function intoSteps(source: Source): Source {
  const keys = STAGE_KEYS.filter((key) => key in fieldsOf(source.value));
  const pieces = keys.map((key) => copy(source, [key]));
  let result = insert(source, ['steps'], 0, { value: { id: 'main' } }, TOP_ORDER);
  keys.forEach((key, index) => (result = remove(add(result, ['steps', 0, key], pieces[index] as Piece), [key])));
  return result;
}

function insertStep(source: Source, { list, index, wrap }: Slot, piece: Piece): Edit {
  if (list.length === 1 && isOneStage(fieldsOf(source.value))) source = intoSteps(source);
  if (!wrap)
    return { source: insert(source, list, index, piece, list.length === 1 ? TOP_ORDER : []), select: [...list, index] };
  const path = [...list, index];
  const steps = valueAt(source.value, [...path, 'steps']);
  if (Array.isArray(steps)) return insertStep(source, { list: [...path, 'steps'], index: steps.length }, piece);
  const lone = copy(source, path);
  source = insert(insert(source, list, index, { value: { steps: [] } }), [...path, 'steps'], 0, lone);
  return insertStep(remove(source, [...list, index + 1]), { list: [...path, 'steps'], index: 1 }, piece);
}

/** A step that goes into or out of brackets is printed anew, without its comments. */
function keepingComments(before: Source, edit: Edit): Edit {
  if (countComments(edit.source.text) < countComments(before.text))
    throw new Refusal('This change would lose a comment, because of the brackets there. Make it in the YAML.');
  return edit;
}

export function unusedName(taken: unknown, base: string): string {
  let name = base;
  for (let number = 2; name in fieldsOf(taken); number++) name = `${base}${number}`;
  return name;
}

function addSection(source: Source, kind: Kind, target: Block | undefined): Edit {
  const fitsStep =
    target?.kind === 'stage' ? STAGE_KEYS.includes(kind) : target?.kind === 'steps' && kind === 'validation';
  const owner = target && fitsStep ? target.path : [];
  const { label, template } = KINDS[kind];
  if (valueAt(source.value, [...owner, kind]) !== undefined)
    throw new Refusal(`${owner.length ? 'This step' : 'The pattern'} already has its ${label} part.`);
  if (
    !owner.length &&
    valueAt(source.value, ['steps']) !== undefined &&
    ['agents', 'execution', 'aggregation'].includes(kind)
  )
    throw new Refusal(`In a pattern with steps, ${label} belongs to a stage. Drop it on one.`);
  const value = owner.length && kind === 'agents' ? { min: 3 } : template;
  return { source: setField(source, [...owner, kind], value), select: owner.length ? owner : [kind] };
}

/** Adds a new node of `kind` at `target`. A step goes in `slot`, by default the one after the target. */
export function addNode(source: Source, kind: Kind, target?: Block, slot = target?.after ?? target?.inside): Edit {
  if (isSection(kind)) return addSection(source, kind, target);
  const pattern = fieldsOf(source.value);
  if (kind === 'channel') {
    const select = ['channels', unusedName(pattern.channels, 'channel')];
    return { source: setField(source, select, KINDS.channel.template), select };
  }
  const end = { list: ['steps'], index: isOneStage(pattern) ? 1 : itemsOf(pattern.steps).length };
  return keepingComments(source, insertStep(source, slot ?? end, { value: KINDS[kind].template }));
}

/** The path that `path` becomes when an item is added before (`by` 1) or removed at (`by` -1) the item `at`. */
function renumber(path: Path, at: Path, by: number): Path {
  const depth = at.length - 1;
  const moves = startsWith(path, at.slice(0, -1)) && Number(path[depth]) >= Number(at[depth]);
  return moves ? path.with(depth, Number(path[depth]) + by) : path;
}

/** Moves a step, with its comments. */
export function moveStep(source: Source, block: Block, slot: Slot): Edit {
  const { path } = block;
  if (!isStep(block.kind)) throw new Refusal(`${block.title} has a fixed place in the flow.`);
  if (startsWith(slot.list, path)) throw new Refusal("A step can't be moved into itself.");
  const target = [...slot.list, slot.index];
  if (startsWith(target, path)) return { source, select: path };
  const wraps = slot.wrap && valueAt(source.value, [...target, 'steps']) === undefined;
  if (wraps && startsWith(path, target)) throw new Refusal("A step can't be moved to follow the path that holds it.");
  refuseNamesakes(source, path);
  // The copy goes in first, so that an anchor in it is never missing.
  const { source: doubled, select = target } = insertStep(source, slot, copy(source, path));
  const old = renumber(path, select, 1);
  return keepingComments(source, { source: remove(doubled, old), select: renumber(select, old, -1) });
}

/** Makes a step or the top-level stage use a channel. */
export function joinChannel(source: Source, block: Block, channel: string): Edit {
  const { kind, path } = block;
  if (kind === 'send' || kind === 'recv' || kind === 'tryRecv')
    return { source: set(source, [...path, kind, 'channel'], channel), select: path };
  if (kind !== 'stage' && kind !== 'agents') throw new Refusal('Connect a channel to a Send, a Receive or a stage.');
  const list = kind === 'stage' ? [...path, 'agents', 'channels'] : [...path, 'channels'];
  return { source: set(source, list, [...new Set([...itemsOf(valueAt(source.value, list)), channel])]), select: path };
}

/** Renames a channel and every use of it. */
export function renameChannel(source: Source, from: string, to: string): Edit {
  const blocks = allBlocks(graphOf(source.value));
  source = rename(source, ['channels', from], to);
  for (const { kind, path, sends = [], receives = [] } of blocks.values()) {
    const index = [...sends, ...receives].indexOf(from);
    const field =
      kind === 'stage' ? ['agents', 'channels', index] : kind === 'agents' ? ['channels', index] : [kind, 'channel'];
    if (index >= 0) source = set(source, [...path, ...field], to);
  }
  return { source, select: ['channels', to] };
}

export function deleteNode(source: Source, { kind, path }: Block): Edit {
  if (kind === 'root' || kind === 'slot' || valueAt(source.value, path) === undefined) return { source };
  refuseNamesakes(source, path);
  source = remove(source, path);
  // An empty list of steps or map of channels says nothing, and `steps` would keep the pattern from being one stage.
  const isLeftEmpty = path.length === 2 && !Object.keys(valueAt(source.value, path.slice(0, 1)) ?? {}).length;
  return { source: isLeftEmpty ? remove(source, path.slice(0, 1)) : source };
}
