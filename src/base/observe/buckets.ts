/**
 * The buckets of a latency histogram. Each power of two is split into 64, so a bucket's middle is within 0.8%
 * of every value in it. A bucket's number is the exponent and the first six bits of the value as a 32-bit
 * float.
 */

const FLOAT = new Float32Array(1);
const BITS = new Int32Array(FLOAT.buffer);
const DROPPED_BITS = 17;
const PER_OCTAVE = 64;
/** From a nanosecond to three days. What lies beyond falls into the first or the last. */
const FIRST = (127 - 10) * PER_OCTAVE;
export const BUCKETS: number = 48 * PER_OCTAVE;

export function bucketOf(micros: number): number {
  FLOAT[0] = micros;
  const bucket = ((BITS[0] as number) >> DROPPED_BITS) - FIRST;
  return bucket < 0 ? 0 : bucket < BUCKETS ? bucket : BUCKETS - 1;
}

export function startOf(bucket: number): number {
  BITS[0] = (bucket + FIRST) << DROPPED_BITS;
  return bucket === 0 ? 0 : (FLOAT[0] as number);
}

export function middleOf(bucket: number): number {
  return (startOf(bucket) + startOf(bucket + 1)) / 2;
}
