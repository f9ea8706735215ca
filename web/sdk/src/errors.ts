// What the package throws.
import type { Problem, Run } from './resources.js';

function describe({ path, message, line, column }: Problem): string {
  const place = line ? `${line}:${column ?? 1}` : path;
  return place ? `${place}: ${message}` : message;
}

/** A refusal by the daemon, with its `code`; or `UNREACHABLE`, `CHANNEL_TIMEOUT` or `INVALID_MESSAGE` from this side. */
export class ConveneError extends Error {
  override name = 'ConveneError';
  readonly code: string;
  /** The HTTP status, where there was a reply. */
  readonly status: number | undefined;
  /** Each fault in the input, message or pattern, with its place. */
  readonly errors: Problem[];

  constructor(code: string, detail: string, more: { status?: number; errors?: Problem[]; cause?: unknown } = {}) {
    const errors = more.errors ?? [];
    const unsaid = errors.filter(({ message }) => !detail.includes(message));
    super([detail, ...unsaid.map(describe)].join('\n  '), 'cause' in more ? { cause: more.cause } : {});
    this.code = code;
    this.status = more.status;
    this.errors = errors;
  }
}

/** A run that failed or was cancelled. `code` is its error's, or `CANCELLED`. */
export class RunError extends ConveneError {
  override name = 'RunError';
  readonly run: Run;

  constructor(run: Run) {
    const { code, message } = run.error ?? { code: 'CANCELLED', message: 'the run was cancelled' };
    super(code, `${run.pattern} (${run.id}): ${message}`);
    this.run = run;
  }
}
