// The example patterns.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './daemon.js';

export const PATTERNS = join(ROOT, 'patterns');

export const patternFiles = () =>
  readdirSync(PATTERNS, { recursive: true })
    .filter((name) => /(?<!\.test)\.(ya?ml|json)$/.test(name))
    .map((name) => ({ name, path: join(PATTERNS, name), text: readFileSync(join(PATTERNS, name), 'utf8') }));
