// Small pieces that every page uses.
import type { Failure } from 'convene';
import { Ban, Check, CircleAlert, Hourglass, LoaderCircle, SkipForward, X, type LucideIcon } from 'lucide-react';
import { useId, useState, type ButtonHTMLAttributes, type ReactNode } from 'react';
import { hasCode } from '../session';
import { fieldsOf } from '../yaml/path';
import { asText, count, percent } from './format';

const STATUS_ICONS = {
  running: LoaderCircle,
  waiting: Hourglass,
  completed: Check,
  failed: X,
  cancelled: Ban,
  skipped: SkipForward,
};

export type Status = keyof typeof STATUS_ICONS;

export function StatusPill({ status }: { status: Status }) {
  const Icon = STATUS_ICONS[status];
  return (
    <span className={`pill ${status}`}>
      <Icon size={12} strokeWidth={2.75} />
      {status}
    </span>
  );
}

export function IconButton({
  icon: Icon,
  label,
  ...rest
}: { icon: LucideIcon; label: string } & ButtonHTMLAttributes<HTMLButtonElement>) {
  return (
    <button type="button" className="icon" aria-label={label} title={label} {...rest}>
      <Icon size={16} />
    </button>
  );
}

/** A share from 0 to 1, as a bar and a number. */
export function Meter({ value, title = 'Confidence' }: { value: number | null | undefined; title?: string }) {
  return (
    <span className="meter" title={title}>
      {typeof value === 'number' && (
        <span className="track">
          <span style={{ width: `${100 * value}%` }} />
        </span>
      )}
      {percent(value)}
    </span>
  );
}

export function Card({
  title,
  subject,
  aside,
  children,
}: {
  title: string;
  subject?: string;
  aside?: ReactNode;
  children: ReactNode;
}) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {subject && <span className="subject muted">{subject}</span>}
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon size={28} strokeWidth={1.5} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export const Loading = () => (
  <p className="empty loading" role="status">
    Loading…
  </p>
);

export function Notice({
  tone,
  title,
  children,
}: {
  tone: 'failed' | 'waiting' | 'completed';
  title?: string;
  children: ReactNode;
}) {
  const Icon = tone === 'completed' ? Check : CircleAlert;
  return (
    <div className={`notice ${tone}`} role={tone === 'failed' ? 'alert' : 'status'}>
      <Icon size={16} />
      <div>
        {title && <strong>{title} </strong>}
        {children}
      </div>
    </div>
  );
}

export const ErrorNotice = ({ error }: { error: Error | null }) =>
  error && <Notice tone="failed">{error.message}</Notice>;

export function FailureNotice({
  failure,
  tone = 'failed',
  lead = '',
}: {
  failure: Failure;
  tone?: 'failed' | 'waiting';
  lead?: string;
}) {
  return (
    <Notice tone={tone} title={`${lead} ${failure.code}:`.trim()}>
      {failure.message}
    </Notice>
  );
}

/** What stands in for data that hasn't come. A lost connection has its own banner. */
export const Pending = ({ error }: { error: Error | null }) =>
  error && !hasCode(error, 'UNREACHABLE') ? <ErrorNotice error={error} /> : <Loading />;

const SHOWN_CHARACTERS = 1500;

/** Any JSON value, as text. A long one starts cut short. */
export function Value({ value }: { value: unknown }) {
  const [isWhole, setWhole] = useState(false);
  const text = asText(value, 2);
  const isCut = !isWhole && text.length > SHOWN_CHARACTERS;
  return (
    <div className={typeof value === 'string' ? 'value' : 'value json'}>
      {isCut ? `${text.slice(0, SHOWN_CHARACTERS)}… ` : text || '""'}
      {isCut && (
        <button className="link" onClick={() => setWhole(true)}>
          Show all {count(text.length)} characters
        </button>
      )}
    </div>
  );
}

/** A mapping as a list of its fields; any other value as it is. */
export function Fields({ value }: { value: unknown }) {
  const entries = Object.entries(fieldsOf(value));
  if (!entries.length || entries.length > 30) return <Value value={value} />;
  return (
    <dl className="fields">
      {entries.map(([name, field]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Value value={field} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Draws a long list a page at a time. */
export function Paged<T>({ items, size, children }: { items: T[]; size: number; children: (shown: T[]) => ReactNode }) {
  const [limit, setLimit] = useState(size);
  return (
    <>
      {children(items.slice(0, limit))}
      {items.length > limit && (
        <button className="more" onClick={() => setLimit(2 * limit)}>
          Show more ({count(items.length - limit)} left)
        </button>
      )}
    </>
  );
}
