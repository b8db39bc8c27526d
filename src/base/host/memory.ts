import { MessageChannel } from 'node:worker_threads';

/** Anything smaller may be Node's shared pool, and is not worth a call. */
const FREED_BYTES_MIN = 16 * 1024;

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees buffers now, and leaves them empty. V8 marks its whole heap for each 64 MB of buffers that it is left to find, which
 * stalls every request, and longer the more is stored. A buffer that is only a view of a larger one is left alone.
 */
export function free(buffers: readonly Uint8Array[]): void {
  const whole = buffers.filter(
    ({ length, buffer }) => length >= FREED_BYTES_MIN && length === buffer.byteLength,
  );
  if (whole.length === 0) return;
  try {
    // Node 20 has no ArrayBuffer.prototype.transfer.
    nowhere.postMessage(null, [...new Set(whole.map(({ buffer }) => buffer as ArrayBuffer))]);
  } catch {
    // What cannot be handed over is collected as usual.
  }
}
