import type { Clock } from '../base/host/host.js';
import { inSlices, slicedMap } from '../base/jobs/slices.js';
import type { Log } from './log/log.js';
import {
  type Checkpoint,
  type CheckpointStore,
  changesBetween,
  decodeCheckpoint,
  logNeededAfter,
  type RecordChange,
} from './state/checkpoint.js';

/** Brings the checkpoint up to a state, and trims the log behind it. The state is immutable, so commits go on meanwhile. */
export class Checkpointer {
  readonly #checkpoints: CheckpointStore;
  readonly #log: Log;
  readonly #storeId: string;
  readonly #clock: Clock;
  /** A commit that reported failure may still have happened, so its records are written until one succeeds. */
  readonly #unconfirmed = new Map<string, RecordChange>();
  readonly #logPins = new Set<{ readonly after: number }>();
  #compared: Checkpoint;
  #saved: Checkpoint;

  constructor(checkpoints: CheckpointStore, log: Log, storeId: string, stored: Checkpoint, clock: Clock) {
    this.#clock = clock;
    this.#checkpoints = checkpoints;
    this.#log = log;
    this.#storeId = storeId;
    this.#compared = stored;
    this.#saved = stored;
  }

  /** A restart would replay the log from the entry after this one. */
  get replaysAfter(): number {
    return logNeededAfter(this.#saved);
  }

  /** What is on disk now. It must not overlap a `save`. */
  async load(): Promise<Checkpoint> {
    return decodeCheckpoint(await this.#checkpoints.load(), this.#storeId);
  }

  async save(next: Checkpoint): Promise<void> {
    const { state, marks } = this.#compared;
    const haveMarksMoved =
      next.marks.marksThrough !== marks.marksThrough || next.marks.learntThrough !== marks.learntThrough;
    if (next.state !== state || haveMarksMoved) {
      const changes = await inSlices(this.#clock, changesBetween(this.#compared, next, this.#storeId));
      const noting = slicedMap(changes, (change) =>
        this.#unconfirmed.set(`${change[0]} ${change[1]}`, change),
      );
      await inSlices(this.#clock, noting);
      this.#compared = next;
    }
    if (this.#unconfirmed.size === 0) return;
    await this.#checkpoints.commit([...this.#unconfirmed.values()]);
    this.#unconfirmed.clear();
    this.#saved = next;
  }

  /** Keeps all of the log that the checkpoint needs now, until the result is called. */
  pinLog(): () => void {
    const pin = { after: this.replaysAfter };
    this.#logPins.add(pin);
    return () => this.#logPins.delete(pin);
  }

  trimLog(): Promise<void> {
    return this.#log.trim(Math.min(this.replaysAfter, ...[...this.#logPins].map(({ after }) => after)));
  }
}
