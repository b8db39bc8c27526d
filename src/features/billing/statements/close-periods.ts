import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import { slicedFilter, slicedMap, slicedSort } from '../../../base/jobs/slices.js';
import { timeText } from '../../../base/model/time.js';
import type { Decide } from '../../../storage/decision.js';
import { recording } from '../../../storage/decision.js';
import { SYSTEM_ID } from '../../../storage/state/audit.js';
import { billingGapOf } from '../../../storage/state/gaps.js';
import { STATEMENTS_NAMESPACE } from '../../../storage/state/own-namespaces.js';
import { ownBlocksOf } from '../../../storage/state/own-rows.js';
import { lastOf } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { withSnapshot } from '../../../storage/workshop.js';
import type { Desk } from '../desk.js';
import { watermarkOf } from '../meters/meters.js';
import type { Period } from '../plans/periods.js';
import { accountOf, WAITING_PERIODS } from '../records.js';
import { noticeUsage, pricedMeters } from './accounts.js';
import type { Outcome } from './bills.js';
import { billsOf } from './bills.js';
import { plansFirstBilled, rowOfStatement } from './statement-rows.js';

/** So many accounts are worked out together, and so many statements make one entry. */
export const ACCOUNTS_PER_ROUND = 5000;
export const ACCOUNTS_PER_ENTRY = 500;

export interface Closing {
  /** Periods that have ended by then are closed. */
  readonly dueByMs: number;
  /** Whether that goes for those that ended before their terms were set, too. */
  readonly includesBackdated?: boolean;
  /** Only this one's. */
  readonly customer?: string;
  readonly failedMeters: ReadonlySet<string | null>;
}

/** Every subject that may be due a statement, in order. */
export function* billableSubjects(
  { customers, accounts }: State,
  more: Iterable<string> = [],
): Sliced<string[]> {
  const waiting = yield* slicedFilter(
    accounts.values(),
    ({ unbilled, waitingPeriods }) => unbilled.length > 0 || waitingPeriods !== undefined,
  );
  const subjects = new Set<string>();
  for (const some of [customers.keys(), yield* slicedMap(waiting, ({ id }) => id), more]) {
    for (const subject of some) {
      subjects.add(subject);
      yield;
    }
  }
  return yield* slicedSort([...subjects], (a, b) => (a < b ? -1 : 1));
}

/** The accounts are logged before the watermarks that vouch for them. Noticing the same usage twice does no harm. */
async function notice({ store, reader }: Desk): Promise<void> {
  await withSnapshot(store, async (snapshot) => {
    const { state } = snapshot;
    const changed = await noticeUsage(reader.at(snapshot), state, store.workshop.host.clock.now(), {});
    for (const accounts of cutIntoRuns([...changed.values()], () => 1, 4 * ACCOUNTS_PER_ENTRY))
      await store.administer(SYSTEM_ID, () => recording({ put: { accounts } }));
    const watermarks = pricedMeters(state)
      .map((meter) => watermarkOf(state, meter))
      .map((each) => ({ ...each, noticed: each.through }));
    if (watermarks.length > 0) await store.administer(SYSTEM_ID, () => recording({ put: { watermarks } }));
  });
}

/** One entry has the statements, their numbers and the accounts that say they exist, so a crash makes none twice. */
function closeDecision(outcomes: readonly Outcome[], through: number): Decide {
  return (state, nowMs) => {
    const first = lastOf(state, 'statements') + 1;
    const rows = outcomes
      .flatMap(({ bills }) => bills)
      .map(({ statement: draft, covers }, at) => {
        const statement = {
          ...draft,
          number: first + at,
          status: 'closed',
          closedAt: timeText(nowMs),
        } as const;
        return rowOfStatement(statement, covers, through);
      });
    const last = first + rows.length - 1;
    const accounts = outcomes.map(({ account }) => account);
    const waitingPeriods = accounts.reduce(
      (sum, { id, waitingPeriods = 0 }) => sum + waitingPeriods - (accountOf(state, id).waitingPeriods ?? 0),
      lastOf(state, WAITING_PERIODS),
    );
    const put = {
      accounts,
      counters: [
        { id: 'statements', last },
        { id: WAITING_PERIODS, last: waitingPeriods },
      ],
      plans: plansFirstBilled(state, rows),
    };
    const acts = rows.length > 0 ? [{ action: 'statements.close', details: { first, last } }] : [];
    return { ...recording({ put }, ...acts), blocks: ownBlocksOf(STATEMENTS_NAMESPACE, rows, nowMs) };
  };
}

/** Must follow a rollup, and nothing else of billing may change meanwhile. */
export async function closePeriods(
  desk: Desk,
  tokenId: string,
  { dueByMs, includesBackdated = false, customer, failedMeters }: Closing,
): Promise<void> {
  const { store, reader } = desk;
  // A run that began without plans can meet a gap here.
  if (store.applied.plans.size === 0 || billingGapOf(store.applied) !== undefined) return;
  await notice(desk);
  const options = {
    isDue: ({ endMs }: Period) => endMs <= dueByMs,
    includesBackdated,
    isLive: false,
    failedMeters,
  };
  const all = customer === undefined ? await reader.inSlices(billableSubjects(store.applied)) : [customer];
  for (const subjects of cutIntoRuns(all, () => 1, ACCOUNTS_PER_ROUND)) {
    await withSnapshot(store, async (snapshot) => {
      const { state } = snapshot;
      const accounts = new Set(subjects.map((subject) => accountOf(state, subject)));
      const batch: Outcome[] = [];
      const commit = async (): Promise<void> => {
        if (store.headBytes >= store.workshop.settings.headBytesMax) await store.upkeep.flush();
        await store.administer(tokenId, closeDecision(batch.splice(0), state.appliedIndex));
      };
      for (const outcome of await billsOf(reader.at(snapshot), state, [...accounts], options))
        if (!accounts.has(outcome.account) && batch.push(outcome) >= ACCOUNTS_PER_ENTRY) await commit();
      if (batch.length > 0) await commit();
    });
  }
}
