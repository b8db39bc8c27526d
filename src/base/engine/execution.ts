import type { Readable } from 'node:stream';
import { EngineError } from './engine-error.js';
import { type Output, PIECE_BYTES } from './output.js';
import type { Cost } from './protocol.js';

/**
 * One run of some SQL in a child's session. Its outcome arrives by IPC and its output through a pipe, in
 * either order, and it is finished once both have come.
 */
export class Execution {
  readonly tag: string;
  /** Settles when the session is free again. */
  readonly finished: Promise<void>;
  /** Set once the engine has finished running it. */
  cost: Cost | undefined;
  /** How many checks in a row have found that it made no progress. */
  idleChecks = 0;
  /** The engine's counters for it, at the last check. */
  counters: string | undefined;
  readonly #pipe: Readable;
  readonly #endMark: Buffer;
  #output: Output | undefined;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #hasOutputEnded = false;
  #outcome: { readonly error: string | undefined } | undefined;
  #resolve: () => void = () => {};
  #reject: (error: Error) => void = () => {};

  constructor(tag: string, pipe: Readable, output: Output | undefined) {
    this.tag = tag;
    this.#endMark = Buffer.from(tag);
    this.#pipe = pipe;
    this.#output = output;
    this.finished = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    pipe.resume();
  }

  /** Whether the engine waits for the reader of its output. */
  get isWaitingForReader(): boolean {
    return this.#pipe.isPaused();
  }

  receiveBytes(chunk: Buffer): void {
    this.idleChecks = 0;
    const markBytes = this.#endMark.length;
    const previous = chunk.length < markBytes ? this.#chunks.pop() : undefined;
    const last = previous === undefined ? chunk : Buffer.concat([previous, chunk]);
    this.#chunks.push(last);
    this.#bytes += chunk.length;
    this.#hasOutputEnded = last.subarray(-markBytes).equals(this.#endMark);
    if (this.#hasOutputEnded) this.#finishIfComplete();
    else if (this.#bytes > PIECE_BYTES) this.#pauseUntil(this.#flushOutput());
  }

  receiveOutcome(error: string | undefined, cost: Cost): void {
    this.cost = cost;
    this.#outcome = { error };
    this.#finishIfComplete();
  }

  /** Drops the rest of the output, which frees an engine that is blocked on a full pipe. */
  discardOutput(): void {
    this.#output = undefined;
    this.#pipe.resume();
  }

  fail(error: Error): void {
    this.#output = undefined;
    this.#reject(error);
  }

  /** Passes on the buffered output, but keeps the last bytes, which may be the start of the end mark. */
  #flushOutput(): Promise<void> | undefined {
    const all = Buffer.concat(this.#chunks, this.#bytes);
    const cut = all.length - this.#endMark.length;
    this.#chunks = [all.subarray(cut)];
    this.#bytes = this.#endMark.length;
    return cut > 0 ? this.#output?.(all.subarray(0, cut)) : undefined;
  }

  #pauseUntil(room: Promise<void> | undefined): void {
    if (room === undefined || this.#output === undefined) return;
    this.#pipe.pause();
    void room.then(() => this.#pipe.resume());
  }

  #finishIfComplete(): void {
    if (!this.#hasOutputEnded || this.#outcome === undefined) return;
    if (this.#outcome.error !== undefined) {
      this.#reject(new EngineError(this.#outcome.error));
      return;
    }
    void this.#flushOutput();
    this.#resolve();
  }
}
