/**
 * Arrow's reader believes the counts in a body's metadata, so one wrong byte can make it loop two billion times.
 * Every step of such a loop looks up a field of a flatbuffer, and there the steps are counted.
 */
import { createRequire } from 'node:module';

const STEPS_PER_BYTE = 4;
const STEPS_MAX = 20_000_000;

const require = createRequire(import.meta.url);
const { prototype } = createRequire(require.resolve('apache-arrow'))('flatbuffers').ByteBuffer;

/** Runs `read`, which fails once it has looked up more fields than a body of this size can have. */
export function withBoundedMetadata<T>(bytes: number, read: () => T): T {
  const lookUp = prototype.__offset;
  let stepsLeft = Math.min(STEPS_PER_BYTE * bytes, STEPS_MAX);
  prototype.__offset = function counted(this: unknown, table: number, field: number): number {
    if (stepsLeft-- === 0) throw new Error('its metadata lists more than it holds');
    return lookUp.call(this, table, field);
  };
  try {
    return read();
  } finally {
    prototype.__offset = lookUp;
  }
}
