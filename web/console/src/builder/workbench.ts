// The builder's state, and everything that the canvas, the palette and the forms can do to it.
import { useMemo, useState } from 'react';
import { isFields } from '../yaml/path';
import { Source } from '../yaml/source';
import { Refusal } from '../yaml/splice';
import type { Action, Draft, Loose } from './draft';
import { addNode, deleteNode, joinChannel, moveStep, type Edit } from './edits';
import { allBlocks, graphOf, idOf, type Block, type Slot } from './graph';
import { isStep, type Kind } from './kinds';
import { layOut, type DropTarget } from './layout';

/** One end of a connection: a node's id and its handle. */
export interface End {
  id: string;
  handle?: string | null;
}

const slotOf = ({ block, inside }: DropTarget) => (inside ? block.inside : (block.after ?? block.inside));

const slotBefore = ({ kind, path, after }: Block): Slot | undefined =>
  isStep(kind) ? { list: path.slice(0, -1), index: Number(path.at(-1)) } : after;

/** The parsed text. While the text is broken, the canvas keeps showing the last good one. */
function useDrawing(text: string) {
  const source = useMemo(() => new Source(text), [text]);
  const isBroken = source.faults.length > 0 || (source.value !== null && !isFields(source.value));
  const [lastGood, setLastGood] = useState(isBroken ? undefined : source);
  if (!isBroken && lastGood !== source) setLastGood(source);
  const pattern = (isBroken ? lastGood : source)?.value;
  const drawing = useMemo(() => {
    const graph = graphOf(pattern);
    return { blocks: allBlocks(graph), layout: layOut(graph) };
  }, [pattern]);
  return { source, isBroken, pattern, ...drawing };
}

export function useWorkbench(draft: Draft, dispatch: (action: Action) => void, refuse: (reason: string) => void) {
  const drawing = useDrawing(draft.text);
  const { source, isBroken, blocks } = drawing;
  const { loose } = draft;
  const [selected, select] = useState<string>();
  const looseNode = (id: string) => loose.find((node) => node.id === id);
  const setLoose = (nodes: Loose[]) => dispatch({ type: 'change', change: { loose: nodes } });

  /** `uses` is the loose node that the edit makes part of the pattern. Gives false if it is refused. */
  function edit(change: (source: Source) => Edit, uses?: Loose): boolean {
    try {
      if (isBroken) throw new Refusal('Mend the YAML first: the canvas can only change a text that it can read.');
      const result = change(source);
      if (result.source.text !== source.text)
        dispatch({
          type: 'change',
          change: { text: result.source.text, loose: loose.filter((node) => node !== uses) },
        });
      if (result.select) select(idOf(result.select));
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(error.message);
      return false;
    }
  }

  /** Puts a loose node or a step at a block. */
  function attach(id: string, block: Block | undefined, slot: Slot | undefined) {
    const node = looseNode(id);
    const step = blocks.get(id);
    if (node) edit((text) => addNode(text, node.kind, block, slot), node);
    else if (step && slot) edit((text) => moveStep(text, step, slot));
  }

  function connect(from: End, to: End) {
    const [first, second] = [blocks.get(from.id), blocks.get(to.id)];
    const [channel, user] = first?.kind === 'channel' ? [first, second] : [second, first];
    if (!first && !second) return refuse('Start from a node that is already part of the pattern.');
    if (channel?.kind === 'channel')
      return user
        ? edit((text) => joinChannel(text, user, channel.title))
        : refuse('Connect this node to the flow first.');
    if (from.handle === 'talk') return refuse('This handle connects to a channel.');
    if (from.handle === 'in') return connect({ id: to.id, handle: 'out' }, { id: from.id });
    if (first && second?.kind !== 'slot')
      attach(to.id, first, slotOf({ block: first, inside: from.handle === 'inside' }));
    else if (second) attach(from.id, second, slotBefore(second));
  }

  return {
    ...drawing,
    loose,
    selected,
    select,
    edit: (change: (source: Source) => Edit) => edit(change),
    connect,
    /** Adds a node after the selected one, or at the end. */
    add: (kind: Kind) => {
      const block = blocks.get(selected ?? '');
      edit((text) => addNode(text, kind, block, block && slotOf({ block, inside: false })));
    },
    /** A node from the palette joins the pattern at `target`; away from the flow it waits to be connected. */
    dropNew(kind: Kind, target: DropTarget | undefined, position: { x: number; y: number }) {
      if (target || kind === 'channel')
        return edit((text) => addNode(text, kind, target?.block, target && slotOf(target)));
      const id = `loose-${Math.random().toString(36).slice(2)}`;
      setLoose([...loose, { id, kind, ...position }]);
      select(id);
    },
    drop(id: string, target: DropTarget | undefined, position: { x: number; y: number }) {
      if (target) attach(id, target.block, slotOf(target));
      else if (looseNode(id)) setLoose(loose.map((node) => (node.id === id ? { ...node, ...position } : node)));
    },
    adopt: (id: string) => attach(id, undefined, undefined),
    nudge(block: Block, by: 1 | -1) {
      const index = Number(block.path.at(-1)) + (by > 0 ? 2 : -1);
      attach(block.id, undefined, { list: block.path.slice(0, -1), index });
    },
    remove(id: string) {
      const block = blocks.get(id);
      if (block) edit((text) => deleteNode(text, block));
      else setLoose(loose.filter((node) => node.id !== id));
      select(undefined);
    },
  };
}

export type Workbench = ReturnType<typeof useWorkbench>;
