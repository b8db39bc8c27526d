import type { Readable } from 'node:stream';
import type { Engine } from '../../../base/engine/engine.js';
import type { QueryRunner } from '../../../db/query/query-runner.js';
import type { SystemQuery } from '../../../db/query/system-query.js';
import { SYSTEM_ACTOR, SystemReader } from '../../../db/query/system-reader.js';
import type { StoreWith } from '../../../storage/interfaces.js';
import { PartWriter } from '../../../storage/parts/part-writer.js';

/** Past this, a GROUP BY spills to scratch files, so the job's memory does not grow with the number of customers. */
const GROUPING_BYTES_MAX = 256 * 1024 * 1024;

/** So one batch of meters can be planned or written while another is read. */
export const JOB_STATEMENTS_AT_ONCE = 2;

/**
 * An engine that the billing job has to itself, so that users' queries cannot hold it up. Never wait for another query
 * while reading a result, since none of its sessions may be free.
 */
export interface JobEngine {
  /** Runs SQL as it is, for scratch files. */
  readonly raw: Engine;
  /** Runs SQL over the store's tables. */
  readonly reader: SystemReader;
  readonly writer: PartWriter;
  /** Runs SQL over the store's tables, and streams the result as a Parquet file. */
  selectParquet(sql: string, options: Omit<SystemQuery, 'engine'>): Promise<Readable>;
}

/** Runs `work` on `raw`, and closes that engine afterwards. */
export async function withJobEngine<T>(
  { env, parts }: StoreWith<'env' | 'parts'>,
  queries: QueryRunner,
  raw: Engine,
  work: (engine: JobEngine) => Promise<T>,
): Promise<T> {
  const settings = {
    max_bytes_before_external_group_by: Math.min(
      GROUPING_BYTES_MAX,
      Math.floor(env.settings.queryMemoryBytesMax / 8),
    ),
    output_format_compression_level: 1,
    output_format_parquet_write_bloom_filter: 0,
  };
  const select: Engine['select'] = (sql, format, output, options) =>
    raw.select(sql, format, output, { ...options, settings: { ...options?.settings, ...settings } });
  try {
    return await work({
      raw,
      reader: new SystemReader(queries, SYSTEM_ACTOR, { engine: { select } }, env.signal),
      writer: new PartWriter({ ...env, files: parts.files }, raw),
      async selectParquet(sql, options) {
        const system = { ...options, engine: { select } };
        return (await queries.stream(SYSTEM_ACTOR, sql, { format: 'Parquet', signal: env.signal, system }))
          .body;
      },
    });
  } finally {
    await raw.close();
  }
}
