import type { ByteString } from './ordered-store.js';

const WORDS_PER_BLOCK = 8;
/** 16 bits for each field, which lets about one absent field in 700 through each slice. */
const FIELDS_PER_BLOCK = 16;
const FIRST_SLICE_BLOCKS = 256;
const GROWTH = 3;
const SALTS = Int32Array.of(
  0x47b6137b,
  0x44974d91,
  0x8824ad5b,
  0xa2b7289d,
  0x705495c7,
  0x2df1424b,
  0x9efc4947,
  0x5c6bfb31,
);

/** The memory that the filters of one hash share. */
export interface FilterRoom {
  freeBytes: number;
}

function mix(hash: number): number {
  const once = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/**
 * Knows most fields that are absent, without a call into RocksDB, which costs ten times as much. It is a split
 * block Bloom filter that grows by slices. Once it has no room to grow, it frees its memory and rules nothing out.
 */
export class FieldFilter {
  readonly #memory: FilterRoom;
  #slices: Int32Array[] | undefined = [];
  #room = 0;
  /** The two hashes of the field in hand: one picks a block, the other the bits in it. */
  #place = 0;
  #pattern = 0;

  constructor(memory: FilterRoom) {
    this.#memory = memory;
  }

  get isOverfull(): boolean {
    return this.#slices === undefined;
  }

  add(key: ByteString, field: ByteString): void {
    if (this.#room === 0) this.#grow();
    const slice = this.#slices?.at(-1);
    if (slice === undefined) return;
    this.#room--;
    this.#hash(key, field);
    const block = this.#blockIn(slice);
    for (let word = 0; word < WORDS_PER_BLOCK; word++) {
      slice[block + word] = (slice[block + word] as number) | this.#bit(word);
    }
  }

  mayHave(key: ByteString, field: ByteString): boolean {
    if (this.#slices === undefined) return true;
    this.#hash(key, field);
    for (const slice of this.#slices) {
      const block = this.#blockIn(slice);
      let word = 0;
      while (word < WORDS_PER_BLOCK && ((slice[block + word] as number) & this.#bit(word)) !== 0) word++;
      if (word === WORDS_PER_BLOCK) return true;
    }
    return false;
  }

  release(): void {
    for (const slice of this.#slices ?? []) this.#memory.freeBytes += slice.byteLength;
    this.#slices = undefined;
  }

  #grow(): void {
    if (this.#slices === undefined) return;
    const blocks = FIRST_SLICE_BLOCKS * GROWTH ** this.#slices.length;
    const bytes = blocks * WORDS_PER_BLOCK * Int32Array.BYTES_PER_ELEMENT;
    if (bytes > this.#memory.freeBytes) {
      this.release();
      return;
    }
    this.#memory.freeBytes -= bytes;
    this.#slices.push(new Int32Array(blocks * WORDS_PER_BLOCK));
    this.#room = blocks * FIELDS_PER_BLOCK;
  }

  #hash(key: ByteString, field: ByteString): void {
    let place = key.length;
    let pattern = field.length;
    for (let at = -key.length; at < field.length; at++) {
      const byte = at < 0 ? key.charCodeAt(key.length + at) : field.charCodeAt(at);
      place = Math.imul(place ^ byte, 0x01000193);
      pattern = Math.imul(((pattern << 5) | (pattern >>> 27)) + byte, 0x9e3779b1);
    }
    this.#place = mix(place) >>> 2;
    this.#pattern = mix(pattern);
  }

  #blockIn(slice: Int32Array): number {
    return (this.#place % (slice.length >>> 3)) * WORDS_PER_BLOCK;
  }

  #bit(word: number): number {
    return 1 << (Math.imul(this.#pattern, SALTS[word] as number) >>> 27);
  }
}
