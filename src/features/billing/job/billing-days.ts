/**
 * Whether the daily job was on time. A day's work is done by its first whole run that succeeds, whoever started it. So a night
 * that fails, and is run by hand three hours past the deadline, is three hours late.
 */

import { groupBy } from '../../../base/jobs/group-by.js';
import { DAY_MS, dateOf, timeOrNull } from '../../../base/model/time.js';
import type { State } from '../../../storage/state/state.js';
import type { Run } from '../records.js';
import type { BillingDay } from '../results.js';
import { hasBilling, scheduleAt } from './run-schedule.js';

type RunsByDay = ReadonlyMap<number, readonly Run[]>;

const groupRuns = ({ runs }: State): RunsByDay => groupBy([...runs.values()], ({ day }) => day);

/** The job cannot be late on the day that billing was set up. */
function hasDeadline({ meters }: State, runsByDay: RunsByDay, day: number): boolean {
  if (runsByDay.has(day - 1)) return true;
  for (const { createdAt } of meters.values()) if (createdAt < day * DAY_MS) return true;
  return false;
}

function judgeDay(state: State, runsByDay: RunsByDay, day: number, deadlineAt: number): BillingDay {
  const done = runsByDay.get(day)?.find(({ failures, isPartial }) => failures.length === 0 && !isPartial);
  const endedAt = done && done.startedAt + done.durationMs;
  const dueAt = hasDeadline(state, runsByDay, day) ? (done?.deadlineAt ?? deadlineAt) : undefined;
  return {
    date: dateOf(day),
    deadlineAt: timeOrNull(dueAt),
    startedAt: timeOrNull(done?.startedAt),
    endedAt: timeOrNull(endedAt),
    durationMs: done?.durationMs ?? null,
    marginMs: dueAt === undefined || endedAt === undefined ? null : dueAt - endedAt,
  };
}

/** Newest first. */
function* judgeDaysWithRuns(state: State): Generator<BillingDay> {
  const runsByDay = groupRuns(state);
  for (const [day, runs] of [...runsByDay].sort(([a], [b]) => b - a))
    yield judgeDay(state, runsByDay, day, (runs.at(-1) as Run).deadlineAt);
}

/** The day whose run is due now, if that ended after its deadline, or has passed it and is not done. */
export function findLateDay(state: State, nowMs: number): BillingDay | undefined {
  if (!hasBilling(state)) return undefined;
  const { day, deadlineAt } = scheduleAt(state, nowMs);
  const today = judgeDay(state, groupRuns(state), day, deadlineAt);
  if (today.deadlineAt === null) return undefined;
  const marginMs = today.marginMs ?? deadlineAt - nowMs;
  return marginMs < 0 ? { ...today, marginMs } : undefined;
}

export const describeLateDay = ({ deadlineAt }: BillingDay): string =>
  `The billing job missed its deadline of ${deadlineAt}.`;

/** The days that have a run, and the present one if it is overdue. Newest first. */
export function listBillingDays(state: State, nowMs: number): BillingDay[] {
  const late = findLateDay(state, nowMs);
  const others = [...judgeDaysWithRuns(state)].filter(({ date }) => date !== late?.date);
  return late === undefined ? others : [late, ...others];
}

/** That of the last day whose work is done, and which had a deadline. */
export function findLastMarginMs(state: State): number | undefined {
  for (const { marginMs } of judgeDaysWithRuns(state)) if (marginMs !== null) return marginMs;
  return undefined;
}
