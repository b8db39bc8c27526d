/** A customer's usage by the days of its own zone, in the very period that a draft or a statement bills. */

import { termsOfPeriod } from '../customers/billing-periods.js';
import { sourcesOf } from '../customers/memberships.js';
import { requireMeter } from '../meters/meters.js';
import { windowStarts } from '../meters/usage.js';
import { measuredFromMs, quantitySql, readUsage } from '../meters/usage-sql.js';
import { contains, localDateOf, type Period } from '../plans/periods.js';
import { type PeriodTerms, tariffOf } from '../pricing/tariff.js';
import type { Reading } from '../reading.js';
import { accountOf, type Meter } from '../records.js';
import { withUsageAt } from '../statements/accounts.js';
import { readClosedPeriods, termsOfStatement } from '../statements/billed.js';
import { findStatement } from '../statements/closed-statements.js';
import { draftOptionsAt } from '../statements/drafts.js';
import { findDue } from '../statements/due-periods.js';
import { gapConditions } from '../statements/measure-sql.js';
import { showPeriod } from '../statements/statement.js';
import { toMeterFailure } from './meter-failures.js';
import type { CustomerUsage, MeterFailure } from './results.js';

type MeterUsage = CustomerUsage['meters'][number];

async function findPeriod(
  { reader, state, nowMs }: Reading,
  customer: string,
  timeMs: number,
): Promise<(Period & { readonly terms: PeriodTerms }) | undefined> {
  const account = accountOf(state, customer);
  const closed = (await readClosedPeriods(reader, [account])).get(customer) ?? [];
  const billed = closed.find((period) => contains(period, timeMs));
  if (billed !== undefined)
    return { ...billed, terms: termsOfStatement(await findStatement(reader, billed.number, customer)) };
  // Pretend that there is usage then, so that the period is due.
  const used = withUsageAt(state, account, timeMs, Number.POSITIVE_INFINITY, nowMs);
  const open = findDue(state, used, closed, draftOptionsAt(nowMs)).periods.find((period) =>
    contains(period, timeMs),
  );
  return open && { ...open, terms: termsOfPeriod(state, open) };
}

/** `dayStarts` are in seconds, and the first is the period's start. */
async function measureDays(
  { reader, state, nowMs }: Reading,
  meter: Meter,
  customer: string,
  { startMs, endMs }: Period,
  dayStarts: readonly number[],
): Promise<MeterUsage> {
  const { id, aggregation, carryForward } = meter;
  const fromMs = measuredFromMs(meter, startMs);
  const sources = sourcesOf(state, customer, { startMs: fromMs, endMs });
  const selection = { fromMs, toMs: endMs, subjects: sources.map(({ subject }) => subject), isLive: true };
  const [whole, byDay] = await readUsage(reader, state, meter, selection, async ({ sql, hints }) => {
    const from = [sql, ...gapConditions(sources)].join(' AND ');
    const read = async (starts: readonly number[]): Promise<Map<number, string>> => {
      const keySql = `toUInt32(roundDown(toUInt32(timestamp), [${starts}]))`;
      return new Map(await reader.rows<[number, string]>(quantitySql(meter, from, [keySql]), hints));
    };
    // What a meter carries into the period has the key 0.
    return Promise.all([read([0]), read([0, ...dayStarts])]);
  });
  let idle = aggregation === 'sum' || aggregation === 'count' ? '0' : (byDay.get(0) ?? null);
  const days = dayStarts.map((start) => {
    const quantity = byDay.get(start) ?? (1000 * start > nowMs ? null : idle);
    if (carryForward) idle = quantity;
    return quantity;
  });
  return { meter: id, aggregation, quantity: whole.get(0) ?? '0', days };
}

export async function measureCustomer(
  reading: Reading,
  customer: string,
  timeMs: number,
): Promise<CustomerUsage> {
  const { reader, state } = reading;
  const period = await findPeriod(reading, customer, timeMs);
  if (period === undefined) return { period: null, dates: [], meters: [], failures: [] };
  const { startMs, endMs, terms } = period;
  const { timeZone } = terms;
  const midnights = await reader.inSlices(windowStarts('day', timeZone, startMs, endMs));
  const dayStarts = midnights.map((start) => Math.max(start, startMs / 1000));
  const charges = tariffOf(state, terms).spans.flatMap((span) => span.terms.charges);
  const meters: MeterUsage[] = [];
  const failures: MeterFailure[] = [];
  for (const name of new Set(charges.flatMap(({ meter }) => meter ?? []))) {
    const meter = requireMeter(state, name);
    await measureDays(reading, meter, customer, period, dayStarts).then(
      (usage) => meters.push(usage),
      (error: unknown) => failures.push(toMeterFailure(state, meter, error, [customer])),
    );
  }
  return {
    period: { ...showPeriod(period), timeZone },
    dates: dayStarts.map((start) => localDateOf(1000 * start, timeZone)),
    meters,
    failures,
  };
}
