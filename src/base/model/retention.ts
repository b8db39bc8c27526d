import { durationMs } from './duration.js';
import { dateOf, dayOf } from './time.js';

export const FOREVER = 'forever';

/** What decides how old a namespace's rows may be. Retentions are durations as they were given, or `forever`. */
export interface Retained {
  readonly retention?: string | null;
  readonly minRetention?: string | null;
  /** The day after the last one that was dropped. It never decreases. */
  readonly floorDay?: number;
  /** The days before this one are about to be dropped, and take no more rows. */
  readonly closedBefore?: number;
}

/** Without a retention, rows have no age limit. */
export function retentionMs(retention: string | null | undefined): number {
  return retention && retention !== FOREVER ? durationMs(retention) : Number.POSITIVE_INFINITY;
}

/**
 * The retention in force: the namespace's, or else the store's default, raised to the namespace's minimum.
 */
export function retentionOf(
  { retention, minRetention }: Retained,
  byDefault: string | undefined,
): string | undefined {
  if (retention) return retention;
  return byDefault && minRetention && retentionMs(minRetention) > retentionMs(byDefault)
    ? minRetention
    : byDefault;
}

/** Whether some rows may go sooner under the second policy, by their age or by a disk budget. */
export function shortensRetention(old: Retained, next: Retained, byDefault: string | undefined): boolean {
  const keptMs = (policy: Retained): number => retentionMs(retentionOf(policy, byDefault));
  const promisedMs = (policy: Retained): number => {
    if (retentionOf(policy, byDefault) === FOREVER) return Number.POSITIVE_INFINITY;
    return policy.minRetention ? retentionMs(policy.minRetention) : 0;
  };
  return keptMs(next) < keptMs(old) || promisedMs(next) < promisedMs(old);
}

/** A day goes once its end is older than the retention. */
export function firstKeptDay(retention: string | undefined, nowMs: number): number {
  return Math.max(0, dayOf(nowMs - retentionMs(retention) - 1));
}

export function firstOpenDay({ floorDay = 0, closedBefore = 0 }: Retained): number {
  return Math.max(floorDay, closedBefore);
}

export function firstWritableDay(policy: Retained, byDefault: string | undefined, nowMs: number): number {
  return Math.max(firstOpenDay(policy), firstKeptDay(retentionOf(policy, byDefault), nowMs));
}

/** The reason for refusing a row from before `firstWritableDay`. */
export function whyTooOld(
  day: number,
  policy: Retained,
  byDefault: string | undefined,
  nowMs: number,
): string {
  if (firstOpenDay(policy) > dayOf(nowMs) + 1) return 'the namespace is being deleted.';
  const retention = retentionOf(policy, byDefault);
  const why =
    day < firstKeptDay(retention, nowMs)
      ? `is past the namespace's retention of ${retention}`
      : "is closed, since the namespace's old days have been deleted";
  return `${dateOf(day)} ${why}. It takes rows from ${dateOf(firstWritableDay(policy, byDefault, nowMs))} on.`;
}

/**
 * Reads the first writable day back out of a `whyTooOld` message. A remote writer has no other way to learn
 * it.
 */
export function firstDayNamedIn(reason: string): number | undefined {
  const date = /It takes rows from (\d{4}-\d\d-\d\d) on\.$/.exec(reason)?.[1];
  return date === undefined ? undefined : dayOf(Date.parse(date));
}
