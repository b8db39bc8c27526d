/**
 * SHA-256 of bytes that fit one block, as nearly all ids do. Node's own takes as long for so few, and leaves a view and a
 * string to be collected for each. See FIPS 180-4.
 */

import type { ByteSource } from './byte-source.js';

/** What is left of a block beside the end mark and the length. */
export const ONE_BLOCK_BYTES = 55;

const PRIMES: number[] = [];
for (let number = 2; PRIMES.length < 64; number++)
  if (PRIMES.every((prime) => number % prime !== 0)) PRIMES.push(number);

const fractionBitsOf = (root: number): number => Math.floor((root % 1) * 2 ** 32);
const START = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionBitsOf(Math.sqrt(prime)));
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fractionBitsOf(Math.cbrt(prime)));

/** The padded block, and then the rest of the message schedule. */
const WORDS = new Int32Array(64);

const rotate = (word: number, bits: number): number => (word >>> bits) | (word << (32 - bits));

function loadBlock({ bytes, view }: ByteSource, start: number, length: number): void {
  const wholeWords = length >>> 2;
  for (let word = 0; word < wholeWords; word++) WORDS[word] = view.getInt32(start + 4 * word);
  let last = 0x80 << (24 - 8 * (length & 3));
  for (let at = 4 * wholeWords; at < length; at++)
    last |= (bytes[start + at] as number) << (24 - 8 * (at & 3));
  WORDS[wholeWords] = last;
  for (let word = wholeWords + 1; word < 15; word++) WORDS[word] = 0;
  WORDS[15] = 8 * length;
}

function nextWord(round: number): number {
  const early = WORDS[round - 15] as number;
  const late = WORDS[round - 2] as number;
  const mixed =
    (rotate(early, 7) ^ rotate(early, 18) ^ (early >>> 3)) +
    (rotate(late, 17) ^ rotate(late, 19) ^ (late >>> 10));
  return (mixed + (WORDS[round - 16] as number) + (WORDS[round - 7] as number)) | 0;
}

/** Puts the first four words of the hash at the start of `target`. */
export function hashOneBlock(target: Int32Array, source: ByteSource, start: number, length: number): void {
  loadBlock(source, start, length);
  let a = START[0] as number;
  let b = START[1] as number;
  let c = START[2] as number;
  let d = START[3] as number;
  let e = START[4] as number;
  let f = START[5] as number;
  let g = START[6] as number;
  let h = START[7] as number;
  for (let round = 0; round < 64; round++) {
    if (round >= 16) WORDS[round] = nextWord(round);
    const added = h + (ROUND_CONSTANTS[round] as number) + (WORDS[round] as number);
    const fromE = (added + (g ^ (e & (f ^ g))) + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25))) | 0;
    const fromA = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) | (c & (a | b)))) | 0;
    h = g;
    g = f;
    f = e;
    e = (d + fromE) | 0;
    d = c;
    c = b;
    b = a;
    a = (fromE + fromA) | 0;
  }
  target[0] = a + (START[0] as number);
  target[1] = b + (START[1] as number);
  target[2] = c + (START[2] as number);
  target[3] = d + (START[3] as number);
}
