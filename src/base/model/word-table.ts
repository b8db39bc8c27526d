import { free } from '../host/memory.js';
import { copyWords } from './id-hash.js';

export const KEY_WORDS = 4;

/** Spreads a key of four words over 32 bits. Under a random seed, nobody can choose keys that crowd together. */
export function spreadKey(words: Int32Array, at: number, seed: number): number {
  let spread = seed;
  for (let word = at; word < at + KEY_WORDS; word++) {
    spread = Math.imul(spread ^ (words[word] as number), 0x9e3779b1);
    spread ^= spread >>> 15;
  }
  return spread;
}

/** Numbers keys of four words, from 0, in the order in which they first come. Unlike a Map, it needs no object for a key. */
export class WordTable {
  readonly #seed: number;
  #keys: Int32Array;
  /** Open addressing, at most half full. A slot has its key's number plus one. */
  #slots: Int32Array;
  #size = 0;

  /** It grows past `expected` keys. */
  constructor(seed: number, expected = 2) {
    const capacity = 2 ** Math.ceil(Math.log2(Math.max(expected, 2)));
    this.#seed = seed;
    this.#keys = new Int32Array(capacity * KEY_WORDS);
    this.#slots = new Int32Array(2 * capacity);
  }

  get size(): number {
    return this.#size;
  }

  /** The keys by their numbers, and unused room after them. They last until the next `add`. */
  get keys(): Int32Array {
    return this.#keys;
  }

  /** The number of the key at `at`, or -1. */
  find(words: Int32Array, at: number): number {
    return (this.#slots[this.#findSlot(words, at)] as number) - 1;
  }

  /** The number of the key at `at`, which is added if it is new. */
  add(words: Int32Array, at: number): number {
    if (2 * this.#size === this.#slots.length) this.#grow();
    const slot = this.#findSlot(words, at);
    if (this.#slots[slot] === 0) {
      copyWords(words, at, this.#keys, this.#size * KEY_WORDS, KEY_WORDS);
      this.#slots[slot] = ++this.#size;
    }
    return (this.#slots[slot] as number) - 1;
  }

  /** It must not be used afterwards. */
  free(): void {
    free([this.#keys, this.#slots]);
  }

  #findSlot(words: Int32Array, at: number): number {
    const slots = this.#slots;
    const keys = this.#keys;
    const mask = slots.length - 1;
    for (let slot = spreadKey(words, at, this.#seed) & mask; ; slot = (slot + 1) & mask) {
      const taken = slots[slot] as number;
      if (taken === 0 || isSameKey(keys, (taken - 1) * KEY_WORDS, words, at)) return slot;
    }
  }

  #grow(): void {
    const keys = new Int32Array(2 * this.#keys.length);
    keys.set(this.#keys);
    const slots = new Int32Array(2 * this.#slots.length);
    this.free();
    this.#keys = keys;
    this.#slots = slots;
    for (let key = 0; key < this.#size; key++) this.#slots[this.#findSlot(keys, key * KEY_WORDS)] = key + 1;
  }
}

export function isSameKey(a: Int32Array, inA: number, b: Int32Array, inB: number): boolean {
  return (
    a[inA] === b[inB] && a[inA + 1] === b[inB + 1] && a[inA + 2] === b[inB + 2] && a[inA + 3] === b[inB + 3]
  );
}
