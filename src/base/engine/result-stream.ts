import { Readable } from 'node:stream';
import type { Output } from './output.js';

class ResultBody extends Readable {
  /** Whether all of it is in its buffer, and was before anyone could read. */
  isWhole = false;
}

/** Takes a small result out of the stream that `streamResult` gave, since one buffer is much cheaper to send. */
export function unwrapIfWhole(body: Readable): Buffer | Readable {
  return body instanceof ResultBody && body.isWhole ? (body.read() ?? Buffer.alloc(0)) : body;
}

/**
 * Runs `produce`, and resolves with a stream of its output once that has ended or fills the stream's buffer. A failure before that
 * rejects; a later one destroys the stream. Destroying the stream calls `cancel`.
 */
export function streamResult(
  produce: (output: Output) => Promise<void>,
  cancel: () => void,
): Promise<Readable> {
  return new Promise((resolve, reject) => {
    let makeRoom: (() => void) | undefined;
    let hasStarted = false;
    const stream = new ResultBody({
      read: () => makeRoom?.(),
      destroy(error: Error | null, done: (error: Error | null) => void): void {
        cancel();
        done(error);
      },
    });
    // A reader that comes late still gets the error, from the stream's own record of it.
    stream.on('error', () => {});
    const output: Output = (piece) => {
      if (stream.push(piece)) return undefined;
      hasStarted = true;
      resolve(stream);
      return new Promise((resolveRoom) => {
        makeRoom = resolveRoom;
      });
    };
    produce(output).then(
      () => {
        stream.isWhole = !hasStarted;
        stream.push(null);
        resolve(stream);
      },
      (error: Error) => (hasStarted ? stream.destroy(error) : reject(error)),
    );
  });
}
