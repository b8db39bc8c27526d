/**
 * Rollups become parts in two steps. A query's whole result is first saved in a scratch file, its *spool*. Only when
 * the query has ended does the engine write parts from that. So no statement waits for another, and no rollup is ever
 * decoded on the main thread.
 */

import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { selectBytes } from '../../../base/engine/engine.js';
import { quoteText } from '../../../base/engine/quote.js';
import type { Slot } from '../../../base/model/columns.js';
import { slotSetFrom } from '../../../base/model/slot-set.js';
import type { Part } from '../../../storage/parts/part.js';
import { SCRATCH_DIRECTORY } from '../../../storage/parts/part.js';
import { ROLLUPS_NAMESPACE } from '../../../storage/state/own-namespaces.js';
import type { Workshop } from '../../../storage/workshop.js';
import type { Desk } from '../desk.js';
import type { Measure } from '../records.js';
import { groupColumns } from './rollup-sql.js';

/** What the log's encoding of a rollup would have beside its texts. */
const ROW_OVERHEAD_BYTES = 40;
/** What a rollup's numbers add to its weight. They are nearly all zero, or alike. */
const NUMBERS_WEIGHT = 6;

export interface Spool {
  /** From the data directory. */
  readonly path: string;
  /** Those of `_rollups` that it has. The others read as empty or zero. */
  readonly columns: readonly string[];
  readonly bytes: number;
}

/** What one meter's rollups add up to. */
export interface MeterTotals {
  readonly serial: number;
  readonly rollups: number;
  readonly skippedRows: number;
  readonly weight: number;
}

export interface Written {
  readonly parts: readonly Part[];
  readonly totals: readonly MeterTotals[];
}

/** The columns that a meter's spool needs, beside `timestamp`. */
export function spoolColumns(measure: Measure): string[] {
  return [
    'meter',
    'subject',
    'events',
    'skipped',
    ...(measure.aggregation === 'count' ? [] : ['value']),
    ...(measure.aggregation === 'latest' ? ['latest_ms', 'latest_seq'] : []),
    ...groupColumns(measure),
  ];
}

/** Saves a result in Parquet. The engine does not write the file itself, since it would say nothing of a full disk. */
export async function saveSpool(
  workshop: Workshop,
  columns: readonly string[],
  result: Readable,
): Promise<Spool> {
  const { host, root, budget } = workshop;
  const path = `${SCRATCH_DIRECTORY}/${host.random.bytes(12).toString('hex')}.rollups`;
  const releases: (() => void)[] = [];
  let bytes = 0;
  try {
    const file = await host.disk.open(join(root, path), 'create');
    try {
      for await (const piece of result as AsyncIterable<Buffer>) {
        releases.push(budget.reserve(piece.length));
        await file.write([piece], bytes);
        bytes += piece.length;
      }
    } finally {
      await file.close();
    }
    return { path, columns, bytes };
  } catch (error) {
    result.destroy();
    await removeSpools(workshop, [{ path, columns, bytes }]);
    throw error;
  } finally {
    for (const release of releases) release();
  }
}

export async function removeSpools({ host, root }: Workshop, spools: readonly Spool[]): Promise<void> {
  // What stays is removed when the store is next opened.
  for (const { path } of spools) await host.disk.remove(join(root, path)).catch(() => {});
}

const slotOf = (column: string): Slot => ROLLUPS_NAMESPACE.columns.get(column) as Slot;
const isText = (column: string): boolean => !slotOf(column).startsWith('double');

function spoolTableSql(spools: readonly Spool[], columns: readonly string[]): string {
  const types = columns.map((column) => `${column} ${isText(column) ? 'String' : 'Float64'}`);
  const paths = spools.map(({ path }) => quoteText(path));
  return `file([${paths}], Parquet, 'timestamp UInt32, ${types.join(', ')}')`;
}

async function rowsOf<Row>({ engine, store }: Desk, sql: string): Promise<Row[]> {
  const options = { signal: store.workshop.signal, settings: { output_format_json_quote_64bit_integers: 0 } };
  return JSON.parse(String(await selectBytes(engine, sql, 'JSONCompact', options))).data;
}

/** Of one day if `serial` is 0, and else of one meter. */
type Census = [serial: number, day: number, rollups: number, textBytes: number, skippedRows: number];

function takeCensus(desk: Desk, table: string, columns: readonly string[]): Promise<Census[]> {
  // The subject is stored twice, the second time in `series`.
  const lengths = ['subject', ...columns.filter(isText)].map((column) => `length(${column})`);
  return rowsOf(
    desk,
    `SELECT toUInt64(meter) AS serial, intDiv(timestamp, 86400) AS day, count(), sum(${lengths.join(' + ')}), ` +
      `sum(skipped) FROM ${table} GROUP BY GROUPING SETS ((day), (serial)) ORDER BY serial, day`,
  );
}

/**
 * Writes a part for each day of the spools. `seq` becomes their rows' `_seq`. It bounds the rows that a rollup stands
 * for, so that a statement can name the ones that it counted.
 */
export async function writeSpools(desk: Desk, spools: readonly Spool[], seq: number): Promise<Written> {
  const { workshop } = desk.store;
  const columns = [...new Set(spools.flatMap((spool) => spool.columns))];
  const table = spoolTableSql(spools, columns);
  const census = await takeCensus(desk, table, columns);
  const slots = slotSetFrom(['index1', ...columns.map(slotOf)]);
  const plans = census
    .filter(([serial]) => serial === 0)
    .map(([, day, rows, textBytes]) => [
      {
        namespaceId: ROLLUPS_NAMESPACE.id,
        day,
        rows,
        rawBytes: textBytes + rows * ROW_OVERHEAD_BYTES,
        slots,
        seqMin: seq,
        seqMax: seq,
        inputs: [],
      },
    ]);
  const totals = census
    .filter(([serial]) => serial > 0)
    .map(([serial, , rollups, textBytes, skippedRows]) => ({
      serial,
      rollups,
      skippedRows,
      weight: textBytes + rollups * (NUMBERS_WEIGHT + `${serial}/`.length),
    }));
  if (plans.length === 0) return { parts: [], totals };

  const values = new Map([
    ['_namespace_id', `toUInt32(${ROLLUPS_NAMESPACE.id})`],
    ['_timestamp_ms', 'toDateTime64(toDateTime(timestamp), 3)'],
    ['_sample_interval', 'toUInt32(1)'],
    ['_seq', `toUInt64(${seq})`],
    ['_received', `fromUnixTimestamp64Milli(toInt64(${workshop.host.clock.now()}))`],
    ['index1', "concat(toString(toUInt64(meter)), '/', subject)"],
    ...columns.map((column) => [slotOf(column), column] as const),
  ]);
  const selectOf = (stored: readonly string[]): string =>
    `SELECT ${stored.map((name) => `${values.get(name)} AS ${name}`).join(', ')} FROM ${table}`;
  const release = await workshop.budget.reserveFor(spools.reduce((sum, { bytes }) => sum + bytes, 0));
  const parts = await desk.writer
    .writeSelected(plans, { ...workshop, job: 'rollup' }, selectOf)
    .finally(release);
  return { parts, totals };
}
