/**
 * Rollups become parts in two steps. A query's whole result is first saved in a scratch file, its *spool*. Only when
 * the query has ended does the engine write parts from that. So no statement waits for another, and no rollup is ever
 * decoded on the main thread.
 */

import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { type Engine, selectBytes } from '../../../base/engine/engine.js';
import { quoteText } from '../../../base/engine/quote.js';
import type { Slot } from '../../../base/model/columns.js';
import { slotSetFrom } from '../../../base/model/slot-set.js';
import type { Environment, StoreWith } from '../../../storage/interfaces.js';
import { type Part, SCRATCH_DIRECTORY } from '../../../storage/parts/part.js';
import { ROLLUPS_NAMESPACE } from '../../../storage/state/system-namespaces.js';
import type { JobEngine } from '../job/job-engine.js';
import type { Measure } from '../records.js';
import { groupColumns } from './rollup-sql.js';

/** An estimate of a rollup's raw size, apart from its texts. */
const ROW_OVERHEAD_BYTES = 40;
/**
 * What a rollup's numbers add to its weight. It is small because they are mostly zero or alike, and compress well.
 */
const NUMBERS_WEIGHT = 6;

export interface Spool {
  /** Relative to the data directory. */
  readonly path: string;
  /** The columns of `_rollups` that it has. The others read as empty or zero. */
  readonly columns: readonly string[];
  readonly bytes: number;
}

/** What one meter's rollups add up to. */
export interface MeterTotals {
  readonly serial: number;
  readonly rollups: number;
  readonly skippedRows: number;
  /** An estimate of their size, for sharing the disk use of `_rollups` among namespaces. */
  readonly weight: number;
}

export interface WrittenRollups {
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
  { env, budget }: StoreWith<'env' | 'budget'>,
  columns: readonly string[],
  result: Readable,
): Promise<Spool> {
  const { host, root } = env;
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
    await removeSpools(env, [{ path, columns, bytes }]);
    throw error;
  } finally {
    for (const release of releases) release();
  }
}

export async function removeSpools({ host, root }: Environment, spools: readonly Spool[]): Promise<void> {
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

/** The totals of one day if `serial` is 0, and otherwise of one meter. */
type SpoolTotals = [serial: number, day: number, rollups: number, textBytes: number, skippedRows: number];

async function sumSpools(
  engine: Engine,
  table: string,
  columns: readonly string[],
  signal: AbortSignal,
): Promise<SpoolTotals[]> {
  // The subject is stored twice, the second time in `series`.
  const lengths = ['subject', ...columns.filter(isText)].map((column) => `length(${column})`);
  const sql =
    `SELECT toUInt64(meter) AS serial, intDiv(timestamp, 86400) AS day, count(), sum(${lengths.join(' + ')}), ` +
    `sum(skipped) FROM ${table} GROUP BY GROUPING SETS ((day), (serial)) ORDER BY serial, day`;
  const options = { signal, settings: { output_format_json_quote_64bit_integers: 0 } };
  return JSON.parse(String(await selectBytes(engine, sql, 'JSONCompact', options))).data;
}

/**
 * Writes a part for each day of the spools. `seq` becomes each rollup's `_seq`: it stands only for rows logged up
 * to that index. So `_seq <= N` selects just the rollups that a statement closed at index N has counted.
 */
export async function writeSpools(
  { env, budget }: StoreWith<'env' | 'budget'>,
  engine: JobEngine,
  spools: readonly Spool[],
  seq: number,
): Promise<WrittenRollups> {
  const columns = [...new Set(spools.flatMap((spool) => spool.columns))];
  const table = spoolTableSql(spools, columns);
  const sums = await sumSpools(engine.raw, table, columns, env.signal);
  const slots = slotSetFrom(['index1', ...columns.map(slotOf)]);
  const plans = sums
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
  const totals = sums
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
    ['_received', `fromUnixTimestamp64Milli(toInt64(${env.host.clock.now()}))`],
    ['index1', "concat(toString(toUInt64(meter)), '/', subject)"],
    ...columns.map((column) => [slotOf(column), column] as const),
  ]);
  const selectOf = (stored: readonly string[]): string =>
    `SELECT ${stored.map((name) => `${values.get(name)} AS ${name}`).join(', ')} FROM ${table}`;
  const release = await budget.reserveFor(spools.reduce((sum, { bytes }) => sum + bytes, 0));
  const parts = await engine.writer
    .writeSelected(plans, { ...env, job: 'rollup' }, selectOf)
    .finally(release);
  return { parts, totals };
}
