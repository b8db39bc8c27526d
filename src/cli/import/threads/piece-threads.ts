import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { PieceReply, Task } from './piece-worker.js';

const WORKER_PATH = createRequire(import.meta.url).resolve('#import-worker');
const THREADS_MAX = 4;

interface Waiting {
  resolve(reply: PieceReply<Task>): void;
  reject(error: unknown): void;
}

interface Thread {
  readonly worker: Worker;
  /** A thread answers in the order in which it was asked. */
  readonly waiting: Waiting[];
}

/** The threads of one import. Each starts when the others are busy, so a small file needs none. */
export class PieceThreads {
  readonly count = Math.min(THREADS_MAX, availableParallelism());
  readonly #threads: Thread[] = [];
  #failure: unknown;

  async run<T extends Task>(piece: ArrayBuffer, task: T): Promise<PieceReply<T>> {
    if (this.#failure !== undefined) throw this.#failure;
    const [leastBusy] = this.#threads.toSorted((a, b) => a.waiting.length - b.waiting.length);
    const isEnough = leastBusy?.waiting.length === 0 || this.#threads.length === this.count;
    const { worker, waiting } = isEnough ? (leastBusy as Thread) : this.#start();
    return new Promise((resolve, reject) => {
      waiting.push({ resolve: resolve as Waiting['resolve'], reject });
      worker.postMessage({ piece, task }, [piece]);
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }

  #start(): Thread {
    const waiting: Waiting[] = [];
    const worker = new Worker(WORKER_PATH, { execArgv: [] });
    worker.on('message', (reply: PieceReply<Task>) => waiting.shift()?.resolve(reply));
    worker.on('error', (error) => {
      this.#failure = error;
      for (const { reject } of waiting.splice(0)) reject(error);
    });
    const thread = { worker, waiting };
    this.#threads.push(thread);
    return thread;
  }
}
