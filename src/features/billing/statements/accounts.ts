/** Tells the accounts where they have usage that is on no statement, by reading only the usage that is new to them. */

import type { Sliced } from '../../../base/jobs/slices.js';
import { slicedFilter } from '../../../base/jobs/slices.js';
import type { OwnReader } from '../../../db/query/own-reader.js';
import type { State } from '../../../storage/state/state.js';
import { namesOfPricedMeters, requireMeter, watermarkOf } from '../meters/meters.js';
import type { Selection, UsageSource } from '../meters/usage-sql.js';
import { readUsage, usageSource } from '../meters/usage-sql.js';
import { periodAt } from '../plans/periods.js';
import { termAt } from '../plans/subscriptions.js';
import type { Account, Meter } from '../records.js';
import { accountOf } from '../records.js';

/** Past so many, reading everyone's usage is quicker than listing theirs. */
const STALE_LISTED_MAX = 1000;

/** For each day: its first and its last usage, in seconds, and its newest `_seq`. */
type SubjectUsage = [subject: string, days: [first: number, last: number, seq: number][]];

export function pricedMeters(state: State): Meter[] {
  return [...namesOfPricedMeters(state)].map((name) => requireMeter(state, name));
}

/** The account with usage at one more moment, whose rows were logged up to `seq`. */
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
  const term = termAt(state, id, timeMs);
  if (term === undefined && !isLate) return account;
  const { startMs, endMs } = term ?? periodAt({ timeZone: 'UTC' }, timeMs);
  const near = unbilled.find(
    ([first, last]) => startMs <= first && last < endMs && first < billedThroughMs === isLate,
  );
  // One moment stands for an open period, so that an account changes once a month and not every day.
  if (near !== undefined && !isLate) return account;
  const span = [Math.min(timeMs, near?.[0] ?? timeMs), Math.max(timeMs, near?.[1] ?? timeMs)] as const;
  return {
    ...account,
    unbilled: [...unbilled.filter((other) => other !== near), span],
    lateSinceMs: account.lateSinceMs ?? (isLate ? nowMs : undefined),
  };
}

/** The accounts that change. `reader` must read the snapshot that `state` is of. */
export async function noticeUsage(
  reader: OwnReader,
  state: State,
  nowMs: number,
  selection: Pick<Selection, 'subjects' | 'isLive'>,
): Promise<Map<string, Account>> {
  const known = selection.subjects?.map((id) => accountOf(state, id)) ?? state.accounts.values();
  const stale = await reader.inSlices(slicedFilter(known, ({ isStale }) => isStale === true));
  const changed = new Map(
    stale.map(({ isStale: _, ...account }): [string, Account] => [account.id, account]),
  );
  function* noticeEach(usages: readonly SubjectUsage[]): Sliced {
    for (const [subject, days] of usages) {
      const before = changed.get(subject) ?? accountOf(state, subject);
      let account = before;
      for (const [first, last, seq] of days)
        for (const seconds of first === last ? [first] : [first, last])
          account = withUsageAt(state, account, 1000 * seconds, seq, nowMs);
      if (account !== before) changed.set(subject, account);
      yield;
    }
  }
  async function noticeIn({ sql: from, reaches }: UsageSource): Promise<void> {
    // Two periods meet in a day at most, so its first and its last usage find both.
    const days = `SELECT subject, toUInt32(min(timestamp)) AS first, toUInt32(max(timestamp)) AS last, toFloat64(max(_seq)) AS seq FROM ${from} GROUP BY subject, toDate(timestamp)`;
    const sql = `SELECT subject, groupArray([first, last, seq]) FROM (${days}) GROUP BY subject`;
    for await (const batch of reader.batches<SubjectUsage>(sql, reaches))
      await reader.inSlices(noticeEach(batch));
  }
  for (const meter of pricedMeters(state)) {
    const { noticed, through } = watermarkOf(state, meter);
    const after = stale.length > STALE_LISTED_MAX ? 0 : noticed;
    if (after < through || selection.isLive)
      await readUsage(reader, state, meter, { ...selection, after }, noticeIn);
    if (after > 0 && stale.length > 0)
      await noticeIn(usageSource(state, meter, { subjects: stale.map(({ id }) => id) }));
  }
  return changed;
}
