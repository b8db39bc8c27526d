/**
 * What the rest of the program sees of an open store. Each job names the interfaces that it uses, as in
 * `StoreWith<'env' | 'metastore'>`, and can reach no others.
 */

import type { Engine } from '../base/engine/engine.js';
import type { Host, Logger } from '../base/host/host.js';
import type { NamespaceRows } from '../base/model/batch.js';
import type { Instruments } from '../base/observe/instruments.js';
import type { BucketParts } from './bucket/bucket-parts.js';
import type { Folded } from './committer.js';
import type { Decide } from './decision.js';
import type { DedupIndex } from './dedup/dedup-index.js';
import type { NewMarks } from './dedup/entry-marks.js';
import type { DiskBudget } from './disk/disk-budget.js';
import type { DiskRoom } from './disk/disk-room.js';
import type { HeadView } from './head.js';
import type { Log } from './log/log.js';
import type { Part } from './parts/part.js';
import type { PartFiles } from './parts/part-files.js';
import type { PartWriter } from './parts/part-writer.js';
import type { Settings } from './settings.js';
import type { Act } from './state/audit.js';
import type { Checkpoint } from './state/checkpoint.js';
import type { Edit, Entry, RowsEntry } from './state/entry.js';
import type { State } from './state/state.js';

/** Where the store runs. The host has the clock, the disk and randomness. */
export interface Environment {
  readonly host: Host;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly instruments: Instruments;
  /** The absolute path of the data directory. */
  readonly root: string;
  readonly storeId: string;
  /** Aborted when the store closes. */
  readonly signal: AbortSignal;
}

/** The store at one index of its log. Its files stay until `release`, whatever happens to the store meanwhile. */
export interface Snapshot {
  readonly state: State;
  readonly head: HeadView;
  release(): void;
}

/** The rows that an edit adds to `_audit`, and the token that they name. */
export interface Audit {
  readonly tokenId: string;
  readonly acts: readonly Act[];
}

/** Reads, pins and changes the state: the namespaces, the records and the catalog of parts. */
export interface Metastore {
  /** The state that readers see. Its files may be deleted at any time: `pin` it to read them. */
  readonly applied: State;
  /** `applied` with the entries that are not yet durable. The next entry must fit it, so decide and commit in one tick. */
  readonly decided: State;
  /** A follower runs no job that would append an entry. */
  readonly isFollower: boolean;
  /** The size of the rows that are not yet in parts, including those on their way to the log. */
  readonly headBytes: number;
  /** Throws if the store is closed, its log has failed, or a copy of it has taken its bucket. */
  requireWritable(): void;
  /** A snapshot of everything acknowledged so far. It costs no lock and no copy. */
  pin(): Snapshot;
  /** Resolves once the entry is durable and every new snapshot has it. */
  commit(entry: Exclude<Entry, RowsEntry>): Promise<State>;
  /** Commits an administrative act, also on a full disk. */
  administer(tokenId: string, decide: Decide): Promise<State>;
  /** Commits rows, which a nearly full disk refuses. The caller first awaits `room.measure()`. */
  commitRows(entry: RowsEntry, marks: readonly NewMarks[], folded?: Folded): Promise<void>;
  /**
   * Commits an edit of the catalog. Returns false if another edit has made it stale, and then audits nothing. Whatever the
   * outcome, the store takes over the edit's new parts, and deletes those that it does not list.
   */
  commitEdit(edit: Edit, audit?: Audit): Promise<boolean>;
  /** Calls `listener` whenever the head or the merges' debt has shrunk, or the store is closing. */
  onRoom(listener: () => void): void;
}

/** Reads and writes the files of parts. A job writes them aside, and then commits an edit that lists them. */
export interface PartIo {
  /** The engine for background work. */
  readonly engine: Engine;
  readonly writer: PartWriter;
  readonly files: PartFiles;
  /** The same object as `files`, if the parts are in a bucket. */
  readonly bucket: BucketParts | undefined;
}

export interface LogReader extends Pick<Log, 'read'> {
  /** Keeps the entries that the checkpoint needs now, and all later ones, until the result is called. */
  pin(): () => void;
}

/** Work of one kind never overlaps. `admin` is for backups and verifying, and `cluster` for a cluster's own backups. */
export type Turn = 'merge' | 'admin' | 'cluster';

/** How far the background jobs are behind. */
export interface Backlog {
  readonly headBytes: number;
  /** The entries that a restart would replay. */
  readonly logLagEntries: number;
  /** The raw size of the rows that are known to need merging. */
  readonly mergeDebtBytes: number;
  /** Namespaces with new parts that the merges have yet to look at. */
  readonly mergeDebtNamespaces: number;
}

/** Runs the store's background jobs ahead of their time, and tells how far they have come. */
export interface Maintenance {
  readonly backlog: Backlog;
  /** Writes the head to parts, and takes a checkpoint. */
  flush(): Promise<void>;
  /** Flushes, and then merges all that can be merged. */
  compact(): Promise<void>;
  /** Brings the checkpoint up to date, and removes the files and the log that nothing needs any more. */
  checkpoint(): Promise<void>;
  /** The checkpoint as it is on disk. */
  loadCheckpoint(): Promise<Checkpoint>;
  /** Tells the merges that a query of this namespace alone has read a layer, so that it gets parts of its own. */
  noteQueried(namespaceId: number): void;
  /** Splits these shared parts by namespace, or by default all. Call it only within `inTurn('merge')`. */
  splitSharedParts(parts?: readonly Part[]): Promise<void>;
  /** Runs `work` while no other work of that kind runs. Closing waits for it. */
  inTurn<T>(name: Turn, work: () => Promise<T>): Promise<T>;
  /** Whether the log up to `index` is gone from the disk, with every part that had been replaced by then. */
  hasForgotten(index: number): boolean;
  /** The same for the bucket, the stream and the cluster's backup, if there are any. */
  hasForgottenElsewhere(index: number): boolean;
  /** Waits until the dedup index can tell whether these rows are new. A new meter's old ids may still be loading. */
  waitForIds(written: readonly NamespaceRows[], arrivalMs: number): Promise<void>;
}

export interface StoreInterfaces {
  readonly env: Environment;
  readonly metastore: Metastore;
  readonly parts: PartIo;
  /** Free space on the filesystem. */
  readonly room: DiskRoom;
  /** The share of the filesystem that the store may use. */
  readonly budget: DiskBudget;
  /** The dedup index. */
  readonly marks: DedupIndex;
  readonly log: LogReader;
  readonly maintenance: Maintenance;
}

export type StoreWith<Name extends keyof StoreInterfaces> = Pick<StoreInterfaces, Name>;

export async function withSnapshot<T>(
  metastore: Pick<Metastore, 'pin'>,
  work: (snapshot: Snapshot) => T | Promise<T>,
): Promise<T> {
  const snapshot = metastore.pin();
  try {
    return await work(snapshot);
  } finally {
    snapshot.release();
  }
}
