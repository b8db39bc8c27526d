import { Job, type Work } from '../base/jobs/job.js';
import { WAIT } from '../base/observe/trace-sums.js';
import type { Checkpointer } from './checkpointer.js';
import { flushHead } from './compaction/flush.js';
import { Merger } from './compaction/merger.js';
import { IdLearner } from './dedup/id-learner.js';
import { RECLAIM_INTERVAL_MS } from './dedup/open-marks.js';
import type { Head } from './head.js';
import type { Log } from './log/log.js';
import type { Collector } from './parts/collector.js';
import { Scrubber } from './parts/scrubber.js';
import type { Checkpoint } from './state/checkpoint.js';
import type { Entry } from './state/entry.js';
import type { State } from './state/state.js';
import type { Workshop } from './workshop.js';

/** How soon the collector looks again at files that a reader kept. */
const COLLECT_AGAIN_MS_MIN = 250;
/** A short command should not start a scrub. */
const FIRST_SCRUB_MS = 60_000;
/** An idle store should not write parts all the time just to record that it is idle. */
const OWN_ROWS_PATIENCE = 20;

/** Each kind of work takes turns with itself. `admin` is for backups and verifying, and `cluster` for a cluster's own backups. */
export type Turn = 'merge' | 'admin' | 'cluster';
type JobName = Turn | 'flush' | 'checkpoint' | 'scrub' | 'reclaim' | 'marks';

export interface Backlog {
  readonly headBytes: number;
  /** The entries that a restart would replay. */
  readonly logLagEntries: number;
  /** The raw size of the rows that are known to need merging. */
  readonly mergeDebtBytes: number;
  /** Namespaces with new parts that the merges have yet to look at. */
  readonly mergeDebtNamespaces: number;
}

interface KeptStore {
  readonly workshop: Workshop;
  readonly applied: State;
  readonly headBytes: number;
  readonly isFollower: boolean;
  requireWritable(): void;
}

interface Kept {
  readonly log: Log;
  readonly head: Head;
  readonly collector: Collector;
  readonly checkpointer: Checkpointer;
}

/** The jobs that keep a store in shape, and when each is due. */
export class Upkeep {
  readonly idLearner: IdLearner;
  readonly #store: KeptStore;
  readonly #kept: Kept;
  readonly #merger: Merger;
  readonly #jobs: Readonly<Record<JobName, Job>>;
  #isFlushing = false;

  constructor(store: KeptStore, kept: Kept) {
    const { host, logger, settings, instruments, marks } = store.workshop;
    this.#store = store;
    this.#kept = kept;
    this.idLearner = new IdLearner(store.workshop);
    this.#merger = new Merger(store.workshop);
    const scrubber = new Scrubber(store.workshop);
    const job = (name: string, work: Work = async () => {}): Job => new Job(name, store.workshop, work);
    const merge = async (): Promise<number> => {
      store.requireWritable();
      return (await this.#merger.merge()) ? 0 : settings.mergeIntervalMs;
    };
    this.#jobs = {
      flush: new Job('flush', store.workshop, () => this.#flushHead(), ['flush']),
      merge: new Job('merge', store.workshop, merge, ['merge', 'sweep', 'purge']),
      checkpoint: job('checkpoint', () => instruments.time('checkpoint', () => this.takeCheckpoint())),
      scrub: job('scrub', () => scrubber.step()),
      reclaim: job('reclaiming of marks', () => marks.reclaim().then(() => RECLAIM_INTERVAL_MS)),
      marks: job('writing of marks', () => marks.catchUp()),
      // A backup may rightly take hours, and its caller waits for it, so it is not watched for stalls.
      admin: new Job('administration', { host, logger }, async () => {}),
      cluster: job('backup to the bucket'),
    };
  }

  /** How far the work is behind. */
  get backlog(): Backlog {
    const { applied, headBytes } = this.#store;
    const { bytes, namespaces } = this.#merger.debt(applied);
    const logLagEntries = applied.appliedIndex - this.#kept.checkpointer.replaysAfter;
    return { headBytes, logLagEntries, mergeDebtBytes: bytes, mergeDebtNamespaces: namespaces };
  }

  start(): void {
    const { mergeIntervalMs, scrubIntervalMs } = this.#store.workshop.settings;
    this.#scheduleFlush();
    this.scheduleCheckpoint();
    this.#jobs.reclaim.schedule(RECLAIM_INTERVAL_MS);
    if (this.#store.isFollower) return;
    this.#jobs.merge.schedule(mergeIntervalMs);
    if (Number.isFinite(scrubIntervalMs))
      this.#jobs.scrub.schedule(Math.min(scrubIntervalMs, FIRST_SCRUB_MS));
  }

  /** Takes each entry as it is applied. On a leader, the write that made its marks also stores them. */
  noteEntry(entry: Entry, hasMarks: boolean): void {
    if (hasMarks && this.#store.isFollower) this.#jobs.marks.schedule(0);
    this.#merger.noteEntry(entry);
    this.idLearner.noteEntry(entry);
    this.#scheduleFlush();
    if (entry.kind !== 'rows' || this.#kept.head.bytes === 0) this.scheduleCheckpoint();
  }

  flushSoon(): void {
    if (this.#kept.head.bytes > 0 && !this.#store.isFollower) this.#jobs.flush.schedule(0);
  }

  scheduleCheckpoint(delayMsMin = 0): void {
    this.#jobs.checkpoint.schedule(Math.max(this.#store.workshop.settings.checkpointIntervalMs, delayMsMin));
  }

  async flush(): Promise<void> {
    await this.#jobs.flush.run();
    await this.checkpoint();
  }

  async compact(): Promise<void> {
    await this.#jobs.flush.run();
    await this.inTurn('merge', async () => {
      this.#store.requireWritable();
      await this.#merger.compact();
    });
    await this.checkpoint();
  }

  /** Brings the checkpoint up to date, and removes the files and the log that nothing needs any more. */
  checkpoint(): Promise<void> {
    return this.#jobs.checkpoint.run();
  }

  /** Only within `inTurn('merge')`. */
  splitSharedParts(): Promise<void> {
    return this.#merger.split();
  }

  /** Runs `work` while no other of that kind runs. Closing waits for it. */
  inTurn<T>(name: Turn, work: (workshop: Workshop) => Promise<T>): Promise<T> {
    return this.#jobs[name].inTurn(() => work(this.#store.workshop));
  }

  /** The checkpoint as it is on disk. */
  loadCheckpoint(): Promise<Checkpoint> {
    return this.#jobs.checkpoint.inTurn(() => this.#kept.checkpointer.load());
  }

  async stop(): Promise<void> {
    await Promise.all([...Object.values(this.#jobs), this.idLearner].map((job) => job.close()));
  }

  /**
   * Outside its job, only after `stop`. Nothing is deleted before the checkpoint that no longer needs it, nor once the log
   * has failed.
   */
  async takeCheckpoint(): Promise<void> {
    const { log, collector, checkpointer } = this.#kept;
    if (log.failure !== undefined) return;
    const { marks, room, instruments } = this.#store.workshop;
    const waiting = (what: string, work: () => Promise<unknown>): Promise<unknown> =>
      instruments.step('checkpoint', WAIT + what, work);
    // Marks that cannot be saved keep the log, but must not keep the files that a full disk needs to lose.
    const persisting = marks.persist(this.#store.applied.flushedThrough);
    await waiting('marks', () => persisting.catch(() => {}));
    const state = this.#store.applied;
    await waiting('SQLite', () => room.withReserve(() => checkpointer.save({ state, marks: marks.durable })));
    if (log.failure === undefined) await waiting('disk', () => collector.collect(state.appliedIndex));
    await room.withReserve(() => checkpointer.trimLog());
    if (collector.hasWork) this.scheduleCheckpoint(COLLECT_AGAIN_MS_MIN);
    await persisting;
  }

  async #flushHead(): Promise<void> {
    this.#store.requireWritable();
    this.#isFlushing = true;
    try {
      await flushHead(this.#store.workshop);
    } finally {
      this.#isFlushing = false;
      this.#scheduleFlush();
    }
  }

  #scheduleFlush(): void {
    const { head } = this.#kept;
    const { flushBytes, flushIntervalMs, headBytesMax } = this.#store.workshop.settings;
    if (head.bytes === 0 || this.#isFlushing || this.#store.isFollower) return;
    const ageMsMax = head.hasTenantRows ? flushIntervalMs : OWN_ROWS_PATIENCE * flushIntervalMs;
    this.#jobs.flush.schedule(head.bytes >= Math.min(flushBytes, headBytesMax) ? 0 : ageMsMax);
  }
}
