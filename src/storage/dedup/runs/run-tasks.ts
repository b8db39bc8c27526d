import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { closedError, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import type { Disk } from '../../../base/host/host.js';
import { rangeReaderOf } from '../../../base/host/read-ranges.js';
import { explainFileError, type RunFiles, runFilesIn } from './run-files.js';
import type { RunReply, RunRequest } from './run-worker.js';

const WORKER_PATH = createRequire(import.meta.url).resolve('#run-worker');

/** Work on so many marks takes about a millisecond, and is not worth starting a thread. */
const LOCAL_MARKS_MAX = 4096;

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Does the work on small runs here, and that on all others on a thread. */
export class RunTasks {
  readonly #directory: string;
  readonly #local: RunFiles;
  readonly #pending = new Map<number, Pending>();
  #worker: Worker | undefined;
  #lastId = 0;
  #isClosed = false;

  constructor(disk: Disk, directory: string) {
    this.#directory = directory;
    this.#local = runFilesIn(disk, rangeReaderOf(disk), directory);
  }

  /** `marks` is the size of the runs that the task concerns. */
  async do<Task extends keyof RunFiles>(
    marks: number,
    task: Task,
    ...args: Parameters<RunFiles[Task]>
  ): Promise<Awaited<ReturnType<RunFiles[Task]>>> {
    if (this.#isClosed) throw closedError();
    try {
      const isLocal = marks <= LOCAL_MARKS_MAX;
      return await (isLocal ? Reflect.apply(this.#local[task], this.#local, args) : this.#ask(task, args));
    } catch (error) {
      throw explainFileError(error);
    }
  }

  /** The thread's tasks fail. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#worker?.terminate();
  }

  #ask(task: keyof RunFiles, args: readonly unknown[]): Promise<unknown> {
    this.#worker ??= this.#start();
    const id = ++this.#lastId;
    this.#worker.ref();
    this.#worker.postMessage({ id, task, args } satisfies RunRequest);
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
  }

  #start(): Worker {
    const worker = new Worker(WORKER_PATH, { workerData: this.#directory, execArgv: [] });
    let failure: unknown;
    worker.on('message', (reply: RunReply) => {
      const pending = this.#pending.get(reply.id);
      this.#pending.delete(reply.id);
      if (this.#pending.size === 0 && !this.#isClosed) worker.unref();
      if ('result' in reply) pending?.resolve(reply.result);
      else pending?.reject(new TallyhouseError(reply.type, reply.message));
    });
    worker.on('error', (error) => {
      failure = error;
    });
    worker.on('exit', () => {
      this.#worker = undefined;
      for (const { reject } of this.#pending.values()) reject(failure ?? closedError());
      this.#pending.clear();
    });
    return worker;
  }
}
