import { createRequire } from 'node:module';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import { unlessAborted } from '../../base/host/pause.js';
import { FairQueue, type Ticket } from '../../base/jobs/fair-queue.js';
import { NamespaceThread } from '../../storage/state/namespace-thread.js';
import type { State } from '../../storage/state/state.js';
import type { PlanningReply, PlanningRequest } from './planning-worker.js';

const WORKER_PATH = createRequire(import.meta.url).resolve('#planning-worker');
/** One tenant gets half of them, so it cannot keep another waiting. */
const THREADS = 2;

interface PlanningThread {
  readonly thread: NamespaceThread<PlanningRequest, PlanningReply>;
  readonly stopFlag: Int32Array;
}

type Planned = Extract<PlanningReply, { result: unknown }>;

/** The threads that plan large statements, and the fair queue in front of them. */
export class PlanningThreads {
  readonly #clock: Clock;
  readonly #all: readonly PlanningThread[];
  readonly #idle: PlanningThread[];
  readonly #turns: FairQueue;
  readonly #charge: (tenant: string, spentMs: number) => void;

  /** `charge` is told of the time that each request has had a thread. */
  constructor(clock: Clock, waitingMax: number, charge: (tenant: string, spentMs: number) => void) {
    this.#clock = clock;
    this.#all = Array.from({ length: THREADS }, () => {
      const stopFlag = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
      return { thread: new NamespaceThread(WORKER_PATH, clock, stopFlag), stopFlag };
    });
    this.#idle = [...this.#all];
    this.#turns = new FairQueue(THREADS, waitingMax);
    this.#charge = charge;
  }

  /** The ticket's signal ends the wait at once, and the thread's work at its next step. */
  plan(ticket: Ticket, request: PlanningRequest, state: State): Promise<Planned> {
    const planning = this.#turns.run(ticket, () => this.#planInTurn(ticket, request, state));
    return unlessAborted(planning, ticket.signal);
  }

  async close(): Promise<void> {
    await Promise.all(this.#all.map(({ thread }) => thread.close()));
  }

  async #planInTurn({ tenant, signal }: Ticket, request: PlanningRequest, state: State): Promise<Planned> {
    signal?.throwIfAborted();
    const worker = this.#idle.pop() as PlanningThread;
    const stop = (): unknown => Atomics.store(worker.stopFlag, 0, 1);
    const start = this.#clock.micros();
    Atomics.store(worker.stopFlag, 0, 0);
    signal?.addEventListener('abort', stop);
    try {
      const reply = await worker.thread.ask(request, state, tenant).catch((cause: unknown) => {
        throw new TallyhouseError('unavailable', 'The statement could not be planned. Try again.', {}, cause);
      });
      if ('type' in reply) throw new TallyhouseError(reply.type, reply.message, reply.details);
      return reply;
    } finally {
      signal?.removeEventListener('abort', stop);
      this.#idle.push(worker);
      this.#charge(tenant, (this.#clock.micros() - start) / 1000);
    }
  }
}
