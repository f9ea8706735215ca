// Gives each block its place on the canvas. Dagre lays out the inside of each box, from the innermost outwards.
import { Graph as Dagre, layout, type EdgeLabel, type GraphLabel, type NodeLabel } from '@dagrejs/dagre';
import type { Block, Graph } from './graph';

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Placed extends Rect {
  block: Block;
  /** How many boxes are around it. */
  depth: number;
}

export interface Link {
  source: string;
  target: string;
  kind: 'flow' | 'branch' | 'channel';
  /** Another block stands between the step and its channel. */
  isBlocked?: boolean;
}

export interface Layout {
  /** Each box stands before its contents. */
  placed: Placed[];
  links: Link[];
  bounds: Rect;
}

export const CARD = { width: 208, height: 52 };
export const GAP = 26;
export const HEADER = 48;
const SLOT = { width: 26, height: 26 };
const PADDING = 14;

interface Sized {
  width: number;
  height: number;
  block: Block;
  inner: (Sized & Rect)[];
}

function arrange(blocks: Block[], inSequence: boolean) {
  const sized = blocks.map(measure);
  const graph = new Dagre<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ nodesep: PADDING + 6, ranksep: GAP, rankalign: 'top', ranker: 'longest-path' });
  sized.forEach(({ width, height }, index) => {
    graph.setNode(`n${index}`, { width, height });
    if (inSequence && index) graph.setEdge(`n${index - 1}`, `n${index}`, {});
  });
  layout(graph, { disableOptimalOrderHeuristic: true, useDynamic: false });
  const inner = sized.map((one, index) => {
    const { x = 0, y = 0 } = graph.node(`n${index}`);
    return { ...one, x: x - one.width / 2, y: y - one.height / 2 };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { inner, width, height };
}

function measure(block: Block): Sized {
  if (!block.children) return { ...(block.kind === 'slot' ? SLOT : CARD), block, inner: [] };
  const contents = arrange(block.children, block.sequence ?? false);
  const width = Math.max(contents.width + 2 * PADDING, block.kind === 'case' ? 140 : CARD.width + 2 * PADDING);
  const top = HEADER + (block.sequence ? PADDING : GAP);
  const inner = contents.inner.map((one) => ({ ...one, x: one.x + (width - contents.width) / 2, y: one.y + top }));
  return { width, height: top + contents.height + PADDING, block, inner };
}

function linksIn(blocks: Block[], parent?: Block): Link[] {
  return blocks.flatMap((block, index): Link[] => {
    const inSequence = !parent || parent.sequence;
    const from = inSequence ? blocks[index - 1] : parent;
    const own: Link[] = from ? [{ source: from.id, target: block.id, kind: inSequence ? 'flow' : 'branch' }] : [];
    return [...own, ...linksIn(block.children ?? [], block)];
  });
}

/** Channels stand to the right of the flow, level with the steps that use them. */
function placeChannels(channels: Block[], placed: Placed[], x: number, links: Link[]) {
  const wanted = channels.map((block) => {
    const users = placed.filter(({ block: { sends = [], receives = [] } }) =>
      [...sends, ...receives].includes(block.title),
    );
    for (const user of users) {
      const ends = user.block.receives
        ? { source: block.id, target: user.block.id }
        : { source: user.block.id, target: block.id };
      const isBlocked = placed.some(
        (one) => one.x > user.x + user.width && one.y <= user.y && user.y < one.y + one.height,
      );
      links.push({ ...ends, kind: 'channel', isBlocked });
    }
    return { block, y: users.reduce((sum, { y }) => sum + y / users.length, 0) };
  });
  let free = 0;
  for (const { block, y } of wanted.sort((a, b) => a.y - b.y)) {
    placed.push({ block, depth: 0, x, y: Math.max(y, free), ...CARD, width: 150 });
    free = Math.max(y, free) + CARD.height + PADDING;
  }
}

/** The flow is centred on x = 0, so that it stays where it is as it grows. */
export function layOut({ flow, channels }: Graph): Layout {
  const { inner, width } = arrange(flow, true);
  const placed: Placed[] = [];
  const place = ({ inner: children, ...one }: Sized & Rect, x: number, y: number, depth: number) => {
    placed.push({ ...one, x: x + one.x, y: y + one.y, depth });
    for (const child of children) place(child, x + one.x, y + one.y, depth + 1);
  };
  for (const one of inner) place(one, -width / 2, 0, 0);
  const links = linksIn(flow);
  placeChannels(channels, placed, width / 2 + 2 * GAP, links);
  const right = Math.max(...placed.map((one) => one.x + one.width));
  const bottom = Math.max(...placed.map((one) => one.y + one.height));
  return { placed, links, bounds: { x: -width / 2, y: 0, width: right + width / 2, height: bottom } };
}

export interface DropTarget {
  block: Block;
  /** Whether a step goes to the start of the block's contents rather than after it. */
  inside: boolean;
}

/** What a node dropped at a point attaches to: the card or "+" there, the one above a gap, or the box around it. */
export function targetAt(
  { placed }: Layout,
  { x, y }: { x: number; y: number },
  skip?: (block: Block) => boolean,
): DropTarget | undefined {
  const hit = placed.findLast((one) => {
    const reach = one.block.kind === 'slot' ? PADDING : 0;
    const within =
      x >= one.x - 2 * reach &&
      x <= one.x + one.width + 2 * reach &&
      y >= one.y - reach &&
      y <= one.y + one.height + (reach || GAP);
    return within && one.block.kind !== 'channel' && !skip?.(one.block);
  });
  if (!hit) return undefined;
  const { block } = hit;
  if (!block.inside || (block.after && y > hit.y + hit.height)) return { block, inside: false };
  const end = block.children?.at(-1);
  return y <= hit.y + HEADER + PADDING || !end ? { block, inside: true } : { block: end, inside: false };
}
