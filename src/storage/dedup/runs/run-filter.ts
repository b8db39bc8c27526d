/**
 * A run's Bloom filter. The first word of a place picks a block of four words, and its third and fourth set two bits in each
 * of those. Blocks are in the order of the places, so uniting neighbours *folds* the filter to half its size.
 */

import { KEY_WORDS } from '../../../base/model/word-table.js';

export const BLOCK_WORDS = 4;
/** This lets about one absent place in 150 through. */
const BITS_PER_MARK = 12;

export function blocksFor(marks: number): number {
  return Math.ceil((marks * BITS_PER_MARK) / (32 * BLOCK_WORDS));
}

const blockOf = (firstWord: number, blocks: number): number =>
  Math.floor((firstWord >>> 0) * (blocks / 2 ** 32));

/** The two bits for one word of a block. */
function bitsOf(places: Int32Array, at: number, word: number): number {
  const source = (places[at + 2 + (word >>> 1)] as number) >>> (16 * (word & 1));
  return (1 << source) | (1 << (source >>> 5));
}

export function addToFilter(filter: Int32Array, places: Int32Array, at: number): void {
  const start = blockOf(places[at] as number, filter.length / BLOCK_WORDS) * BLOCK_WORDS;
  for (let word = 0; word < BLOCK_WORDS; word++)
    filter[start + word] = (filter[start + word] as number) | bitsOf(places, at, word);
}

/** A copy that is folded so many times. */
export function foldFilter(filter: Int32Array, folds: number): Int32Array {
  const folded = new Int32Array(Math.ceil(filter.length / BLOCK_WORDS / 2 ** folds) * BLOCK_WORDS);
  for (let at = 0; at < filter.length; at++) {
    const to = ((at >>> 2) >>> folds) * BLOCK_WORDS + (at & 3);
    folded[to] = (folded[to] as number) | (filter[at] as number);
  }
  return folded;
}

/** The bits of each place, which are the same in all filters. */
export function bitsOfPlaces(places: Int32Array): Int32Array {
  const bits = new Int32Array(places.length);
  for (let at = 0; at < places.length; at += KEY_WORDS)
    for (let word = 0; word < BLOCK_WORDS; word++) bits[at + word] = bitsOf(places, at, word);
  return bits;
}

/**
 * The positions of the places that the filter lets through. It had `blocks` before it was folded. The loop has one branch,
 * which is seldom taken, so the processor waits for many of its cache misses at once.
 */
export function passFilter(
  filter: Int32Array,
  blocks: number,
  folds: number,
  places: Int32Array,
  bits: Int32Array,
): number[] {
  const passed: number[] = [];
  for (let at = 0; at < places.length; at += KEY_WORDS) {
    const start = (blockOf(places[at] as number, blocks) >>> folds) * BLOCK_WORDS;
    const missing =
      ((bits[at] as number) & ~(filter[start] as number)) |
      ((bits[at + 1] as number) & ~(filter[start + 1] as number)) |
      ((bits[at + 2] as number) & ~(filter[start + 2] as number)) |
      ((bits[at + 3] as number) & ~(filter[start + 3] as number));
    if (missing === 0) passed.push(at / KEY_WORDS);
  }
  return passed;
}
