/**
 * Output is passed on in pieces of this size. So a smaller result arrives whole or fails, and never comes in
 * half.
 */
export const PIECE_BYTES = 1024 * 1024;

/** Receives a piece of a result. If it returns a promise, the engine is paused until that settles. */
export type Output = (piece: Buffer) => Promise<void> | undefined;
