/** When the daily job is due, and whether it keeps its deadline. All of it follows from the history of runs. */

import { backoffMs } from '../../../base/jobs/backoff.js';
import { durationMs } from '../../../base/model/duration.js';
import { median } from '../../../base/model/quantile.js';
import { DAY_MS, dayOf, timeText } from '../../../base/model/time.js';
import type { State } from '../../../storage/state/state.js';
import { billingSettingsOf } from '../billing-policy.js';
import type { Run } from '../records.js';
import type { RunInfo } from '../results.js';

const RETRY_MS_MIN = 60_000;
const RETRY_MS_MAX = 3_600_000;
const TREND_RUNS = { least: 5, most: 14 };
/** An alert warns when the trend would miss the deadline within this many days. */
export const WARNING_DAYS = 14;

export const hasBilling = ({ meters, plans }: State): boolean => meters.size + plans.size > 0;

export function infoOfRun(run: Run): RunInfo {
  const { id: _, day: __, isPartial: ___, startedAt, deadlineAt, skipped = [], ...rest } = run;
  return { ...rest, skipped, startedAt: timeText(startedAt), deadlineAt: timeText(deadlineAt) };
}

export interface RunSchedule {
  /** The latest UTC day whose run is due. */
  readonly day: number;
  /** When that day's run must have ended. */
  readonly deadlineAt: number;
  /** How many scheduled runs that day has had. */
  readonly attempts: number;
  readonly nextRunAt: number;
}

/**
 * A failed run is retried with backoff. Missed days are not run one by one, since a run takes all the rows that
 * are new.
 */
export function scheduleAt(state: State, nowMs: number): RunSchedule {
  const { grace, deadline } = billingSettingsOf(state);
  const day = dayOf(nowMs - durationMs(grace));
  const runs = [...state.runs.values()].filter((run) => run.day === day && run.trigger !== 'command');
  const last = runs.at(-1);
  const isDone = last?.failures.length === 0;
  const startAt = (runDay: number): number => runDay * DAY_MS + durationMs(grace);
  const retryAt =
    last && last.startedAt + last.durationMs + backoffMs(runs.length, RETRY_MS_MIN, RETRY_MS_MAX);
  const nextRunAt = isDone ? startAt(day + 1) : Math.min(retryAt ?? startAt(day), startAt(day + 1));
  return { day, deadlineAt: day * DAY_MS + durationMs(deadline), attempts: runs.length, nextRunAt };
}

/**
 * In how many days the job will need more time than it has, if its duration goes on growing as it has. The line is
 * fitted by medians, so one slow day, such as the close of a month, does not bend it.
 */
export function daysToDeadline(state: State): number {
  const { grace, deadline } = billingSettingsOf(state);
  const runs = [...state.runs.values()]
    .filter(({ trigger }) => trigger === 'schedule')
    .slice(-TREND_RUNS.most);
  const last = runs.at(-1);
  const slopes = runs.flatMap((a, at) =>
    runs
      .slice(at + 1)
      .filter(({ day }) => day > a.day)
      .map((b) => (b.durationMs - a.durationMs) / (b.day - a.day)),
  );
  if (last === undefined || runs.length < TREND_RUNS.least || slopes.length === 0)
    return Number.POSITIVE_INFINITY;
  const slope = median(slopes);
  const spareMs =
    durationMs(deadline) -
    durationMs(grace) -
    median(runs.map((run) => run.durationMs + slope * (last.day - run.day)));
  if (spareMs <= 0) return 0;
  return slope > 0 ? Math.floor(spareMs / slope) : Number.POSITIVE_INFINITY;
}
