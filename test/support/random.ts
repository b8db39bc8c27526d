export const DEFAULT_SEED = 20260101;

/** The same on every run unless TEST_SEED says otherwise, and always printed. */
export function seedFor(name) {
  const seed = Number(process.env.TEST_SEED ?? DEFAULT_SEED);
  console.log(`${name}: TEST_SEED=${seed}`);
  return seed;
}

/** TEST_SCALE=20 makes the property tests twenty times as long. */
export const scaled = (runs) => Math.ceil(runs * Number(process.env.TEST_SCALE ?? 1));

export class Random {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1) >>> 0;
  }

  /** SplitMix32. */
  next() {
    this.#state = (this.#state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }

  /** From `min` to `max`, both included. */
  int(min, max) {
    return min + Math.floor(this.next() * (max - min + 1));
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(items) {
    return items[this.int(0, items.length - 1)];
  }

  /** Calls one of the functions. */
  oneOf(...makers) {
    return this.pick(makers)();
  }

  times(min, max, make) {
    return Array.from({ length: this.int(min, max) }, (_, position) => make(position));
  }
}
