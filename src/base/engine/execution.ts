import type { Readable } from 'node:stream';
import { EngineError } from './engine-error.js';
import { type Output, PIECE_BYTES } from './output.js';
import { type Cost, decodeTrailer, OUTCOME_BYTES, type Outcome } from './protocol.js';

/**
 * One run of some SQL in a child's session. Its output and its outcome arrive through a pipe. If it fails, its error
 * arrives by IPC, before them or after.
 */
export class Execution {
  readonly tag: string;
  /** Settles when the session is free again. */
  readonly finished: Promise<void>;
  /** How many checks in a row have found that it made no progress. */
  idleChecks = 0;
  /** The engine's counters for it, at the last check. */
  counters: string | undefined;
  readonly #pipe: Readable;
  readonly #endMark: Buffer;
  readonly #trailerBytes: number;
  #output: Output | undefined;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #outcome: Outcome | undefined;
  #error: string | undefined;
  #resolve: () => void = () => {};
  #reject: (error: Error) => void = () => {};

  constructor(tag: string, pipe: Readable, output: Output | undefined) {
    this.tag = tag;
    this.#endMark = Buffer.from(tag);
    this.#trailerBytes = OUTCOME_BYTES + this.#endMark.length;
    this.#pipe = pipe;
    this.#output = output;
    this.finished = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    pipe.resume();
  }

  /** Set once all its output has come. */
  get cost(): Cost | undefined {
    return this.#outcome?.cost;
  }

  /** Whether the engine waits for the reader of its output. */
  get isWaitingForReader(): boolean {
    return this.#pipe.isPaused();
  }

  receiveBytes(chunk: Buffer): void {
    this.idleChecks = 0;
    const previous = chunk.length < this.#trailerBytes ? this.#chunks.pop() : undefined;
    const last = previous === undefined ? chunk : Buffer.concat([previous, chunk]);
    this.#chunks.push(last);
    this.#bytes += chunk.length;
    if (last.subarray(-this.#endMark.length).equals(this.#endMark)) {
      this.#outcome = decodeTrailer(last.subarray(-this.#trailerBytes));
      this.#finishIfComplete();
    } else if (this.#bytes > PIECE_BYTES) this.#pauseUntil(this.#flushOutput());
  }

  receiveError(error: string): void {
    this.#error = error;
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

  /** Passes on the buffered output, but keeps the last bytes, which may be the start of the trailer. */
  #flushOutput(): Promise<void> | undefined {
    const all = Buffer.concat(this.#chunks, this.#bytes);
    const cut = all.length - this.#trailerBytes;
    this.#chunks = [all.subarray(cut)];
    this.#bytes = this.#trailerBytes;
    return cut > 0 ? this.#output?.(all.subarray(0, cut)) : undefined;
  }

  #pauseUntil(room: Promise<void> | undefined): void {
    if (room === undefined || this.#output === undefined) return;
    this.#pipe.pause();
    void room.then(() => this.#pipe.resume());
  }

  #finishIfComplete(): void {
    if (this.#outcome === undefined) return;
    if (!this.#outcome.hasFailed) {
      void this.#flushOutput();
      this.#resolve();
    } else if (this.#error !== undefined) this.#reject(new EngineError(this.#error));
  }
}
