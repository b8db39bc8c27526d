/**
 * Works out the statements that accounts are due, without changing anything. Drafts and closing both use it.
 *
 * It takes three steps, each for many accounts at once: plan which periods to bill and which closed ones to
 * correct, measure their usage, and price it.
 */

import { slicedFilter, slicedMap } from '../../../base/jobs/slices.js';
import { isSameRecord } from '../../../db/named-records.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { grantsInForce } from '../credit/grants.js';
import { type BillingPeriod, billingPeriodAt, termsOfPeriod } from '../customers/billing-periods.js';
import { revisedTerms } from '../customers/revisions.js';
import { contains, overlaps, type Period, periodAt } from '../plans/periods.js';
import { listMeters, type PeriodTerms, tariffOf } from '../pricing/tariff.js';
import type { Account, HeldPeriod } from '../records.js';
import { type Billed, readBilled, readClosedPeriods } from './billed.js';
import { carriesValue, hasUsage } from './carried-values.js';
import type { Correction } from './corrections.js';
import {
  addCorrection,
  addExtraLines,
  type DraftContext,
  finishDrafts,
  type OpenStatement,
  openPeriod,
} from './draft-statement.js';
import { type ClosedPeriod, type Due, type DueOptions, findDue, needsClosedPeriods } from './due-periods.js';
import {
  billGrantFees,
  billInAdvance,
  billOneOffs,
  type ExtraLines,
  isStranded,
  takeOffAdvance,
} from './extra-lines.js';
import { findUnpricedGroups, measureAll, type PeriodUsage } from './quantities.js';
import { hasLostUsage, keepStatedQuantities } from './stated-quantities.js';
import type { Statement } from './statement.js';

export interface AccountOutcome {
  /** Drafts: closing gives them their numbers. */
  readonly statements: readonly Statement[];
  /** The account as it will be once those are closed. It is the same object if nothing changes. */
  readonly account: Account;
}

export interface BillOptions extends DueOptions, Omit<DraftContext, 'state' | 'unpriced'> {
  /** Whether a subject that is not listed gets a bill for a period without usage. */
  readonly keepsEmpty?: boolean;
  /** Whether corrections get a statement now, even if no period is due. */
  readonly corrections?: boolean;
  /** Meters whose rollups are not up to date. An account that needs one is held back, and gets no outcome. */
  readonly failedMeters?: ReadonlySet<string | null>;
}

type BillContext = BillOptions & DraftContext;

/** A period that is to be billed for the first time. */
interface NewPeriod {
  readonly period: BillingPeriod;
  readonly terms: PeriodTerms;
  readonly usage: PeriodUsage;
}

/** What is due of one account. */
interface AccountPlan {
  readonly account: Account;
  readonly closed: readonly ClosedPeriod[];
  readonly due: Due;
  /**
   * Whether corrections are billed even if no period is due. They go with fees that are due at once. If the period in
   * which they turned up has no statement at all, they get their own.
   */
  readonly isOverdue: boolean;
  readonly toAdjust: readonly ClosedPeriod[];
}

/** What must be measured and priced for one account. */
interface AccountWork extends AccountPlan {
  readonly newPeriods: readonly NewPeriod[];
  readonly corrections: readonly Correction[];
}

/** The fees that need not wait for a period's end, and the advances that these statements take off or that are refunded. */
function listFees(
  state: State,
  account: Account,
  { next }: Due,
  statements: readonly Period[],
  nowMs: number,
): ExtraLines[] {
  const paidFor = (account.advances ?? []).filter(
    (advance) =>
      statements.some((statement) => overlaps(statement, advance)) || isStranded(state, account, advance),
  );
  const unpaid = { ...account, advances: account.advances?.filter((advance) => !paidFor.includes(advance)) };
  return [
    ...paidFor.map(takeOffAdvance),
    ...(next !== undefined && contains(next, nowMs) ? billInAdvance(state, unpaid, next) : []),
    ...billGrantFees(state, account.id, nowMs),
  ];
}

function planAccount(
  state: State,
  account: Account,
  closed: readonly ClosedPeriod[],
  options: BillOptions,
): AccountPlan {
  const { id, lateSinceMs } = account;
  const due = findDue(state, account, closed, options);
  const isOverdue =
    lateSinceMs !== undefined &&
    (options.corrections ||
      listFees(state, account, due, [], options.nowMs).some(({ lines }) => lines.length > 0) ||
      options.isDue(billingPeriodAt(state, id, lateSinceMs) ?? periodAt({ timeZone: 'UTC' }, lateSinceMs)));
  return {
    account,
    closed,
    due,
    isOverdue,
    toAdjust: isOverdue || due.periods.length > 0 ? due.toAdjust : [],
  };
}

/** A subject that is not listed gets no statement for the time before a change of currency, unless it had usage then. */
function isFirstOfCycle({ account, due }: AccountPlan, { isListed, cycle, startMs }: BillingPeriod): boolean {
  if (isListed || account.billedThroughMs > cycle.startMs) return false;
  return !due.periods.some((other) => other.startMs < startMs && overlaps(other, cycle));
}

function listWork(state: State, plan: AccountPlan, allBilled: ReadonlyMap<number, Billed>): AccountWork {
  const { account, due, toAdjust } = plan;
  const toMeasure = (terms: PeriodTerms): PeriodUsage => ({
    customer: account.id,
    tariff: tariffOf(state, terms),
    quantities: new Map(),
  });
  const newPeriods = due.periods.map((period) => {
    const terms = termsOfPeriod(
      state,
      isFirstOfCycle(plan, period) ? { ...period, earlierTerms: [] } : period,
    );
    return { period, terms, usage: toMeasure(terms) };
  });
  const corrections = toAdjust.map((closed) => {
    const billed = allBilled.get(closed.number) as Billed;
    const terms = revisedTerms(state, account, closed, billed.terms);
    return { closed, billed, terms, usage: toMeasure(terms) };
  });
  return { ...plan, newPeriods, corrections };
}

const usagesOf = ({ newPeriods, corrections }: AccountWork): PeriodUsage[] =>
  [...newPeriods, ...corrections].map(({ usage }) => usage);

/** `settles` says that the account's corrections are billed too, so that its closed periods owe nothing more. */
function advanceAccount(
  state: State,
  { account, due, newPeriods }: AccountWork,
  billedThroughMs: number,
  settles: boolean,
  held: HeldPeriod | undefined,
): Account {
  const unbilled = settles ? due.running : [...due.running, ...due.late];
  const waitingPeriods = due.waiting.length || undefined;
  const openFromMs = (due.openFromMs ?? billedThroughMs) < billedThroughMs ? due.openFromMs : undefined;
  const last = newPeriods.at(-1);
  const hasEnded =
    last !== undefined &&
    last.period.endMs > (account.carriedMs ?? Number.POSITIVE_INFINITY) &&
    !carriesValue(state, last.usage);
  const carriedMs = hasEnded ? undefined : account.carriedMs;
  const isUnchanged =
    carriedMs === account.carriedMs &&
    unbilled.length === account.unbilled.length &&
    waitingPeriods === account.waitingPeriods &&
    openFromMs === account.openFromMs &&
    (held === account.held || isSameRecord(held, account.held));
  if (!settles && isUnchanged) return account;
  const next = { ...account, waitingPeriods, openFromMs, billedThroughMs, unbilled, held, carriedMs };
  return settles
    ? { ...next, settled: state.appliedIndex, lateSinceMs: undefined, toCorrect: undefined }
    : next;
}

/**
 * The work that is left once a statement is held: the periods before it. Later ones wait too, since statements use
 * credit in order. A correction that is held keeps back the statement that it would go on, and so all of them.
 */
function holdBack(
  context: BillContext,
  work: AccountWork,
  { startMs, unpriced }: OpenStatement,
): AccountWork {
  const { state } = context;
  const untilMs = unpriced.some(({ adjusts }) => adjusts !== undefined) ? 0 : startMs;
  const isDue: DueOptions['isDue'] = (period) => period.startMs < untilMs && context.isDue(period);
  const due = findDue(state, work.account, work.closed, { ...context, isDue });
  const newPeriods = work.newPeriods.filter(({ period }) => period.startMs < untilMs);
  return { ...work, due, newPeriods, isOverdue: false };
}

function priceWork(context: BillContext, work: AccountWork, held?: HeldPeriod): AccountOutcome {
  const { state, nowMs, isLive, keepsEmpty } = context;
  const { account, due, newPeriods, corrections, isOverdue } = work;
  const statements = newPeriods
    .filter(({ period, usage }) => period.isListed || keepsEmpty || hasUsage(state, usage))
    .map(({ period, terms, usage }) => openPeriod(context, period, terms, usage));
  const billedThroughMs = Math.max(account.billedThroughMs, statements.at(-1)?.endMs ?? 0);
  const settles = statements.length > 0 || isOverdue;
  const fees = listFees(state, account, due, statements, nowMs);
  if (settles) for (const correction of corrections) addCorrection(context, statements, correction);
  const first = isLive ? undefined : statements.find(({ unpriced }) => unpriced.length > 0);
  if (first !== undefined) {
    const hold = {
      startMs: first.startMs,
      endMs: first.endMs,
      unpriced: first.unpriced[0]?.description as string,
    };
    return priceWork(context, holdBack(context, work, first), hold);
  }
  for (const extra of [...fees, ...(settles ? billOneOffs(state, account.id) : [])])
    addExtraLines(statements, extra);
  return {
    statements: finishDrafts(context, account.id, statements, grantsInForce(state, account.id)),
    account: advanceAccount(state, work, billedThroughMs, settles, held),
  };
}

/**
 * `reader` must read the snapshot that `state` belongs to. Each outcome is priced only when the caller asks for
 * it.
 */
export async function workOutStatements(
  reader: SystemReader,
  state: State,
  accounts: readonly Account[],
  options: BillOptions,
): Promise<Iterable<AccountOutcome>> {
  const { isLive, failedMeters } = options;
  const closed = await readClosedPeriods(reader, accounts.filter(needsClosedPeriods));
  const plans = await reader.inSlices(
    slicedMap(accounts, (account) => planAccount(state, account, closed.get(account.id) ?? [], options)),
  );
  const billed = await readBilled(
    reader,
    plans.flatMap(({ toAdjust }) => toAdjust),
  );
  const canMeasure = (work: AccountWork): boolean =>
    !usagesOf(work).some(({ tariff }) => listMeters(tariff).some((meter) => failedMeters?.has(meter)));
  const all = await reader.inSlices(slicedMap(plans, (plan) => listWork(state, plan, billed)));
  const works = await reader.inSlices(slicedFilter(all, canMeasure));
  const usages = works.flatMap(usagesOf);
  await measureAll(reader, state, usages, isLive);
  const context = { ...options, state, unpriced: await findUnpricedGroups(reader, state, usages, isLive) };
  return (function* () {
    for (const work of works) {
      for (const correction of work.corrections)
        if (hasLostUsage(state, correction)) keepStatedQuantities(state, correction);
      yield priceWork(context, work);
    }
  })();
}
