import { fileURLToPath } from 'node:url';

/** For how many milliseconds a test waits for something to appear. */
const patience = Number(process.env.PATIENCE ?? 20_000);

export default {
  resolve: { alias: { convene: fileURLToPath(new URL('sdk/src/index.ts', import.meta.url)) } },
  test: {
    include: ['tests/**/*.test.js'],
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    provide: { patience },
    expect: { poll: { timeout: patience, interval: 40 } },
  },
};
