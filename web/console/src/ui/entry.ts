// Turns what was typed into a form into a JSON value.
import { parseJson } from 'convene';

/** `text` is taken as it is; `json` is parsed, and a fault names the field. */
export function readEntry(label: string, typed: string, form: 'text' | 'json'): unknown {
  if (form === 'text') return typed;
  try {
    return parseJson(typed);
  } catch (cause) {
    throw new Error(`${label} is not valid JSON: ${(cause as Error).message}`, { cause });
  }
}
