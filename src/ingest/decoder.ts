import { availableParallelism } from 'node:os';
import type { Batch, BatchOptions } from '../events/batch.js';
import type { Body } from '../events/decode-batch.js';
import { decodeBatch } from '../events/decode-batch.js';
import type { Schema } from '../events/schema.js';
import { EMPTY_SCHEMA } from '../events/schema.js';
import { Gate } from '../jobs/gate.js';
import { findNamespace } from '../state/state.js';
import type { Store } from '../store/store.js';
import { DecodeThread } from './decode-thread.js';

/** About a millisecond of JSON. What does not fit into this turn of the event loop goes to a thread. */
const BYTES_PER_TURN_MAX = 128 * 1024;
const THREADS = Math.max(1, Math.min(4, availableParallelism() - 1));

/** Decodes small bodies at once and the others on threads, so that no flood of writes holds up a query. */
export class Decoder {
  readonly #store: Store;
  readonly #threads: readonly DecodeThread[];
  readonly #idle: DecodeThread[];
  readonly #turns = new Gate(THREADS);
  #bytesThisTurn = 0;

  constructor(store: Store) {
    const { host, instruments } = store.workshop;
    this.#store = store;
    this.#threads = Array.from(
      { length: THREADS },
      () => new DecodeThread(host.clock, instruments.stages.decode),
    );
    this.#idle = [...this.#threads];
  }

  /** Reads the rows by the names that their namespaces have as it starts. Objects cannot leave this thread. */
  decode(source: Body | readonly unknown[], options: BatchOptions): Promise<Batch> {
    if ('bytes' in source && !this.#fitsThisTurn(source))
      return this.#turns.run(() => this.#onThread(source, options));
    const state = this.#store.decided;
    const schemaOf = (name: string): Schema => findNamespace(state, name) ?? EMPTY_SCHEMA;
    return this.#store.workshop.instruments.time('decode', async () =>
      decodeBatch(source, options, schemaOf),
    );
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.close()));
  }

  /** A few bytes of Arrow can stand for millions of rows, and so for any amount of work. */
  #fitsThisTurn({ bytes, format }: Body): boolean {
    const cost = bytes.length * (format === 'csv' ? 8 : 1);
    if (format === 'arrow' || this.#bytesThisTurn + cost > BYTES_PER_TURN_MAX) return false;
    if (this.#bytesThisTurn === 0) {
      setImmediate(() => {
        this.#bytesThisTurn = 0;
      });
    }
    this.#bytesThisTurn += cost;
    return true;
  }

  async #onThread(body: Body, options: BatchOptions): Promise<Batch> {
    this.#store.requireWritable();
    const thread = this.#idle.pop() as DecodeThread;
    try {
      return await thread.decode(body, options, this.#store.decided);
    } finally {
      this.#idle.push(thread);
    }
  }
}
