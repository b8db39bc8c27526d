import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { type ErrorType, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { CheckpointStore, Page, RecordChange } from './checkpoint.js';

export type WorkerRequest =
  | { readonly kind: 'load' }
  | { readonly kind: 'close' }
  | { readonly kind: 'commit'; readonly changes: readonly RecordChange[] };

export type WorkerReply = { readonly pages: Page[] } | { readonly type: ErrorType; readonly message: string };

const WORKER_PATH = createRequire(import.meta.url).resolve('#checkpoint-worker');

/** Checkpoints in one SQLite file. Calls must not overlap. */
export class SqliteCheckpoints implements CheckpointStore {
  readonly #path: string;
  #worker: Worker | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  load(): Promise<Page[]> {
    return this.#ask({ kind: 'load' });
  }

  async commit(changes: readonly RecordChange[]): Promise<void> {
    await this.#ask({ kind: 'commit', changes });
  }

  async close(): Promise<void> {
    if (this.#worker !== undefined)
      await this.#ask({ kind: 'close' }).finally(() => this.#worker?.terminate());
    this.#worker = undefined;
  }

  async #ask(request: WorkerRequest): Promise<Page[]> {
    this.#worker ??= new Worker(WORKER_PATH, { workerData: this.#path, execArgv: [] }).on('error', () => {
      this.#worker = undefined;
    });
    this.#worker.postMessage(request);
    const [reply] = (await once(this.#worker, 'message')) as [WorkerReply];
    if ('type' in reply) throw new TallyhouseError(reply.type, reply.message);
    return reply.pages;
  }
}
