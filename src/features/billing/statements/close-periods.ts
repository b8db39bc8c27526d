/** Turns the periods that are due into numbered statements, and commits them. */

import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { type Sliced, slicedFilter, slicedMap, slicedSort } from '../../../base/jobs/slices.js';
import { timeText } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { type Decide, recording } from '../../../storage/decision.js';
import { type StoreWith, withSnapshot } from '../../../storage/interfaces.js';
import { SYSTEM_ID } from '../../../storage/state/audit.js';
import { billingGapOf } from '../../../storage/state/gaps.js';
import { type Counter, counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { STATEMENTS_NAMESPACE } from '../../../storage/state/system-namespaces.js';
import { encodeSystemRows } from '../../../storage/state/system-rows.js';
import { leftToDefault } from '../customers/customer-changes.js';
import { watermarkOf } from '../meters/meters.js';
import type { Period } from '../plans/periods.js';
import { type Account, accountOf, HELD_STATEMENTS, WAITING_PERIODS } from '../records.js';
import { noticeUsage, pricedMeters } from './accounts.js';
import { type AccountOutcome, type BillOptions, workOutStatements } from './bills.js';
import { recordStatements } from './record-statements.js';
import { rowOfStatement } from './statement-rows.js';

/** How many accounts are measured together, from one snapshot. */
export const ACCOUNTS_PER_ROUND = 5000;
/** How many accounts are committed in one entry of the log. */
export const ACCOUNTS_PER_ENTRY = 500;
/** An entry has fewer if their lines' SQL is this long. */
const ENTRY_SQL_LENGTH = 8 * 1024 * 1024;

export interface CloseOptions extends Pick<BillOptions, 'corrections' | 'unpricedAsFree'> {
  /** Periods that have ended by then are closed. */
  readonly dueByMs: number;
  /** Whether to close even those that had ended before their subscription was set. */
  readonly includesBackdated?: boolean;
  /** Closes only this customer's periods. */
  readonly customer?: string;
  /** Meters whose rollups are not up to date. The accounts that need them are left open. */
  readonly failedMeters: ReadonlySet<string | null>;
}

export type StatementStore = StoreWith<'env' | 'metastore' | 'maintenance'>;

/** Statements are committed past the limits on ingest, so a large close must keep the head small itself. */
export async function flushIfHeadIsFull({ env, metastore, maintenance }: StatementStore): Promise<void> {
  if (metastore.headBytes >= env.settings.headBytesMax) await maintenance.flush();
}

/** Whether the account has anything that is on no statement. */
export const mayBeDue = ({ unbilled, waitingPeriods, lateSinceMs, advances, held }: Account): boolean =>
  unbilled.length > 0 || (waitingPeriods ?? lateSinceMs ?? advances ?? held) !== undefined;

/** Every subject that may be due a statement, in order. */
export function* billableSubjects(
  { customers, accounts }: State,
  more: Iterable<string> = [],
): Sliced<string[]> {
  const waiting = yield* slicedFilter(accounts.values(), mayBeDue);
  const subjects = new Set<string>();
  for (const some of [customers.keys(), yield* slicedMap(waiting, ({ id }) => id), more]) {
    for (const subject of some) {
      subjects.add(subject);
      yield;
    }
  }
  return yield* slicedSort([...subjects], (a, b) => (a < b ? -1 : 1));
}

/**
 * Tells the accounts of new usage, and then moves the meters' `noticed` marks. A crash in between only makes the
 * next run notice the same usage again, which is harmless.
 */
async function commitNoticedUsage(
  { env, metastore }: StoreWith<'env' | 'metastore'>,
  reader: SystemReader,
): Promise<void> {
  await withSnapshot(metastore, async (snapshot) => {
    const { state } = snapshot;
    const changed = await noticeUsage(reader.at(snapshot), state, env.host.clock.now(), {});
    for (const accounts of cutIntoRuns([...changed.values()], () => 1, 4 * ACCOUNTS_PER_ENTRY))
      await metastore.administer(SYSTEM_ID, () => recording({ put: { accounts } }));
    const watermarks = pricedMeters(state)
      .map((meter) => watermarkOf(state, meter))
      .map((each) => ({ ...each, noticed: each.through }));
    if (watermarks.length > 0)
      await metastore.administer(SYSTEM_ID, () => recording({ put: { watermarks } }));
  });
}

/** Whether it was deleted, and has had its last statement. */
function isReadyToGo({ customers }: State, { id, billedThroughMs, openFromMs }: Account): boolean {
  const { isDeleted = false, endMs = 0 } = customers.get(id) ?? {};
  return isDeleted && billedThroughMs >= endMs && openFromMs === undefined;
}

/**
 * One entry holds the statements, the counter of their numbers and the updated accounts. So after a crash a period
 * is either billed and known to be, or neither.
 */
function closeDecision(outcomes: readonly AccountOutcome[], through: number): Decide {
  return (state, nowMs) => {
    const first = counterValue(state, 'statements') + 1;
    const statements = outcomes
      .flatMap((outcome) => outcome.statements)
      .map(
        (draft, at) =>
          ({ ...draft, number: first + at, status: 'closed', closedAt: timeText(nowMs) }) as const,
      );
    const rows = statements.map((statement) => rowOfStatement(statement, through));
    const last = first + rows.length - 1;
    const recorded = recordStatements(
      state,
      outcomes.map(({ account }) => account),
      statements,
    );
    const tally = (id: string, countIn: (account: Account) => number): Counter => ({
      id,
      last: recorded.accounts.reduce(
        (sum, account) => sum + countIn(account) - countIn(accountOf(state, account.id)),
        counterValue(state, id),
      ),
    });
    const counters = [
      { id: 'statements', last },
      tally(WAITING_PERIODS, ({ waitingPeriods = 0 }) => waitingPeriods),
      tally(HELD_STATEMENTS, ({ held }) => Number(held !== undefined)),
    ];
    const gone = recorded.accounts.filter((account) => isReadyToGo(state, account));
    const accounts = recorded.accounts.map((account) =>
      gone.includes(account) ? leftToDefault(account, nowMs) : account,
    );
    const changes = {
      put: { ...recorded, accounts, counters },
      remove: { customers: gone.map(({ id }) => id) },
    };
    const acts = rows.length > 0 ? [{ action: 'statements.close', details: { first, last } }] : [];
    return { ...recording(changes, ...acts), blocks: encodeSystemRows(STATEMENTS_NAMESPACE, rows, nowMs) };
  };
}

/** Prices as many accounts as go into one entry. It leaves out those that stay as they are in `before`. */
function* takeBatch(
  outcomes: Iterator<AccountOutcome>,
  before: ReadonlySet<Account>,
): Sliced<AccountOutcome[]> {
  const batch: AccountOutcome[] = [];
  let sqlLength = 0;
  while (batch.length < ACCOUNTS_PER_ENTRY && sqlLength < ENTRY_SQL_LENGTH) {
    const next = outcomes.next();
    if (next.done) break;
    const { account, statements } = next.value;
    if (!before.has(account) || statements.length > 0) batch.push(next.value);
    for (const { lines } of statements) for (const { sql = '' } of lines) sqlLength += sql.length;
    yield;
  }
  return batch;
}

/** Call it after a rollup, and within the job's turn, so that no meter, plan or account changes meanwhile. */
export async function closePeriods(
  store: StatementStore,
  reader: SystemReader,
  tokenId: string,
  { dueByMs, includesBackdated = false, customer, ...rest }: CloseOptions,
): Promise<void> {
  const { metastore } = store;
  // A restored store without plans is not paused, so a run can get here while statements are still missing.
  if (metastore.applied.plans.size === 0 || billingGapOf(metastore.applied) !== undefined) return;
  await commitNoticedUsage(store, reader);
  const options = {
    isDue: ({ endMs }: Period) => endMs <= dueByMs,
    includesBackdated,
    isLive: false,
    nowMs: store.env.host.clock.now(),
    ...rest,
  };
  const all =
    customer === undefined ? await reader.inSlices(billableSubjects(metastore.applied)) : [customer];
  for (const subjects of cutIntoRuns(all, () => 1, ACCOUNTS_PER_ROUND)) {
    await withSnapshot(metastore, async (snapshot) => {
      const { state } = snapshot;
      const accounts = new Set(subjects.map((subject) => accountOf(state, subject)));
      const outcomes = await workOutStatements(reader.at(snapshot), state, [...accounts], options);
      const rest = outcomes[Symbol.iterator]();
      for (;;) {
        const batch = await reader.inSlices(takeBatch(rest, accounts));
        if (batch.length === 0) return;
        await flushIfHeadIsFull(store);
        await metastore.administer(tokenId, closeDecision(batch, state.appliedIndex));
      }
    });
  }
}
