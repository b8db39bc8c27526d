/** Which statements an account is due, and which earlier ones its late usage touches. */

import { DAY_MS } from '../../../base/model/time.js';
import { lastOf } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import type { Period } from '../plans/periods.js';
import type { Term } from '../plans/subscriptions.js';
import { termAt } from '../plans/subscriptions.js';
import type { Account, UsageSpan } from '../records.js';
import { BILLED_THROUGH_MS, LAST_LOST_STATEMENT } from '../records.js';

/** A closed statement that covers a period. */
export interface Covered extends Period {
  readonly number: number;
  readonly plan: string;
  readonly planVersion: number;
  readonly timeZone: string;
  readonly through: number;
}

export interface Due {
  /** Oldest first. */
  readonly terms: readonly Term[];
  readonly touched: readonly Covered[];
  /** The backdated terms that stay open. */
  readonly waiting: readonly Term[];
  /** The start of a listed customer's first term that stays open. */
  readonly openFromMs: number | undefined;
  /** The account's spans in periods that stay open, and those in closed ones. */
  readonly running: readonly UsageSpan[];
  readonly late: readonly UsageSpan[];
}

export interface DueOptions {
  readonly isDue: (period: Period) => boolean;
  /** Whether a period that ended before its terms were set is due like any other. */
  readonly includesBackdated: boolean;
}

const holds = ({ startMs, endMs }: Period, timeMs: number): boolean => startMs <= timeMs && timeMs < endMs;

/** Whether it has late usage, or a period that is open behind a closed one. */
export const needsStatements = ({ unbilled, billedThroughMs, openFromMs }: Account): boolean =>
  openFromMs !== undefined || unbilled.some(([first]) => first < billedThroughMs);

/**
 * A change of zone, or a start in another zone than the default's, leaves some hours before a period. Those are joined
 * to it, since a statement of their own would charge its fees twice.
 */
function joinedTermOf(state: State, { id, billedThroughMs, unbilled }: Account): Term | undefined {
  const listedFromMs = state.customers.get(id)?.startMs ?? 0;
  const isStarting = listedFromMs > billedThroughMs;
  const rest = termAt(state, id, isStarting ? listedFromMs - 1 : billedThroughMs);
  if (rest === undefined) return undefined;
  const startMs = Math.max(rest.startMs, billedThroughMs);
  const isLeft = isStarting
    ? unbilled.some(([first]) => holds({ ...rest, startMs }, first))
    : rest.startMs < billedThroughMs;
  const next = isLeft && rest.endMs - startMs < DAY_MS ? termAt(state, id, rest.endMs) : undefined;
  return next && { ...next, startMs, joinedAtMs: next.startMs };
}

/** `covered` has the account's statements if it needs them. Terms never overlap them or each other. */
export function dueOf(
  state: State,
  account: Account,
  covered: readonly Covered[],
  { isDue, includesBackdated }: DueOptions,
): Due {
  const { id, billedThroughMs, unbilled } = account;
  const terms: Term[] = [];
  const waiting: Term[] = [];
  const joined = joinedTermOf(state, account);
  // The customer's zone or anchor may have changed since its neighbours were closed.
  const freeTermAt = (timeMs: number): Term | undefined => {
    if (joined !== undefined && holds(joined, timeMs)) return joined;
    const term = termAt(state, id, timeMs);
    if (term === undefined) return undefined;
    let { startMs, endMs } = term;
    for (const other of timeMs < billedThroughMs ? covered : [{ startMs: 0, endMs: billedThroughMs }]) {
      if (other.endMs <= timeMs) startMs = Math.max(startMs, other.endMs);
      else endMs = Math.min(endMs, other.startMs);
    }
    return { ...term, startMs, endMs };
  };

  const billedElsewhereMs = lastOf(state, BILLED_THROUGH_MS);
  /** Puts a term where it belongs, and answers whether it stays open. */
  const place = (term: Term): boolean => {
    if (term.endMs <= billedElsewhereMs) return false;
    const closes = isDue(term) && (includesBackdated || !term.isBackdated);
    if (closes) terms.push(term);
    else if (term.isBackdated && !waiting.some((other) => holds(other, term.startMs))) waiting.push(term);
    return !closes;
  };

  const listedTermFrom = (fromMs: number): Term | undefined => {
    const closed = covered.find((statement) => holds(statement, fromMs));
    return closed === undefined ? freeTermAt(fromMs) : listedTermFrom(closed.endMs);
  };
  const listedFromMs = state.customers.get(id)?.startMs;
  let openFromMs: number | undefined;
  let next =
    listedFromMs === undefined
      ? undefined
      : listedTermFrom(Math.max(listedFromMs, account.openFromMs ?? billedThroughMs));
  while (next !== undefined) {
    if (place(next)) openFromMs ??= next.startMs;
    next = isDue(next) || next.isBackdated ? listedTermFrom(next.endMs) : undefined;
  }

  const running: UsageSpan[] = [];
  const late: UsageSpan[] = [];
  const touched = new Set<Covered>();
  for (const span of unbilled) {
    const met = covered.filter(({ startMs, endMs }) => startMs <= span[1] && span[0] < endMs);
    // A lost statement may have adjusted any before it, by an amount that nothing records.
    const adjustable = met.filter(({ number }) => number > lastOf(state, LAST_LOST_STATEMENT));
    for (const statement of adjustable) touched.add(statement);
    let isRunning = false;
    for (const timeMs of span) {
      const term = [...met, ...terms].some((other) => holds(other, timeMs)) ? undefined : freeTermAt(timeMs);
      if (term !== undefined && place(term)) isRunning = true;
    }
    if (isRunning) running.push(span);
    else if (adjustable.length > 0) late.push(span);
  }
  const byStart = (a: Period, b: Period): number => a.startMs - b.startMs;
  return {
    terms: terms.sort(byStart),
    touched: [...touched].sort(byStart),
    waiting,
    openFromMs,
    running,
    late,
  };
}
