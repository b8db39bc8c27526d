import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { makeDirectoryDurably, readIfPresent, replaceDurably } from '../../base/host/durable-files.js';
import type { Disk, Host } from '../../base/host/host.js';
import { OWNER_FILE } from '../backup/backup-directory.js';
import { PARTS_DIRECTORY, SCRATCH_DIRECTORY } from '../parts/part.js';
import { DirectoryLock, LOCK_FILE } from './directory-lock.js';

export { LOCK_FILE };

const FORMAT_VERSION = 2;
const OLDEST_FORMAT_VERSION = 1;
export const IDENTITY_FILE = 'store.json';
export const LOG_DIRECTORY = 'log';
export const MARKS_DIRECTORY = 'marks';
export const CHECKPOINT_FILE = 'state.sqlite';
export const CHECKPOINT_JOURNAL_FILE = `${CHECKPOINT_FILE}-journal`;
export const RESERVE_FILE = 'reserve';
/** There while a restore is under way. */
export const RESTORING_FILE = 'restoring';
export const STORE_ENTRY_NAMES = [
  LOG_DIRECTORY,
  PARTS_DIRECTORY,
  SCRATCH_DIRECTORY,
  MARKS_DIRECTORY,
  CHECKPOINT_FILE,
  RESERVE_FILE,
];

export interface DataDirectory {
  /** Absolute. */
  readonly root: string;
  readonly storeId: string;
  readonly lock: DirectoryLock;
}

export function requirePlainPath(root: string): void {
  if (!/[*?{}]/.test(root)) return;
  const reason = 'the SQL engine would read *, ?, { and } as a pattern';
  throw new TallyhouseError('invalid-argument', `The data directory cannot be ${root}: ${reason}.`);
}

/** The root of a new filesystem counts as empty. */
export async function isEmptyBut(disk: Disk, directory: string, names: readonly string[]): Promise<boolean> {
  return (await disk.list(directory)).every((name) => [LOCK_FILE, 'lost+found', ...names].includes(name));
}

/** The rest of what a store may keep in its directory. */
const FURTHER_NAMES = [
  IDENTITY_FILE,
  CHECKPOINT_JOURNAL_FILE,
  RESTORING_FILE,
  'admin-token',
  'bucket.json',
  'demo',
  'footers',
  'joining',
  'led-term',
  'lost',
  'next-marks',
  'owner.json',
];

/** Leaves these entries to their owner alone, and the directory too, unless it also holds something else. */
export async function makeDirectoryPrivate(
  disk: Disk,
  directory: string,
  names: readonly string[],
): Promise<void> {
  const known = [LOCK_FILE, ...names, ...names.map((name) => `${name}.draft`)];
  const present = await disk.list(directory);
  for (const name of present) if (known.includes(name)) await disk.makePrivate(join(directory, name));
  if (present.every((name) => known.includes(name) || name === 'lost+found'))
    await disk.makePrivate(directory);
}

export function makeStorePrivate(disk: Disk, root: string): Promise<void> {
  return makeDirectoryPrivate(disk, root, [...STORE_ENTRY_NAMES, ...FURTHER_NAMES]);
}

function inUseError(root: string): TallyhouseError {
  return new TallyhouseError('locked', `${root} is in use by another Tallyhouse.`);
}

/** Locks a store, or a directory that is becoming one. */
export async function lockDirectory(disk: Disk, root: string): Promise<DirectoryLock> {
  const lock = await DirectoryLock.take(disk, root, [IDENTITY_FILE, RESTORING_FILE]);
  if (lock === undefined) throw inUseError(root);
  return lock;
}

/** Must follow each write of the identity file or of `restoring`, since a file that is replaced loses its lock. */
export async function lockNewFile(lock: DirectoryLock, root: string, name: string): Promise<void> {
  if (!(await lock.tryAdd(name))) throw inUseError(root);
}

/** Locks a data directory and readies its folders. With `mayCreate`, a new one becomes an empty store. */
export async function claimDirectory(host: Host, root: string, mayCreate: boolean): Promise<DataDirectory> {
  const { disk } = host;
  requirePlainPath(root);
  if ((await readIfPresent(disk, join(root, IDENTITY_FILE))) === undefined) {
    if ((await disk.sizeOf(join(root, OWNER_FILE))) !== undefined) {
      throw new TallyhouseError(
        'invalid-argument',
        `${root} is a backup. Make a store of it with "tallyhouse restore".`,
      );
    }
    if ((await disk.sizeOf(join(root, RESTORING_FILE))) !== undefined) {
      throw new TallyhouseError(
        'invalid-argument',
        `${root} holds a restore that did not finish. Run it again.`,
      );
    }
    if (!mayCreate) throw new TallyhouseError('not-found', `There is no store in ${root}.`);
  }
  await makeDirectoryDurably(disk, root);
  const lock = await lockDirectory(disk, root);
  try {
    const storeId = (await readStoreId(host, root)) ?? (await createIdentity(host, root, lock));
    await makeStorePrivate(disk, root);
    for (const name of [LOG_DIRECTORY, PARTS_DIRECTORY, SCRATCH_DIRECTORY])
      await disk.makeDirectory(join(root, name));
    // The folder itself stays, since a full disk might not give it back.
    const scratch = join(root, SCRATCH_DIRECTORY);
    for (const name of await disk.list(scratch)) await disk.remove(join(scratch, name));
    // Also when they were there: a killed process may have made them without syncing.
    await disk.syncDirectory(root);
    return { root, storeId, lock };
  } catch (error) {
    await lock.release();
    throw error;
  }
}

async function readStoreId(host: Host, root: string): Promise<string | undefined> {
  const path = join(root, IDENTITY_FILE);
  const file = await readIfPresent(host.disk, path);
  if (file === undefined) return undefined;
  const { format, id } = parseIdentity(file.toString());
  if (typeof format === 'number' && format > FORMAT_VERSION) {
    const message = `${root} has format ${format}, and this Tallyhouse reads format ${FORMAT_VERSION}.`;
    throw new TallyhouseError('unsupported-format', `${message} Use a newer Tallyhouse.`);
  }
  const isKnown = format === FORMAT_VERSION || format === OLDEST_FORMAT_VERSION;
  if (isKnown && typeof id === 'string' && /^[\da-f]{32}$/.test(id)) return id;
  throw new TallyhouseError('damaged', `${path} is damaged, or is not Tallyhouse's.`);
}

function parseIdentity(text: string): { format?: unknown; id?: unknown } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

async function createIdentity(host: Host, root: string, lock: DirectoryLock): Promise<string> {
  // The store empties and prunes these, so they must not be somebody else's.
  const taken = (await host.disk.list(root)).find((name) => STORE_ENTRY_NAMES.includes(name));
  if (taken !== undefined) {
    const message = `${root} has "${taken}" but no ${IDENTITY_FILE}. For a new store, choose an empty directory.`;
    throw new TallyhouseError('invalid-argument', message);
  }
  const id = host.random.bytes(16).toString('hex');
  await writeIdentity(host.disk, root, id);
  await lockNewFile(lock, root, IDENTITY_FILE);
  return id;
}

/** Raises the format version, so that an older Tallyhouse refuses the directory. Call it before writing anything new. */
export async function upgradeIdentity(disk: Disk, { root, storeId, lock }: DataDirectory): Promise<void> {
  const { format } = parseIdentity(String(await disk.read(join(root, IDENTITY_FILE))));
  if (format === FORMAT_VERSION) return;
  await writeIdentity(disk, root, storeId);
  await lockNewFile(lock, root, IDENTITY_FILE);
}

/** This makes the directory a store. */
export function writeIdentity(disk: Disk, root: string, id: string): Promise<void> {
  return replaceDurably(
    disk,
    join(root, IDENTITY_FILE),
    Buffer.from(`${JSON.stringify({ format: FORMAT_VERSION, id })}\n`),
  );
}
