/**
 * CityHash128 of version 1.0.2, the checksum of ClickHouse's compressed blocks. Later versions give other values, and no
 * package on npm has this one. Sums and products may grow past 64 bits: only a rotation or a shift must cut them first.
 */

import type { Sliced } from '../../../base/jobs/slices.js';

type Pair = [bigint, bigint];

const K0 = 0xc3a5c85c97cb3127n;
const K1 = 0xb492b66fbe98f273n;
const K2 = 0x9ae16a3b2f90404fn;
const K3 = 0xc949d7c7509e6557n;
const MULTIPLIER = 0x9ddfea08eb382d69n;
const BYTES_PER_STEP = 4096;

const cut = (value: bigint): bigint => BigInt.asUintN(64, value);

function rotate(value: bigint, bits: bigint): bigint {
  const word = cut(value);
  return cut((word >> bits) | (word << (64n - bits)));
}

function shiftMix(value: bigint): bigint {
  const word = cut(value);
  return word ^ (word >> 47n);
}

function hashPair(low: bigint, high: bigint): bigint {
  return cut(shiftMix((high ^ shiftMix((low ^ high) * MULTIPLIER)) * MULTIPLIER) * MULTIPLIER);
}

function hashUpTo16(bytes: Buffer): bigint {
  const { length } = bytes;
  const size = BigInt(length);
  if (length > 8) {
    const last = bytes.readBigUInt64LE(length - 8);
    return hashPair(bytes.readBigUInt64LE(), rotate(last + size, size)) ^ last;
  }
  if (length >= 4)
    return hashPair(size + (BigInt(bytes.readUInt32LE()) << 3n), BigInt(bytes.readUInt32LE(length - 4)));
  if (length === 0) return K2;
  const y = BigInt(bytes.readUInt8() + (bytes.readUInt8(length >> 1) << 8));
  const z = BigInt(length + (bytes.readUInt8(length - 1) << 2));
  return cut(shiftMix((y * K2) ^ (z * K3)) * K2);
}

function hashShort(bytes: Buffer, [a, b]: Pair): Pair {
  const { length } = bytes;
  const word = (at: number): bigint => bytes.readBigUInt64LE(at);
  let c: bigint;
  let d: bigint;
  if (length <= 16) {
    a = shiftMix(a * K1) * K1;
    c = b * K1 + hashUpTo16(bytes);
    d = shiftMix(a + (length >= 8 ? word(0) : c));
  } else {
    c = hashPair(word(length - 8) + K1, a);
    d = hashPair(b + BigInt(length), c + word(length - 16));
    a += d;
    for (let at = 0; at < length - 16; at += 16) {
      a = cut((a ^ (shiftMix(word(at) * K1) * K1)) * K1);
      b ^= a;
      c = cut((c ^ (shiftMix(word(at + 8) * K1) * K1)) * K1);
      d ^= c;
    }
  }
  a = hashPair(a, c);
  b = hashPair(d, b);
  return [a ^ b, hashPair(b, a)];
}

function* hashLong(bytes: Buffer, [x, y]: Pair): Sliced<Pair> {
  const { length } = bytes;
  const view = new DataView(bytes.buffer, bytes.byteOffset, length);
  const word = (at: number): bigint => view.getBigUint64(at, true);
  const mix32 = (at: number, a: bigint, b: bigint): Pair => {
    const first = a + word(at);
    const last = word(at + 24);
    const sum = first + word(at + 8) + word(at + 16);
    return [cut(sum + last), cut(rotate(b + first + last, 21n) + rotate(sum, 44n) + first)];
  };
  let z = BigInt(length) * K1;
  const start = rotate(y ^ K1, 49n) * K1 + word(0);
  let v: Pair = [start, rotate(start, 42n) * K1 + word(8)];
  let w: Pair = [rotate(y + z, 35n) * K1 + x, rotate(x + word(88), 53n) * K1];
  const tailBytes = length % 128;
  for (let at = 0; at < length - tailBytes; at += 64) {
    const next = cut(rotate(x + y + v[0] + word(at + 16), 37n) * K1) ^ w[1];
    y = cut(rotate(y + v[1] + word(at + 48), 42n) * K1) ^ v[0];
    x = rotate(z ^ w[0], 33n);
    z = next;
    v = mix32(at, v[1] * K1, z + w[0]);
    w = mix32(at + 32, x + w[1], y);
    if (at % BYTES_PER_STEP === 0) yield;
  }
  y += rotate(w[0], 37n) * K0 + z;
  x += rotate(v[0] + z, 49n) * K0;
  for (let done = 32; done - 32 < tailBytes; done += 32) {
    y = rotate(y - x, 42n) * K0 + v[1];
    w[0] += word(length - done + 16);
    x = rotate(x, 49n) * K0 + w[0];
    w[0] += v[0];
    v = mix32(length - done, v[0], v[1]);
  }
  x = hashPair(x, v[0]);
  y = hashPair(y, w[0]);
  return [cut(hashPair(x + v[1], w[1]) + y), hashPair(x + w[1], y + v[1])];
}

/** The 16 bytes that ClickHouse writes. It takes at least 8 bytes, as a block's header has. */
export function* cityHash128(bytes: Buffer): Sliced<Buffer> {
  const { length } = bytes;
  const first = bytes.readBigUInt64LE();
  const seed: Pair =
    length >= 16
      ? [first ^ K3, bytes.readBigUInt64LE(8)]
      : [first ^ (BigInt(length) * K0), bytes.readBigUInt64LE(length - 8) ^ K1];
  const rest = bytes.subarray(16);
  const [low, high] = rest.length < 128 ? hashShort(rest, seed) : yield* hashLong(rest, seed);
  const hash = Buffer.allocUnsafe(16);
  hash.writeBigUInt64LE(low);
  hash.writeBigUInt64LE(high, 8);
  return hash;
}
