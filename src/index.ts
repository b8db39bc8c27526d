import { resolve } from 'node:path';
import { TallyhouseError } from './errors/tallyhouse-error.js';
import type { RowSource } from './events/decode-batch.js';
import type { Host, Logger } from './host/host.js';
import { warningLogger } from './host/loggers.js';
import { systemHost } from './host/system-host.js';
import { Admission, type WriteOptions, type WriteResult } from './ingest/admission.js';
import type { NamespaceChanges } from './ingest/namespace-changes.js';
import type { MarksStats } from './marks/open-marks.js';
import type { Metrics } from './monitor/metrics.js';
import { metricsOf } from './monitor/metrics.js';
import { Monitor } from './monitor/monitor.js';
import { Instruments } from './observe/instruments.js';
import { collectResult, type QueryResult } from './query/collect-result.js';
import {
  type QueryOptions,
  QueryRunner,
  type ResultStream,
  type StreamOptions,
} from './query/query-runner.js';
import { findNamespace, namespacesFrom } from './state/state.js';
import { type Backends, backgroundEngine, systemBackends, type World } from './store/backends.js';
import { type BackupOptions, type BackupResult, backUp } from './store/backup.js';
import type { BackupSummary } from './store/backup-directory.js';
import { infoOf, type NamespaceInfo } from './store/namespace-info.js';
import { type RepairResult, repairParts } from './store/repair.js';
import { restoreStore, verifyBackupFiles } from './store/restore.js';
import { type SalvageResult, salvageStore } from './store/salvage.js';
import { type Settings, settingsWith } from './store/settings.js';
import { Store } from './store/store.js';
import { totalUsage, type Usage } from './store/usage.js';
import { type Problem, type Verification, verifyStore } from './store/verify.js';
import { withSnapshot } from './store/workshop.js';

export { type ErrorDetails, type ErrorType, TallyhouseError } from './errors/tallyhouse-error.js';
export { encodeBinaryBatch } from './events/binary-format.js';
export type { Slot } from './events/columns.js';
export type { BodyFormat } from './events/decode-batch.js';
export type { RowProblem } from './events/field-error.js';
export { type Mark, type Marks, type MarksOptions, openMarks } from './marks/open-marks.js';
export { LatencyRecorder, type LatencyRecorderOptions } from './observe/latency-recorder.js';
export type { LatencySamples, LatencySummary } from './observe/latency-samples.js';
export { ThreadRecorder } from './observe/thread-recorder.js';
export type { Format } from './query/formats.js';
export type { Parameters, ParameterValue } from './sql/parameters.js';
export type {
  BackupOptions,
  BackupResult,
  BackupSummary,
  Logger,
  MarksStats,
  Metrics,
  NamespaceChanges,
  NamespaceInfo,
  Problem,
  QueryOptions,
  QueryResult,
  RepairResult,
  ResultStream,
  SalvageResult,
  Settings,
  StreamOptions,
  Verification,
  WriteOptions,
  WriteResult,
};

export interface WorldOptions {
  /** By default, only failures of background work are reported, as process warnings. */
  readonly logger?: Logger;
  /** @internal Tests replace the disk, the clock and randomness. */
  readonly host?: Host;
  /** @internal */
  readonly backends?: Backends;
}

export interface OpenOptions extends WorldOptions {
  /** Whether a directory without a store becomes one. True by default. */
  readonly create?: boolean;
  readonly settings?: Partial<Settings>;
  /** Starts the query engine beside the recovery, and not at the first query. */
  readonly warm?: boolean;
}

/** An event: `timestamp`, `index1`, `blob1`, `double1`, `event_id`, named columns, or `{ indexes, blobs, doubles }`. */
export type EventRow = object;

export interface Stats extends Usage {
  readonly namespaces: number;
}

/** An open store. Its methods fail with a TallyhouseError. */
export interface Tallyhouse {
  /** Stores rows, or a body in any format, all or nothing. Once it resolves they are durable and visible. */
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
  /** The times of the last minute, and the store's levels. */
  metrics(): Promise<Metrics>;
  /** Moves every acknowledged row from memory into parts. Durability never depends on it. */
  flush(): Promise<void>;
  /** Flushes, then merges until no part is shared between namespaces and none are of similar size. */
  compact(): Promise<void>;
  /** Of the marks by which ids are deduplicated. */
  marksStats(): Promise<MarksStats>;
  /** Backs up all that was acknowledged before the call, into an empty directory or over an earlier backup. */
  backup(directory: string, options?: BackupOptions): Promise<BackupResult>;
  /** Reads everything, and checks the log, the state, the parts and the marks against each other. */
  verify(): Promise<Verification>;
  /** Checks every part, and replaces the damaged ones from a backup. */
  repair(backupDirectory: string): Promise<RepairResult>;
  /** Resolves once the store can take a write and answer a query, and rejects if it cannot. */
  ready(): Promise<void>;
  /** Finishes the writes under way, stops everything else, and unlocks the directory. */
  close(): Promise<void>;
}

function worldOf({ host = systemHost, logger = warningLogger, backends }: WorldOptions): World {
  return { host, logger, backends: backends ?? systemBackends(host, logger) };
}

function pathOf(directory: unknown, method: string): string {
  if (typeof directory === 'string' && directory !== '' && !directory.includes('\0'))
    return resolve(directory);
  throw new TallyhouseError('invalid-argument', `${method}() takes the path of a directory.`);
}

/** Makes a new store, in an empty directory, of a backup. It checks every checksum. */
export async function restore(
  backupDirectory: string,
  directory: string,
  options: WorldOptions = {},
): Promise<BackupSummary> {
  return restoreStore(worldOf(options), pathOf(backupDirectory, 'restore'), pathOf(directory, 'restore'));
}

/** Checks every checksum of a backup, without restoring it. */
export async function verifyBackup(directory: string, options: WorldOptions = {}): Promise<Verification> {
  return verifyBackupFiles(worldOf(options).host.disk, pathOf(directory, 'verifyBackup'));
}

/** Makes a damaged store, which must be closed, whole again by giving up what cannot be read. */
export async function salvage(directory: string, options: WorldOptions = {}): Promise<SalvageResult> {
  return salvageStore(worldOf(options), pathOf(directory, 'salvage'));
}

/** Opens the store in a directory, which no other process may have open, and recovers it. */
export async function open(directory: string, options: OpenOptions = {}): Promise<Tallyhouse> {
  const root = pathOf(directory, 'open');
  const world = worldOf(options);
  const settings = settingsWith(options.settings);
  const { queriesAtOnce: sessions, queryMemoryBytesMax: memoryBytesMax } = settings;
  const background = world.backends.engine(root, backgroundEngine(settings.mergesAtOnce));
  const foreground = world.backends.engine(root, { sessions, memoryBytesMax, isBackground: false });
  const store = await Store.open({
    ...world,
    root,
    mayCreate: options.create ?? true,
    settings,
    instruments: new Instruments(world.host.clock),
    engine: background,
    // If it fails to start, the first query tries again and says why.
    onLocked: () => void (options.warm && foreground.start().catch(() => {})),
    onFailed: () => foreground.close(),
  });
  const admission = new Admission(store);
  const monitor = new Monitor(store);
  const queries = new QueryRunner(store, foreground, monitor);
  let closing: Promise<void> | undefined;

  const namespace = (name: string): Promise<NamespaceInfo | undefined> =>
    withSnapshot(store, (snapshot) => {
      const found = findNamespace(snapshot.state, name);
      return found && infoOf(snapshot, found);
    });

  async function close(): Promise<void> {
    // The lock goes last, so that the next owner finds no engine at work in the directory.
    await Promise.all([queries.close(), admission.close()]);
    await monitor.close();
    await store.stop();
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
      withSnapshot(store, (snapshot) =>
        [...namespacesFrom(snapshot.state)].map((found) => infoOf(snapshot, found)),
      ),
    stats: () =>
      withSnapshot(store, (snapshot) => ({
        namespaces: snapshot.state.namespaces.size,
        ...totalUsage(snapshot),
      })),
    metrics: () => metricsOf(store),
    flush: () => store.flush(),
    compact: () => store.compact(),
    marksStats: () => store.workshop.marks.stats(),
    backup: (to, backupOptions) =>
      store.inTurn('admin', (workshop) => backUp(workshop, pathOf(to, 'backup'), backupOptions ?? {})),
    verify: () => store.inTurn('admin', (workshop) => verifyStore(workshop, () => store.loadCheckpoint())),
    repair: (from) => store.inTurn('merge', (workshop) => repairParts(workshop, pathOf(from, 'repair'))),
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
