import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['test/soak/*.soak.ts'], maxWorkers: 2, testTimeout: 3_600_000, hookTimeout: 60_000 },
});
