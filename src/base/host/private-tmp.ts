import { readFile, realpath } from 'node:fs/promises';
import { unlessCode } from '../errors/tallyhouse-error.js';

/** For `PrivateTmp`, systemd mounts folders such as `/tmp/systemd-private-<boot>-<unit>-<random>/tmp`. */
const PRIVATE_SOURCE = /\/systemd-private-[^/]+\/tmp(\/|$)/;

/** Whether an existing path lies on such a mount. Only Linux has them. */
export async function isInPrivateTmp(path: string): Promise<boolean> {
  const table = await readFile('/proc/self/mountinfo', 'utf8').catch(unlessCode('ENOENT', 'EACCES'));
  if (table === undefined) return false;
  const folder = `${await realpath(path)}/`;
  // A line's fourth field is the folder that is mounted, and its fifth is where. A later mount covers earlier ones.
  const mounts = table.split('\n').map((line) => line.split(' ').slice(3, 5).map(unescapeOctal));
  const [source = ''] = mounts.findLast(([, place]) => folder.startsWith(`${place}/`)) ?? [];
  return PRIVATE_SOURCE.test(source);
}

/** The table writes a space as `\040`. */
function unescapeOctal(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, digits: string) =>
    String.fromCharCode(Number.parseInt(digits, 8)),
  );
}
