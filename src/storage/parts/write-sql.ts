/** The SQL that writes parts. */

import { quoteText } from '../../base/engine/quote.js';
import { hasSlot } from '../../base/model/slot-set.js';
import { ROLLUPS_NAMESPACE } from '../state/system-namespaces.js';
import { blockSettings } from './block-size.js';
import { DAYS_PER_NAMESPACE, type PartPlan, partitionKey, slotsOf } from './part-plan.js';
import { DAY_SQL } from './scan-sql.js';
import { isTypedColumn } from './stored-columns.js';

// Statements run side by side, and each is cheapest on one thread.
const WRITE_SETTINGS =
  'output_format_parquet_write_bloom_filter = 0, output_format_parquet_parallel_encoding = 0, ' +
  'max_threads = 1, max_parsing_threads = 1, input_format_max_block_size_bytes = 2097152, ' +
  'query_plan_remove_redundant_sorting = 0';
/** In smaller row groups the engine gives even the times a dictionary, which costs a fifth more space. */
const OWN_SETTINGS =
  'output_format_parquet_row_group_size = 262144, output_format_parquet_data_page_size = 131072';
/** Most readers of rollups want one subject's, and skip the other pages. That halves their time, for a twelfth more space. */
const ROLLUP_SETTINGS =
  'output_format_parquet_row_group_size = 262144, output_format_parquet_data_page_size = 4096';
/** Each reader of a shared part wants only a little of it, and skips the other row groups and pages. */
const SHARED_SETTINGS =
  'output_format_parquet_row_group_size = 16384, output_format_parquet_data_page_size = 4096';

/** Each row group adds all columns to the footer, which every query reads. So a wide part has larger ones. */
const GROUP_BYTES_PER_COLUMN = 384 * 1024;
const GROUP_BYTES_MIN = 32 * 1024 * 1024;
const GROUP_BYTES_MAX = 192 * 1024 * 1024;

function typedSettingsSql(columns: readonly string[]): string {
  const typed = columns.filter(isTypedColumn).length;
  if (typed === 0) return '';
  const groupBytes = Math.min(GROUP_BYTES_MAX, Math.max(GROUP_BYTES_MIN, typed * GROUP_BYTES_PER_COLUMN));
  const settings = {
    ...blockSettings(typed),
    output_format_parquet_row_group_size_bytes: groupBytes,
    // The SELECT gives typed columns the names of those that it makes them from, which must not hide those.
    prefer_column_name_to_alias: 1,
  };
  return Object.entries(settings)
    .map(([name, value]) => `, ${name} = ${value}`)
    .join('');
}

function codecSql(zstdLevel: number): string {
  return `output_format_parquet_compression_method = ${zstdLevel === 0 ? "'lz4'" : `'zstd', output_format_compression_level = ${zstdLevel}`}`;
}

export const isShared = <Input>(plan: PartPlan<Input>): boolean =>
  plan[0]?.namespaceId !== plan.at(-1)?.namespaceId;

export const PARTITION_SQL = `toUInt64(_namespace_id) * ${DAYS_PER_NAMESPACE} + ${DAY_SQL}`;

/** Writes `folder/N.parquet` for the Nth plan. */
export function sortIntoFilesSql<Input>(
  rowsSql: string,
  plans: readonly PartPlan<Input>[],
  columns: readonly string[],
  folder: string,
  zstdLevel: number,
): string {
  const outputs = outputsOf(plans);
  const output = `transform(${PARTITION_SQL}, [${[...outputs.keys()]}], [${[...outputs.values()]}], -1)`;
  const target =
    plans.length === 1
      ? `file(${quoteText(`${folder}/0.parquet`)}, Parquet)`
      : `file(${quoteText(`${folder}/{_partition_id}.parquet`)}, Parquet) PARTITION BY ${output}`;
  const insert = `INSERT INTO FUNCTION ${target} ${rowsSql}`;
  const settings = WRITE_SETTINGS + typedSettingsSql(columns);
  // These rows come in order of namespace and day. Their slices are too small for any further order to pay.
  if (plans.every(isShared)) return `${insert} SETTINGS ${settings}, ${SHARED_SETTINGS}, ${codecSql(0)}`;
  const index = hasSlot(slotsOf(plans[0] ?? []), 'index1') ? 'index1, ' : '';
  const order = `${outputs.size > 1 ? `${PARTITION_SQL}, ` : ''}${index}_timestamp_ms`;
  const areRollups = plans.every(([slice]) => slice?.namespaceId === ROLLUPS_NAMESPACE.id);
  const layout = areRollups ? ROLLUP_SETTINGS : OWN_SETTINGS;
  return `${insert} ORDER BY ${order} SETTINGS ${settings}, ${layout}, ${codecSql(zstdLevel)}`;
}

/** The engine sorts each block, and merges the blocks row by row. That takes half as long if few of them have any one partition. */
export function byPartitionSql(rowsSql: string): string {
  return `SELECT * FROM (${rowsSql} ORDER BY ${PARTITION_SQL})`;
}

/** For each partition key, the position of its plan. */
export function outputsOf<Input>(plans: readonly PartPlan<Input>[]): Map<number, number> {
  return new Map(
    plans.flatMap((plan, output) =>
      plan.map((slice) => [partitionKey(slice.namespaceId, slice.day), output]),
    ),
  );
}
