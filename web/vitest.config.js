import { fileURLToPath } from 'node:url';

export default {
  resolve: { alias: { convene: fileURLToPath(new URL('sdk/src/index.ts', import.meta.url)) } },
  test: {
    include: ['tests/**/*.test.js'],
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 20_000, interval: 40 } },
  },
};
