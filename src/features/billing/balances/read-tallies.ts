/** Reads customers' tallies from the store. In each function, `reader` must read the snapshot that `state` belongs to. */

import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { slicedFilter, slicedMap } from '../../../base/jobs/slices.js';
import type { State } from '../../../storage/state/state.js';
import { withLedgerEntries } from '../credit/credit-lines.js';
import { grantsInForce } from '../credit/grants.js';
import { type BillingPeriod, billingPeriodAt, termsOfPeriod } from '../customers/billing-periods.js';
import { termsAt } from '../customers/dated-terms.js';
import { subjectsOf } from '../customers/memberships.js';
import { contains, FOREVER_MS, toQuarterHour } from '../plans/periods.js';
import type { ItemMeasure } from '../pricing/tariff.js';
import type { Reading } from '../reading.js';
import { type Account, accountOf, billingPolicyOf, type Meter } from '../records.js';
import { noticeUsage, withUsageAt } from '../statements/accounts.js';
import { workOutStatements } from '../statements/bills.js';
import { draftOptionsAt, isRunning } from '../statements/drafts.js';
import { findDue, needsClosedPeriods } from '../statements/due-periods.js';
import { billOneOffs } from '../statements/extra-lines.js';
import { readMeasures } from '../statements/quantities.js';
import { isPricedKind } from '../statements/statement.js';
import { RunningPeriod } from './running-period.js';
import { type Piece, piecesSql, recentFromMsAt } from './running-quantities.js';
import { type Credit, creditOfGrants, ifCovering, Tally } from './tally.js';

/** One query lists subjects of so many characters, and must stay within the limits of any SQL. */
const LISTED_LENGTH_MAX = 50_000;
/** The queries for so many are made without a pause. */
const MEASURES_AT_ONCE = 10_000;

interface Located {
  /** With the usage that it has not been told of, if its past matters. */
  readonly account: Account;
  readonly running: BillingPeriod;
  /** Whether it has drafts or corrections of other periods, or lines that are no part of a price. */
  readonly hasOtherBills: boolean;
}

/** Whether a grant may cover the running period, or that may begin with some hours under the default subscription. */
function mayDependOnPast(state: State, id: string, nowMs: number): boolean {
  const period = billingPeriodAt(state, id, nowMs);
  if (period === undefined) return false;
  const { billedThroughMs } = accountOf(state, id);
  const startMs = state.customers.get(id)?.startMs ?? 0;
  const hasJustStarted = startMs > billedThroughMs && (!period.isListed || startMs === period.startMs);
  if (hasJustStarted && billingPolicyOf(state).defaultSubscription !== undefined) return true;
  return grantsInForce(state, id).some(({ endMs }) => endMs > billedThroughMs);
}

async function noticePastUsage(
  { reader, state, nowMs }: Reading,
  customers: readonly string[],
): Promise<Map<string, Account>> {
  const accounts = new Map(customers.map((id) => [id, accountOf(state, id)]));
  const lengthOf = (id: string): number => subjectsOf(state, [id]).join(', ').length;
  for (const subjects of cutIntoRuns(customers, lengthOf, LISTED_LENGTH_MAX))
    for (const [id, account] of await noticeUsage(reader, state, nowMs, { subjects, isLive: true }))
      if (accounts.has(id)) accounts.set(id, account);
  return accounts;
}

/** Whether the account's next statement may have lines that are no part of its period's price. */
export const hasOtherLines = (state: State, account: Account): boolean =>
  needsClosedPeriods(account) ||
  (account.advances ?? []).length > 0 ||
  billOneOffs(state, account.id).length > 0;

/** Finds the period that the draft would, without reading the closed ones. */
function locate(state: State, noticed: Account, nowMs: number): Located | undefined {
  const account = withUsageAt(state, noticed, nowMs, 0, nowMs);
  const unbilled = account.unbilled.filter(([firstMs]) => firstMs >= account.billedThroughMs);
  const open = { ...account, unbilled, openFromMs: undefined, toCorrect: undefined };
  const { periods } = findDue(state, open, [], draftOptionsAt(nowMs));
  const running = periods.find((period) => contains(period, nowMs));
  return running && { account, running, hasOtherBills: periods.length > 1 || hasOtherLines(state, account) };
}

/** Drafts the accounts' statements, to see what those before the running period's price take of the credit. */
async function draftCredit(
  { reader, state, nowMs }: Reading,
  accounts: readonly Account[],
): Promise<Map<string, Credit>> {
  const options = { ...draftOptionsAt(nowMs), keepsEmpty: true, omitsSql: true };
  const outcomes = await workOutStatements(reader, state, accounts, options);
  const credits = slicedMap(outcomes, ({ account: { id }, statements }): [string, Credit] => {
    const running = statements.find((statement) => isRunning(statement, nowMs));
    const others = statements.filter((statement) => statement !== running);
    const grants = grantsInForce(state, id).map((grant) => others.reduce(withLedgerEntries, grant));
    const otherLines = running?.lines.filter(({ kind }) => !isPricedKind(kind) && kind !== 'credit') ?? [];
    return [id, { grants, otherLines }];
  });
  return new Map(await reader.inSlices(credits));
}

/** Reads the values of unique counts too, for as many tallies as `valuesMax` has room for. */
async function measure(
  { reader, state, nowMs }: Reading,
  tallies: ReadonlyMap<string, Tally>,
  valuesMax: number,
): Promise<void> {
  const recentFromMs = recentFromMsAt(nowMs);
  const isUnique = (meter: Meter | undefined): boolean => meter?.aggregation === 'uniqueCount';
  async function read(
    all: readonly Tally[],
    listsValues: boolean,
    take: (tally: Tally, measure: ItemMeasure, piece: Piece) => unknown,
  ): Promise<void> {
    for (const some of cutIntoRuns(all, ({ basis }) => basis.period.measureCount, MEASURES_AT_ONCE)) {
      await readMeasures<Piece>(reader, state, {
        usages: some.map(({ basis: { customer, period } }) => ({
          customer,
          tariff: period.tariff,
          quantities: new Map(),
        })),
        isLive: true,
        selectSql: (meter, from, keys) =>
          listsValues && !isUnique(meter)
            ? undefined
            : piecesSql(meter, from, keys, { recentFromMs, listsValues }),
        take: ({ customer }, measure, piece) => take(tallies.get(customer) as Tally, measure, piece),
      });
    }
  }
  const add = (tally: Tally, measure: ItemMeasure, piece: Piece): boolean =>
    tally.addPiece(measure, piece, recentFromMs);

  const counts = new Map<Tally, [ItemMeasure, Piece][]>();
  await read([...tallies.values()], false, (tally, measure, piece) =>
    isUnique(state.meters.get(measure.item.meter))
      ? counts.set(tally, [...(counts.get(tally) ?? []), [measure, piece]])
      : add(tally, measure, piece),
  );
  let room = valuesMax;
  const fitting: Tally[] = [];
  for (const [tally, pieces] of counts) {
    const values = pieces.reduce((sum, [, [, , count]]) => sum + Number(count), 0);
    // Half is left, so that a tally has room to grow, and one customer cannot take it all.
    if (2 * values <= room) {
      room -= values;
      fitting.push(tally);
    } else for (const [measure, piece] of pieces) add(tally, measure, piece);
  }
  await read(fitting, true, add);
}

/** A customer without a running period gets none. */
export async function readTallies(
  reading: Reading,
  customers: readonly string[],
  valuesMax: number,
): Promise<Map<string, Tally>> {
  const { reader, state, nowMs } = reading;
  const noticed = await noticePastUsage(
    reading,
    await reader.inSlices(slicedFilter(customers, (id) => mayDependOnPast(state, id, nowMs))),
  );
  const all = await reader.inSlices(
    slicedMap(customers, (id) => locate(state, noticed.get(id) ?? accountOf(state, id), nowMs)),
  );
  const located = all.filter((each) => each !== undefined);
  const drafted = await draftCredit(
    reading,
    located
      .filter(({ account: { id }, hasOtherBills }) => hasOtherBills && noticed.has(id))
      .map(({ account }) => account),
  );
  const periods = new Map<string, RunningPeriod>();

  function startTally({ account: { id: customer }, running }: Located): [string, Tally] {
    const terms = termsOfPeriod(state, running);
    const key = JSON.stringify(terms);
    const period = periods.get(key) ?? new RunningPeriod(state, terms);
    periods.set(key, period);
    const credit = drafted.get(customer) ?? creditOfGrants(grantsInForce(state, customer));
    const changesMs = running.subscription.former?.map(({ untilMs }) => toQuarterHour(untilMs));
    const tally = new Tally({
      customer,
      period,
      terms: termsAt(running.subscription, nowMs),
      credit: ifCovering(credit, period),
      dependsOnPast: noticed.has(customer),
      hasOtherBills: drafted.has(customer),
      index: state.appliedIndex,
      readAtMs: nowMs,
      untilMs: Math.min(period.endMs, changesMs?.find((timeMs) => timeMs > nowMs) ?? FOREVER_MS),
    });
    return [customer, tally];
  }

  const tallies = new Map(await reader.inSlices(slicedMap(located, startTally)));
  await measure(reading, tallies, valuesMax);
  return tallies;
}
