// The pane beside the canvas. Its edge can be dragged, and keeps its place.
import { useState, type KeyboardEvent, type PointerEvent, type ReactNode, type Ref } from 'react';

const KEY = 'convene.side';
const [NARROWEST, USUAL, WIDEST] = [22, 33, 65];
const KEY_STEP = 3;

/** The side pane's width, in percent of the window's. */
function useSideWidth() {
  const [width, setWidth] = useState(() => Number(localStorage.getItem(KEY)) || USUAL);
  const resize = (wanted: number) => {
    const allowed = Math.max(NARROWEST, Math.min(wanted, WIDEST));
    setWidth(allowed);
    localStorage.setItem(KEY, String(allowed));
  };
  return [width, resize] as const;
}

function Splitter({ width, onResize }: { width: number; onResize: (width: number) => void }) {
  const onPointerDown = (event: PointerEvent) => {
    event.preventDefault();
    event.currentTarget.setPointerCapture(event.pointerId);
  };
  const onPointerMove = ({ currentTarget, pointerId, clientX }: PointerEvent) => {
    if (currentTarget.hasPointerCapture(pointerId)) onResize(100 * (1 - clientX / innerWidth));
  };
  const onKeyDown = ({ key }: KeyboardEvent) => {
    const by = { ArrowLeft: KEY_STEP, ArrowRight: -KEY_STEP }[key];
    if (by) onResize(width + by);
  };
  return (
    <div
      className="splitter"
      role="separator"
      tabIndex={0}
      aria-label="Width of the YAML"
      aria-orientation="vertical"
      aria-valuemin={NARROWEST}
      aria-valuemax={WIDEST}
      aria-valuenow={Math.round(width)}
      onPointerDown={onPointerDown}
      onPointerMove={onPointerMove}
      onKeyDown={onKeyDown}
    />
  );
}

export function Side({ children, ref }: { children: ReactNode; ref: Ref<HTMLDivElement> }) {
  const [width, resize] = useSideWidth();
  return (
    <div className="side" ref={ref} style={{ width: `${width}vw` }}>
      <Splitter width={width} onResize={resize} />
      {children}
    </div>
  );
}
