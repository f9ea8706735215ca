import { fileURLToPath } from 'node:url';

const daemon = process.env.CONVENE_URL ?? 'http://127.0.0.1:7420';

export default {
  base: './',
  resolve: { alias: { convene: fileURLToPath(new URL('../sdk/src/browser.ts', import.meta.url)) } },
  // The content security policy allows no data: URLs.
  build: {
    assetsInlineLimit: 0,
    // For older browsers light-dark() would be rewritten to follow only the system's theme.
    cssTarget: ['chrome123', 'firefox120', 'safari17.5'],
    chunkSizeWarningLimit: 1000,
    license: { fileName: 'licenses.txt' },
    reportCompressedSize: false,
    // The libraries' "use client" means nothing without a server that renders.
    rolldownOptions: { onLog: (level, log, show) => log.code === 'MODULE_LEVEL_DIRECTIVE' || show(level, log) },
  },
  server: { proxy: { '/v1': daemon, '/schema': daemon } },
};
