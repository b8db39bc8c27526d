import { availableParallelism } from 'node:os';
import type { Ticket } from '../../base/jobs/fair-queue.js';
import type { Batch, BatchOptions } from '../../base/model/batch.js';
import type { Schema } from '../../base/model/schema.js';
import { EMPTY_SCHEMA } from '../../base/model/schema.js';
import type { Body } from '../../formats/decode-batch.js';
import { decodeBatch } from '../../formats/decode-batch.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import { findNamespace } from '../../storage/state/state.js';
import { DecodeLane } from './decode-lane.js';

/** Work is counted in bytes of JSON, and this is a few milliseconds of it. The rest of a turn's goes to threads. */
const TURN_WORK_MAX = 128 * 1024;
/** Up to here, a body never waits behind a larger one. */
const SMALL_WORK_MAX = 2 * 1024 * 1024;
const LARGE_THREADS = Math.max(1, Math.min(4, availableParallelism() - 1));

/** Decodes small bodies at once and the others on threads, so that no flood of writes holds up a query. */
export class Decoder {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #small: DecodeLane;
  readonly #large: DecodeLane;
  #workThisTurn = 0;

  constructor(store: StoreWith<'env' | 'metastore'>) {
    const { host, instruments } = store.env;
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#small = new DecodeLane(1, host.clock, instruments.stages.decode);
    this.#large = new DecodeLane(LARGE_THREADS, host.clock, instruments.stages.decode);
  }

  /**
   * Reads the rows by the names that their namespaces have as it starts. Objects cannot leave this thread. A thread
   * takes no further body until `place` is done, so decoded rows, which may be far larger, cannot pile up.
   */
  async decode<T>(
    ticket: Ticket,
    source: Body | readonly unknown[],
    options: BatchOptions,
    { onStart, place }: { onStart(): void; place(batch: Batch): Promise<T> },
  ): Promise<T> {
    if ('bytes' in source) {
      const work = source.bytes.length * (source.format === 'csv' || options.insert !== undefined ? 8 : 1);
      // Bad rows cost more than good ones, and a few bytes of Arrow can stand for millions of rows.
      if (source.format === 'arrow' || !this.#fitsThisTurn(work * (options.skipsBadRows ? 16 : 1))) {
        const lane = work <= SMALL_WORK_MAX ? this.#small : this.#large;
        return lane.withThread(ticket, source.bytes.length, async (thread) => {
          onStart();
          return place(await thread.decode(source, options, this.#metastore.decided, ticket.tenant));
        });
      }
    }
    onStart();
    const schemaOf = (name: string): Schema => findNamespace(this.#metastore.decided, name) ?? EMPTY_SCHEMA;
    return place(
      await this.#env.instruments.time('decode', async () => decodeBatch(source, options, schemaOf)),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#small.close(), this.#large.close()]);
  }

  #fitsThisTurn(work: number): boolean {
    if (this.#workThisTurn + work > TURN_WORK_MAX) return false;
    if (this.#workThisTurn === 0) {
      setImmediate(() => {
        this.#workThisTurn = 0;
      });
    }
    this.#workThisTurn += work;
    return true;
  }
}
