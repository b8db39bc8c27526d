/** Measures the usage of many customers and periods in few queries. */

import { bytesOf, quoteBytes, quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { requireMeter } from '../meters/meters.js';
import {
  hasValuesSql,
  quantitySql,
  readUsage,
  type UsageSelection,
  usageSource,
} from '../meters/usage-sql.js';
import type { Period } from '../plans/periods.js';
import type { PlanTerms } from '../plans/plan-types.js';
import { type BillableItem, itemsOf } from '../plans/pricing.js';
import type { Meter } from '../records.js';

/** A query lists its subjects, and must stay within the limits of any SQL. */
const SUBJECTS_PER_QUERY = 10_000;
const SUBJECT_BYTES_PER_QUERY = 400_000;
const RANGE_SQL_BYTES = 30;

/** One customer's usage in one period, to be priced by these terms. */
export interface PeriodUsage {
  readonly subject: string;
  readonly period: Period;
  readonly terms: PlanTerms;
  /** Only the rows logged up to this index count. */
  readonly through: number;
  /** By item key, for the items that have usage. It starts empty, and `measureAll` fills it. */
  readonly quantities: Map<string, string>;
}

/** The items of one charge. Each unit of the meter's usage belongs to exactly one of them. */
interface ChargeItems {
  readonly meter: Meter;
  readonly items: readonly BillableItem[];
  /** Gives the position in `items` of the item that a rollup belongs to. */
  readonly itemSql: string;
}

/** One charge to measure for one customer and period. */
interface Measurement {
  readonly usage: PeriodUsage;
  readonly charge: ChargeItems;
}

function splitByCharge(state: State, terms: PlanTerms): ChargeItems[] {
  return [...groupBy(itemsOf(terms), ({ charge }) => charge).values()].map((items) => {
    const meter = requireMeter(state, (items[0] as BillableItem).meter);
    const choices = items.slice(0, -1).map(({ when }, at) => `${hasValuesSql(meter, when)}, ${at}, `);
    return {
      meter,
      items,
      // `series` is never empty, so this is 0. It is written as an expression because it is a key of the grouping.
      itemSql:
        items.length === 1
          ? "toUInt16(series = '')"
          : `toUInt16(multiIf(${choices.join('')}${items.length - 1}))`,
    };
  });
}

/** Fills in the `quantities` of each. `reader` must read the snapshot that `state` belongs to. */
export async function measureAll(
  reader: SystemReader,
  state: State,
  usages: readonly PeriodUsage[],
  isLive: boolean,
): Promise<void> {
  const measurements = [...groupBy(usages, ({ terms }) => terms)].flatMap(([terms, alike]) =>
    splitByCharge(state, terms).flatMap((charge) => alike.map((usage): Measurement => ({ usage, charge }))),
  );
  const byQuery = groupBy(measurements, ({ charge }) => `${charge.meter.serial} ${charge.itemSql}`);
  for (const alike of byQuery.values()) {
    for (const round of cutIntoRounds(alike)) {
      for (const some of cutIntoQueries(round)) await measureSome(reader, state, some, isLive);
    }
  }
}

/** A query can measure only one period of each subject, so a subject's nth period goes into the nth round. */
function cutIntoRounds(measurements: readonly Measurement[]): Iterable<Measurement[]> {
  const seen = new Map<string, number>();
  const rounds = groupBy(measurements, ({ usage: { subject } }) => {
    const round = seen.get(subject) ?? 0;
    seen.set(subject, round + 1);
    return round;
  });
  return rounds.values();
}

/** Sorts subjects as the rollups are sorted, by their bytes, so that each query reads one stretch of them. */
function cutIntoQueries(round: readonly Measurement[]): Measurement[][] {
  const sorted = round
    .map((measurement) => ({ bytes: bytesOf(measurement.usage.subject), measurement }))
    .sort((a, b) => (a.bytes < b.bytes ? -1 : 1));
  const runs = cutIntoRuns(
    sorted,
    ({ bytes }) => quoteBytes(bytes).length + RANGE_SQL_BYTES,
    SUBJECT_BYTES_PER_QUERY,
    SUBJECTS_PER_QUERY,
  );
  return runs.map((run) => run.map(({ measurement }) => measurement));
}

/**
 * Runs one query, for measurements that share a meter and its items, in byte order of their distinct subjects.
 *
 * Subjects with the same period and `through` form a *range*. The SQL maps each row's subject to the number of its
 * range, and then keeps the row only if it lies within that range's bounds.
 */
async function measureSome(
  reader: SystemReader,
  state: State,
  measurements: readonly Measurement[],
  isLive: boolean,
): Promise<void> {
  const { meter, itemSql } = (measurements[0] as Measurement).charge;
  const usages = measurements.map(({ usage }) => usage);
  const ranges = [
    ...groupBy(usages, ({ period, through }) => `${period.startMs} ${period.endMs} ${through}`).values(),
  ];
  const subjects = ranges.map((alike) => alike.map(({ subject }) => quoteText(subject)));
  const firsts = ranges.map((alike) => alike[0] as PeriodUsage);
  const selection: UsageSelection = {
    fromMs: Math.min(...firsts.map(({ period }) => period.startMs)),
    toMs: Math.max(...firsts.map(({ period }) => period.endMs)),
    subjectRange: [(usages[0] as PeriodUsage).subject, (usages.at(-1) as PeriodUsage).subject],
    isLive,
  };
  const boundSql = (numberOf: (usage: PeriodUsage) => number): string =>
    `arrayElement([${firsts.map(numberOf)}], _range)`;
  const rangeSql = `transform(subject, [${subjects}], [${subjects.map((alike, at) => alike.map(() => at + 1))}], toUInt32(0))`;
  const isWanted =
    `(${rangeSql} AS _range) > 0 AND toUInt32(timestamp) >= ${boundSql(({ period }) => period.startMs / 1000)} ` +
    `AND toUInt32(timestamp) < ${boundSql(({ period }) => period.endMs / 1000)} AND _seq <= ${boundSql(({ through }) => through)}`;
  const bySubject = new Map(measurements.map((measurement) => [measurement.usage.subject, measurement]));
  await readUsage(reader, state, meter, selection, async (source) => {
    const sql = quantitySql(meter, `${source.sql} AND ${isWanted}`, ['subject', itemSql]);
    for await (const batch of reader.batches<[string, number, string]>(sql, source.hints)) {
      for (const [subject, item, quantity] of batch) {
        const { usage, charge } = bySubject.get(subject) as Measurement;
        usage.quantities.set((charge.items[item] as BillableItem).key, quantity);
      }
    }
  });
}

/** The query that a statement's line shows. It gives the item's quantity again for as long as the store lasts. */
export function itemQuantitySql(
  state: State,
  { subject, period, through }: PeriodUsage,
  item: BillableItem,
  isLive: boolean,
): string {
  const meter = requireMeter(state, item.meter);
  const { sql } = usageSource(state, meter, {
    fromMs: period.startMs,
    toMs: period.endMs,
    subjects: [subject],
    isLive,
    keepsLongTexts: true,
  });
  const groups = [
    ...(Object.keys(item.when).length > 0 ? [hasValuesSql(meter, item.when)] : []),
    ...item.unless.map((values) => `NOT (${hasValuesSql(meter, values)})`),
  ];
  return quantitySql(meter, [sql, ...groups, `_seq <= ${through}`].join(' AND '));
}
