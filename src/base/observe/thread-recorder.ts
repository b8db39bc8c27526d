import { BUCKETS, bucketOf, startOf } from './buckets.js';
import type { LatencySamples } from './latency-samples.js';

/** Padding before and after the counters, so that they share no cache line with anything else. */
const PADDING_BYTES = 128;
const SUM = 0;
const MAX = 1;
const MICROS_MAX = Number.MAX_SAFE_INTEGER;

const totalsIn = (memory: SharedArrayBuffer): Float64Array => new Float64Array(memory, PADDING_BYTES, 2);
const countsIn = (memory: SharedArrayBuffer): Uint32Array =>
  new Uint32Array(memory, PADDING_BYTES + 16, BUCKETS);

/** One thread's own counters. Only it adds to them, so it needs no lock and no atomic operation. */
export class ThreadRecorder {
  readonly #totals: Float64Array;
  readonly #counts: Uint32Array;

  /** `memory` comes from `LatencyRecorder.forThread()`. */
  constructor(memory: SharedArrayBuffer) {
    this.#totals = totalsIn(memory);
    this.#counts = countsIn(memory);
  }

  /** It allocates nothing and reads no clock. What is no time, such as NaN or a negative number, is left out. */
  record(micros: number): void {
    if (!(micros >= 0 && micros <= MICROS_MAX)) return;
    const totals = this.#totals;
    totals[SUM] = (totals[SUM] as number) + micros;
    if (micros > (totals[MAX] as number)) totals[MAX] = micros;
    (this.#counts[bucketOf(micros)] as number)++;
  }
}

/** Reads a ThreadRecorder's counters from another thread, and reports what was added since the last read. */
export class CounterReader {
  readonly memory: SharedArrayBuffer = new SharedArrayBuffer(2 * PADDING_BYTES + 16 + 4 * BUCKETS);
  readonly #totals = totalsIn(this.memory);
  readonly #counts = countsIn(this.memory);
  readonly #seen = new Uint32Array(BUCKETS);
  #seenSum = 0;

  takeNew(): LatencySamples | undefined {
    const counts: [number, number][] = [];
    for (let bucket = 0; bucket < BUCKETS; bucket++) {
      const count = this.#counts[bucket] as number;
      if (count === this.#seen[bucket]) continue;
      counts.push([bucket, (count - (this.#seen[bucket] as number)) >>> 0]);
      this.#seen[bucket] = count;
    }
    const top = counts.at(-1)?.[0];
    if (top === undefined) return undefined;
    const [total = 0, noted = 0] = this.#totals;
    this.#totals[MAX] = 0;
    const sum = total - this.#seenSum;
    this.#seenSum = total;
    // Resetting the maximum can race with the recording thread, and lose a new maximum. The start of the
    // highest bucket then stands in for it.
    return { counts, sum, max: bucketOf(noted) >= top ? noted : startOf(top) };
  }
}
