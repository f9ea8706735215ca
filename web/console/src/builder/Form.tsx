// The settings of one mapping, as a form made from the pattern language's schema.
import { Plus, X } from 'lucide-react';
import { createContext, use, useId, useState, type KeyboardEvent } from 'react';
import { asText } from '../ui/format';
import { fieldsOf, isFields, toPointer, type Path } from '../yaml/path';
import { printInline } from '../yaml/print';
import type { Shape } from './shape';
import { readTyped, showTyped } from './typed';

export interface FormHost {
  /** `make` may throw a Refusal. `undefined` removes the key. Gives false if it is refused. */
  write: (path: Path, make: () => unknown) => boolean;
  rename: (path: Path, name: string) => void;
  /** Whether a key belongs in the form, rather than on the canvas or to another kind of step. */
  shows: (path: Path) => boolean;
  /** Whether a key makes the node what it is, and so can't be removed. */
  isFixed: (path: Path) => boolean;
  suggestions: (path: Path) => string[];
  problemAt: (pointer: string) => string | undefined;
}

export const FormContext = createContext<FormHost | null>(null);

const useHost = () => use(FormContext) as FormHost;

interface Place {
  path: Path;
  shape: Shape;
}

interface BoxProps {
  text: string;
  /** With `false`, the text stays in the box to be mended. */
  onCommit: (text: string) => unknown;
  long?: boolean;
  id?: string;
  list?: string;
  className?: string;
  placeholder?: string;
  autoFocus?: boolean;
  'aria-label'?: string;
  'aria-invalid'?: boolean;
  'aria-describedby'?: string;
}

/** Commits on Enter or when it loses focus; Escape drops what was typed. */
export function Box({ text, onCommit, long, ...rest }: BoxProps) {
  const [typed, setTyped] = useState<string>();
  const commit = () => {
    if (typed === undefined || typed === text || onCommit(typed) !== false) setTyped(undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'Enter' && !long) commit();
    if (event.key === 'Escape') setTyped(undefined);
  };
  const Tag = long ? 'textarea' : 'input';
  return (
    <Tag
      {...rest}
      value={typed ?? text}
      spellCheck={false}
      autoComplete="off"
      onChange={({ target }) => setTyped(target.value)}
      onBlur={commit}
      onKeyDown={onKeyDown}
    />
  );
}

function Control({
  path,
  shape,
  ...common
}: Place & Pick<BoxProps, 'id' | 'autoFocus' | 'aria-label' | 'aria-invalid' | 'aria-describedby'>) {
  const { write, suggestions } = useHost();
  const list = useId();
  const { value, choices, fallback } = shape;
  const text = showTyped(value, shape);
  if (choices.length && !shape.takesText && (value === undefined || choices.includes(value))) {
    const canGrow = typeof value === 'string' && shape.holding({}).keys.includes('type');
    return (
      <select
        {...common}
        value={value === undefined ? '' : asText(value)}
        onChange={({ target }) =>
          write(path, () =>
            target.value === '…' ? { type: value } : choices.find((one) => String(one) === target.value),
          )
        }
      >
        {value === undefined && (
          <option value="">{fallback === undefined ? 'Choose…' : `default (${printInline(fallback)})`}</option>
        )}
        {choices.map(String).map((one) => (
          <option key={one}>{one}</option>
        ))}
        {canGrow && <option value="…">with more rules…</option>}
      </select>
    );
  }
  const offered = [...choices.map(String), ...suggestions(path)];
  const long = text.includes('\n') || (path.length < 2 && path[0] === 'description') || path.at(-1) === 'prompt';
  return (
    <>
      <Box
        {...common}
        text={text}
        long={long}
        list={long || !offered.length ? undefined : list}
        placeholder={showTyped(fallback, shape)}
        onCommit={(typed) => write(path, () => readTyped(typed, shape))}
      />
      {offered.length > 0 && (
        <datalist id={list}>
          {offered.map((one) => (
            <option key={one} value={one} />
          ))}
        </datalist>
      )}
    </>
  );
}

const holdsMappings = (shape: Shape) =>
  Array.isArray(shape.value)
    ? shape.value.some(isFields) && shape.value.every(isFields)
    : shape.value === undefined && shape.types.join() === 'array' && shape.child(0).keys.length > 0;

function Items({ path, shape }: Place) {
  const { write } = useHost();
  const items = (shape.value ?? []) as unknown[];
  return (
    <div className="form">
      {items.map((_, index) => (
        <Field key={index} path={[...path, index]} shape={shape.child(index)} />
      ))}
      <div className="chips">
        <button onClick={() => write(path, () => [...items, {}])}>
          <Plus size={12} />
          item
        </button>
      </div>
    </div>
  );
}

function Field({
  path,
  shape,
  isNew,
  isNamed,
  onRemove,
}: Place & { isNew?: boolean; isNamed?: boolean; onRemove?: () => void }) {
  const { write, rename, problemAt, isFixed } = useHost();
  const id = useId();
  const key = path.at(-1) ?? '';
  const name = typeof key === 'number' ? `item ${key + 1}` : key;
  const problem = problemAt(toPointer(path));
  const isMapping = isFields(shape.value) || (shape.value === undefined && shape.types.join() === 'object');
  const isNested = isMapping || holdsMappings(shape);
  const remove = () => {
    write(path, () => undefined);
    onRemove?.();
  };
  return (
    <div
      className={isNested ? 'field nested' : 'field'}
      role={isNested ? 'group' : undefined}
      aria-label={isNested ? name : undefined}
    >
      {isNamed ? (
        <Box
          className="name"
          aria-label={`Name of ${name}`}
          text={name}
          onCommit={(typed) => typed.trim() && rename(path, typed.trim())}
        />
      ) : (
        <label htmlFor={isNested ? undefined : id} title={shape.description}>
          {name}
        </label>
      )}
      {!isNested && (
        <Control
          path={path}
          shape={shape}
          id={id}
          autoFocus={isNew}
          aria-invalid={!!problem}
          aria-describedby={`${id}-problem ${id}-help`}
          aria-label={isNamed ? name : undefined}
        />
      )}
      {!isFixed(path) && (
        <button className="icon" aria-label={`Remove ${name}`} title={`Remove ${name}`} onClick={remove}>
          <X size={13} />
        </button>
      )}
      {problem && (
        <p className="problem" id={`${id}-problem`}>
          {problem}
        </p>
      )}
      {!isNested && shape.description && (
        <p className="help" id={`${id}-help`}>
          {shape.description}
        </p>
      )}
      {isNested &&
        (isMapping ? (
          <Form path={path} shape={shape.value ? shape : shape.holding({})} isNested />
        ) : (
          <Items path={path} shape={shape} />
        ))}
    </div>
  );
}

const FEW_CHIPS = { outer: 9, nested: 3 };

export function Form({ path, shape, isNested }: Place & { isNested?: boolean }) {
  const { write, shows } = useHost();
  const [revealed, setRevealed] = useState<string[]>([]);
  const [showsAll, setShowsAll] = useState(false);
  const known = shape.keys;
  const present = Object.keys(fieldsOf(shape.value));
  const visible = (keys: string[]) => [...new Set(keys)].filter((key) => shows([...path, key]));
  const shown = visible([...present.filter((key) => !revealed.includes(key)), ...revealed]);
  const offered = visible(known).filter((key) => !shown.includes(key));
  const few = FEW_CHIPS[isNested ? 'nested' : 'outer'];
  const chips = showsAll || offered.length <= few + 1 ? offered : offered.slice(0, few);
  const addNamed = (name: string) => {
    if (!name || present.includes(name)) return;
    const { choices, types } = shape.child(name);
    write([...path, name], () =>
      choices.includes('string') ? 'string' : types.join() === 'array' ? [] : types.join() === 'number' ? 1 : '',
    );
  };
  return (
    <div className="form">
      {shown.map((key) => (
        <Field
          key={key}
          path={[...path, key]}
          shape={shape.child(key)}
          isNew={revealed.at(-1) === key}
          isNamed={!known.length}
          onRemove={() => setRevealed(revealed.filter((other) => other !== key))}
        />
      ))}
      {!known.length && (
        <Box
          className="add"
          aria-label="Add a name"
          placeholder="Add a name, then Enter"
          text=""
          onCommit={(typed) => addNamed(typed.trim())}
        />
      )}
      {offered.length > 0 && (
        <div className="chips">
          {chips.map((key) => (
            <button
              key={key}
              aria-label={`Add ${key}`}
              title={shape.child(key).description}
              onClick={() => setRevealed([...revealed, key])}
            >
              <Plus size={12} />
              {key}
            </button>
          ))}
          {chips !== offered && <button onClick={() => setShowsAll(true)}>{offered.length - few} more…</button>}
        </div>
      )}
    </div>
  );
}

/** The form for a node's whole value, which need not be a mapping. */
export function NodeForm({ path, shape }: Place) {
  if (isFields(shape.value) || shape.value === null)
    return <Form path={path} shape={shape.value ? shape : shape.holding({})} />;
  return (
    <div className="form">
      <Field path={path} shape={shape} />
    </div>
  );
}
