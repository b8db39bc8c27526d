import { MessageChannel } from 'node:worker_threads';

/** Anything smaller may be Node's shared pool, and is not worth a call. */
const FREED_BYTES_MIN = 16 * 1024;

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees buffers now, and leaves them empty. Otherwise V8 runs a full collection for each 64 MB of garbage
 * buffers, which stalls every request, and for longer the larger the heap is. A view of part of a larger
 * buffer is left alone.
 */
export function free(buffers: readonly ArrayBufferView[]): void {
  const whole = buffers.filter(
    ({ byteLength, buffer }) => byteLength >= FREED_BYTES_MIN && byteLength === buffer.byteLength,
  );
  if (whole.length === 0) return;
  try {
    // Transferring a buffer to a closed port frees it. Node 20 has no ArrayBuffer.prototype.transfer.
    nowhere.postMessage(null, [...new Set(whole.map(({ buffer }) => buffer as ArrayBuffer))]);
  } catch {
    // What cannot be handed over is collected as usual.
  }
}
