import { availableParallelism } from 'node:os';
import type { Ticket } from '../../base/jobs/fair-queue.js';
import type { Batch, BatchOptions } from '../../base/model/batch.js';
import type { Schema } from '../../base/model/schema.js';
import { type Body, decodeBatch, formatOfBody } from '../../formats/decode-batch.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import { schemaForWrites } from '../../storage/state/namespace-defaults.js';
import { DecodeLane } from './decode-lane.js';
import { WritePace } from './write-pace.js';

/** Handing a body of up to this much work to a thread would cost more than decoding it. Work is measured in bytes of JSON. */
const TINY_WORK_MAX = 32 * 1024;
/** A body of up to this much work, a few milliseconds, is decoded on the main thread if no other write wants that. */
const IDLE_WORK_MAX = 128 * 1024;
/** A body of up to this much work has its own lane, and so never waits behind a larger one. */
const SMALL_WORK_MAX = 2 * 1024 * 1024;
/** How many times as much work a byte is if bad rows are skipped. */
const SKIPPING_COST = 16;
/** They give way to queries, so they may use every core. */
const LARGE_THREADS = Math.min(4, availableParallelism());

/** Decodes small bodies at once and the others on threads, so that no flood of writes holds up a query. */
export class Decoder {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #small: DecodeLane;
  readonly #large: DecodeLane;
  readonly #pace = new WritePace();

  constructor(store: StoreWith<'env' | 'metastore'>) {
    const { host, instruments } = store.env;
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#small = new DecodeLane(1, host.clock, instruments.stages.decode);
    this.#large = new DecodeLane(LARGE_THREADS, host.clock, instruments.stages.decode);
  }

  /**
   * Decodes the rows by the column names that their namespaces have when it starts, and passes them to
   * `onDecoded`. Rows given as objects are always decoded on the main thread.
   *
   * A thread takes no further body until `onDecoded` is done. So decoded rows, which may be far larger than
   * their body, cannot pile up.
   */
  async decode<T>(
    ticket: Ticket,
    source: Body | readonly unknown[],
    options: BatchOptions,
    { onStart, onDecoded }: { onStart(): void; onDecoded(batch: Batch): Promise<T> },
  ): Promise<T> {
    if ('bytes' in source) {
      const { cost, load } = formatOfBody(source, options);
      const work = source.bytes.length * cost;
      const workAtWorst = work * (options.skipsBadRows ? SKIPPING_COST : 1);
      // Arrow, which has to be loaded, always goes to a thread: a few bytes of it can stand for millions of rows.
      if (load !== undefined || workAtWorst > (this.#pace.isIdle ? IDLE_WORK_MAX : TINY_WORK_MAX)) {
        const lane = work <= SMALL_WORK_MAX ? this.#small : this.#large;
        return lane.withThread(ticket, source.bytes.length, async (thread) => {
          onStart();
          return onDecoded(await thread.decode(source, options, this.#metastore.decided, ticket.tenant));
        });
      }
      await this.#pace.wait(ticket, workAtWorst);
    }
    onStart();
    const findSchema = (name: string): Schema => schemaForWrites(this.#metastore.decided, name);
    return onDecoded(
      await this.#env.instruments.time('decode', async () => decodeBatch(source, options, findSchema)),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#small.close(), this.#large.close()]);
  }
}
