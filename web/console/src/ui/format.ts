// Numbers, times and values as the pages show them.
import { stringifyJson } from 'convene';

const COUNT = new Intl.NumberFormat('en');
const COST = new Intl.NumberFormat('en', { maximumSignificantDigits: 4 });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export const NONE = '–';

export const count = (value: number) => COUNT.format(value);

export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export const cost = (value: number) => (value ? COST.format(value) : NONE);

export const percent = (value: number | null | undefined) =>
  typeof value === 'number' ? `${Math.round(100 * value)}%` : NONE;

export function duration(ms: number | null | undefined): string {
  if (typeof ms !== 'number') return NONE;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

/** The time of day, with the date unless it is today. */
export function moment(at: string | number): string {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? CLOCK : DATE).format(date);
}

/** Text as it is; anything else as JSON. */
export const asText = (value: unknown, indent?: number) =>
  typeof value === 'string' ? value : stringifyJson(value, indent);

export function brief(value: unknown, length = 200): string {
  const text = asText(value);
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
