import { Connection } from './connection.js';
import { Courier } from './courier.js';
import { type Dataset, rowOfDataPoint } from './data-point.js';
import { type ClientOptions, settingsOf } from './options.js';
import { type CloseOptions, type FlushResult, Outbox } from './outbox.js';
import { type QueryOptions, type QueryResult, runQuery } from './query.js';
import { type RowLike, requireNamespace } from './row.js';
import { wrapFetch } from './wrap-fetch.js';

export interface Client {
  /** Copies rows into the buffer, and gives this moment to those without a `timestamp`. It never throws. */
  write<T extends RowLike<T>>(namespace: string, rows: T | readonly T[]): void;
  /** Sends now. Resolves once every row written before the call is stored or dropped, and never rejects. */
  flush(): Promise<FlushResult>;
  /** Flushes, and drops any row written afterwards. Through an outage it waits, unless a signal ends that. */
  close(options?: CloseOptions): Promise<FlushResult>;
  /** Runs SQL, with a value in `params` for each `{name:Type}`. It does not flush, and does not retry. */
  query<Row = Record<string, unknown>>(sql: string, options?: QueryOptions): Promise<QueryResult<Row>>;
  /** A stand-in for a binding of Workers Analytics Engine, which writes to the namespace of this name. */
  dataset(name: string): Dataset;
  /** A `fetch` that sends Analytics Engine's SQL requests to Tallyhouse, and leaves all others to `inner`. */
  wrapFetch(inner?: typeof fetch): typeof fetch;
}

/** It starts no timer or I/O and draws no random number, so a Worker may call it at module scope. */
export function createClient(options: ClientOptions): Client {
  const settings = settingsOf(options);
  const connection = new Connection(settings);
  const outbox = new Outbox(new Courier(connection, settings), settings);
  return {
    write(namespace, rows) {
      for (const row of Array.isArray(rows) ? [...rows] : [rows]) outbox.write(namespace, row);
    },
    flush: () => outbox.flush(),
    close: (closeOptions) => outbox.close(closeOptions),
    query: (sql, queryOptions = {}) => runQuery(connection, sql, queryOptions),
    dataset(name) {
      requireNamespace(name);
      return { writeDataPoint: (point) => outbox.write(name, rowOfDataPoint(point)) };
    },
    // Taken now, so that the wrapper can itself become the global fetch.
    wrapFetch: (inner = settings.fetch ?? fetch) => wrapFetch(connection, inner),
  };
}
