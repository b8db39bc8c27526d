import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import { FairQueue, type Ticket } from '../../base/jobs/fair-queue.js';
import type { LatencyRecorder } from '../../base/observe/latency-recorder.js';
import { DecodeThread } from './decode-thread.js';

const WAIT_MS_MAX = 60_000;
const WAITING_BYTES_MAX = 512 * 1024 * 1024;
const WAITING_BODIES_MAX = 10_000;

function overloaded(): TallyhouseError {
  return new TallyhouseError(
    'overloaded',
    'Bodies are arriving faster than they can be decoded. Nothing was stored; try again.',
  );
}

/** Decoding threads, and the bounded queue of bodies in front of them. */
export class DecodeLane {
  readonly #clock: Clock;
  readonly #threads: readonly DecodeThread[];
  readonly #idle: DecodeThread[];
  readonly #turns: FairQueue;
  #waitingBytes = 0;

  constructor(threads: number, clock: Clock, recorder: LatencyRecorder) {
    this.#clock = clock;
    this.#threads = Array.from({ length: threads }, () => new DecodeThread(clock, recorder));
    this.#idle = [...this.#threads];
    this.#turns = new FairQueue(threads, WAITING_BODIES_MAX);
  }

  async withThread<T>(ticket: Ticket, bytes: number, work: (thread: DecodeThread) => Promise<T>): Promise<T> {
    if (this.#waitingBytes + bytes > WAITING_BYTES_MAX) throw overloaded();
    const timeout = new AbortController();
    const cancelTimer = this.#clock.after(WAIT_MS_MAX, () => timeout.abort(overloaded()));
    this.#waitingBytes += bytes;
    const turn = await this.#turns.enter({ ...ticket, signal: timeout.signal }).finally(() => {
      cancelTimer();
      this.#waitingBytes -= bytes;
    });
    const thread = this.#idle.pop() as DecodeThread;
    try {
      return await work(thread);
    } finally {
      this.#idle.push(thread);
      turn.leave();
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.close()));
  }
}
