import { join, resolve } from 'node:path';
import { ChildEngine } from './engine/child-engine.js';
import { TallyhouseError } from './errors/tallyhouse-error.js';
import type { RowSource } from './events/batch.js';
import type { Host, Logger } from './host/host.js';
import { warningLogger } from './host/loggers.js';
import { systemHost } from './host/system-host.js';
import { Admission, type WriteOptions, type WriteResult } from './ingest/admission.js';
import type { NamespaceChanges } from './ingest/namespace-changes.js';
import { SCRATCH_DIRECTORY } from './parts/part-writer.js';
import { collectResult, type QueryResult } from './query/collect-result.js';
import {
  type QueryOptions,
  QueryRunner,
  type ResultStream,
  type StreamOptions,
} from './query/query-runner.js';
import { findNamespace, namespacesFrom } from './state/state.js';
import { infoOf, type NamespaceInfo } from './store/namespace-info.js';
import { type Settings, settingsWith } from './store/settings.js';
import { Store } from './store/store.js';
import { totalUsage, type Usage } from './store/usage.js';
import type { Snapshot } from './store/workshop.js';

export { type ErrorDetails, type ErrorType, TallyhouseError } from './errors/tallyhouse-error.js';
export type { Slot } from './events/columns.js';
export type { RowProblem } from './events/field-error.js';
export type { Format } from './query/formats.js';
export type { Parameters, ParameterValue } from './sql/parameters.js';
export type {
  Logger,
  NamespaceChanges,
  NamespaceInfo,
  QueryOptions,
  QueryResult,
  ResultStream,
  Settings,
  StreamOptions,
  WriteOptions,
  WriteResult,
};

/** One session flushes while the other merges. */
const BACKGROUND_SESSIONS = 2;
const BACKGROUND_MEMORY_BYTES_MAX = 2 * 1024 ** 3;

export interface OpenOptions {
  /** Whether a directory without a store becomes one. True by default. */
  readonly create?: boolean;
  readonly settings?: Partial<Settings>;
  /** By default, only failures of background work are reported, as process warnings. */
  readonly logger?: Logger;
  /** @internal Tests replace the disk, the clock and randomness. */
  readonly host?: Host;
}

/** An event: `timestamp`, `index1`, `blob1`, `double1`, `event_id`, named columns, or `{ indexes, blobs, doubles }`. */
export type EventRow = object;

export interface Stats extends Usage {
  readonly namespaces: number;
}

/** An open store. Its methods fail with a TallyhouseError. */
export interface Tallyhouse {
  /** Stores rows, or NDJSON or a JSON array, all or nothing. Once it resolves they are durable and visible. */
  write(
    namespace: string,
    rows: readonly EventRow[] | string | Uint8Array,
    options?: WriteOptions,
  ): Promise<WriteResult>;
  /** The same, with `namespace` in each row. */
  write(rows: readonly EventRow[] | Uint8Array, options?: WriteOptions): Promise<WriteResult>;
  /** Runs SQL and returns the whole result. */
  query<Row = Record<string, unknown>>(sql: string, options?: QueryOptions): Promise<QueryResult<Row>>;
  /** Runs SQL and streams the result, of any size and in any format. */
  stream(sql: string, options?: StreamOptions): Promise<ResultStream>;
  /** Creates or changes a namespace. */
  configure(namespace: string, changes: NamespaceChanges): Promise<NamespaceInfo>;
  namespace(name: string): Promise<NamespaceInfo | undefined>;
  /** In order of name. */
  namespaces(): Promise<NamespaceInfo[]>;
  stats(): Promise<Stats>;
  /** Moves every acknowledged row from memory into parts. Durability never depends on it. */
  flush(): Promise<void>;
  /** Flushes, then merges until no part is shared between namespaces and none are of similar size. */
  compact(): Promise<void>;
  /** Resolves once the store can take a write and answer a query, and rejects if it cannot. */
  ready(): Promise<void>;
  /** Finishes the writes under way, stops everything else, and unlocks the directory. */
  close(): Promise<void>;
}

/** Opens the store in a directory, which no other process may have open, and recovers it. */
export async function open(directory: string, options: OpenOptions = {}): Promise<Tallyhouse> {
  if (typeof directory !== 'string' || directory === '') {
    throw new TallyhouseError('invalid-argument', 'open() takes the path of a data directory.');
  }
  const { host = systemHost, logger = warningLogger, create: mayCreate = true } = options;
  const settings = settingsWith(options.settings);
  const root = resolve(directory);
  const engineWith = (sessions: number, memoryBytesMax: number): ChildEngine =>
    new ChildEngine({
      workingDirectory: root,
      scratchDirectory: join(root, SCRATCH_DIRECTORY),
      sessions,
      memoryBytesMax,
      host,
      logger,
    });
  const background = engineWith(BACKGROUND_SESSIONS, BACKGROUND_MEMORY_BYTES_MAX);
  const foreground = engineWith(settings.queriesAtOnce, settings.queryMemoryBytesMax);
  const store = await Store.open({ root, mayCreate, settings, host, logger, engine: background });
  const admission = new Admission(store, host.clock, settings);
  const queries = new QueryRunner(store, foreground, host, root, settings);
  let closing: Promise<void> | undefined;

  async function read<T>(view: (snapshot: Snapshot) => T): Promise<T> {
    const snapshot = store.pin();
    try {
      return view(snapshot);
    } finally {
      snapshot.release();
    }
  }

  const namespace = (name: string): Promise<NamespaceInfo | undefined> =>
    read((snapshot) => {
      const found = findNamespace(snapshot.state, name);
      return found && infoOf(snapshot, found);
    });

  async function close(): Promise<void> {
    // The lock goes last, so that the next owner finds no engine at work in the directory.
    await Promise.all([queries.close(), store.stop()]);
    await Promise.all([foreground.close(), background.close()]);
    await store.close();
  }

  return {
    write: (first: RowSource, second?: RowSource | WriteOptions, third?: WriteOptions) =>
      typeof first === 'string'
        ? admission.write(first, second as RowSource, third ?? {})
        : admission.write(undefined, first, (second as WriteOptions | undefined) ?? {}),
    query: async (sql, queryOptions) =>
      collectResult(await queries.stream(sql, { ...queryOptions, format: 'JSON' })),
    stream: (sql, streamOptions) => queries.stream(sql, streamOptions ?? {}),
    async configure(name: string, changes: NamespaceChanges): Promise<NamespaceInfo> {
      await admission.configure(name, changes);
      return (await namespace(name)) as NamespaceInfo;
    },
    namespace,
    namespaces: () =>
      read((snapshot) => [...namespacesFrom(snapshot.state)].map((found) => infoOf(snapshot, found))),
    stats: () =>
      read((snapshot) => ({ namespaces: snapshot.state.namespaces.size, ...totalUsage(snapshot) })),
    flush: () => store.flush(),
    compact: () => store.compact(),
    async ready(): Promise<void> {
      store.requireWritable();
      await foreground.start();
    },
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}
