import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => {
  const slow = mode === 'slow';
  return {
    test: {
      include: [slow ? 'test/slow/**/*.slow.ts' : 'test/**/*.test.ts'],
      globalSetup: ['test/support/build-setup.ts', 'test/support/mongod-setup.ts'],
      setupFiles: ['test/support/loopback-only.js'],
      env: { METADATA_SERVER_DETECTION: 'none' },
      testTimeout: 60_000,
      hookTimeout: 120_000,
      maxWorkers: slow ? 1 : 2,
      expect: { poll: { timeout: 30_000, interval: 20 } },
    },
  };
});
