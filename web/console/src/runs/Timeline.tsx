// A run's steps and calls as a tree beside their bars in time. Only the rows in view are drawn.
import { useVirtualizer } from '@tanstack/react-virtual';
import { ChevronDown, ChevronRight } from 'lucide-react';
import { useId, useMemo, useRef, useState, type KeyboardEvent } from 'react';
import { duration } from '../ui/format';
import { useNow } from './live';
import { loneCall, visibleSpans, type RunRecord, type Span } from './record';
import { Glyph, noteOf, titleOf } from './spans';

const ROW_HEIGHT = 30;
const PAGE_ROWS = 10;
const INDENT = 14;
const TICK_STEPS = [
  1,
  2,
  5,
  10,
  20,
  50,
  100,
  200,
  500,
  ...[1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200].map((seconds) => 1000 * seconds),
];
const DAY_MS = 86_400_000;

function Ruler({ length }: { length: number }) {
  const step = TICK_STEPS.find((one) => length / one <= 4) ?? DAY_MS * Math.ceil(length / 4 / DAY_MS);
  const ticks = Array.from({ length: Math.ceil((0.93 * length) / step) }, (_, index) => index * step);
  return (
    <div className="span ruler" aria-hidden>
      <span>Step or agent</span>
      <span className="lane">
        {ticks.map((tick) => (
          <span key={tick} style={{ left: `${(100 * tick) / length}%` }}>
            {tick ? duration(tick).replace(/(\.0| 0 \w+$)/, '') : 0}
          </span>
        ))}
      </span>
      <span className="number">Took</span>
    </div>
  );
}

const isParent = (span: Span) => span.children.length > 0 && !loneCall(span);

function Name({ span }: { span: Span }) {
  const { status } = span;
  return (
    <span>
      {titleOf(span)} <span className="muted">{[loneCall(span)?.name, noteOf(span)].filter(Boolean).join(' · ')}</span>
      {status !== 'completed' && status !== 'running' && <span className={`state ${status}`}> {status}</span>}
    </span>
  );
}

function Bar({ span, origin, now }: { span: Span; origin: number; now: number }) {
  const share = (ms: number) => `${(100 * ms) / Math.max(1, now - origin)}%`;
  const took = (span.end ?? now) - span.start;
  return (
    <>
      <span className="lane">
        {span.status !== 'skipped' && (
          <span
            className={`bar ${span.fallback ? 'waiting' : span.status} ${isParent(span) ? 'holds' : span.kind}`}
            style={{ left: share(span.start - origin), width: share(took) }}
          />
        )}
      </span>
      <span className="number muted">{duration(span.status === 'skipped' ? null : took)}</span>
    </>
  );
}

function useFolding(record: RunRecord) {
  const [folded, setFolded] = useState<ReadonlySet<Span>>(new Set());
  const { top, seq } = record;
  const rows = useMemo(() => (seq ? visibleSpans(top, folded) : []), [top, seq, folded]);
  const fold = (span: Span, isFolded: boolean) =>
    setFolded(new Set(isFolded ? [...folded, span] : [...folded].filter((other) => other !== span)));
  return { rows, folded, fold };
}

export function Timeline({
  record,
  chosen,
  onChoose,
}: {
  record: RunRecord;
  chosen: Span | undefined;
  onChoose: (span: Span) => void;
}) {
  const prefix = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const { rows, folded, fold } = useFolding(record);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
  });
  const clock = useNow(!record.isOver);
  const now = record.isOver ? record.latest : Math.max(clock, record.latest);
  const shown = virtual.getVirtualItems().map(({ index }) => ({ index, span: rows[index] as Span }));

  const onKeyDown = (event: KeyboardEvent) => {
    const at = chosen ? rows.indexOf(chosen) : -1;
    const to = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      PageDown: at + PAGE_ROWS,
      PageUp: at - PAGE_ROWS,
      Home: 0,
      End: rows.length,
    }[event.key];
    if (to !== undefined) {
      const index = Math.max(0, Math.min(to, rows.length - 1));
      if (rows[index]) onChoose(rows[index]);
      virtual.scrollToIndex(index);
    } else if (chosen && (event.key === 'ArrowLeft' || event.key === 'ArrowRight'))
      fold(chosen, event.key === 'ArrowLeft');
    else return;
    event.preventDefault();
  };

  return (
    <>
      <Ruler length={Math.max(1, now - record.start)} />
      <div
        className="timeline"
        role="tree"
        aria-label="Steps and calls"
        tabIndex={0}
        ref={scroller}
        onKeyDown={onKeyDown}
        aria-activedescendant={shown.some(({ span }) => span === chosen) ? `${prefix}${chosen?.id}` : undefined}
      >
        <div style={{ height: rows.length * ROW_HEIGHT }}>
          {shown.map(({ index, span }) => {
            const isOpen = isParent(span) ? !folded.has(span) : undefined;
            const Twist = isOpen ? ChevronDown : ChevronRight;
            return (
              <div
                key={span.id}
                id={`${prefix}${span.id}`}
                className="span"
                role="treeitem"
                aria-level={span.depth + 1}
                aria-expanded={isOpen}
                aria-selected={span === chosen}
                style={{ top: index * ROW_HEIGHT }}
                onClick={() => onChoose(span)}
              >
                <span className="name" style={{ paddingLeft: INDENT * Math.min(span.depth, 8) }} title={span.name}>
                  <span className="twist" onClick={() => fold(span, isOpen === true)}>
                    {isOpen !== undefined && <Twist size={14} />}
                  </span>
                  <Glyph span={span} />
                  <Name span={span} />
                </span>
                <Bar span={span} origin={record.start} now={now} />
              </div>
            );
          })}
        </div>
      </div>
    </>
  );
}
