/** Works out the statements of many accounts at once, closed or as drafts. It changes nothing. */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import { timeText } from '../../../base/model/time.js';
import type { OwnReader } from '../../../db/query/own-reader.js';
import type { State } from '../../../storage/state/state.js';
import type { Period } from '../plans/periods.js';
import { periodAt } from '../plans/periods.js';
import type { PlanTerms } from '../plans/plan.js';
import { versionOf } from '../plans/plans.js';
import type { Term } from '../plans/subscriptions.js';
import { termAt } from '../plans/subscriptions.js';
import type { Account, PlanChoice } from '../records.js';
import type { Covered, Due, DueOptions } from './due-terms.js';
import { dueOf, needsStatements } from './due-terms.js';
import type { Reading } from './quantities.js';
import { measureAll } from './quantities.js';
import type { Adjustment } from './stated-quantities.js';
import { hasLostUsage, useStatedQuantities } from './stated-quantities.js';
import type { Statement, StatementLine } from './statement.js';
import { adjustmentLines, chargeLines, totalOfLines } from './statement-lines.js';

const ACCOUNTS_PER_TURN = 1000;
/** Their statements are looked up by a list of them. */
const LATE_ACCOUNTS_PER_QUERY = 500;

export interface Bill {
  /** Still a draft. */
  readonly statement: Statement;
  /** False if it has only adjustments. */
  readonly covers: boolean;
}

export interface Outcome {
  readonly bills: readonly Bill[];
  /** As it is once those are closed. */
  readonly account: Account;
}

export interface BillOptions extends DueOptions {
  /** For drafts: whether to count the rows that are not rolled up. */
  readonly isLive: boolean;
  /** Whether a subject that is not listed gets a bill for a period without usage. */
  readonly keepsEmpty?: boolean;
  /** An account that needs one of these is left as it is. */
  readonly failedMeters?: ReadonlySet<string | null>;
}

interface Work {
  readonly account: Account;
  readonly due: Due;
  readonly charges: readonly { readonly term: Term; readonly version: number; readonly reading: Reading }[];
  readonly adjustments: readonly Adjustment[];
  /** Whether its adjustments have waited long enough to get a statement of their own. */
  readonly isOverdue: boolean;
}

async function coveredOf(reader: OwnReader, accounts: readonly Account[]): Promise<Map<string, Covered[]>> {
  const found: [string, Covered][] = [];
  for (const some of cutIntoRuns(accounts, () => 1, LATE_ACCOUNTS_PER_QUERY)) {
    const sql =
      'SELECT customer, number, plan, plan_version, time_zone, period_start_ms, period_end_ms, through FROM _statements ' +
      `WHERE customer IN (${some.map(({ id }) => quoteText(id))}) AND covers = 1`;
    for (const [customer, number, plan, planVersion, timeZone, startMs, endMs, through] of await reader.rows<
      [string, number, string, number, string, number, number, number]
    >(sql))
      found.push([customer, { number, plan, planVersion, timeZone, startMs, endMs, through }]);
  }
  return new Map(
    [...groupBy(found, ([customer]) => customer)].map(([customer, own]) => [
      customer,
      own.map(([, covered]) => covered),
    ]),
  );
}

function workOf(state: State, account: Account, covered: readonly Covered[], options: BillOptions): Work {
  const { isDue } = options;
  const { id: subject, settled, lateSinceMs } = account;
  const due = dueOf(state, account, covered, options);
  const read = (period: Period, terms: PlanTerms, through: number): Reading => ({
    subject,
    period,
    terms,
    through,
    quantities: new Map(),
  });
  const charges = due.terms.map((term) => {
    const { version, terms } = versionOf(state, term, term.joinedAtMs ?? term.startMs);
    return { term, version, reading: read(term, terms, state.appliedIndex) };
  });
  const isOverdue =
    lateSinceMs !== undefined &&
    isDue(termAt(state, subject, lateSinceMs) ?? periodAt({ timeZone: 'UTC' }, lateSinceMs));
  const adjustments = (isOverdue || charges.length > 0 ? due.touched : []).map((statement) => {
    const { terms } = versionOf(state, statement, statement.startMs);
    return {
      statement,
      billed: read(statement, terms, Math.max(statement.through, settled)),
      now: read(statement, terms, state.appliedIndex),
    };
  });
  return { account, due, charges, adjustments, isOverdue };
}

const readingsOf = ({ charges, adjustments }: Work): Reading[] => [
  ...charges.map(({ reading }) => reading),
  ...adjustments.flatMap(({ billed, now }) => [billed, now]),
];

interface Page extends Period, Required<PlanChoice> {
  readonly timeZone: string;
  readonly currency: string;
  readonly lines: StatementLine[];
  readonly covers: boolean;
}

function outcomeOf(
  state: State,
  { account, due, charges, adjustments, isOverdue }: Work,
  { isLive, keepsEmpty }: BillOptions,
): Outcome {
  const pages = charges
    .filter(({ term, reading }) => term.isListed || keepsEmpty || reading.quantities.size > 0)
    .map(
      ({ term, version, reading }): Page => ({
        ...term,
        planVersion: version,
        currency: reading.terms.currency,
        lines: chargeLines(state, reading, isLive),
        covers: true,
      }),
    );
  const billedThroughMs = Math.max(account.billedThroughMs, pages.at(-1)?.endMs ?? 0);
  const settles = pages.length > 0 || isOverdue;
  for (const { statement, billed, now } of settles ? adjustments : []) {
    const [{ currency }, lines] = [now.terms, adjustmentLines(state, statement, billed, now, isLive)];
    const next =
      pages.find(
        (page) => page.currency === currency && (page.startMs > statement.startMs || !page.covers),
      ) ?? pages.findLast((page) => page.currency === currency);
    if (next !== undefined) next.lines.push(...lines);
    else if (lines.length > 0) pages.push({ ...statement, currency, lines, covers: false });
  }
  const { name = null, externalId = null } = state.customers.get(account.id) ?? {};
  const bills = pages.map(
    ({ plan, planVersion, currency, startMs, endMs, timeZone, lines, covers }): Bill => ({
      covers,
      statement: {
        number: null,
        status: 'draft',
        customer: account.id,
        customerName: name,
        externalId,
        plan,
        planVersion,
        currency,
        periodStart: timeText(startMs),
        periodEnd: timeText(endMs),
        timeZone,
        closedAt: null,
        lines,
        total: totalOfLines(lines, currency),
      },
    }),
  );
  const unbilled = settles ? due.running : [...due.running, ...due.late];
  const waitingPeriods = due.waiting.length || undefined;
  const openFromMs = (due.openFromMs ?? billedThroughMs) < billedThroughMs ? due.openFromMs : undefined;
  const isUnchanged =
    unbilled.length === account.unbilled.length &&
    waitingPeriods === account.waitingPeriods &&
    openFromMs === account.openFromMs;
  if (!settles && isUnchanged) return { bills, account };
  const settled = settles ? state.appliedIndex : account.settled;
  return {
    bills,
    account: {
      ...account,
      waitingPeriods,
      openFromMs,
      billedThroughMs,
      settled,
      unbilled,
      lateSinceMs: settles ? undefined : account.lateSinceMs,
    },
  };
}

/** `reader` must read the snapshot that `state` is of. Outcomes are made as they are asked for. */
export async function billsOf(
  reader: OwnReader,
  state: State,
  accounts: readonly Account[],
  options: BillOptions,
): Promise<Iterable<Outcome>> {
  const covered = await coveredOf(reader, accounts.filter(needsStatements));
  const isHeldBack = (work: Work): boolean =>
    readingsOf(work).some(({ terms }) =>
      terms.charges.some(({ meter }) => meter !== undefined && options.failedMeters?.has(meter)),
    );
  const works: Work[] = [];
  for (const [at, account] of accounts.entries()) {
    const work = workOf(state, account, covered.get(account.id) ?? [], options);
    if (!isHeldBack(work)) works.push(work);
    if (at % ACCOUNTS_PER_TURN === ACCOUNTS_PER_TURN - 1) await nextTurn();
  }
  await measureAll(reader, state, works.flatMap(readingsOf), options.isLive);
  const inDoubt = works.flatMap(({ adjustments }) => adjustments.filter((each) => hasLostUsage(state, each)));
  await useStatedQuantities(reader, state, inDoubt);
  return (function* () {
    for (const work of works) yield outcomeOf(state, work, options);
  })();
}
