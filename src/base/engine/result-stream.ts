import { Readable } from 'node:stream';
import type { Output } from './output.js';

/**
 * Runs `produce`, and resolves with a stream of its output as soon as there is some. A failure before that
 * rejects; a later one destroys the stream. Destroying the stream calls `cancel`.
 */
export function streamResult(
  produce: (output: Output) => Promise<void>,
  cancel: () => void,
): Promise<Readable> {
  return new Promise((resolve, reject) => {
    let makeRoom: (() => void) | undefined;
    let hasStarted = false;
    const stream = new Readable({
      read: () => makeRoom?.(),
      destroy(error: Error | null, done: (error: Error | null) => void): void {
        cancel();
        done(error);
      },
    });
    // A reader that comes late still gets the error, from the stream's own record of it.
    stream.on('error', () => {});
    const output: Output = (piece) => {
      hasStarted = true;
      resolve(stream);
      if (stream.push(piece)) return undefined;
      return new Promise((resolveRoom) => {
        makeRoom = resolveRoom;
      });
    };
    produce(output).then(
      () => {
        stream.push(null);
        resolve(stream);
      },
      (error: Error) => (hasStarted ? stream.destroy(error) : reject(error)),
    );
  });
}
