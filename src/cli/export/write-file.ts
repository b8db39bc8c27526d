import { createWriteStream, rmSync } from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { codeOf, messageOf } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';

/** The file gets its name only once it is whole and synced, since its rows may be deleted next. `.gz` is gzipped. */
export async function writeWholeFile(path: string, content: AsyncIterable<Buffer | string>): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  const discard = (): void => rmSync(partial, { force: true });
  process.once('exit', discard);
  try {
    const file = createWriteStream(partial, { flags: 'wx', flush: true });
    await (/\.gz$/i.test(path) ? pipeline(content, createGzip(), file) : pipeline(content, file));
    await rename(partial, path);
    const directory = await open(dirname(path));
    await directory.sync().finally(() => directory.close());
  } catch (error) {
    throw codeOf(error) === undefined
      ? error
      : refusal(`Cannot write ${printable(path)}: ${messageOf(error)}.`);
  } finally {
    process.off('exit', discard);
    discard();
  }
}
