import { join } from 'node:path';
import type { Engine } from '../engine/engine.js';
import { closedError } from '../errors/tallyhouse-error.js';
import type { Host, Logger } from '../host/host.js';
import { Job } from '../jobs/job.js';
import type { Log } from '../log/log.js';
import { PartWriter } from '../parts/part-writer.js';
import type { CheckpointStore } from '../state/checkpoint.js';
import type { Entry, FlushEntry, MergeEntry } from '../state/entry.js';
import { SqliteCheckpoints } from '../state/sqlite-checkpoints.js';
import type { State } from '../state/state.js';
import { Checkpointer } from './checkpointer.js';
import { Collector } from './collector.js';
import { Committer } from './committer.js';
import { CHECKPOINT_FILE, claimDirectory, type DataDirectory } from './directory.js';
import { flushHead } from './flush.js';
import type { Head } from './head.js';
import { Merger } from './merger.js';
import { type Recovered, recover } from './recovery.js';
import type { Settings } from './settings.js';
import type { Snapshot, Workshop } from './workshop.js';

/** How soon the collector looks again at files that a reader kept. */
const COLLECT_AGAIN_MS_MIN = 250;

export interface StoreOptions {
  /** Absolute. */
  readonly root: string;
  readonly mayCreate: boolean;
  readonly settings: Settings;
  readonly host: Host;
  readonly logger: Logger;
  /** For flushes and merges. The caller closes it, between `stop` and `close`. */
  readonly engine: Engine;
}

/** One open data directory: its log, state and head, and the jobs that keep them in shape. */
export class Store {
  readonly #options: StoreOptions;
  readonly #directory: DataDirectory;
  readonly #checkpoints: CheckpointStore;
  readonly #log: Log;
  readonly #head: Head;
  readonly #committer: Committer;
  readonly #collector: Collector;
  readonly #checkpointer: Checkpointer;
  readonly #merger: Merger;
  readonly #flushJob: Job;
  readonly #mergeJob: Job;
  readonly #checkpointJob: Job;
  readonly #closing = new AbortController();
  readonly #flushListeners = new Set<() => void>();
  #isFlushing = false;

  static async open(options: StoreOptions): Promise<Store> {
    const { host, logger, root, settings } = options;
    const directory = await claimDirectory(host, root, options.mayCreate);
    const checkpoints = new SqliteCheckpoints(join(root, CHECKPOINT_FILE));
    let recovered: Recovered | undefined;
    try {
      recovered = await recover(host, logger, directory, checkpoints, settings);
      const store = new Store(options, directory, checkpoints, recovered);
      await store.#collector.seekOrphans(recovered.state);
      store.#scheduleFlush();
      store.#mergeJob.schedule(settings.mergeIntervalMs);
      store.#checkpointJob.schedule(settings.checkpointIntervalMs);
      return store;
    } catch (error) {
      await Promise.allSettled([recovered?.log.close(), checkpoints.close()]);
      await directory.lock.release();
      throw error;
    }
  }

  private constructor(
    options: StoreOptions,
    directory: DataDirectory,
    checkpoints: CheckpointStore,
    recovered: Recovered,
  ) {
    const { host, logger, root, settings, engine } = options;
    this.#options = options;
    this.#directory = directory;
    this.#checkpoints = checkpoints;
    this.#log = recovered.log;
    this.#head = recovered.head;
    this.#committer = new Committer(recovered.log, recovered.state, recovered.head, (entry, state) =>
      this.#noteEntry(entry, state),
    );
    this.#collector = new Collector(host.disk, root);
    this.#checkpointer = new Checkpointer(checkpoints, directory.storeId, recovered.checkpointed);
    const workshop: Workshop = {
      host,
      logger,
      settings,
      root,
      writer: new PartWriter(host, engine, root),
      signal: this.#closing.signal,

      pin: () => this.pin(),
      commitEdit: (edit) => this.#commitEdit(edit),
    };
    this.#merger = new Merger(workshop);
    this.#flushJob = new Job('flush', host.clock, logger, () => this.#flushHead(workshop));
    this.#mergeJob = new Job('merge', host.clock, logger, async () => {
      await this.#ifWritable(() => this.#merger.merge());
      this.#mergeJob.schedule(settings.mergeIntervalMs);
    });
    this.#checkpointJob = new Job('checkpoint', host.clock, logger, () => this.#checkpoint());
  }

  /** The state that the next entry must fit. Decide and `commit` in one tick. */
  get decided(): State {
    return this.#committer.decided;
  }

  get isHeadFull(): boolean {
    return this.#committer.headBytes >= this.#options.settings.headBytesMax;
  }

  /** Throws if the store is closed, or its log has failed. */
  requireWritable(): void {
    this.#closing.signal.throwIfAborted();
    const { failure } = this.#committer;
    if (failure !== undefined) throw failure;
  }

  /** Resolves once the entry is durable and every new snapshot has it. */
  commit(entry: Entry): Promise<State> {
    return this.#committer.commit(entry);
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

  /** Calls `listener` whenever the head has shrunk or the store is closing, until the result is called. */
  onFlush(listener: () => void): () => void {
    this.#flushListeners.add(listener);
    return () => this.#flushListeners.delete(listener);
  }

  async flush(): Promise<void> {
    await this.#flushJob.run();
    await this.#checkpointJob.run();
  }

  async compact(): Promise<void> {
    await this.#flushJob.run();
    await this.#mergeJob.run(() => this.#ifWritable(() => this.#merger.compact()));
    await this.#checkpointJob.run();
  }

  /** Stops the jobs and finishes the writes under way. The head is not flushed: the log has it. */
  async stop(): Promise<void> {
    this.#closing.abort(closedError());
    for (const listener of [...this.#flushListeners]) listener();
    await Promise.all([this.#flushJob.close(), this.#mergeJob.close(), this.#checkpointJob.close()]);
    await this.#committer.close();
  }

  /** After `stop`: takes a last checkpoint and unlocks the directory. */
  async close(): Promise<void> {
    try {
      await this.#checkpoint();
    } catch (error) {
      this.#options.logger.warn(
        { err: error },
        'The last checkpoint failed; the next start will replay the log',
      );
    }
    await Promise.all([this.#log.close(), this.#checkpoints.close()]).finally(() =>
      this.#directory.lock.release(),
    );
  }

  #noteEntry(entry: Entry, state: State): void {
    this.#collector.noteEntry(entry, state);
    this.#merger.noteEntry(entry);
    this.#scheduleFlush();
    if (entry.kind !== 'rows') this.#checkpointJob.schedule(this.#options.settings.checkpointIntervalMs);
    if (entry.kind === 'flush') for (const listener of [...this.#flushListeners]) listener();
  }

  async #flushHead(workshop: Workshop): Promise<void> {
    this.requireWritable();
    this.#isFlushing = true;
    try {
      await flushHead(workshop);
    } finally {
      this.#isFlushing = false;
      this.#scheduleFlush();
    }
  }

  #scheduleFlush(): void {
    const { flushBytes, flushIntervalMs, headBytesMax } = this.#options.settings;
    if (this.#head.bytes === 0 || this.#isFlushing) return;
    this.#flushJob.schedule(this.#head.bytes >= Math.min(flushBytes, headBytesMax) ? 0 : flushIntervalMs);
  }

  async #commitEdit(edit: FlushEntry | MergeEntry): Promise<void> {
    try {
      await this.#committer.commit(edit);
    } catch (error) {
      // After a failed sync the edit may yet turn up in the log, and would need its parts.
      const keys = this.#log.failure === undefined ? edit.parts.map((part) => part.key) : [];
      this.#collector.retireUnlisted(keys, this.#committer.applied);
      this.#checkpointJob.schedule(this.#options.settings.checkpointIntervalMs);
      throw error;
    }
  }

  async #ifWritable(work: () => Promise<void>): Promise<void> {
    this.requireWritable();
    await work();
  }

  /** Nothing is deleted before the checkpoint that no longer needs it, nor once the log has failed. */
  async #checkpoint(): Promise<void> {
    if (this.#log.failure !== undefined) return;
    const state = this.#committer.applied;
    await this.#checkpointer.save(state);
    if (this.#log.failure === undefined) await this.#collector.collect(state.appliedIndex);
    await this.#log.trim(state.flushedThrough);
    const { checkpointIntervalMs } = this.#options.settings;
    if (this.#collector.hasWork)
      this.#checkpointJob.schedule(Math.max(checkpointIntervalMs, COLLECT_AGAIN_MS_MIN));
  }
}
