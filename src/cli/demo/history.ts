/**
 * Gives a new demo its past by running a real store on a simulated clock, so that its latencies and runs are real.
 */

import type { Logger } from '../../api/index.js';
import type { Clock } from '../../base/host/host.js';
import { systemHost } from '../../base/host/system-host.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import { openDirectory } from '../connection.js';
import { billEarlierMonths, sendLateEvents } from './billing.js';
import { demoConfiguration } from './configuration.js';
import { generateEvents, randomQuery } from './traffic.js';

const HOUR_MS = DAY_MS / 24;
export const HISTORY_MS: number = 14 * DAY_MS;
const PLAYED_MS = 8.5 * DAY_MS;
/**
 * An interval that no other timer uses, by which the simulated clock recognises the timers of the jobs that it
 * runs.
 */
const SIMULATED_INTERVAL_MS = 7_654_321;

/** A clock whose time is set by hand. It holds back the jobs' timers until `runJobs` fires them. */
class SimulatedClock {
  timeMs: number;
  readonly #parked = new Set<() => void>();
  #onParked = (): void => {};
  readonly clock: Clock = {
    ...systemHost.clock,
    now: () => this.timeMs,
    after: (delayMs, action) => {
      if (delayMs !== SIMULATED_INTERVAL_MS) return systemHost.clock.after(delayMs, action);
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

/**
 * The times at which to write and to run the jobs. They are dense in the periods that the console compares, and
 * elsewhere four hours apart, which the store does not take for a jump of the clock.
 */
function momentsUntil(nowMs: number): number[] {
  const moments: number[] = [];
  for (let timeMs = billingAfter(nowMs - PLAYED_MS); timeMs < nowMs; ) {
    moments.push(timeMs);
    const hoursAgo = (nowMs - timeMs) / HOUR_MS;
    timeMs = Math.min(timeMs + stepHoursAt(hoursAgo) * HOUR_MS, billingAfter(timeMs));
  }
  return moments;
}

function stepHoursAt(hoursAgo: number): number {
  if (hoursAgo <= 1) return 1 / 6;
  if (hoursAgo <= 13) return 0.5;
  const isAboutAWeekAgo = Math.abs(hoursAgo - 172) < 8;
  return hoursAgo <= 36 || isAboutAWeekAgo ? 1 : 4;
}

export async function playHistory(directory: string, logger: Logger): Promise<void> {
  const nowMs = Date.now();
  const simulated = new SimulatedClock(nowMs - HISTORY_MS);
  const store = await openDirectory(directory, {
    host: { ...systemHost, clock: simulated.clock },
    logger: { info() {}, warn() {}, error: (fields, message) => logger.error(fields, message) },
    warm: true,
    settings: {
      monitorIntervalMs: SIMULATED_INTERVAL_MS,
      billingIntervalMs: SIMULATED_INTERVAL_MS,
      sweepIntervalMs: Number.POSITIVE_INFINITY,
    },
  });
  try {
    await store.apply(demoConfiguration(nowMs));
    await billEarlierMonths(store, simulated.timeMs);
    await store.placeHold('payments_api', 'audit', { reason: 'An example of a legal hold' });
    for (const [step, timeMs] of momentsUntil(nowMs).entries()) {
      const events = generateEvents(simulated.timeMs, timeMs);
      const isNewDay = dayOf(timeMs) > dayOf(simulated.timeMs);
      simulated.timeMs = timeMs;
      await store.asServerAdmin().write(events);
      // The first step is days long, so billing pauses as after a jump of the clock. A run by hand resumes it.
      if (step === 0) await store.runBilling();
      if (isNewDay) await store.compact();
      for (let asked = 0; asked < 2; asked++) await store.asServerAdmin().query(randomQuery());
      await simulated.runJobs();
    }
    await sendLateEvents(store, simulated.timeMs);
  } finally {
    await store.close();
  }
}
