/** Gives a new demo its past, by running the store on a turned clock. So its latencies and runs are measured, not made up. */

import type { Logger } from '../../api/index.js';
import type { Clock } from '../../base/host/host.js';
import { systemHost } from '../../base/host/system-host.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import { openDirectory } from '../connection.js';
import { demoConfiguration } from './configuration.js';
import { eventsBetween, someQuery } from './traffic.js';

const HOUR_MS = DAY_MS / 24;
export const HISTORY_MS: number = 14 * DAY_MS;
const PLAYED_MS = 8.5 * DAY_MS;
/** No timer has this delay but those of the jobs that are given it. */
const TURNED_INTERVAL_MS = 7_654_321;

/** Its time of day moves only when it is turned, and each turn runs the jobs once. */
class TurnedClock {
  timeMs: number;
  readonly #parked = new Set<() => void>();
  #onParked = (): void => {};
  readonly clock: Clock = {
    ...systemHost.clock,
    now: () => this.timeMs,
    after: (delayMs, action) => {
      if (delayMs !== TURNED_INTERVAL_MS) return systemHost.clock.after(delayMs, action);
      this.#parked.add(action);
      this.#onParked();
      return () => void this.#parked.delete(action);
    },
  };

  constructor(timeMs: number) {
    this.timeMs = timeMs;
  }

  /** Each job has finished once it has set its next timer. */
  runJobs(): Promise<void> {
    const due = [...this.#parked];
    this.#parked.clear();
    return new Promise((resolve) => {
      this.#onParked = () => void (this.#parked.size >= due.length && resolve());
      for (const action of due) action();
    });
  }
}

const billingAfter = (timeMs: number): number => (dayOf(timeMs - HOUR_MS) + 1) * DAY_MS + HOUR_MS;

/** Close together where the console compares periods, and otherwise just often enough to be no jump of the clock. */
function momentsUntil(nowMs: number): number[] {
  const moments: number[] = [];
  for (let timeMs = billingAfter(nowMs - PLAYED_MS); timeMs < nowMs; ) {
    moments.push(timeMs);
    const hoursAgo = (nowMs - timeMs) / HOUR_MS;
    const stepHours =
      hoursAgo <= 1 ? 1 / 6 : hoursAgo <= 13 ? 0.5 : hoursAgo <= 36 || Math.abs(hoursAgo - 172) < 8 ? 1 : 4;
    timeMs = Math.min(timeMs + stepHours * HOUR_MS, billingAfter(timeMs));
  }
  return moments;
}

export async function playHistory(directory: string, logger: Logger): Promise<void> {
  const nowMs = Date.now();
  const turned = new TurnedClock(nowMs - HISTORY_MS);
  const store = await openDirectory(directory, {
    host: { ...systemHost, clock: turned.clock },
    logger: { info() {}, warn() {}, error: (fields, message) => logger.error(fields, message) },
    warm: true,
    settings: {
      monitorIntervalMs: TURNED_INTERVAL_MS,
      billingIntervalMs: TURNED_INTERVAL_MS,
      sweepIntervalMs: Number.POSITIVE_INFINITY,
    },
  });
  try {
    await store.apply(demoConfiguration(nowMs));
    await store.placeHold('payments_api', 'audit', { reason: 'An example of a legal hold' });
    for (const [step, timeMs] of momentsUntil(nowMs).entries()) {
      const events = eventsBetween(turned.timeMs, timeMs);
      const isNewDay = dayOf(timeMs) > dayOf(turned.timeMs);
      turned.timeMs = timeMs;
      await store.asServerAdmin().write(events);
      // The first turn is long enough to pause billing.
      if (step === 0) await store.runBilling();
      if (isNewDay) await store.compact();
      for (let asked = 0; asked < 2; asked++) await store.asServerAdmin().query(someQuery());
      await turned.runJobs();
    }
  } finally {
    await store.close();
  }
}
