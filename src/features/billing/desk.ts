import type { Readable } from 'node:stream';
import type { Engine } from '../../base/engine/engine.js';
import type { OwnQuery } from '../../db/query/own-query.js';
import { OwnReader, SYSTEM_ACTOR } from '../../db/query/own-reader.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { PartWriter } from '../../storage/parts/part-writer.js';
import type { Store } from '../../storage/store.js';

/** Past this, a grouping goes on in scratch files. So the job's memory does not grow with its customers. */
const GROUPING_BYTES_MAX = 256 * 1024 * 1024;

/**
 * What billing's background work is done with: an engine that no query can crowd. It runs one statement at a time, so
 * the loop over a result must not use it.
 */
export interface Desk {
  readonly store: Store;
  readonly engine: Engine;
  readonly reader: OwnReader;
  readonly writer: PartWriter;
  /** The result of a query, as a Parquet file. */
  selectParquet(sql: string, own: Omit<OwnQuery, 'engine'>): Promise<Readable>;
}

/** Closes the engine when the work ends. */
export async function atDesk<T>(
  store: Store,
  queries: QueryRunner,
  engine: Engine,
  work: (desk: Desk) => Promise<T>,
): Promise<T> {
  const { workshop } = store;
  const settings = {
    max_bytes_before_external_group_by: Math.min(
      GROUPING_BYTES_MAX,
      Math.floor(workshop.settings.queryMemoryBytesMax / 8),
    ),
    output_format_compression_level: 1,
    output_format_parquet_write_bloom_filter: 0,
  };
  const select: Engine['select'] = (sql, format, output, options) =>
    engine.select(sql, format, output, { ...options, settings: { ...options?.settings, ...settings } });
  try {
    return await work({
      store,
      engine,
      reader: new OwnReader(queries, SYSTEM_ACTOR, { engine: { select } }, workshop.signal),
      writer: new PartWriter(workshop, engine),
      async selectParquet(sql, own) {
        const options = { format: 'Parquet', signal: workshop.signal, own: { ...own, engine: { select } } };
        return (await queries.stream(SYSTEM_ACTOR, sql, options)).body;
      },
    });
  } finally {
    await engine.close();
  }
}
