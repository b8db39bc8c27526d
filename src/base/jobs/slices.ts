/**
 * Long work on the main thread, cut into slices so that other requests get through. The work is a generator that
 * yields wherever it may pause. Anything can change during a pause, so it reads only what is immutable, such as a snapshot.
 */

import type { Clock } from '../host/host.js';

/** What one tenant may use of one turn of the event loop. */
const SLICE_MICROS = 8000;
/** A turn resumes no more work once it has taken this long. */
const RESUMING_MICROS = 2000;
/** So many items are sorted without a pause. */
const SORTED_AT_ONCE = 4096;
const COPIED_BYTES_MAX = 4 * 1024 * 1024;

export type Sliced<Result = void> = Generator<void, Result, void>;

/** `inSlices`, for one tenant. */
export type RunInSlices = <Result>(work: Sliced<Result>) => Promise<Result>;

export interface SliceOptions {
  /** The tenant whose share of the main thread it uses. By default that of the admins. */
  readonly tenant?: string;
  /** Ends the work at its next pause, with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** Shares out the turns of the event loop. Each turn resumes one long piece of work or some short ones, and tenants take turns. */
class Slicer {
  readonly #clock: Clock;
  /** The time that each tenant has used in this turn. */
  readonly #spentMicros = new Map<string, number>();
  /** The paused work of each tenant. The tenant that was resumed last is at the end. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #isTurnOpen = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  microsLeft(tenant: string): number {
    return SLICE_MICROS - (this.#spentMicros.get(tenant) ?? 0);
  }

  charge(tenant: string, micros: number): void {
    this.#spentMicros.set(tenant, (this.#spentMicros.get(tenant) ?? 0) + micros);
    this.#openTurn();
  }

  wait(tenant: string): Promise<void> {
    return new Promise((resume) => {
      const queue = this.#waiting.get(tenant) ?? [];
      queue.push(resume);
      this.#waiting.set(tenant, queue);
      this.#openTurn();
    });
  }

  #openTurn(): void {
    if (this.#isTurnOpen) return;
    this.#isTurnOpen = true;
    setImmediate(() => this.#endTurn());
  }

  #endTurn(): void {
    this.#isTurnOpen = false;
    this.#spentMicros.clear();
    this.#resume(this.#clock.micros() + RESUMING_MICROS);
  }

  /** Small writes that one long step has held up go on together, and so share a sync. */
  #resume(untilMicros: number): void {
    const [first] = this.#waiting;
    if (first === undefined) return;
    const [tenant, queue] = first;
    queue.shift()?.();
    this.#waiting.delete(tenant);
    if (queue.length > 0) this.#waiting.set(tenant, queue);
    this.#openTurn();
    // This comes after all the microtasks that follow from the resumed work.
    queueMicrotask(() =>
      process.nextTick(() => {
        if (this.#clock.micros() < untilMicros) this.#resume(untilMicros);
      }),
    );
  }
}

const SLICERS = new WeakMap<Clock, Slicer>();

/**
 * Runs sliced work, pausing whenever its tenant has used up its share of this turn of the event loop. Short
 * work usually finishes synchronously.
 */
export async function inSlices<Result>(
  clock: Clock,
  work: Sliced<Result>,
  { tenant = '', signal }: SliceOptions = {},
): Promise<Result> {
  const slicer = SLICERS.get(clock) ?? new Slicer(clock);
  SLICERS.set(clock, slicer);
  for (;;) {
    while (slicer.microsLeft(tenant) <= 0) await slicer.wait(tenant);
    signal?.throwIfAborted();
    const start = clock.micros();
    const deadline = start + slicer.microsLeft(tenant);
    try {
      do {
        const step = work.next();
        if (step.done) return step.value;
      } while (clock.micros() < deadline);
    } finally {
      slicer.charge(tenant, clock.micros() - start);
    }
  }
}

/** Runs sliced work without pausing: for work that is known to be short, or off the main thread. */
export function atOnce<Result>(work: Sliced<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** Short work that cannot pause, but that should count against its tenant's share. */
export function* inOneStep<Result>(work: () => Result): Sliced<Result> {
  yield;
  return work();
}

export function* slicedMap<Item, Mapped>(
  items: Iterable<Item>,
  map: (item: Item, position: number) => Mapped,
): Sliced<Mapped[]> {
  const mapped: Mapped[] = [];
  for (const item of items) {
    mapped.push(map(item, mapped.length));
    yield;
  }
  return mapped;
}

export function* slicedFilter<Item>(items: Iterable<Item>, keeps: (item: Item) => boolean): Sliced<Item[]> {
  const kept: Item[] = [];
  for (const item of items) {
    if (keeps(item)) kept.push(item);
    yield;
  }
  return kept;
}

/** Copies the pieces to `target`, one after another. */
export function* slicedCopy(pieces: readonly Buffer[], target: Buffer): Sliced {
  let end = 0;
  for (const piece of pieces) {
    for (let start = 0; start < piece.length; start += COPIED_BYTES_MAX) {
      const some = piece.subarray(start, start + COPIED_BYTES_MAX);
      // Unlike `set` and `copy`, this is a plain memcpy also into shared memory.
      target.fill(some, end, end + some.length);
      end += some.length;
      yield;
    }
  }
}

/** A stable merge sort, into a new array. */
export function* slicedSort<Item>(
  items: readonly Item[],
  compare: (a: Item, b: Item) => number,
): Sliced<Item[]> {
  yield;
  if (items.length <= SORTED_AT_ONCE) return items.toSorted(compare);
  const middle = items.length >>> 1;
  const left = yield* slicedSort(items.slice(0, middle), compare);
  const right = yield* slicedSort(items.slice(middle), compare);
  const merged: Item[] = [];
  let inLeft = 0;
  let inRight = 0;
  while (inLeft < left.length && inRight < right.length) {
    const isLeftFirst = compare(left[inLeft] as Item, right[inRight] as Item) <= 0;
    merged.push((isLeftFirst ? left[inLeft++] : right[inRight++]) as Item);
    if (merged.length % SORTED_AT_ONCE === 0) yield;
  }
  return merged.concat(left.slice(inLeft), right.slice(inRight));
}
