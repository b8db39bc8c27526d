import { Job, type Work } from '../base/jobs/job.js';
import type { NamespaceRows } from '../base/model/batch.js';
import { WAIT } from '../base/observe/trace-sums.js';
import type { Bucket } from './bucket/bucket.js';
import type { Checkpointer } from './checkpointer.js';
import { flushHead } from './compaction/flush.js';
import { Merger } from './compaction/merger.js';
import type { CompactedStore } from './compaction/rewriter.js';
import { IdLearner } from './dedup/id-learner.js';
import { RECLAIM_INTERVAL_MS } from './dedup/open-marks.js';
import type { Head } from './head.js';
import type { Backlog, Maintenance, StoreWith, Turn } from './interfaces.js';
import type { Log } from './log/log.js';
import type { Collector } from './parts/collector.js';
import type { Part } from './parts/part.js';
import { Scrubber } from './parts/scrubber.js';
import type { Replication } from './replication.js';
import type { Checkpoint } from './state/checkpoint.js';
import type { Entry } from './state/entry.js';

/** How soon the collector looks again at files that a reader kept. */
const COLLECT_AGAIN_MS_MIN = 250;
/** A short command should not start a scrub. */
const FIRST_SCRUB_MS = 60_000;
/** A head with only rows of system tables waits this many flush intervals, so that an idle store seldom writes parts. */
const SYSTEM_ROWS_INTERVALS = 20;
/** A query reads the head more slowly than parts, so one namespace's rows there stay below this. */
const NAMESPACE_HEAD_BYTES_MAX = 32 * 1024 * 1024;

type JobName = Turn | 'flush' | 'checkpoint' | 'scrub' | 'reclaim' | 'marks';

type MaintainedStore = CompactedStore & StoreWith<'marks'>;

/** The components that only the store itself may touch. */
export interface StoreCore {
  readonly log: Log;
  readonly head: Head;
  readonly collector: Collector;
  readonly checkpointer: Checkpointer;
  readonly bucket: Bucket | undefined;
  readonly replication: Replication | undefined;
}

/** The store's background jobs, and when each is due. */
export class MaintenanceJobs implements Maintenance {
  readonly #store: MaintainedStore;
  readonly #core: StoreCore;
  /** The applied index at the start. The orphans that were found then are retired at it. */
  readonly #openedIndex: number;
  readonly #idLearner: IdLearner;
  readonly #merger: Merger;
  readonly #jobs: Readonly<Record<JobName, Job>>;
  #isFlushing = false;

  constructor(store: MaintainedStore, core: StoreCore) {
    const { env, metastore, marks } = store;
    const { host, logger, settings, instruments } = env;
    this.#store = store;
    this.#core = core;
    this.#openedIndex = metastore.applied.appliedIndex;
    this.#idLearner = new IdLearner(store);
    this.#merger = new Merger(store);
    const scrubber = new Scrubber(store);
    const job = (name: string, work: Work = async () => {}): Job => new Job(name, env, work);
    const merge = async (): Promise<number> => {
      metastore.requireWritable();
      return (await this.#merger.merge()) ? 0 : settings.mergeIntervalMs;
    };
    this.#jobs = {
      flush: new Job('flush', env, () => this.#flushHead(), ['flush']),
      merge: new Job('merge', env, merge, ['merge', 'sweep', 'purge']),
      checkpoint: job('checkpoint', () => instruments.time('checkpoint', () => this.takeCheckpoint())),
      scrub: job('scrub', () => scrubber.step()),
      reclaim: job('reclaiming of marks', () => marks.reclaim().then(() => RECLAIM_INTERVAL_MS)),
      marks: job('writing of marks', () => marks.catchUp()),
      // A backup may rightly take hours, and its caller waits for it, so it is not watched for stalls.
      admin: new Job('administration', { host, logger }, async () => {}),
      cluster: job('backup to the bucket'),
    };
  }

  get backlog(): Backlog {
    const { applied, headBytes } = this.#store.metastore;
    const { bytes, namespaces } = this.#merger.debt(applied);
    const logLagEntries = applied.appliedIndex - this.#core.checkpointer.replaysAfter;
    return { headBytes, logLagEntries, mergeDebtBytes: bytes, mergeDebtNamespaces: namespaces };
  }

  async start(): Promise<void> {
    await this.#idLearner.start();
    const { mergeIntervalMs, scrubIntervalMs } = this.#store.env.settings;
    this.#scheduleFlush();
    this.scheduleCheckpoint();
    this.#jobs.reclaim.schedule(RECLAIM_INTERVAL_MS);
    if (this.#store.metastore.isFollower) return;
    this.#jobs.merge.schedule(mergeIntervalMs);
    if (Number.isFinite(scrubIntervalMs))
      this.#jobs.scrub.schedule(Math.min(scrubIntervalMs, FIRST_SCRUB_MS));
  }

  /** Takes each entry as it is applied. On a leader, the write that made its marks also stores them. */
  noteEntry(entry: Entry, hasMarks: boolean): void {
    if (hasMarks && this.#store.metastore.isFollower) this.#jobs.marks.schedule(0);
    this.#merger.noteEntry(entry);
    this.#idLearner.noteEntry(entry);
    this.#scheduleFlush();
    if (entry.kind !== 'rows' || this.#core.head.bytes === 0) this.scheduleCheckpoint();
  }

  flushSoon(): void {
    if (this.#core.head.bytes > 0 && !this.#store.metastore.isFollower) this.#jobs.flush.schedule(0);
  }

  scheduleCheckpoint(delayMsMin = 0): void {
    this.#jobs.checkpoint.schedule(Math.max(this.#store.env.settings.checkpointIntervalMs, delayMsMin));
  }

  async flush(): Promise<void> {
    await this.#jobs.flush.run();
    await this.checkpoint();
  }

  async compact(): Promise<void> {
    await this.#jobs.flush.run();
    await this.inTurn('merge', async () => {
      this.#store.metastore.requireWritable();
      await this.#merger.compact();
    });
    await this.checkpoint();
  }

  checkpoint(): Promise<void> {
    return this.#jobs.checkpoint.run();
  }

  noteQueried(namespaceId: number): void {
    if (!this.#store.metastore.isFollower) this.#merger.noteQueried(namespaceId);
  }

  splitSharedParts(parts?: readonly Part[]): Promise<void> {
    return this.#merger.split(parts);
  }

  inTurn<T>(name: Turn, work: () => Promise<T>): Promise<T> {
    return this.#jobs[name].inTurn(work);
  }

  loadCheckpoint(): Promise<Checkpoint> {
    return this.#jobs.checkpoint.inTurn(() => this.#core.checkpointer.load());
  }

  waitForIds(written: readonly NamespaceRows[], arrivalMs: number): Promise<void> {
    return this.#idLearner.waitFor(written, arrivalMs);
  }

  hasForgotten(index: number): boolean {
    const { log, collector } = this.#core;
    return log.firstIndex > index && collector.isClearThrough(Math.max(index, this.#openedIndex));
  }

  hasForgottenElsewhere(index: number): boolean {
    const { bucket, replication } = this.#core;
    const leading = replication?.role === 'leader' ? replication : undefined;
    return (leading?.forgottenThrough() ?? index) >= index && (bucket?.isClearThrough(index) ?? true);
  }

  /** Keeps the log from being trimmed until the result is called. */
  pinLog(): () => void {
    const release = this.#core.checkpointer.pinLog();
    return () => {
      release();
      this.scheduleCheckpoint();
    };
  }

  async stop(): Promise<void> {
    await Promise.all([...Object.values(this.#jobs), this.#idLearner].map((job) => job.close()));
  }

  /**
   * Saves a checkpoint, and only then deletes the parts and the log that it no longer needs. Nothing is deleted once the log
   * has failed. Only the checkpoint job calls this, and the store after `stop`.
   */
  async takeCheckpoint(): Promise<void> {
    const { log, collector, checkpointer } = this.#core;
    if (log.failure !== undefined) return;
    const { env, marks, room } = this.#store;
    const waiting = (what: string, work: () => Promise<unknown>): Promise<unknown> =>
      env.instruments.step('checkpoint', WAIT + what, work);
    // If the marks cannot be saved, the log stays. Replaced parts are still deleted, since the disk may be full.
    const persisting = marks.persist(this.#store.metastore.applied.flushedThrough);
    await waiting('marks', () => persisting.catch(() => {}));
    const state = this.#store.metastore.applied;
    await waiting('SQLite', () => room.withReserve(() => checkpointer.save({ state, marks: marks.durable })));
    if (log.failure === undefined) await waiting('disk', () => collector.collect(state.appliedIndex));
    await room.withReserve(() => checkpointer.trimLog());
    if (collector.hasWork) this.scheduleCheckpoint(COLLECT_AGAIN_MS_MIN);
    await persisting;
  }

  async #flushHead(): Promise<void> {
    this.#store.metastore.requireWritable();
    this.#isFlushing = true;
    try {
      await flushHead(this.#store);
    } finally {
      this.#isFlushing = false;
      this.#scheduleFlush();
    }
  }

  #scheduleFlush(): void {
    const { head } = this.#core;
    const { flushBytes, flushIntervalMs, headBytesMax } = this.#store.env.settings;
    if (head.bytes === 0 || this.#isFlushing || this.#store.metastore.isFollower) return;
    const ageMsMax = head.hasTenantRows ? flushIntervalMs : SYSTEM_ROWS_INTERVALS * flushIntervalMs;
    const isLarge =
      head.bytes >= Math.min(flushBytes, headBytesMax) || head.largestBytes >= NAMESPACE_HEAD_BYTES_MAX;
    this.#jobs.flush.schedule(isLarge ? 0 : ageMsMax);
  }
}
