import { execFile } from 'node:child_process';
import { constants, openSync, unlinkSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';

export interface Pipe {
  readonly reader: Socket;
  /**
   * For the child to inherit. The caller closes them. The engine's writes must block and the trailer's must not, so
   * each has the pipe open for itself.
   */
  readonly writerFds: readonly number[];
}

/**
 * Real pipes, which the engine can open as `/dev/fd/N`. Node's own "pipes" are sockets, which it cannot.
 * Their names are removed at once, so nothing is left to trip up a copy of the directory.
 */
export async function makePipes(directory: string, count: number): Promise<Pipe[]> {
  const paths = Array.from({ length: count }, (_, position) => join(directory, `pipe-${position}`));
  await promisify(execFile)('mkfifo', ['-m', '600', ...paths], {
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` },
  });
  return paths.map((path) => {
    const readerFd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writerFds = [openSync(path, constants.O_WRONLY), openSync(path, constants.O_WRONLY)];
    unlinkSync(path);
    return { reader: new Socket({ fd: readerFd, readable: true, writable: false }), writerFds };
  });
}
