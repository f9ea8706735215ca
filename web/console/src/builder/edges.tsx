// How links look on the canvas.
import { BaseEdge, getSmoothStepPath, MarkerType, Position, type Edge, type EdgeProps } from '@xyflow/react';
import { GAP, HEADER, type Link } from './layout';

const HANDLES = { flow: ['out', 'in'], branch: ['inside', 'in'], channel: ['talk', 'talk'] } as const;
const TURN = 8;

export function toEdge({ source, target, kind, isBlocked }: Link): Edge {
  const [sourceHandle, targetHandle] = HANDLES[kind];
  const common = {
    id: `${source} ${target}`,
    source,
    target,
    sourceHandle,
    targetHandle,
    className: kind,
    zIndex: 50,
    interactionWidth: 0,
    domAttributes: { 'aria-hidden': true },
  };
  if (kind === 'flow') return { ...common, type: 'straight' };
  if (kind === 'branch') return { ...common, type: 'smoothstep', pathOptions: { offset: 6 } } as Edge;
  const arrow = { type: MarkerType.ArrowClosed, color: 'var(--pink)', width: 14, height: 14 };
  // A line to a channel is drawn from the step, whichever way its messages go.
  if (!source.startsWith('#/channels/')) return { ...common, type: 'talk', data: { isBlocked }, markerEnd: arrow };
  return { ...common, type: 'talk', data: { isBlocked }, source: target, target: source, markerStart: arrow };
}

/** Where another card is in the way, the line dips into the gap under its row, so as not to seem to end there. */
function TalkEdge({ sourceX, sourceY, targetX, targetY, markerStart, markerEnd, data }: EdgeProps) {
  const dip = data?.isBlocked ? HEADER / 2 + GAP / 2 + 2 : 0;
  const lead = `M${sourceX} ${sourceY} h${TURN} q${TURN / 2} 0 ${TURN / 2} ${TURN / 2} v${dip - TURN} q0 ${TURN / 2} ${TURN / 2} ${TURN / 2}`;
  const [rest] = getSmoothStepPath({
    ...{ sourceX: sourceX + (dip && 2 * TURN), sourceY: sourceY + dip, sourcePosition: Position.Right },
    ...{ targetX, targetY, targetPosition: Position.Left, centerX: targetX - GAP, offset: TURN },
  });
  return <BaseEdge path={dip ? lead + rest.replace('M', 'L') : rest} markerStart={markerStart} markerEnd={markerEnd} />;
}

export const EDGE_TYPES = { talk: TalkEdge };
