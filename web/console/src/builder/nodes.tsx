// How blocks look on the canvas.
import { Handle, Position, type Node, type NodeProps } from '@xyflow/react';
import { CircleAlert, Plus } from 'lucide-react';
import { memo } from 'react';
import type { Block } from './graph';
import { KINDS } from './kinds';
import { HEADER, type Rect } from './layout';

export type BlockNode = Node<
  { block: Block; problems?: string; isLoose?: boolean; landing?: 'inside' | 'after' },
  'block'
>;

const HANDLE = 10;

function handlesOf({ kind, sends, receives }: Block, { width, height }: Omit<Rect, 'x' | 'y'>) {
  const handles: [id: string, present: unknown, position: Position, x: number, y: number][] = [
    ['in', kind !== 'root' && kind !== 'channel', Position.Top, width / 2, 0],
    ['out', kind !== 'channel' && kind !== 'case', Position.Bottom, width / 2, height],
    ['inside', kind === 'fork' || kind === 'switch', Position.Bottom, width / 2, HEADER],
    ['talk', sends ?? receives, Position.Right, width, HEADER / 2 + 2],
    ['talk', kind === 'channel', Position.Left, 0, height / 2],
  ];
  return handles
    .filter(([, present]) => present)
    .map(([id, , position, x, y]) => ({
      id,
      type: 'source' as const,
      position,
      x: x - HANDLE / 2,
      y: y - HANDLE / 2,
      width: HANDLE,
      height: HANDLE,
    }));
}

/** Sizes and handles are stated, so that nothing has to be measured and nodes out of view need not be drawn. */
export function toNode(
  { x, y, width, height }: Rect,
  depth: number,
  data: BlockNode['data'],
  selected: boolean,
): BlockNode {
  const { block, problems, isLoose } = data;
  const label = block.kind === 'slot' ? block.title : KINDS[block.kind].label;
  return {
    id: block.id,
    type: 'block',
    data,
    selected,
    position: { x, y },
    width,
    height,
    measured: { width, height },
    handles: handlesOf(block, { width, height }),
    zIndex: block.children ? depth : 100,
    draggable: isLoose ?? typeof block.path.at(-1) === 'number',
    className: block.children ? 'holder' : undefined,
    ariaLabel: [label, block.title !== label && block.title, isLoose && 'not connected', problems]
      .filter(Boolean)
      .join(', '),
  };
}

function Head({ block: { kind, title, summary, condition }, problems }: BlockNode['data']) {
  if (kind === 'slot') return <Plus size={14} />;
  const { icon: Icon, family, label } = KINDS[kind];
  const detail = summary || (title === label || kind === 'case' ? '' : label);
  return (
    <div className="head" title={problems ?? summary}>
      <span className={`glyph ${family}`}>
        <Icon size={15} />
      </span>
      <div>
        <strong>{title}</strong>
        {(problems ?? detail) && <p className={problems ? 'problem' : 'muted'}>{problems ?? detail}</p>}
      </div>
      {problems && <CircleAlert size={15} className="problem" />}
      {condition && (
        <span className="condition" title={condition}>
          if {condition}
        </span>
      )}
    </div>
  );
}

const BlockView = memo(function BlockView({ data, width = 0, height = 0 }: NodeProps<BlockNode>) {
  const { block, problems, isLoose, landing } = data;
  const form = block.kind === 'slot' ? 'slot' : block.children ? 'box' : 'leaf';
  return (
    <div
      className={[
        'block',
        form,
        problems && 'faulty',
        isLoose && 'loose',
        block.sends?.length === 0 && 'quiet',
        landing && `lands-${landing}`,
      ]
        .filter(Boolean)
        .join(' ')}
    >
      <Head {...data} />
      {handlesOf(block, { width, height }).map(({ id, position, x, y }) => (
        <Handle key={id} id={id} type="source" position={position} className={id} style={{ left: x, top: y }} />
      ))}
    </div>
  );
});

export const NODE_TYPES = { block: BlockView };
