// The canvas: draws the layout, and turns drags and connections into the workbench's edits.
import {
  Background,
  ConnectionMode,
  Controls,
  Panel,
  ReactFlow,
  useReactFlow,
  type OnConnectEnd,
  type XYPosition,
} from '@xyflow/react';
import {
  useEffect,
  useEffectEvent,
  useMemo,
  useRef,
  useState,
  type DragEvent,
  type KeyboardEvent,
  type RefObject,
} from 'react';
import type { Loose } from './draft';
import { EDGE_TYPES, toEdge } from './edges';
import type { Block } from './graph';
import { KINDS, type Kind } from './kinds';
import { CARD, HEADER, targetAt, type DropTarget, type Layout, type Rect } from './layout';
import { NODE_TYPES, toNode, type BlockNode } from './nodes';
import type { Workbench } from './workbench';

export const DRAG_TYPE = 'application/x-convene-node';

const MARGIN = 32;
const READABLE_ZOOM = 0.62;
/** Beyond this many, only the nodes in view are drawn. */
const MANY_NODES = 80;

const looseBlock = ({ id, kind }: Loose): Block => ({
  id,
  path: [],
  kind,
  title: KINDS[kind].label,
  summary: 'Not connected yet',
});

const holds = (outer: string, inner: string) => inner === outer || inner.startsWith(`${outer}/`);

const clientPoint = (event: MouseEvent | TouchEvent | DragEvent) => {
  const { clientX = 0, clientY = 0 } = ('changedTouches' in event ? event.changedTouches[0] : event) ?? {};
  return { x: clientX, y: clientY };
};

/** Shows the whole pattern while it stays readable, and otherwise keeps the selected node in view. */
function useFraming(frame: RefObject<HTMLElement | null>, { bounds, placed }: Layout, selected: string | undefined) {
  const flow = useReactFlow();
  const isFirst = useRef(true);
  const reframe = useEffectEvent((hasGrown: boolean) => {
    const { clientWidth: width = 0, clientHeight: height = 0 } = frame.current ?? {};
    const { x, y, zoom } = flow.getViewport();
    const inView = (rect: Rect) =>
      rect.x * zoom + x >= 0 &&
      rect.y * zoom + y >= 0 &&
      (rect.x + rect.width) * zoom + x <= width &&
      (rect.y + rect.height) * zoom + y <= height;
    const fit = Math.min(1, (width - 2 * MARGIN) / bounds.width, (height - 2 * MARGIN) / bounds.height);
    const chosen = placed.find(({ block }) => block.id === selected);
    if (isFirst.current || (hasGrown && fit >= READABLE_ZOOM && !inView(bounds))) {
      const scale =
        fit >= READABLE_ZOOM ? fit : Math.max(READABLE_ZOOM, Math.min(0.9, (width - 2 * MARGIN) / bounds.width));
      void flow.setViewport({ zoom: scale, x: width / 2 - (bounds.x + bounds.width / 2) * scale, y: MARGIN });
    } else if (chosen && !inView({ ...chosen, x: chosen.x + chosen.width / 2, width: 0, height: HEADER })) {
      void flow.setCenter(chosen.x + chosen.width / 2, chosen.y, { zoom });
    }
    isFirst.current = false;
  });
  const isReady = flow.viewportInitialized;
  useEffect(() => void (isReady && reframe(true)), [isReady, bounds.width, bounds.height]);
  useEffect(() => void (isReady && reframe(false)), [isReady, selected]);
}

function useNodes(
  { layout, loose, selected }: Workbench,
  problems: Map<string, string>,
  dragged?: { id: string } & XYPosition,
  landing?: DropTarget,
) {
  const still = useMemo(
    () => [
      ...layout.placed.map(({ block, depth, ...rect }) =>
        toNode(rect, depth, { block, problems: problems.get(block.id) }, false),
      ),
      ...loose.map((node) => toNode({ ...node, ...CARD }, 0, { block: looseBlock(node), isLoose: true }, false)),
    ],
    [layout, loose, problems],
  );
  const origin = still.find(({ id }) => id === dragged?.id)?.position;
  return still.map((node): BlockNode => {
    if (node.id === selected) node = { ...node, selected: true };
    if (node.id === landing?.block.id)
      node = { ...node, data: { ...node.data, landing: landing.inside ? 'inside' : 'after' } };
    if (!dragged || !origin || !holds(dragged.id, node.id)) return node;
    const position = { x: node.position.x + dragged.x - origin.x, y: node.position.y + dragged.y - origin.y };
    return { ...node, position, zIndex: 200 + (node.zIndex ?? 0), style: { opacity: 0.8 } };
  });
}

export function Canvas({
  bench,
  problems,
  onOpen,
}: {
  bench: Workbench;
  problems: Map<string, string>;
  onOpen: () => void;
}) {
  const { layout, selected, select, isBroken } = bench;
  const flow = useReactFlow();
  const frame = useRef<HTMLElement>(null);
  const [dragged, setDragged] = useState<{ id: string } & XYPosition>();
  const [landing, setLanding] = useState<DropTarget>();
  const nodes = useNodes(bench, problems, dragged, landing);
  const edges = useMemo(() => layout.links.map(toEdge), [layout]);
  useFraming(frame, layout, selected);

  const pointOf = (event: MouseEvent | TouchEvent | DragEvent) => flow.screenToFlowPosition(clientPoint(event));
  const targetOf = (event: MouseEvent | TouchEvent | DragEvent, moving = '-') =>
    targetAt(layout, pointOf(event), ({ id }) => holds(moving, id));

  const onDragOver = (event: DragEvent) => {
    if (!event.dataTransfer.types.includes(DRAG_TYPE)) return;
    event.preventDefault();
    setLanding(targetOf(event));
  };
  const onDrop = (event: DragEvent) => {
    event.preventDefault();
    const { x, y } = pointOf(event);
    bench.dropNew(event.dataTransfer.getData(DRAG_TYPE) as Kind, targetOf(event), {
      x: x - CARD.width / 2,
      y: y - CARD.height / 2,
    });
    setLanding(undefined);
  };
  // A connection may end anywhere on a node, not only on a handle.
  const onConnectEnd: OnConnectEnd = (event, { fromNode, fromHandle, toNode: snapped }) => {
    const { x, y } = pointOf(event);
    const under = nodes.findLast(
      ({ position, width = 0, height = 0 }) =>
        x >= position.x && x <= position.x + width && y >= position.y && y <= position.y + height,
    );
    const to = snapped ?? under;
    if (fromNode && to && to.id !== fromNode.id)
      bench.connect({ id: fromNode.id, handle: fromHandle?.id }, { id: to.id });
  };
  const focusNode = async ({ id, position: { x, y }, width = 0 }: BlockNode) => {
    const find = () => frame.current?.querySelector<HTMLElement>(`[data-id="${CSS.escape(id)}"]`);
    if (!find()) {
      await flow.setCenter(x + width / 2, y, { zoom: flow.getZoom() });
      await new Promise(requestAnimationFrame);
    }
    find()?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const id = (event.target as HTMLElement).closest<HTMLElement>('.react-flow__node')?.dataset.id;
    const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    const next = id && by ? nodes[nodes.findIndex((node) => node.id === id) + by] : undefined;
    if (next) void focusNode(next);
    else if (id && (event.key === 'Enter' || event.key === ' ')) {
      select(id);
      if (event.key === 'Enter') onOpen();
    } else if ((event.key === 'Delete' || event.key === 'Backspace') && (id ?? selected)) {
      bench.remove(id ?? selected ?? '');
      frame.current?.querySelector<HTMLElement>('.react-flow__node')?.focus({ preventScroll: true });
    } else if (event.key === 'Escape') select(undefined);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  return (
    <section
      className={isBroken ? 'canvas stale' : 'canvas'}
      aria-label="Canvas"
      ref={frame}
      onKeyDownCapture={onKeyDown}
      onDragOver={onDragOver}
      onDragLeave={() => setLanding(undefined)}
      onDrop={onDrop}
    >
      <ReactFlow<BlockNode>
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        onlyRenderVisibleElements={nodes.length > MANY_NODES}
        edgeTypes={EDGE_TYPES}
        connectionMode={ConnectionMode.Loose}
        connectOnClick={false}
        connectionRadius={12}
        zIndexMode="manual"
        elementsSelectable={false}
        edgesFocusable={false}
        deleteKeyCode={null}
        selectionKeyCode={null}
        panActivationKeyCode={null}
        panOnScroll
        panOnScrollSpeed={1}
        zoomOnDoubleClick={false}
        minZoom={0.1}
        maxZoom={1.5}
        nodeDragThreshold={4}
        ariaLabelConfig={{ 'node.a11yDescription.default': KEYS, 'node.a11yDescription.keyboardDisabled': KEYS }}
        onNodeClick={(_, { id }) => select(id)}
        onPaneClick={() => select(undefined)}
        onConnectEnd={onConnectEnd}
        onNodeDrag={(event, { id, position }) => {
          setDragged({ id, ...position });
          setLanding(targetOf(event, id));
        }}
        onNodeDragStop={(event, { id, position }) => {
          bench.drop(id, targetOf(event, id), position);
          setDragged(undefined);
          setLanding(undefined);
        }}
      >
        <Background gap={18} />
        <Controls showInteractive={false} />
        {isBroken && (
          <Panel position="top-center" className="banner" role="status">
            The YAML is not valid. The canvas shows the last version that was.
          </Panel>
        )}
        {!isBroken && nodes.length <= 2 && (
          <Panel position="bottom-center" className="welcome">
            <strong>Drag a node here from the left</strong>
            <p className="muted">
              Drop it on the flow, or drop it anywhere and connect the dots. For a vote, take Input, Agents, Aggregation
              and Output.
            </p>
          </Panel>
        )}
      </ReactFlow>
    </section>
  );
}

const KEYS = 'Arrow keys go to the next node, Space selects this one, Enter opens its settings and Delete removes it.';
