/**
 * An account lists the spans of time in which its customer has usage that is on no statement, so that closing need
 * not look at every subject's history. *Noticing* adds new usage to those lists. It reads only the rollups that
 * are newer than each meter's `noticed` mark.
 */

import { inBatches } from '../../../base/jobs/cut-into-runs.js';
import { type Sliced, slicedFilter } from '../../../base/jobs/slices.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { splitByCustomer, subjectsOf } from '../customers/memberships.js';
import { namesOfPricedMeters, requireMeter, watermarkOf } from '../meters/meters.js';
import {
  LISTED_SUBJECTS_MAX,
  readUsage,
  type UsageSelection,
  type UsageSource,
  usageSource,
} from '../meters/usage-sql.js';
import { periodAt } from '../plans/periods.js';
import { type Account, accountOf, type Meter } from '../records.js';
import { listCarriedTimes } from './carried-values.js';

/** With more stale accounts than this, reading everyone's usage is quicker than listing them in a query. */
const STALE_LISTED_MAX = 1000;

/** For each day with usage: the first and the last time, in seconds, and the newest `_seq`. */
type SubjectUsage = [subject: string, days: [first: number, last: number, seq: number][]];

interface NoticeOptions extends Pick<UsageSelection, 'subjects' | 'isLive'> {
  /** Whether few other subjects lie between these. Their accounts may then be in the result, with only some of their usage. */
  readonly areNeighbours?: boolean;
  /** Their usage is not read. */
  readonly failedMeters?: ReadonlySet<string | null>;
}

export function pricedMeters(state: State): Meter[] {
  return [...namesOfPricedMeters(state)].map((name) => requireMeter(state, name));
}

/**
 * The account once it knows of usage at `timeMs`, from rows logged up to `seq`. The same object if it knew
 * already.
 */
export function withUsageAt(
  state: State,
  account: Account,
  timeMs: number,
  seq: number,
  nowMs: number,
): Account {
  const { id, billedThroughMs, settled, unbilled } = account;
  const isLate = timeMs < billedThroughMs;
  if ((isLate && seq <= settled) || unbilled.some(([first, last]) => first <= timeMs && timeMs <= last))
    return account;
  const period = billingPeriodAt(state, id, timeMs);
  if (period === undefined && !isLate) return account;
  const { startMs, endMs } = period ?? periodAt({ timeZone: 'UTC' }, timeMs);
  // Each period has at most one span of late usage, and one of usage that is not late.
  const samePeriod = unbilled.find(
    ([first, last]) => startMs <= first && last < endMs && first < billedThroughMs === isLate,
  );
  // An open period is measured whole, so one moment is enough to mark it. The account then changes once a month, not daily.
  if (samePeriod !== undefined && !isLate) return account;
  const span = [
    Math.min(timeMs, samePeriod?.[0] ?? timeMs),
    Math.max(timeMs, samePeriod?.[1] ?? timeMs),
  ] as const;
  return {
    ...account,
    unbilled: [...unbilled.filter((other) => other !== samePeriod), span],
    lateSinceMs: account.lateSinceMs ?? (isLate ? nowMs : undefined),
  };
}

/** Like `withUsageAt`, for a value that is carried on from `fromMs` into later periods. */
function withCarriedUsage(
  state: State,
  account: Account,
  fromMs: number,
  seq: number,
  nowMs: number,
): Account {
  let next = account;
  for (const timeMs of listCarriedTimes(state, account, fromMs, nowMs))
    next = withUsageAt(state, next, timeMs, seq, nowMs);
  return next;
}

function withCarriedEvent(state: State, account: Account, timeMs: number): Account {
  const isKnown = state.customers.has(account.id) || timeMs <= (account.carriedMs ?? -1);
  return isKnown ? account : { ...account, carriedMs: timeMs };
}

/** One range has the customers' own subjects. Their members may lie anywhere, so those are listed. */
function selectNeighbours(state: State, customers: readonly string[]): UsageSelection[] {
  const inByteOrder = customers.map((id) => Buffer.from(id)).sort(Buffer.compare);
  const own = new Set(customers);
  const members = subjectsOf(state, customers).filter((subject) => !own.has(subject));
  return [
    { subjectRange: [String(inByteOrder[0]), String(inByteOrder.at(-1))] },
    ...Array.from(inBatches(members, LISTED_SUBJECTS_MAX), (subjects) => ({ subjects })),
  ];
}

/**
 * Gives the accounts that change, without committing them. All the usage of a stale account is read again, since
 * its periods have moved. `reader` must read the snapshot that `state` belongs to.
 */
export async function noticeUsage(
  reader: SystemReader,
  state: State,
  nowMs: number,
  { subjects: customers, isLive, failedMeters, areNeighbours }: NoticeOptions,
): Promise<Map<string, Account>> {
  const selections =
    customers !== undefined && areNeighbours && customers.length > LISTED_SUBJECTS_MAX
      ? selectNeighbours(state, customers)
      : [{ subjects: customers && subjectsOf(state, customers) }];
  const known = customers?.map((id) => accountOf(state, id)) ?? state.accounts.values();
  const flagged = await reader.inSlices(
    slicedFilter(known, ({ isStale, carriedMs }) => isStale === true || carriedMs !== undefined),
  );
  const stale = flagged.filter(({ isStale }) => isStale);
  const changed = new Map(
    stale.map(({ isStale: _, ...account }): [string, Account] => [account.id, account]),
  );
  function* carryOn(): Sliced {
    for (const account of flagged) {
      const before = changed.get(account.id) ?? account;
      if (before.carriedMs === undefined) continue;
      const after = withCarriedUsage(
        state,
        before,
        Math.max(before.carriedMs, before.billedThroughMs),
        0,
        nowMs,
      );
      if (after !== before) changed.set(after.id, after);
      yield;
    }
  }
  await reader.inSlices(carryOn());
  function* noticeEach(meter: Meter, usages: readonly SubjectUsage[]): Sliced {
    const { through } = watermarkOf(state, meter);
    for (const [subject, days] of usages) {
      for (const [first, last, newest] of days) {
        // A row that is not rolled up is on no statement, even if it was logged before the last close.
        const seq = isLive && newest > through ? Number.POSITIVE_INFINITY : newest;
        const day = { startMs: 1000 * first, endMs: 1000 * last + 1 };
        for (const { customer, startMs, endMs } of splitByCustomer(state, subject, day)) {
          const before = changed.get(customer) ?? accountOf(state, customer);
          let account = withUsageAt(state, before, startMs, seq, nowMs);
          if (endMs - 1 > startMs) account = withUsageAt(state, account, endMs - 1, seq, nowMs);
          if (meter.carryForward)
            account = withCarriedEvent(
              state,
              withCarriedUsage(state, account, startMs, seq, nowMs),
              endMs - 1,
            );
          if (account !== before) changed.set(customer, account);
        }
      }
      yield;
    }
  }
  async function noticeIn(meter: Meter, { sql: from, hints }: UsageSource): Promise<void> {
    // A day touches at most two periods, so its first and its last usage find both.
    const days = `SELECT subject, toUInt32(min(timestamp)) AS first, toUInt32(max(timestamp)) AS last, toFloat64(max(_seq)) AS seq FROM ${from} GROUP BY subject, toDate(timestamp)`;
    const sql = `SELECT subject, groupArray([first, last, seq]) FROM (${days}) GROUP BY subject`;
    for await (const batch of reader.batches<SubjectUsage>(sql, hints))
      await reader.inSlices(noticeEach(meter, batch));
  }
  const staleSubjects = subjectsOf(
    state,
    stale.map(({ id }) => id),
  );
  for (const meter of pricedMeters(state).filter(({ id }) => !failedMeters?.has(id))) {
    const { noticed, through } = watermarkOf(state, meter);
    const after = staleSubjects.length > STALE_LISTED_MAX ? 0 : noticed;
    for (const selection of after < through || isLive ? selections : [])
      await readUsage(reader, state, meter, { ...selection, isLive, after }, (source) =>
        noticeIn(meter, source),
      );
    if (after > 0 && stale.length > 0)
      await noticeIn(meter, usageSource(state, meter, { subjects: staleSubjects }));
  }
  return changed;
}

/** The subjects with usage of this meter that no account has noticed yet. One may come twice. */
export async function findUnnoticedSubjects(
  reader: SystemReader,
  state: State,
  meter: Meter,
  subjectRange?: UsageSelection['subjectRange'],
): Promise<string[]> {
  const subjects: string[] = [];
  const selection = { subjectRange, after: watermarkOf(state, meter).noticed, isLive: true };
  await readUsage(reader, state, meter, selection, async ({ sql, hints }) => {
    for await (const batch of reader.batches<[string]>(`SELECT DISTINCT subject FROM ${sql}`, hints))
      for (const [subject] of batch) subjects.push(subject);
  });
  return subjects;
}
