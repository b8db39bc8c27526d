import { type CheckpointStore, changesBetween, type RecordChange } from '../state/checkpoint.js';
import type { State } from '../state/state.js';

/** Brings the checkpoint up to a state. The state is immutable, so apply goes on meanwhile. */
export class Checkpointer {
  readonly #checkpoints: CheckpointStore;
  readonly #storeId: string;
  /** A commit that reported failure may still have happened, so its records are written until one succeeds. */
  readonly #unconfirmed = new Map<string, RecordChange>();
  #compared: State;

  constructor(checkpoints: CheckpointStore, storeId: string, stored: State) {
    this.#checkpoints = checkpoints;
    this.#storeId = storeId;
    this.#compared = stored;
  }

  async save(state: State): Promise<void> {
    if (state !== this.#compared) {
      for (const change of changesBetween(this.#compared, state, this.#storeId)) {
        this.#unconfirmed.set(`${change[0]} ${change[1]}`, change);
      }
      this.#compared = state;
    }
    if (this.#unconfirmed.size === 0) return;
    await this.#checkpoints.commit([...this.#unconfirmed.values()]);
    this.#unconfirmed.clear();
  }
}
