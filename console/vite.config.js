import { defineConfig } from 'vite';

export default defineConfig({
  base: '/console/',
  logLevel: 'warn',
  // The policy of the page allows no data: URL.
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      // It loads beside the page Query, which is large already.
      output: { codeSplitting: { groups: [{ name: 'luxon', test: /luxon/ }] } },
    },
  },
  server: { proxy: { '/v1': 'http://127.0.0.1:7420' } },
});
