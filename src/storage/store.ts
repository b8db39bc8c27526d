import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import type { Engine } from '../base/engine/engine.js';
import { closedError, hasType } from '../base/errors/tallyhouse-error.js';
import { inSlices } from '../base/jobs/slices.js';
import type { Instruments } from '../base/observe/instruments.js';
import type { World } from './backends.js';
import { Bucket } from './bucket/bucket.js';
import { bucketUrlOf, readLink, requireNoMember } from './bucket/bucket-link.js';
import { Checkpointer } from './checkpointer.js';
import { Committer, type Folded } from './committer.js';
import { isLargeFlush, prepareFlush } from './compaction/large-flush.js';
import type { Decide } from './decision.js';
import { entryOfDecision, recording } from './decision.js';
import { MarkKeeper } from './dedup/mark-keeper.js';
import type { NewFields } from './dedup/ttl-hash.js';
import {
  CHECKPOINT_FILE,
  claimDirectory,
  type DataDirectory,
  MARKS_DIRECTORY,
  upgradeIdentity,
} from './disk/directory.js';
import { DiskBudget } from './disk/disk-budget.js';
import { DiskRoom } from './disk/disk-room.js';
import { type Head, headBytesOf } from './head.js';
import type {
  Environment,
  LogReader,
  Maintenance,
  Metastore,
  PartIo,
  StoreInterfaces,
} from './interfaces.js';
import type { Log } from './log/log.js';
import { Collector, keysNamedBy } from './parts/collector.js';
import { LocalParts } from './parts/part-files.js';
import { PartWriter } from './parts/part-writer.js';
import { type Recovered, recover, withSalvageAdvice } from './recovery.js';
import { Replica } from './replica.js';
import type { Replication } from './replication.js';
import type { Settings } from './settings.js';
import { editFits } from './state/apply.js';
import { auditBlocks, SYSTEM_ID } from './state/audit.js';
import type { CheckpointStore } from './state/checkpoint.js';
import type { Edit, Entry, FlushEntry, RowsEntry } from './state/entry.js';
import { encodeEntry } from './state/entry-codec.js';
import type { State } from './state/state.js';
import { Upkeep } from './upkeep.js';
import type { Audit, Snapshot, Workshop } from './workshop.js';

const FLUSH_PREPARATIONS_MAX = 3;

export interface StoreOptions extends World {
  /** Absolute. */
  readonly root: string;
  readonly mayCreate: boolean;
  readonly settings: Settings;
  readonly instruments: Instruments;
  /** For background work. The caller closes it, between `stop` and `close`. */
  readonly engine: Engine;
  /** The bucket for the parts, in one spelling. A store that has one remembers it. */
  readonly parts?: string;
  readonly replication?: Replication;
  /** Called once the directory is ours and its bucket is open, before the recovery. */
  readonly onLocked: () => void;
  /** Called if the recovery fails, before the directory is unlocked. */
  readonly onFailed: () => Promise<void>;
}

/** One open data directory: its log, state and head, and the ways to read and change them. */
export class Store implements StoreInterfaces {
  readonly env: Environment;
  readonly metastore: Metastore = this;
  readonly parts: PartIo;
  readonly room: DiskRoom;
  readonly budget: DiskBudget;
  readonly marks: MarkKeeper;
  readonly log: LogReader;
  readonly maintenance: Maintenance;
  readonly replica: Replica;
  readonly workshop: Workshop;
  readonly upkeep: Upkeep;
  readonly replication: Replication | undefined;
  readonly #bucket: Bucket | undefined;
  readonly #directory: DataDirectory;
  readonly #checkpoints: CheckpointStore;
  readonly #log: Log;
  readonly #head: Head;
  readonly #committer: Committer;
  readonly #collector: Collector;
  readonly #checkpointer: Checkpointer;
  readonly #closing = new AbortController();
  readonly #roomListeners = new Set<() => void>();
  /** The orphans that were found at the start are retired here. */
  readonly #openedIndex: number;

  static async open(options: StoreOptions): Promise<Store> {
    const { host, logger, root, settings } = options;
    const directory = await claimDirectory(host, root, options.mayCreate);
    const checkpoints = options.backends.checkpoints(join(root, CHECKPOINT_FILE));
    let recovered: Recovered | undefined;
    let bucket: Bucket | undefined;
    try {
      const link = await readLink(host.disk, root);
      if (options.replication === undefined) requireNoMember(root, link);
      const url = bucketUrlOf(root, link, options.parts);
      if (url !== undefined) {
        const objects = await options.backends.objects(url, settings.objectRetryMsMax);
        bucket = new Bucket(options, root, settings, objects, link);
      }
      options.onLocked();
      recovered = await recover(host, logger, directory, checkpoints, {
        segmentBytesMax: settings.logSegmentBytesMax,
        syncs: options.instruments.stages.fsync,
      });
      await upgradeIdentity(host.disk, directory);
      const store = new Store(options, directory, checkpoints, recovered, bucket);
      await store.#start();
      return store;
    } catch (error) {
      await bucket?.stop();
      await Promise.allSettled([
        recovered?.log.close(),
        checkpoints.close(),
        options.onFailed(),
        bucket?.parts.close(),
      ]);
      await directory.lock.release();
      throw error;
    }
  }

  private constructor(
    options: StoreOptions,
    directory: DataDirectory,
    checkpoints: CheckpointStore,
    recovered: Recovered,
    bucket: Bucket | undefined,
  ) {
    const { host, logger, root, settings, instruments, engine, backends, replication } = options;
    const { head, state, checkpoint, lastMarkedIndex } = recovered;
    const log = replication?.role === 'leader' ? replication.replicating(recovered.log) : recovered.log;
    const files = bucket?.parts ?? new LocalParts(host.disk, root);
    // Each transfer and each statement of a job listens to it.
    setMaxListeners(0, this.#closing.signal);
    this.replication = replication;
    this.#bucket = bucket;
    this.#directory = directory;
    this.#checkpoints = checkpoints;
    this.#log = log;
    this.#openedIndex = state.appliedIndex;
    this.#head = head;
    this.#committer = new Committer(log, state, head, instruments, (...applied) =>
      this.#noteEntry(...applied),
    );
    this.#collector = new Collector(host.disk, root, async (key, retiredAt) => {
      await files.removeLocal(key);
      bucket?.noteCollected(key, retiredAt);
    });
    this.#checkpointer = new Checkpointer(checkpoints, log, directory.storeId, checkpoint, host.clock);
    const marks = new MarkKeeper(
      {
        log,
        clock: host.clock,
        openStore: (mayCreate) => backends.openMarks(join(root, MARKS_DIRECTORY), mayCreate),
        view: () => ({ state: this.applied, head: head.viewAt(this.applied.appliedIndex) }),
      },
      checkpoint.marks,
      { appliedIndex: state.appliedIndex, lastMarkedIndex },
    );
    const budget = new DiskBudget(host, root, this, this.#collector);
    this.env = {
      host,
      logger,
      settings,
      instruments,
      root,
      storeId: directory.storeId,
      signal: this.#closing.signal,
    };
    this.parts = {
      engine,
      files,
      bucket: bucket?.parts,
      writer: new PartWriter({ host, root, files, settings }, engine),
    };
    this.room = new DiskRoom(host, root, budget);
    this.budget = budget;
    this.marks = marks;
    this.log = { read: (...range) => log.read(...range), pin: () => this.#holdLog() };
    const store = this;
    this.maintenance = {
      get backlog() {
        return store.upkeep.backlog;
      },
      flush: () => this.upkeep.flush(),
      compact: () => this.upkeep.compact(),
      checkpoint: () => this.upkeep.checkpoint(),
      loadCheckpoint: () => this.upkeep.loadCheckpoint(),
      splitSharedParts: () => this.upkeep.splitSharedParts(),
      inTurn: (name, work) => this.upkeep.inTurn(name, work),
      hasForgotten: (index) => this.hasForgotten(index),
      hasForgottenElsewhere: (index) => this.hasForgottenElsewhere(index),
      waitForIds: (namespaces, nowMs) => this.upkeep.idLearner.waitFor(namespaces, nowMs),
    };
    this.replica = new Replica(this, (index, entry) => this.#committer.follow(index, entry));
    this.workshop = {
      ...this,
      ...this.env,
      ...this.parts,
      pin: () => this.pin(),
      holdLog: () => this.#holdLog(),
      commitEdit: (edit, audit) => this.commitEdit(edit, audit),
    };
    this.upkeep = new Upkeep(this, {
      log,
      head,
      collector: this.#collector,
      checkpointer: this.#checkpointer,
    });
  }

  /** The state that the next entry must fit. Decide and commit in one tick. */
  get decided(): State {
    return this.#committer.decided;
  }

  /** The state that readers see. Its files may go at any time: see `pin`. */
  get applied(): State {
    return this.#committer.applied;
  }

  /** A follower runs no job that would append an entry. */
  get isFollower(): boolean {
    return this.replication?.role === 'follower';
  }

  /** With the rows on their way to the disk. */
  get headBytes(): number {
    return this.#committer.headBytes;
  }

  /** Throws if the store is closed, its log has failed, or a copy of it has taken its bucket. */
  requireWritable(): void {
    this.#closing.signal.throwIfAborted();
    const failure = this.#committer.failure ?? this.#bucket?.refusal;
    if (failure !== undefined) throw failure;
  }

  /** Resolves once the entry is durable and every new snapshot has it. */
  commit(entry: Exclude<Entry, RowsEntry>): Promise<State> {
    return this.#submit(entry, []);
  }

  /** Commits an administrative act, also on a full disk. */
  administer(tokenId: string, decide: Decide): Promise<State> {
    return this.workshop.room.withReserve(async () => {
      this.requireWritable();
      const time = this.workshop.host.clock.now();
      const decision = decide(this.decided, time);
      if (decision === undefined) return this.#committer.settled();
      return this.commit(entryOfDecision(decision, tokenId, time));
    });
  }

  /** Commits rows, which a nearly full disk refuses. The caller has let `room` measure it. */
  async commitRows(entry: RowsEntry, marks: readonly NewFields[], folded?: Folded): Promise<void> {
    const { room, settings } = this.workshop;
    const bytes = headBytesOf(entry);
    const mergeBytes = Math.min(settings.partBytesMax, this.decided.catalog.bytes);
    try {
      room.take(bytes, { headBytes: this.headBytes + bytes, mergeBytes, hasMarks: marks.length > 0 });
      await this.#submit(entry, marks, folded);
    } catch (error) {
      if (hasType(error, 'disk-full')) {
        room.invalidate();
        // Rows take less room in parts than in the log.
        this.upkeep.flushSoon();
      }
      throw error;
    }
  }

  /** Everything acknowledged so far. It costs no lock and no copy. */
  pin(): Snapshot {
    this.#closing.signal.throwIfAborted();
    const state = this.#committer.applied;
    return {
      state,
      head: this.#head.viewAt(state.appliedIndex),
      release: this.#collector.pin(state.appliedIndex),
    };
  }

  /** Calls `listener` whenever the head or the merges' debt has shrunk, or the store is closing. */
  onRoom(listener: () => void): void {
    this.#roomListeners.add(listener);
  }

  /** Whether the log up to `index` is gone from the disk, with every part that had been replaced by then. */
  hasForgotten(index: number): boolean {
    return this.#log.firstIndex > index && this.#collector.isClearThrough(Math.max(index, this.#openedIndex));
  }

  /** The same of the bucket, the stream and the cluster's backup, if there are any. */
  hasForgottenElsewhere(index: number): boolean {
    const leading = this.replication?.role === 'leader' ? this.replication : undefined;
    return (leading?.forgottenThrough() ?? index) >= index && (this.#bucket?.isClearThrough(index) ?? true);
  }

  /** Stops the jobs and finishes the writes under way. The head is not flushed: the log has it. */
  async stop(): Promise<void> {
    this.#closing.abort(closedError());
    for (const listener of this.#roomListeners) listener();
    await Promise.all([this.upkeep.stop(), this.#bucket?.stop()]);
    await this.#committer.close();
  }

  /** After `stop`: takes a last checkpoint and unlocks the directory. */
  async close(): Promise<void> {
    const { logger, marks } = this.workshop;
    await this.upkeep.takeCheckpoint().catch((err: unknown) => {
      logger.warn({ err }, 'The last checkpoint failed; the next start will replay the log');
    });
    await marks.close();
    await Promise.all([this.#log.close(), this.#checkpoints.close(), this.#bucket?.parts.close()]).finally(
      () => this.#directory.lock.release(),
    );
  }

  async #start(): Promise<void> {
    const { logger, marks, root } = this.workshop;
    const isInUse = (key: string): boolean =>
      this.applied.catalog.parts.has(key) || this.#collector.isRetired(key);
    await this.#bucket?.start(this.workshop, this.applied, isInUse, this.replication);
    await this.#collector.seekOrphans(this.#committer.applied);
    await marks.catchUp().catch((err: unknown) => {
      if (hasType(err, 'damaged')) throw withSalvageAdvice(err, root);
      logger.warn({ err }, 'The marks could not be opened; writes with ids are refused until they can');
    });
    if (this.replication?.role === 'leader') {
      const { term, url } = this.replication;
      const act = { action: 'cluster.lead', target: url, details: { term } };
      await this.administer(SYSTEM_ID, () =>
        recording({ put: { leaders: [{ id: 'leader', term, url }] } }, act),
      );
    }
    await this.upkeep.idLearner.start();
    this.upkeep.start();
  }

  #noteEntry(entry: Entry, state: State, marks: readonly NewFields[]): void {
    this.workshop.marks.note(state.appliedIndex, marks);
    if (entry.kind !== 'rows') this.#noteParts(keysNamedBy(entry), state);
    this.workshop.budget.noteEntry(entry);
    this.upkeep.noteEntry(entry, marks.length > 0);
    // Later, since a listener may commit, and a group is being applied.
    if ('parts' in entry) for (const listener of this.#roomListeners) queueMicrotask(listener);
  }

  /** Retires what an edit has replaced, or, if it was stale or lost, what it failed to add. */
  #noteParts(keys: readonly string[], state: State): void {
    this.#collector.retireUnlisted(keys, state);
    this.#bucket?.noteChanged(keys, state);
    this.workshop.files.noteNamed(keys);
  }

  #submit(entry: Entry, marks: readonly NewFields[], folded?: Folded): Promise<State> {
    const { replication } = this;
    if (replication?.role !== 'follower') return this.#committer.commit(entry, marks, folded);
    return replication.relay(encodeEntry(entry)).then(() => this.applied);
  }

  #holdLog(): () => void {
    const release = this.#checkpointer.pinLog();
    return () => {
      release();
      this.upkeep.scheduleCheckpoint();
    };
  }

  /** False if other edits have overtaken it each time. It is then committed as any other. */
  async #commitPrepared(edit: FlushEntry): Promise<boolean> {
    for (let left = FLUSH_PREPARATIONS_MAX; left > 0; left--) {
      const prepared = await inSlices(this.workshop.host.clock, prepareFlush(edit, this.decided.catalog));
      const stateAfter = prepared.foldInto(this.decided);
      if (stateAfter === undefined) continue;
      await this.#submit(prepared.entry, [], { bytes: prepared.bytes, stateAfter });
      return true;
    }
    return false;
  }

  async commitEdit(edit: Edit, audit?: Audit): Promise<boolean> {
    // A follower may find damage, which the leader's scrub will record.
    if (this.isFollower) return false;
    try {
      return await this.workshop.room.withReserve(async () => {
        if (audit === undefined && isLargeFlush(edit) && (await this.#commitPrepared(edit))) return true;
        const fits = editFits(this.decided, edit);
        const blocks = fits && audit ? auditBlocks(audit.tokenId, audit.acts, edit.time) : undefined;
        await this.commit({ ...edit, blocks });
        return fits;
      });
    } catch (error) {
      // After a failed sync the edit may yet turn up in the log, and would need its parts.
      const parts = this.#log.failure === undefined && 'parts' in edit ? edit.parts : [];
      this.#noteParts(
        parts.map((part) => part.key),
        this.#committer.applied,
      );
      this.upkeep.scheduleCheckpoint();
      throw error;
    }
  }
}
