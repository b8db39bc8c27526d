import { FairQueue, type Ticket } from '../../base/jobs/fair-queue.js';

/** What one turn of the event loop takes on: about two milliseconds. Work is measured in bytes of JSON. */
const TURN_WORK_MAX = 24 * 1024;
/** What a write costs beside its body. */
const WORK_PER_WRITE = 2 * 1024;
const WAITING_WRITES_MAX = 10_000;

/**
 * Lets small writes onto the main thread a few in each turn of the event loop, and tenants take turns. A query needs
 * several turns, so it would wait several times for all the writes that had arrived.
 */
export class WritePace {
  readonly #queue = new FairQueue(1, WAITING_WRITES_MAX);
  #workThisTurn = 0;

  get isIdle(): boolean {
    return this.#workThisTurn === 0;
  }

  /** Resolves in the turn that the write may use. */
  async wait(ticket: Ticket, work: number): Promise<void> {
    const place = await this.#queue.enter(ticket);
    if (this.isIdle) {
      setImmediate(() => {
        this.#workThisTurn = 0;
      });
    }
    this.#workThisTurn += WORK_PER_WRITE + work;
    if (this.#workThisTurn < TURN_WORK_MAX) place.leave();
    else setImmediate(place.leave);
  }
}
