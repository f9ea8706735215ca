// The nodes that can be dragged onto the canvas, or clicked to add one after the selected node.
import { DRAG_TYPE } from './Canvas';
import { KINDS, SECTIONS, STEPS, type Kind } from './kinds';

const TALK: Kind[] = ['channel', 'send', 'recv', 'tryRecv'];

const GROUPS = {
  Parts: Object.keys(SECTIONS) as Kind[],
  Steps: (Object.keys(STEPS) as Kind[]).filter((kind) => !TALK.includes(kind)),
  Messages: TALK,
};

export function Palette({ onAdd }: { onAdd: (kind: Kind) => void }) {
  return (
    <section className="palette" aria-label="Palette">
      {Object.entries(GROUPS).map(([title, kinds]) => (
        <div key={title}>
          <h2>{title}</h2>
          {kinds.map((kind) => {
            const { icon: Icon, label, hint, family } = KINDS[kind];
            return (
              <button
                key={kind}
                title={hint}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAG_TYPE, kind)}
                onClick={() => onAdd(kind)}
              >
                <span className={`glyph ${family}`}>
                  <Icon size={13} />
                </span>
                {label}
              </button>
            );
          })}
        </div>
      ))}
    </section>
  );
}
