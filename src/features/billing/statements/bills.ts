/**
 * Works out the statements that accounts are due, without changing anything. Drafts and closing both use it.
 *
 * It takes three steps, each for many accounts at once: plan which periods to bill and which closed ones to
 * adjust, measure their usage, and price it.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { timeText } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { type Period, periodAt } from '../plans/periods.js';
import type { PlanTerms } from '../plans/plan-types.js';
import { choosePlanVersion } from '../plans/plans.js';
import { type BillingPeriod, billingPeriodAt } from '../plans/subscriptions.js';
import type { Account, PlanChoice } from '../records.js';
import { type ClosedPeriod, type Due, type DueOptions, findDue, needsClosedPeriods } from './due-periods.js';
import { measureAll, type PeriodUsage } from './quantities.js';
import { type Adjustment, hasLostUsage, useStatedQuantities } from './stated-quantities.js';
import type { Statement, StatementLine } from './statement.js';
import { adjustmentLines, chargeLines, sumLines } from './statement-lines.js';

const ACCOUNTS_PER_TURN = 1000;
/** One query looks up the closed periods of this many accounts, which it lists in its SQL. */
const LATE_ACCOUNTS_PER_QUERY = 500;

interface DueStatement {
  /** A draft: closing gives it its number. */
  readonly statement: Statement;
  /** True if it bills a period. False if it only adjusts earlier statements. */
  readonly covers: boolean;
}

export interface AccountOutcome {
  readonly statements: readonly DueStatement[];
  /** The account as it will be once those are closed. It is the same object if nothing changes. */
  readonly account: Account;
}

export interface BillOptions extends DueOptions {
  /** For drafts: whether to count the rows that are not rolled up. */
  readonly isLive: boolean;
  /** Whether a subject that is not listed gets a bill for a period without usage. */
  readonly keepsEmpty?: boolean;
  /** Meters whose rollups are not up to date. An account that needs one is held back, and gets no outcome. */
  readonly failedMeters?: ReadonlySet<string | null>;
}

/** A period that is to be billed for the first time. */
interface NewPeriod {
  readonly period: BillingPeriod;
  readonly planVersion: number;
  readonly usage: PeriodUsage;
}

/** What must be measured and priced for one account. */
interface AccountWork {
  readonly account: Account;
  readonly due: Due;
  readonly newPeriods: readonly NewPeriod[];
  readonly adjustments: readonly Adjustment[];
  /** Adjustments wait for the next statement. If the period in which they turned up has none, they get their own. */
  readonly isOverdue: boolean;
}

/** A statement whose lines are being collected. */
interface OpenStatement extends Period, Required<PlanChoice> {
  readonly timeZone: string;
  readonly currency: string;
  readonly lines: StatementLine[];
  readonly covers: boolean;
}

/** The periods that have been billed to these accounts, by customer. */
async function readClosedPeriods(
  reader: SystemReader,
  accounts: readonly Account[],
): Promise<Map<string, ClosedPeriod[]>> {
  const byCustomer = new Map(accounts.map(({ id }): [string, ClosedPeriod[]] => [id, []]));
  for (const some of cutIntoRuns(accounts, () => 1, LATE_ACCOUNTS_PER_QUERY)) {
    const sql =
      'SELECT customer, number, plan, plan_version, time_zone, period_start_ms, period_end_ms, through FROM _statements ' +
      `WHERE customer IN (${some.map(({ id }) => quoteText(id))}) AND covers = 1`;
    const rows = await reader.rows<[string, number, string, number, string, number, number, number]>(sql);
    for (const [customer, number, plan, planVersion, timeZone, startMs, endMs, through] of rows) {
      byCustomer.get(customer)?.push({ number, plan, planVersion, timeZone, startMs, endMs, through });
    }
  }
  return byCustomer;
}

function planWork(
  state: State,
  account: Account,
  closed: readonly ClosedPeriod[],
  options: BillOptions,
): AccountWork {
  const { id: subject, settled, lateSinceMs } = account;
  const due = findDue(state, account, closed, options);
  const toMeasure = (period: Period, terms: PlanTerms, through: number): PeriodUsage => ({
    subject,
    period,
    terms,
    through,
    quantities: new Map(),
  });
  const newPeriods = due.periods.map((period) => {
    const { version, terms } = choosePlanVersion(state, period, period.joinedAtMs ?? period.startMs);
    return { period, planVersion: version, usage: toMeasure(period, terms, state.appliedIndex) };
  });
  const isOverdue =
    lateSinceMs !== undefined &&
    options.isDue(billingPeriodAt(state, subject, lateSinceMs) ?? periodAt({ timeZone: 'UTC' }, lateSinceMs));
  const adjustments = (isOverdue || newPeriods.length > 0 ? due.toAdjust : []).map((statement) => {
    const { terms } = choosePlanVersion(state, statement, statement.startMs);
    return {
      statement,
      // Earlier adjustments have billed the rows up to `settled`.
      billed: toMeasure(statement, terms, Math.max(statement.through, settled)),
      now: toMeasure(statement, terms, state.appliedIndex),
    };
  });
  return { account, due, newPeriods, adjustments, isOverdue };
}

const usagesOf = ({ newPeriods, adjustments }: AccountWork): PeriodUsage[] => [
  ...newPeriods.map(({ usage }) => usage),
  ...adjustments.flatMap(({ billed, now }) => [billed, now]),
];

/**
 * Puts an adjustment's lines on the first later statement in the same currency, or else on the last one in that
 * currency. If there is none, they get a statement of their own.
 */
function addAdjustment(
  state: State,
  statements: OpenStatement[],
  adjustment: Adjustment,
  isLive: boolean,
): void {
  const { statement: adjusted, billed, now } = adjustment;
  const { currency } = now.terms;
  const lines = adjustmentLines(state, adjusted, billed, now, isLive);
  const sameCurrency = statements.filter((statement) => statement.currency === currency);
  const target =
    sameCurrency.find(({ startMs, covers }) => startMs > adjusted.startMs || !covers) ?? sameCurrency.at(-1);
  if (target !== undefined) target.lines.push(...lines);
  else if (lines.length > 0) statements.push({ ...adjusted, currency, lines, covers: false });
}

function toDraft(state: State, subject: string, statement: OpenStatement): Statement {
  const customer = state.customers.get(subject);
  return {
    number: null,
    status: 'draft',
    customer: subject,
    customerName: customer?.name ?? null,
    externalId: customer?.externalId ?? null,
    plan: statement.plan,
    planVersion: statement.planVersion,
    currency: statement.currency,
    periodStart: timeText(statement.startMs),
    periodEnd: timeText(statement.endMs),
    timeZone: statement.timeZone,
    closedAt: null,
    lines: statement.lines,
    total: sumLines(statement.lines, statement.currency),
  };
}

/** `settles` says that the account's late usage is billed too, so that its closed periods owe nothing more. */
function advanceAccount(
  state: State,
  { account, due }: AccountWork,
  billedThroughMs: number,
  settles: boolean,
): Account {
  const unbilled = settles ? due.running : [...due.running, ...due.late];
  const waitingPeriods = due.waiting.length || undefined;
  const openFromMs = (due.openFromMs ?? billedThroughMs) < billedThroughMs ? due.openFromMs : undefined;
  const isUnchanged =
    unbilled.length === account.unbilled.length &&
    waitingPeriods === account.waitingPeriods &&
    openFromMs === account.openFromMs;
  if (!settles && isUnchanged) return account;
  return {
    ...account,
    waitingPeriods,
    openFromMs,
    billedThroughMs,
    settled: settles ? state.appliedIndex : account.settled,
    unbilled,
    lateSinceMs: settles ? undefined : account.lateSinceMs,
  };
}

function priceWork(state: State, work: AccountWork, { isLive, keepsEmpty }: BillOptions): AccountOutcome {
  const { account, newPeriods, adjustments, isOverdue } = work;
  const statements = newPeriods
    .filter(({ period, usage }) => period.isListed || keepsEmpty || usage.quantities.size > 0)
    .map(
      ({ period, planVersion, usage }): OpenStatement => ({
        ...period,
        planVersion,
        currency: usage.terms.currency,
        lines: chargeLines(state, usage, isLive),
        covers: true,
      }),
    );
  const billedThroughMs = Math.max(account.billedThroughMs, statements.at(-1)?.endMs ?? 0);
  const settles = statements.length > 0 || isOverdue;
  if (settles) for (const adjustment of adjustments) addAdjustment(state, statements, adjustment, isLive);
  return {
    statements: statements.map((each) => ({
      covers: each.covers,
      statement: toDraft(state, account.id, each),
    })),
    account: advanceAccount(state, work, billedThroughMs, settles),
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
  const closed = await readClosedPeriods(reader, accounts.filter(needsClosedPeriods));
  const isHeldBack = (work: AccountWork): boolean =>
    usagesOf(work).some(({ terms }) =>
      terms.charges.some(({ meter }) => meter !== undefined && options.failedMeters?.has(meter)),
    );
  const works: AccountWork[] = [];
  for (const [at, account] of accounts.entries()) {
    const work = planWork(state, account, closed.get(account.id) ?? [], options);
    if (!isHeldBack(work)) works.push(work);
    if (at % ACCOUNTS_PER_TURN === ACCOUNTS_PER_TURN - 1) await nextTurn();
  }
  await measureAll(reader, state, works.flatMap(usagesOf), options.isLive);
  const inDoubt = works.flatMap(({ adjustments }) => adjustments.filter((each) => hasLostUsage(state, each)));
  await useStatedQuantities(reader, state, inDoubt);
  return (function* () {
    for (const work of works) yield priceWork(state, work, options);
  })();
}
