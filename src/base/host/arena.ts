import { free } from './memory.js';

/** The first chunk has just the bytes asked for, and each further one doubles, up to this. */
const CHUNK_BYTES_MAX = 4 * 1024 * 1024;

/** Gives out many small buffers that all end together, so that they can be freed by hand. */
export class Arena {
  readonly #chunks: Buffer[] = [];
  #usedBytes = 0;

  /** The bytes are not zeroed. */
  allocate(bytes: number): Buffer {
    let chunk = this.#chunks.at(-1);
    if (chunk === undefined || this.#usedBytes + bytes > chunk.length) {
      chunk = Buffer.allocUnsafe(Math.max(bytes, Math.min(2 * (chunk?.length ?? 0), CHUNK_BYTES_MAX)));
      this.#chunks.push(chunk);
      this.#usedBytes = 0;
    }
    this.#usedBytes += bytes;
    return chunk.subarray(this.#usedBytes - bytes, this.#usedBytes);
  }

  free(): void {
    free(this.#chunks.splice(0));
  }
}
