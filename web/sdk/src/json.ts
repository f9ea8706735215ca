// JSON that keeps the daemon's 64-bit integers: those that a number can't hold become bigints.

/** Not whole strings: matching one with millions of escapes would overflow the stack. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/** A prefix that no text in a document starts with, to carry a bigint through the built-in functions as text. */
const newMark = () => `bigint-${Math.random().toString(36).slice(2)}:`;

const isBig = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));

/** `JSON.parse`, but an integer beyond 2^53 becomes a bigint. */
export function parseJson(text: string): unknown {
  if (!/(?:^|[:,[])\s*-?\d{16}/.test(text)) return JSON.parse(text);
  const mark = newMark();
  let inString = false;
  const markBig = (token: string) => {
    if (token === '"') inString = !inString;
    return !inString && isBig(token) ? `"${mark}${token}"` : token;
  };
  return JSON.parse(text.replace(TOKEN, markBig), (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** `JSON.stringify`, but it prints bigints, and refuses NaN and Infinity rather than turning them into null. */
export function stringifyJson(value: unknown, indent?: number): string {
  let mark: string | undefined;
  const replace = (key: string, item: unknown) => {
    if (typeof item === 'number' && !Number.isFinite(item))
      throw new TypeError(`"${key}" is ${item}, which JSON can't hold`);
    // Written out in full, it would be an integer past 64 bits, which the daemon refuses.
    if (typeof item === 'number' && Math.abs(item) >= 2 ** 63) return `${(mark ??= newMark())}${item.toExponential()}`;
    return typeof item === 'bigint' ? `${(mark ??= newMark())}${item}` : item;
  };
  const text = JSON.stringify(value ?? null, replace, indent);
  return mark ? text.replace(new RegExp(`"${mark}([^"]+)"`, 'g'), '$1') : text;
}
