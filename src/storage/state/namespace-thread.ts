import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Clock } from '../../base/host/host.js';
import { inBatches } from '../../base/jobs/cut-into-runs.js';
import { inSlices, type Sliced } from '../../base/jobs/slices.js';
import { type Change, COPIED_MAPS, type CopiedMap, type ToWorker } from './namespace-worker.js';
import { forEachChange, type SortedMap } from './sorted-map.js';
import { EMPTY_STATE, type State } from './state.js';

/** Far above what the largest good request takes. */
const REPLY_MS_MAX = 120_000;
const HEAP_MIB_MAX = 1536;
/** What a request makes for each of many namespaces dies with it. In a small young generation it is copied first. */
const YOUNG_HEAP_MIB = 96;
const CHANGES_PER_MESSAGE = 500;

type Namespaces = Pick<State, CopiedMap>;
type AnyMap = SortedMap<string | number, unknown>;

function batchChanges(before: AnyMap, after: AnyMap): Generator<Change[]> {
  const listed: Change[] = [];
  // A diff cannot yield, so the first copy, which may be large, iterates over the map instead.
  if (before.size > 0) forEachChange(before, after, (key, value) => listed.push([key, value]));
  return inBatches(before.size > 0 ? listed : after.entries(), CHANGES_PER_MESSAGE);
}

/**
 * A thread that answers requests with its own copy of the namespaces: see `answerRequests`. It starts on first use, and
 * again after a failure. Calls must not overlap.
 */
export class NamespaceThread<Request, Reply> {
  readonly #path: string;
  readonly #clock: Clock;
  readonly #workerData: unknown;
  #worker: Worker | undefined;
  #copied: Namespaces = EMPTY_STATE;

  constructor(path: string, clock: Clock, workerData: unknown) {
    this.#path = path;
    this.#clock = clock;
    this.#workerData = workerData;
  }

  /** Fails with Node's own error if the thread does. */
  async ask(request: Request, state: Namespaces, tenant: string): Promise<Reply> {
    const worker = this.#worker ?? this.#start();
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const cancelTimer = this.#clock.after(REPLY_MS_MAX, end);
    worker.once('exit', end);
    try {
      await inSlices(this.#clock, this.#copy(worker, state), { tenant });
      worker.postMessage({ request } satisfies ToWorker<Request>);
      return (await once(worker, 'message', { signal: ended.signal }))[0];
    } catch (error) {
      await this.close();
      throw error;
    } finally {
      cancelTimer();
      worker.off('exit', end);
    }
  }

  async close(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    await worker?.terminate();
  }

  #start(): Worker {
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MIB_MAX, maxYoungGenerationSizeMb: YOUNG_HEAP_MIB };
    const worker = new Worker(this.#path, { workerData: this.#workerData, execArgv: [], resourceLimits });
    this.#copied = EMPTY_STATE;
    this.#worker = worker.on('error', () => {});
    return worker;
  }

  *#copy(worker: Worker, state: Namespaces): Sliced {
    for (const map of COPIED_MAPS) {
      if (this.#copied[map] === state[map]) continue;
      for (const changes of batchChanges(this.#copied[map], state[map])) {
        worker.postMessage({ map, changes } satisfies ToWorker<Request>);
        yield;
      }
      this.#copied = { ...this.#copied, [map]: state[map] };
    }
  }
}
