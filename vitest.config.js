import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { adjustableThresholds } from './test/thresholds/find.ts';

/** These take longest, and would otherwise keep one worker busy after the others are done. */
const LONG = /\/(simulation|console|docs)\/|attach\/attach|query\/model|retention\/budget|cluster\/failures/;
/** These mostly wait for elections and timeouts. Side by side they would leave the cores idle. */
const WAITING = /\/cluster\//;
/** The last of those starts when this share of the other files has started. */
const WAITING_SPREAD = 0.7;

/** The long files first and then the larger before the smaller, with those that wait spread among them. */
class BusyCores extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => Number(LONG.test(moduleId));
    const sorted = (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
    const waiting = sorted.filter(({ moduleId }) => WAITING.test(moduleId));
    const order = sorted.filter((file) => !waiting.includes(file));
    const step = Math.ceil((WAITING_SPREAD * order.length) / waiting.length);
    for (const [position, file] of waiting.entries()) order.splice(position * (step + 1), 0, file);
    return order;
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
    sequence: { sequencer: BusyCores },
    testTimeout: 180_000,
    hookTimeout: 60_000,
  },
});
