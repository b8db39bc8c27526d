/** Decides which periods an account is due a statement for, and which closed periods its late usage adjusts. */

import { DAY_MS } from '../../../base/model/time.js';
import { counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { type BillingPeriod, billingPeriodAt } from '../customers/billing-periods.js';
import { contains, overlaps, type Period, periodAt } from '../plans/periods.js';
import {
  type Account,
  BILLED_THROUGH_MS,
  billingPolicyOf,
  type Customer,
  LAST_LOST_STATEMENT,
  type UsageSpan,
} from '../records.js';

/** A period that has been billed, with the number of its statement. */
export interface ClosedPeriod extends Period {
  readonly customer: string;
  readonly number: number;
  /** The statement counted the rows logged up to this index. */
  readonly through: number;
}

export interface Due {
  /** The periods to bill now, oldest first. */
  readonly periods: readonly BillingPeriod[];
  /** The closed periods that have late usage or other terms, oldest first. */
  readonly toAdjust: readonly ClosedPeriod[];
  /** The backdated periods, which stay open until an admin closes them. */
  readonly waiting: readonly BillingPeriod[];
  /** The start of a listed customer's first period that stays open. */
  readonly openFromMs: number | undefined;
  /** A listed customer's first period that is not due yet. */
  readonly next: BillingPeriod | undefined;
  /** The account's unbilled spans that lie in periods that stay open. */
  readonly running: readonly UsageSpan[];
  /** Its unbilled spans that lie in closed periods. */
  readonly late: readonly UsageSpan[];
}

export interface DueOptions {
  readonly isDue: (period: Period) => boolean;
  /** Whether a period that had ended before its subscription was set is due like any other. */
  readonly includesBackdated: boolean;
}

/** Whether `findDue` needs the account's closed periods: it has a correction due, or an open period before a closed one. */
export const needsClosedPeriods = ({ unbilled, billedThroughMs, openFromMs, toCorrect }: Account): boolean =>
  (openFromMs ?? toCorrect) !== undefined || unbilled.some(([first]) => first < billedThroughMs);

const isUnderOneDay = ({ startMs, endMs }: Period): boolean => endMs - startMs < DAY_MS;

/** Whether it started with a whole period, whose bounds another zone or anchor has moved since. */
const hasShiftedStart = ({ origin, startMs }: Customer): boolean =>
  origin?.startMs === startMs && periodAt(origin, startMs).startMs === startMs;

/** The rest of a period that was cut where other periods ended: the default's, or the customer's own earlier ones. */
function findRemainder(state: State, { id, billedThroughMs, unbilled }: Account): BillingPeriod | undefined {
  const customer = state.customers.get(id);
  if (customer === undefined || customer.startMs <= billedThroughMs) {
    const period = billingPeriodAt(state, id, billedThroughMs);
    return period && period.startMs < billedThroughMs ? { ...period, startMs: billedThroughMs } : undefined;
  }
  const first = hasShiftedStart(customer) ? billingPeriodAt(state, id, customer.startMs) : undefined;
  if (first !== undefined && isUnderOneDay(first)) return first;
  const unlisted = billingPeriodAt(state, id, customer.startMs - 1);
  const remainder = unlisted && { ...unlisted, startMs: Math.max(unlisted.startMs, billedThroughMs) };
  return remainder && unbilled.some(([firstMs]) => contains(remainder, firstMs)) ? remainder : undefined;
}

/**
 * The next period, extended backwards over a remainder of less than a day, if there is one.
 *
 * Say March was billed in Paris time and the customer then moves to UTC. That leaves two hours before April
 * starts. They are billed with April, since nobody wants a statement for two hours. The same
 * happens when a customer starts in another zone than the default subscription's.
 */
function findJoinedPeriod(state: State, account: Account): BillingPeriod | undefined {
  const remainder = findRemainder(state, account);
  if (remainder === undefined || !isUnderOneDay(remainder)) return undefined;
  const next = billingPeriodAt(state, account.id, remainder.endMs);
  return next && { ...next, startMs: remainder.startMs, joinedAtMs: next.startMs };
}

/**
 * `closed` must hold the account's closed periods if `needsClosedPeriods` says so. The periods in the result overlap
 * neither those nor each other, so no moment is billed twice.
 */
export function findDue(
  state: State,
  account: Account,
  closed: readonly ClosedPeriod[],
  { isDue, includesBackdated }: DueOptions,
): Due {
  const { id, billedThroughMs, unbilled, toCorrect } = account;
  const periods: BillingPeriod[] = [];
  const waiting: BillingPeriod[] = [];
  const joined = findJoinedPeriod(state, account);
  const billedElsewhereMs = counterValue(state, BILLED_THROUGH_MS);

  /** The period around a moment, less what is billed already. They can overlap after a change of zone or anchor. */
  function unbilledPeriodAt(timeMs: number): BillingPeriod | undefined {
    if (joined !== undefined && contains(joined, timeMs)) return joined;
    const period = billingPeriodAt(state, id, timeMs);
    if (period === undefined) return undefined;
    let { startMs, endMs } = period;
    for (const other of timeMs < billedThroughMs ? closed : [{ startMs: 0, endMs: billedThroughMs }]) {
      if (other.endMs <= timeMs) startMs = Math.max(startMs, other.endMs);
      else endMs = Math.min(endMs, other.startMs);
    }
    return { ...period, startMs, endMs };
  }

  function firstUnbilledPeriodFrom(fromMs: number): BillingPeriod | undefined {
    const billed = closed.find((period) => contains(period, fromMs));
    return billed === undefined ? unbilledPeriodAt(fromMs) : firstUnbilledPeriodFrom(billed.endMs);
  }

  /** Adds a period to `periods` or to `waiting`, if it belongs in either. True if it stays open. */
  function classify(period: BillingPeriod): boolean {
    if (period.endMs <= billedElsewhereMs) return false;
    const closes = isDue(period) && (includesBackdated || !period.isBackdated);
    if (closes) periods.push(period);
    else if (period.isBackdated && !waiting.some((other) => contains(other, period.startMs)))
      waiting.push(period);
    return !closes;
  }

  // A listed customer is due a statement for every period, with or without usage.
  const listedFromMs = state.customers.get(id)?.startMs;
  let openFromMs: number | undefined;
  let next =
    listedFromMs === undefined
      ? undefined
      : firstUnbilledPeriodFrom(Math.max(listedFromMs, account.openFromMs ?? billedThroughMs));
  while (next !== undefined) {
    if (classify(next)) openFromMs ??= next.startMs;
    if (!isDue(next) && !next.isBackdated) break;
    next = firstUnbilledPeriodFrom(next.endMs);
  }

  // Any subject is due a statement for a period with usage, or an adjustment if that period is closed.
  const running: UsageSpan[] = [];
  const late: UsageSpan[] = [];
  // A lost statement may have adjusted any earlier one by an unknown amount, so those are never adjusted again.
  const isAdjustable = ({ number }: ClosedPeriod): boolean =>
    number > counterValue(state, LAST_LOST_STATEMENT);
  const toAdjust = new Set(
    closed.filter((period) => toCorrect && overlaps(period, toCorrect) && isAdjustable(period)),
  );
  for (const span of unbilled) {
    const [firstMs, lastMs] = span;
    const overlapped = closed.filter(({ startMs, endMs }) => startMs <= lastMs && firstMs < endMs);
    const adjustable = overlapped.filter(isAdjustable);
    for (const period of adjustable) toAdjust.add(period);
    let isRunning = false;
    for (const timeMs of span) {
      if ([...overlapped, ...periods].some((other) => contains(other, timeMs))) continue;
      const period = unbilledPeriodAt(timeMs);
      if (period !== undefined && classify(period)) isRunning = true;
    }
    if (isRunning) running.push(span);
    else if (adjustable.length > 0) late.push(span);
  }
  // A second statement in a period of the cycle counts on from the first, and so changes with it.
  const subscription = state.customers.get(id) ?? billingPolicyOf(state).defaultSubscription;
  for (const { startMs, endMs } of [...toAdjust]) {
    const rest = { startMs: endMs, endMs: periodAt(subscription ?? { timeZone: 'UTC' }, startMs).endMs };
    for (const later of rest.startMs < rest.endMs ? closed : [])
      if (contains(rest, later.startMs) && isAdjustable(later)) toAdjust.add(later);
  }
  const byStart = (a: Period, b: Period): number => a.startMs - b.startMs;
  return {
    periods: periods.sort(byStart),
    toAdjust: [...toAdjust].sort(byStart),
    waiting,
    openFromMs,
    next,
    running,
    late,
  };
}
