import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { onTestFinished } from 'vitest';
import { tempDirectory } from './store.js';

/** A mount that needs no root, and that only the processes of the test can see. */
const mounting = (path, mib, then) => [
  ...['unshare', '--map-root-user', '--mount', 'sh', '-c'],
  ...[`mount -t tmpfs -o size=${mib}m none "$0" && ${then}`, path],
];

export const MOUNT_PROBE = mounting(tmpdir(), 1, 'true');

/** A real filesystem at `path`, for programs that are started through `launcher`. */
export async function smallDisk(mib) {
  const path = tempDirectory();
  const [program, ...args] = mounting(path, mib, 'echo && exec cat');
  const holder = spawn(program, args);
  onTestFinished(() => void holder.kill());
  await once(holder.stdout, 'data');
  const seenHere = `/proc/${holder.pid}/root${path}`;
  const freeBytes = () => statfsSync(seenHere).bavail * statfsSync(seenHere).bsize;
  return {
    path,
    seenHere,
    launcher: ['nsenter', '--target', String(holder.pid), '--user', '--mount', '--preserve-credentials'],
    freeBytes,
    /** Somebody else takes all that is left. */
    fill() {
      try {
        writeFileSync(`${seenHere}/filler`, Buffer.alloc(mib * 2 ** 20), { flag: 'a' });
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    unfill: () => rmSync(`${seenHere}/filler`),
  };
}
