import { pipeline } from 'node:stream/promises';
import { codeOf } from '../../base/errors/tallyhouse-error.js';

/** Prints as fast as standard output takes it. */
export async function printPieces(pieces: Iterable<string> | AsyncIterable<Buffer | string>): Promise<void> {
  try {
    await pipeline(pieces, process.stdout, { end: false });
  } catch (error) {
    // The reader, such as `head`, has seen enough.
    if (codeOf(error) !== 'EPIPE') throw error;
  }
}
