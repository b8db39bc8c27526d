import { randomBytes } from 'node:crypto';
import {
  type FileHandle,
  link,
  mkdir,
  open,
  readdir,
  readFile,
  rename,
  rm,
  stat,
  statfs,
} from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf, unlessCode } from '../errors/tallyhouse-error.js';
import type { Disk, FileIdentity, Host, Lock, Space, WritableFile } from './host.js';
import { free } from './memory.js';
import { makePrivate } from './permissions.js';
import { isInPrivateTmp } from './private-tmp.js';
import { readRange } from './read-range.js';

const OWNER_ONLY = 0o600;
const OWNER_ONLY_DIRECTORY = 0o700;
const CHUNK_BYTES = 256 * 1024;

/** The system may take fewer bytes than it is offered; only the next call says why. */
async function writeFully(handle: FileHandle, data: readonly Uint8Array[], position: number): Promise<void> {
  let written = (await handle.writev([...data], position)).bytesWritten;
  if (written === data.reduce((sum, piece) => sum + piece.length, 0)) return;
  const whole = Buffer.concat(data);
  while (written < whole.length) {
    written += (await handle.write(whole, written, whole.length - written, position + written)).bytesWritten;
  }
}

async function openForWriting(path: string, mode: 'create' | 'existing'): Promise<WritableFile> {
  const handle = await open(path, mode === 'create' ? 'wx' : 'r+', OWNER_ONLY);
  return {
    write: (data, position) => writeFully(handle, data, position),
    truncate: (length) => handle.truncate(length),
    sync: () => handle.datasync(),
    close: () => handle.close(),
  };
}

async function write(path: string, data: Uint8Array | readonly Uint8Array[]): Promise<void> {
  const handle = await open(path, 'w', OWNER_ONLY);
  await writeFully(handle, data instanceof Uint8Array ? [data] : data, 0).finally(() => handle.close());
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

async function tryLockFile(path: string): Promise<Lock | undefined> {
  // Loaded here, so that a platform without it can still be told so, and can reach a server.
  const { tryLock } = await import('fs-native-extensions');
  const handle = await open(path, 'a', OWNER_ONLY);
  let locked = false;
  try {
    locked = tryLock(handle.fd);
  } finally {
    if (!locked) await handle.close();
  }
  return locked ? { release: () => handle.close() } : undefined;
}

async function sizeOf(path: string): Promise<number | undefined> {
  return (await stat(path).catch(unlessCode('ENOENT')))?.size;
}

async function identify(path: string): Promise<FileIdentity | undefined> {
  const found = await stat(path, { bigint: true }).catch(unlessCode('ENOENT', 'ENOTDIR'));
  return found && { machine: hostname(), device: String(found.dev), inode: String(found.ino) };
}

async function sizeOfTree(path: string): Promise<number> {
  try {
    const found = await stat(path);
    if (!found.isDirectory()) return found.size;
    let bytes = 0;
    for (const entry of await readdir(path, { withFileTypes: true }))
      if (!entry.isSymbolicLink()) bytes += await sizeOfTree(join(path, entry.name));
    return bytes;
  } catch (error) {
    // Files come and go meanwhile, and only root may read lost+found.
    if (['ENOENT', 'EACCES'].includes(codeOf(error) ?? '')) return 0;
    throw error;
  }
}

async function space(path: string): Promise<Space> {
  const { bavail, blocks, bsize } = await statfs(path);
  // Some filesystems have no size, and say 0.
  if (blocks === 0) return { freeBytes: Number.MAX_SAFE_INTEGER, totalBytes: Number.MAX_SAFE_INTEGER };
  return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
}

async function* readChunks(path: string): AsyncGenerator<Buffer> {
  const handle = await open(path, 'r');
  const chunk = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  try {
    for (;;) {
      const { bytesRead } = await handle.read(chunk, 0, CHUNK_BYTES, null);
      if (bytesRead === 0) return;
      yield chunk.subarray(0, bytesRead);
    }
  } finally {
    free([chunk]);
    await handle.close();
  }
}

let randomPool = Buffer.alloc(0);

/** A call for a few bytes costs as much as one for thousands, and each query makes several. */
function takeRandomBytes(length: number): Buffer {
  if (length > randomPool.length) randomPool = randomBytes(Math.max(length, 4096));
  const taken = Buffer.from(randomPool.subarray(0, length));
  randomPool = randomPool.fill(0, 0, length).subarray(length);
  return taken;
}

const disk: Disk = {
  open: openForWriting,
  write,
  read: (path) => readFile(path),
  readRange,
  readChunks,
  sizeOf,
  identify,
  sizeOfTree,
  space,
  isInPrivateTmp,
  list: (path) => readdir(path),
  makeDirectory: async (path) => void (await mkdir(path, { recursive: true, mode: OWNER_ONLY_DIRECTORY })),
  makePrivate,
  rename,
  link,
  remove: (path) => rm(path, { recursive: true, force: true, maxRetries: 3 }),
  syncFile: sync,
  syncDirectory: sync,
  tryLock: tryLockFile,
};

export const systemHost: Host = {
  disk,
  clock: {
    now: () => Date.now(),
    after(delayMs: number, action: () => void): () => void {
      const timer = setTimeout(action, delayMs);
      return () => clearTimeout(timer);
    },
    every(intervalMs: number, action: () => void): () => void {
      const timer = setInterval(action, intervalMs).unref();
      return () => clearInterval(timer);
    },
    micros: () => performance.now() * 1000,
    cpuMicros(): number {
      const { user, system } = process.cpuUsage();
      return user + system;
    },
  },
  random: { bytes: takeRandomBytes },
};
