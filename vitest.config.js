import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { adjustableThresholds } from './test/thresholds/find.ts';

/** These take longest, and would otherwise keep one worker busy after the others are done. */
const FIRST = /\/(cluster|simulation|console|docs|attach)\/|query\/model|retention\/budget/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isFirst = ({ moduleId }) => Number(FIRST.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isFirst(b) - isFirst(a));
  }
}

export default defineConfig({
  plugins: [adjustableThresholds],
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/set-up.ts',
    // No test may ask a cloud's instance metadata service for credentials.
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
    // Most suites start real engine processes, which share the cores with the test, and some mostly wait.
    maxWorkers: 3,
    // Loading the source anew for each file would take a sixth of the time.
    isolate: false,
    sequence: { sequencer: LongestFirst },
    testTimeout: 180_000,
    hookTimeout: 60_000,
  },
});
