import { closedError, isDiskFull, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { Semaphore } from '../base/jobs/semaphore.js';
import { atOnce, inSlices } from '../base/jobs/slices.js';
import type { Instruments } from '../base/observe/instruments.js';
import { type NewMarks, slicedDeriveMarks } from './dedup/entry-marks.js';
import { type Head, measureHeadBytes } from './head.js';
import type { Log } from './log/log.js';
import { THE_LOG } from './log/log.js';
import { replayEntry } from './replay-entry.js';
import { applyEntry } from './state/apply.js';
import type { Entry } from './state/entry.js';
import { decodeEntry, encodeEntry } from './state/entry-codec.js';
import type { State } from './state/state.js';

/** The blocks of an entry with more go into the head in slices. */
const TICK_BLOCKS_MAX = 20_000;

type OnApplied = (entry: Entry, state: State, marks: readonly NewMarks[]) => void;

/** An entry that its caller has encoded, decoded again, and folded into `decided`. */
export interface Folded {
  readonly bytes: Buffer;
  readonly stateAfter: State;
}

interface Pending {
  readonly entry: Entry;
  readonly bytes: Buffer;
  readonly marks: readonly NewMarks[];
  readonly stateAfter: State;
  readonly foldMicros: number;
  readonly resolve: (state: State) => void;
  readonly reject: (error: Error) => void;
}

/**
 * The one way into the log. Entries that arrive during a sync share the next one. An entry is folded in
 * when it arrives, so that the next decision sees it, and readers see the result once it is durable.
 */
export class Committer {
  readonly #log: Log;
  readonly #head: Head;
  readonly #onApplied: OnApplied;
  readonly #instruments: Instruments;
  readonly #following = new Semaphore(1);
  #applied: State;
  #decided: State;
  #queue: Pending[] = [];
  #pendingRowBytes = 0;
  #draining: Promise<void> | undefined;
  #latest: Promise<State> | undefined;
  #isClosed = false;

  constructor(log: Log, state: State, head: Head, instruments: Instruments, onApplied: OnApplied) {
    this.#instruments = instruments;
    this.#log = log;
    this.#head = head;
    this.#onApplied = onApplied;
    this.#applied = state;
    this.#decided = state;
  }

  /** The state of the durable entries: what readers see. */
  get applied(): State {
    return this.#applied;
  }

  /** The same with the entries on their way to the disk: what the next entry must fit. */
  get decided(): State {
    return this.#decided;
  }

  /** The size of the head once those entries have arrived. */
  get headBytes(): number {
    return this.#head.bytes + this.#pendingRowBytes;
  }

  /** Set once the log has failed for good. */
  get failure(): TallyhouseError | undefined {
    return this.#log.failure && this.#explain(this.#log.failure);
  }

  /** Resolves, with the state right after it, once the entry is durable and applied. */
  commit(draft: Entry, marks: readonly NewMarks[], folded?: Folded): Promise<State> {
    const start = this.#instruments.clock.micros();
    if (folded !== undefined) return this.#enqueue(draft, folded.bytes, marks, start, folded.stateAfter);
    const bytes = encodeEntry(draft);
    // Applying what was encoded makes the live state the one that a replay will find.
    return this.#enqueue(decodeEntry(bytes), bytes, marks, start);
  }

  /** The same for an entry that another node decided. It must be the next one. */
  async follow(index: number, bytes: Buffer): Promise<State> {
    const { clock } = this.#instruments;
    // The turn ends once the entry is in the queue, so that the next can share its sync.
    const { applying } = await this.#following.run(async () => {
      const start = clock.micros();
      const state = this.#decided;
      const { entry, stateAfter } = await inSlices(clock, replayEntry(state, bytes), THE_LOG);
      const marks = await inSlices(clock, slicedDeriveMarks(entry, index), THE_LOG);
      if (this.#decided !== state || index !== stateAfter.appliedIndex)
        throw new Error(`Entry ${this.#decided.appliedIndex + 1} is next, not ${index}`);
      return { applying: this.#enqueue(entry, bytes, marks, start, stateAfter) };
    });
    return applying;
  }

  /** Resolves once `decided` is durable, for an answer that rests on it and logs nothing. */
  async settled(): Promise<State> {
    return this.#decided === this.#applied ? this.#applied : (this.#latest as Promise<State>);
  }

  /** Takes no more entries, and waits for those on their way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#draining;
  }

  #enqueue(
    entry: Entry,
    bytes: Buffer,
    marks: readonly NewMarks[],
    start: number,
    known?: State,
  ): Promise<State> {
    if (this.#isClosed) return Promise.reject(closedError());
    if (this.failure !== undefined) return Promise.reject(this.failure);
    const stateAfter = known ?? applyEntry(this.#decided, entry);
    this.#decided = stateAfter;
    this.#pendingRowBytes += measureHeadBytes(entry);
    const foldMicros = this.#instruments.clock.micros() - start;
    this.#latest = new Promise((resolve, reject) => {
      this.#queue.push({ entry, bytes, marks, stateAfter, foldMicros, resolve, reject });
      this.#draining ??= this.#drain();
    });
    return this.#latest;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      const group = this.#queue;
      this.#queue = [];
      const entries = group.map((pending) => pending.bytes);
      await this.#log.append(this.#applied.appliedIndex + 1, entries).then(
        () => this.#apply(group),
        (error: unknown) => this.#abandon([...group, ...this.#queue], error),
      );
    }
    this.#draining = undefined;
  }

  async #apply(group: readonly Pending[]): Promise<void> {
    const { clock, stages } = this.#instruments;
    for (const { entry, marks, stateAfter, foldMicros, resolve } of group) {
      const start = clock.micros();
      const adding = this.#head.addBlocks(stateAfter.appliedIndex, entry);
      if ((entry.blocks?.length ?? 0) > TICK_BLOCKS_MAX) await inSlices(clock, adding, THE_LOG);
      else atOnce(adding);
      this.#applied = stateAfter;
      this.#head.dropFlushed(stateAfter.flushedThrough);
      this.#pendingRowBytes -= measureHeadBytes(entry);
      this.#onApplied(entry, stateAfter, marks);
      stages.apply.record(foldMicros + clock.micros() - start);
      resolve(stateAfter);
    }
  }

  /** The entries behind a failed group were decided on top of it, so they fail with it. */
  #abandon(all: readonly Pending[], cause: unknown): void {
    this.#queue = [];
    this.#decided = this.#applied;
    this.#pendingRowBytes = 0;
    const error = this.#explain(cause);
    for (const { reject } of all) reject(error);
  }

  #explain(cause: unknown): TallyhouseError {
    if (this.#log.failure instanceof TallyhouseError) return this.#log.failure;
    if (this.#log.failure !== undefined) {
      const message =
        'The disk failed to sync the log, so writes are refused until a restart. ' +
        'A write that was under way may or may not be stored.';
      return new TallyhouseError('unavailable', message, {}, this.#log.failure);
    }
    if (isDiskFull(cause)) {
      return new TallyhouseError('disk-full', 'The disk is full. Nothing was stored.', {}, cause);
    }
    return new TallyhouseError('unavailable', 'The log could not be written. Nothing was stored.', {}, cause);
  }
}
