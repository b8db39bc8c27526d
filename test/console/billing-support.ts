import { expect } from 'vitest';
import { TIMER_MS_MAX } from '../../src/base/jobs/job.js';
import { at } from '../features/billing/support.js';
import { recordingLogger, turnedHost } from '../support/store.js';
import { POLL, settled } from './support.js';

/** A served store with the namespace `api`, on a clock that the test turns. */
export async function serveBilling(consoles, time, configuration, { settings, ...options } = {}) {
  const host = turnedHost(at(time));
  const served = await consoles.serve({
    host,
    logger: recordingLogger(),
    settings: { jobStallMs: TIMER_MS_MAX, ...settings },
    ...options,
  });
  await served.store.apply({ namespaces: { api: {} }, ...configuration });
  return {
    ...served,
    turnTo(next) {
      host.timeMs = at(next);
    },
    /** Each row is a subject, a time, an amount and any further columns. */
    use: (...rows) =>
      served.store.write(
        'api',
        rows.map(([index1, timestamp, double1, more]) => ({
          index1,
          timestamp: at(timestamp),
          double1,
          ...more,
        })),
      ),
  };
}

/** Loads a billing page anew, so that it shows nothing from before the last step. */
export async function load(page, options) {
  await page.goto(new URL(`/console/billing?${options}`, page.url()).href);
  await settled(page);
}

export const expectTexts = (locator, texts) =>
  expect.poll(() => locator.allInnerTexts(), POLL).toEqual(texts);

/** The value of the figure with this label, and its note. */
export const figureOf = (page, label) => page.locator(`.figure:has(dt:text-is("${label}")) dd`);
