/** Sums the lines of closed statements by month, plan and charge. */

import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count } from '../../../base/errors/wording.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import { DAY_MS } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { amountSql } from '../../../db/sql/views.js';
import { Decimal, decimalText } from '../decimal.js';
import { sumLines } from '../pricing/price-period.js';
import { withinSql } from '../rollups/rollup-sql.js';
import { listRevenue, type RevenueEntry } from '../statements/revenue-entries.js';
import type { RevenueFilter } from './requests.js';
import type { Revenue } from './results.js';

/** Combinations of currency, month, plan and charge. */
const SUMS_MAX = 50_000;

interface Sum {
  readonly currency: string;
  readonly month: string;
  readonly plan: string;
  readonly kind: RevenueEntry[2];
  readonly charge: string;
  readonly amount: string;
}

type Amounts = Pick<Revenue, 'revenue' | 'prepaid' | 'credit' | 'billed'>;

/** The kinds of line that only move money in time. */
const PAYMENTS: Partial<Record<Sum['kind'], keyof Amounts>> = {
  advance: 'prepaid',
  grantFee: 'prepaid',
  credit: 'credit',
};
const headingOf = ({ kind }: Sum): keyof Amounts => PAYMENTS[kind] ?? 'revenue';

async function readSums(reader: SystemReader, { from, through = '9999-12' }: RevenueFilter): Promise<Sum[]> {
  const sums = new Map<string, Sum>();
  function add(currency: string, [month, plan, kind, charge, more]: RevenueEntry): void {
    if (month < (from ?? '') || month > through) return;
    const key = JSON.stringify([currency, month, plan, kind, charge]);
    const amount = decimalText(new Decimal(more).plus(sums.get(key)?.amount ?? 0));
    if (sums.set(key, { currency, month, plan, kind, charge, amount }).size > SUMS_MAX)
      throw new TallyhouseError(
        'result-too-large',
        `That is over ${count(SUMS_MAX, 'sum')}. Ask for fewer months.`,
      );
  }
  // No statement closes before its month has begun in its own zone.
  const fromMs = from === undefined ? 0 : Math.max(0, Date.parse(from) - DAY_MS);
  const isRecent = ['true', ...withinSql('timestamp', { fromMs })].join(' AND ');
  const entries = `SELECT currency, arrayJoin(JSONExtract(revenue, 'Array(Array(String))')) AS entry FROM _statements WHERE ${isRecent} AND revenue != ''`;
  const [[[lastOld] = [0]]] = await Promise.all([
    reader.rows<[number]>(`SELECT max(number) FROM _statements WHERE ${isRecent} AND revenue = ''`),
    (async () => {
      const sql = `SELECT currency, entry[1], entry[2], entry[3], entry[4], toString(sum(${amountSql('entry[5]')})) FROM (${entries}) GROUP BY 1, 2, 3, 4, 5`;
      for await (const batch of reader.batches<[string, ...RevenueEntry]>(sql))
        for (const [currency, ...entry] of batch) add(currency, entry);
    })(),
  ]);
  if (lastOld === 0) return [...sums.values()];
  // Format 1 stored no entries.
  const oldSql = `SELECT currency, json FROM _statements WHERE ${isRecent} AND number <= ${lastOld} AND revenue = ''`;
  for await (const batch of reader.batches<[string, string]>(oldSql))
    for (const [currency, json] of batch)
      for (const entry of listRevenue(JSON.parse(json))) add(currency, entry);
  return [...sums.values()];
}

function addUp(sums: readonly Sum[], currency: string): Amounts {
  const under = (heading: keyof Amounts): string =>
    sumLines(
      sums.filter((sum) => headingOf(sum) === heading),
      currency,
    );
  return {
    revenue: under('revenue'),
    prepaid: under('prepaid'),
    credit: under('credit'),
    billed: sumLines(sums, currency),
  };
}

function report(currency: string, sums: readonly Sum[]): Revenue {
  const earned = sums.filter((sum) => headingOf(sum) === 'revenue');
  const rankBy = (keyOf: (sum: Sum) => string): (Sum & { revenue: string })[] =>
    sortedGroups(earned, keyOf)
      .map(([, alike]) => ({ ...(alike[0] as Sum), revenue: sumLines(alike, currency) }))
      .sort((a, b) => new Decimal(b.revenue).cmp(a.revenue));
  return {
    currency,
    ...addUp(sums, currency),
    months: sortedGroups(sums, ({ month }) => month).map(([month, alike]) => ({
      month,
      ...addUp(alike, currency),
    })),
    plans: rankBy(({ plan }) => plan).map(({ plan, revenue }) => ({ plan, revenue })),
    charges: rankBy(({ plan, kind, charge }) => JSON.stringify([plan, kind, charge])).map(
      ({ plan, kind, charge, revenue }) => ({ plan, kind, charge: charge || null, revenue }),
    ),
  };
}

const sortedGroups = (sums: readonly Sum[], keyOf: (sum: Sum) => string): [string, Sum[]][] =>
  [...groupBy(sums, keyOf)].sort(([a], [b]) => (a < b ? -1 : 1));

/** One for each currency, in order. */
export async function reportRevenue(reader: SystemReader, filter: RevenueFilter): Promise<Revenue[]> {
  const sums = await readSums(reader, filter);
  return sortedGroups(sums, ({ currency }) => currency).map(([currency, alike]) => report(currency, alike));
}
