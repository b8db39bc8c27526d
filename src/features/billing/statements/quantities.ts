/** Finds the quantities of many customers and periods in few queries. */

import { bytesOf, quoteBytes, quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { OwnReader } from '../../../db/query/own-reader.js';
import type { State } from '../../../storage/state/state.js';
import { requireMeter } from '../meters/meters.js';
import type { Selection } from '../meters/usage-sql.js';
import { hasValuesSql, quantitySql, readUsage, usageSource } from '../meters/usage-sql.js';
import type { Period } from '../plans/periods.js';
import type { PlanTerms } from '../plans/plan.js';
import type { Item } from '../plans/pricing.js';
import { itemsOf } from '../plans/pricing.js';
import type { Meter } from '../records.js';

/** A query lists its subjects, and must stay within the limits of any SQL. */
const SUBJECTS_PER_QUERY = 10_000;
const SUBJECT_BYTES_PER_QUERY = 400_000;
const RANGE_SQL_BYTES = 30;

/** One customer's usage in one period, to be priced by these terms. */
export interface Reading {
  readonly subject: string;
  readonly period: Period;
  readonly terms: PlanTerms;
  /** Only the rows logged up to here. */
  readonly through: number;
  /** By the key of an item, for those with usage. `measure` fills it. */
  readonly quantities: Map<string, string>;
}

/** The items of one charge. They share out its meter's usage. */
interface Slicing {
  readonly meter: Meter;
  readonly items: readonly Item[];
  readonly itemSql: string;
}

interface Ask {
  readonly reading: Reading;
  readonly slicing: Slicing;
}

function slicingsOf(state: State, terms: PlanTerms): Slicing[] {
  return [...groupBy(itemsOf(terms), ({ charge }) => charge).values()].map((items) => {
    const meter = requireMeter(state, (items[0] as Item).meter);
    const choices = items.slice(0, -1).map(({ when }, at) => `${hasValuesSql(meter, when)}, ${at}, `);
    return {
      meter,
      items,
      itemSql:
        items.length === 1
          ? "toUInt16(series = '')"
          : `toUInt16(multiIf(${choices.join('')}${items.length - 1}))`,
    };
  });
}

/** `reader` must read the snapshot that `state` is of. */
export async function measureAll(
  reader: OwnReader,
  state: State,
  readings: readonly Reading[],
  isLive: boolean,
): Promise<void> {
  const asks = [...groupBy(readings, ({ terms }) => terms)].flatMap(([terms, alike]) =>
    slicingsOf(state, terms).flatMap((slicing) => alike.map((reading): Ask => ({ reading, slicing }))),
  );
  for (const alike of groupBy(asks, ({ slicing }) => `${slicing.meter.serial} ${slicing.itemSql}`).values()) {
    // A query takes one period of each subject.
    const seen = new Map<string, number>();
    const rounds = groupBy(alike, ({ reading: { subject } }) =>
      seen.set(subject, (seen.get(subject) ?? 0) + 1).get(subject),
    );
    for (const round of rounds.values()) {
      const inOrder = round
        .map((ask) => [bytesOf(ask.reading.subject), ask] as const)
        .sort(([a], [b]) => (a < b ? -1 : 1));
      const sqlBytes = ([bytes]: (typeof inOrder)[number]): number =>
        quoteBytes(bytes).length + RANGE_SQL_BYTES;
      for (const some of cutIntoRuns(inOrder, sqlBytes, SUBJECT_BYTES_PER_QUERY, SUBJECTS_PER_QUERY))
        await measureSome(
          reader,
          state,
          some.map(([, ask]) => ask),
          isLive,
        );
    }
  }
}

async function measureSome(
  reader: OwnReader,
  state: State,
  asks: readonly Ask[],
  isLive: boolean,
): Promise<void> {
  const { meter, itemSql } = (asks[0] as Ask).slicing;
  const readings = asks.map(({ reading }) => reading);
  const ranges = [
    ...groupBy(readings, ({ period, through }) => `${period.startMs} ${period.endMs} ${through}`).values(),
  ];
  const subjects = ranges.map((alike) => alike.map(({ subject }) => quoteText(subject)));
  const firsts = ranges.map((alike) => alike[0] as Reading);
  const selection: Selection = {
    fromMs: Math.min(...firsts.map(({ period }) => period.startMs)),
    toMs: Math.max(...firsts.map(({ period }) => period.endMs)),
    subjectRange: [(readings[0] as Reading).subject, (readings.at(-1) as Reading).subject],
    isLive,
  };
  const own = (numberOf: (reading: Reading) => number): string =>
    `arrayElement([${firsts.map(numberOf)}], _range)`;
  const rangeSql = `transform(subject, [${subjects}], [${subjects.map((alike, at) => alike.map(() => at + 1))}], toUInt32(0))`;
  const isWanted =
    `(${rangeSql} AS _range) > 0 AND toUInt32(timestamp) >= ${own(({ period }) => period.startMs / 1000)} ` +
    `AND toUInt32(timestamp) < ${own(({ period }) => period.endMs / 1000)} AND _seq <= ${own(({ through }) => through)}`;
  const bySubject = new Map(asks.map((ask) => [ask.reading.subject, ask]));
  await readUsage(reader, state, meter, selection, async (source) => {
    const sql = quantitySql(meter, `${source.sql} AND ${isWanted}`, ['subject', itemSql]);
    for await (const batch of reader.batches<[string, number, string]>(sql, source.reaches)) {
      for (const [subject, item, quantity] of batch) {
        const { reading, slicing } = bySubject.get(subject) as Ask;
        reading.quantities.set((slicing.items[item] as Item).key, quantity);
      }
    }
  });
}

/** The query that gives one item's quantity again, for as long as the store lasts. */
export function itemSqlOf(
  state: State,
  { subject, period, through }: Reading,
  item: Item,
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
