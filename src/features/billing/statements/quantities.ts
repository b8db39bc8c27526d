/** Measures the usage of many customers and periods in few queries. */

import { bytesOf, quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import { type Sliced, slicedFilter, slicedMap } from '../../../base/jobs/slices.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { type Source, sourcesOf } from '../customers/memberships.js';
import { requireMeter } from '../meters/meters.js';
import {
  groupColumnOf,
  LISTED_SUBJECTS_MAX,
  measuredFromMs,
  quantitySql,
  readUsage,
  type UsageSelection,
  type UsageSource,
} from '../meters/usage-sql.js';
import type { Period } from '../plans/periods.js';
import type { BillableItem } from '../pricing/items.js';
import { type ItemMeasure, listMeasures, listNeededMeasures, type Tariff } from '../pricing/tariff.js';
import type { Meter } from '../records.js';
import { gapConditions, hasValuesSql } from './measure-sql.js';

/** A query lists its subjects, and must stay within the limits of any SQL. */
const SUBJECTS_PER_QUERY = 10_000;
const SUBJECT_BYTES_PER_QUERY = 400_000;
const RANGE_SQL_BYTES = 30;
/** More than its text, since the engine tries each gap on each row. */
const GAP_WEIGHT = 2000;
const UNPRICED_GROUPS_MAX = 20;

/** One customer's usage in one period, to be priced by this tariff. */
export interface PeriodUsage {
  readonly customer: string;
  readonly tariff: Tariff;
  /** By the key of each measure that has usage. It starts empty, and `measureAll` fills it. */
  readonly quantities: Map<string, string>;
}

/** How a charge splits its meter's usage. */
interface Split {
  readonly meter: Meter;
  /** Gives the position of the item that a rollup belongs to. */
  readonly itemSql: string;
}

/** One charge to measure for one customer and span of time. */
interface Measurement {
  readonly usage: PeriodUsage;
  readonly split: Split;
  readonly span: Period;
  /** One for each of the charge's items. */
  readonly measures: readonly ItemMeasure[];
  readonly sources: readonly Source[];
}

/** A query for measurements that share a split. */
interface Query extends Split, UsageSource {
  /** Gives the customer that a rollup belongs to. */
  readonly customerSql: string;
  readonly byCustomer: ReadonlyMap<string, Measurement>;
}

function makeSplit(state: State, items: readonly BillableItem[]): Split {
  const meter = requireMeter(state, (items[0] as BillableItem).meter);
  const columnOf = (group: string): string => groupColumnOf(meter, group);
  const choices = items.slice(0, -1).map(({ when }, at) => `${hasValuesSql(when, columnOf)}, ${at}, `);
  // `series` is never empty, so this is 0. It is written as an expression because it is a key of the grouping.
  if (items.length === 1) return { meter, itemSql: "toUInt16(series = '')" };
  return { meter, itemSql: `toUInt16(multiIf(${choices.join('')}${items.length - 1}))` };
}

function* listMeasurements(state: State, usages: readonly PeriodUsage[]): Sliced<Measurement[]> {
  const splits = new Map<BillableItem, Split>();
  const byUsage = yield* slicedMap(usages, (usage) =>
    listNeededMeasures(usage.tariff).map((measures) => {
      const first = measures[0] as ItemMeasure;
      const split =
        splits.get(first.item) ??
        makeSplit(
          state,
          measures.map(({ item }) => item),
        );
      splits.set(first.item, split);
      const span = { startMs: measuredFromMs(split.meter, first.startMs), endMs: first.endMs };
      return { usage, split, span, measures, sources: sourcesOf(state, usage.customer, span) };
    }),
  );
  return byUsage.flat();
}

/** A query can measure only one span of each subject, so a subject's nth span goes into a later round. */
function cutIntoRounds(measurements: readonly Measurement[]): Iterable<Measurement[]> {
  const seen = new Map<string, number>();
  const rounds = groupBy(measurements, ({ sources }) => {
    const round = sources.reduce((latest, { subject }) => Math.max(latest, seen.get(subject) ?? 0), 0);
    for (const { subject } of sources) seen.set(subject, round + 1);
    return round;
  });
  return rounds.values();
}

/** A member is listed three times, and its customer beside it. */
function weigh({ sources }: Measurement): number {
  const copies = sources.length > 1 ? 4 : 1;
  return sources.reduce(
    (sum, { subject, gaps }) =>
      sum + copies * quoteText(subject).length + RANGE_SQL_BYTES + gaps.length * GAP_WEIGHT,
    0,
  );
}

/** Sorts customers as the rollups are sorted, by their bytes, so that each query reads one stretch of them. */
function cutIntoQueries(round: readonly Measurement[]): Measurement[][] {
  const sorted = round
    .map((measurement) => ({ bytes: bytesOf(measurement.usage.customer), measurement }))
    .sort((a, b) => (a.bytes < b.bytes ? -1 : 1))
    .map(({ measurement }) => measurement);
  return cutIntoRuns(sorted, weigh, SUBJECT_BYTES_PER_QUERY, SUBJECTS_PER_QUERY);
}

function customerSqlOf(measurements: readonly Measurement[]): string {
  const payers = measurements.filter(({ sources }) => sources.length > 1);
  if (payers.length === 0) return 'subject';
  const subjects = payers.flatMap(({ sources }) => sources.map(({ subject }) => quoteText(subject)));
  const positions = payers.flatMap(({ sources }, at) => sources.map(() => at + 1));
  const customers = payers.map(({ usage }) => quoteText(usage.customer));
  return `arrayElement([${customers}], transform(subject, [${subjects}], [${positions}], toUInt32(0)))`;
}

/**
 * Runs one query, for measurements that share a split, in byte order of their distinct customers. Either all of them
 * have members, or none has.
 *
 * Subjects with the same span form a *range*. The SQL maps each row's subject to the number of its range, and then
 * keeps the row only if it lies within that range's bounds.
 */
async function runQuery(
  reader: SystemReader,
  state: State,
  measurements: readonly Measurement[],
  isLive: boolean,
  read: (query: Query) => Promise<void>,
): Promise<void> {
  const first = measurements[0] as Measurement;
  const sources = measurements.flatMap((measurement) => measurement.sources);
  const ranges = [...groupBy(measurements, ({ span }) => `${span.startMs} ${span.endMs}`).values()];
  const subjects = ranges.map((alike) =>
    alike.flatMap((each) => each.sources.map(({ subject }) => quoteText(subject))),
  );
  const spans = ranges.map((alike) => (alike[0] as Measurement).span);
  const selection: UsageSelection = {
    fromMs: Math.min(...spans.map(({ startMs }) => startMs)),
    toMs: Math.max(...spans.map(({ endMs }) => endMs)),
    ...(first.sources.length > 1 || sources.length <= LISTED_SUBJECTS_MAX
      ? { subjects: sources.map(({ subject }) => subject) }
      : { subjectRange: [first.usage.customer, (measurements.at(-1) as Measurement).usage.customer] }),
    isLive,
  };
  const boundSql = (key: keyof Period): string =>
    `arrayElement([${spans.map((span) => span[key] / 1000)}], _range)`;
  const rangeSql = `transform(subject, [${subjects}], [${subjects.map((alike, at) => alike.map(() => at + 1))}], toUInt32(0))`;
  const conditions = [
    `(${rangeSql} AS _range) > 0`,
    `toUInt32(timestamp) >= ${boundSql('startMs')}`,
    `toUInt32(timestamp) < ${boundSql('endMs')}`,
    ...gapConditions(sources),
  ];
  const customerSql = customerSqlOf(measurements);
  const byCustomer = new Map(measurements.map((measurement) => [measurement.usage.customer, measurement]));
  await readUsage(reader, state, first.split.meter, selection, (source) =>
    read({
      ...first.split,
      ...source,
      sql: [source.sql, ...conditions].join(' AND '),
      customerSql,
      byCustomer,
    }),
  );
}

async function runQueries(
  reader: SystemReader,
  state: State,
  measurements: readonly Measurement[],
  isLive: boolean,
  read: (query: Query) => Promise<void>,
): Promise<void> {
  const byQuery = groupBy(
    measurements,
    ({ split, sources }) => `${split.meter.serial} ${sources.length > 1} ${split.itemSql}`,
  );
  for (const alike of byQuery.values()) {
    for (const round of cutIntoRounds(alike)) {
      for (const some of cutIntoQueries(round)) await runQuery(reader, state, some, isLive, read);
    }
  }
}

export interface MeasureRequest<Row> {
  readonly usages: readonly PeriodUsage[];
  readonly isLive: boolean;
  /** Its columns are the keys, and then those of a `Row`. Without SQL, the meter is not read. */
  selectSql(meter: Meter, from: string, keys: readonly string[]): string | undefined;
  take(usage: PeriodUsage, measure: ItemMeasure, row: Row): void;
}

/** Reads the usage of each measure that has some. `reader` must read the snapshot that `state` belongs to. */
export async function readMeasures<Row extends readonly unknown[]>(
  reader: SystemReader,
  state: State,
  { usages, isLive, selectSql, take }: MeasureRequest<Row>,
): Promise<void> {
  const measurements = await reader.inSlices(listMeasurements(state, usages));
  await runQueries(reader, state, measurements, isLive, async (query) => {
    const sql = selectSql(query.meter, query.sql, [query.customerSql, query.itemSql]);
    if (sql === undefined) return;
    for await (const batch of reader.batches<[string, number, ...Row]>(sql, query.hints)) {
      for (const [customer, item, ...row] of batch) {
        const { usage, measures } = query.byCustomer.get(customer) as Measurement;
        take(usage, measures[item] as ItemMeasure, row as readonly unknown[] as Row);
      }
    }
  });
}

/** Fills in the `quantities` of each. */
export function measureAll(
  reader: SystemReader,
  state: State,
  usages: readonly PeriodUsage[],
  isLive: boolean,
): Promise<void> {
  return readMeasures<[quantity: string]>(reader, state, {
    usages,
    isLive,
    selectSql: quantitySql,
    take: ({ quantities }, { key }, [quantity]) => quantities.set(key, quantity),
  });
}

/** Some of the groups whose usage matches no price, by the key of their measure. */
export type UnpricedGroups = Map<string, Record<string, string>[]>;

/** Call it after `measureAll`. It reads nothing unless some usage has no price. */
export async function findUnpricedGroups(
  reader: SystemReader,
  state: State,
  usages: readonly PeriodUsage[],
  isLive: boolean,
): Promise<Map<PeriodUsage, UnpricedGroups>> {
  const isUnpriced = ({ quantities }: PeriodUsage, measures: readonly ItemMeasure[]): boolean =>
    measures.some(({ key, item }) => item.price === undefined && quantities.has(key));
  const affected = await reader.inSlices(
    slicedFilter(usages, (usage) => isUnpriced(usage, listMeasures(usage.tariff).flat())),
  );
  const found = new Map(affected.map((usage): [PeriodUsage, UnpricedGroups] => [usage, new Map()]));
  const all = await reader.inSlices(listMeasurements(state, affected));
  const measurements = all.filter(({ usage, measures }) => isUnpriced(usage, measures));
  await runQueries(reader, state, measurements, isLive, async (query) => {
    const { measures } = query.byCustomer.values().next().value as Measurement;
    const names = [...new Set(measures.flatMap(({ item }) => Object.keys(item.when)))];
    const keys = [query.customerSql, ...names.map((name) => groupColumnOf(query.meter, name))];
    const sql = `${quantitySql(query.meter, `${query.sql} AND ${query.itemSql} = ${measures.length - 1}`, keys)} ORDER BY ALL`;
    for await (const batch of reader.batches<[string, ...string[]]>(sql, query.hints)) {
      for (const [customer, ...values] of batch) {
        const measurement = query.byCustomer.get(customer) as Measurement;
        const { key } = measurement.measures.at(-1) as ItemMeasure;
        const byKey = found.get(measurement.usage) as UnpricedGroups;
        const groups = byKey.get(key) ?? [];
        if (groups.length < UNPRICED_GROUPS_MAX)
          byKey.set(key, [
            ...groups,
            Object.fromEntries(names.map((name, at) => [name, values[at] as string])),
          ]);
      }
    }
  });
  return found;
}
