import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { copyFile, FILES_AT_ONCE, isSame } from '../../base/host/copy-files.js';
import { makeDirectoryDurably, replaceDurably } from '../../base/host/durable-files.js';
import type { Disk } from '../../base/host/host.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import type { World } from '../backends.js';
import {
  CHECKPOINT_FILE,
  CHECKPOINT_JOURNAL_FILE,
  IDENTITY_FILE,
  isEmptyBut,
  LOG_DIRECTORY,
  lockDirectory,
  lockNewFile,
  MARKS_DIRECTORY,
  makeStorePrivate,
  RESTORING_FILE,
  requirePlainPath,
  writeIdentity,
} from '../disk/directory.js';
import { isIntact } from '../parts/checksum.js';
import { PARTS_DIRECTORY } from '../parts/part.js';
import type { BackupSummary, Verification, VerifyProblem } from '../results.js';
import type { RecordChange } from '../state/checkpoint.js';
import { gapRecords } from '../state/gaps.js';
import type { PlainKind } from '../state/record-kinds.js';
import { NO_RECORDS, type RecordTypes, withRecords } from '../state/records.js';
import {
  type Backup,
  damagedBackupFile,
  type Manifest,
  readBackup,
  summarizeBackup,
} from './backup-directory.js';

const FOLDERS = [PARTS_DIRECTORY, LOG_DIRECTORY, MARKS_DIRECTORY];

/** What was done after the backup is unknown, so tokens, sweeps and billing wait for an admin. */
function planGapRecords({ manifest, records }: Backup): RecordChange[] {
  const parseAll = <Kind extends PlainKind>(wanted: Kind): RecordTypes[Kind][] =>
    records.filter(([kind]) => kind === wanted).map(([, , json]) => JSON.parse(json as string));
  const put = { gaps: parseAll('gaps'), counters: parseAll('counters'), plans: parseAll('plans') };
  const because = 'the store was restored from a backup';
  const { gaps, schedules } = gapRecords(withRecords(NO_RECORDS, { put }), manifest.index, because);
  return [
    ...gaps.map((gap): RecordChange => ['gaps', gap.id, JSON.stringify(gap)]),
    ...schedules.map((schedule): RecordChange => ['schedules', schedule.id, JSON.stringify(schedule)]),
  ];
}

function listFiles({ manifest, parts }: Backup): Manifest['files'] {
  return [
    ...manifest.files,
    ...parts.map(({ key, bytes, crc32 }) => ({ key, bytes, crc32, restoreAs: key })),
  ];
}

/** Makes a new store of a backup. Until every file is copied and checked, the directory is no store. */
export async function restoreStore(world: World, from: string, root: string): Promise<BackupSummary> {
  const { disk } = world.host;
  requirePlainPath(root);
  const backup = await readBackup(disk, from);
  await makeDirectoryDurably(disk, root);
  const names = await disk.list(root);
  const isUnfinished = names.includes(RESTORING_FILE) && !names.includes(IDENTITY_FILE);
  if (!isUnfinished && !(await isEmptyBut(disk, root, [`${RESTORING_FILE}.draft`]))) {
    throw new TallyhouseError(
      'invalid-argument',
      `${root} is not empty. A restore makes a new store, and replaces nothing.`,
    );
  }
  const lock = await lockDirectory(disk, root);
  try {
    await makeStorePrivate(disk, root);
    await replaceDurably(disk, join(root, RESTORING_FILE), Buffer.alloc(0));
    await lockNewFile(lock, root, RESTORING_FILE);
    for (const name of [...FOLDERS, CHECKPOINT_FILE, CHECKPOINT_JOURNAL_FILE])
      await disk.remove(join(root, name));
    await copyFiles(disk, listFiles(backup), from, root);
    const checkpoints = world.backends.checkpoints(join(root, CHECKPOINT_FILE));
    // A restored store belongs to no cluster, even if the backup came from one.
    const records = backup.records.filter(([kind]) => kind !== 'leaders');
    await checkpoints.commit([...records, ...planGapRecords(backup)]).finally(() => checkpoints.close());
    await writeIdentity(disk, root, backup.manifest.storeId);
    await disk.remove(join(root, RESTORING_FILE));
    return summarizeBackup(backup.manifest);
  } finally {
    await lock.release();
  }
}

async function copyFiles(disk: Disk, files: Manifest['files'], from: string, root: string): Promise<void> {
  const folders = FOLDERS.filter((folder) => files.some(({ restoreAs }) => restoreAs.startsWith(folder)));
  for (const folder of folders) await makeDirectoryDurably(disk, join(root, folder));
  await forEachFewAtOnce(files, FILES_AT_ONCE, async (file) => {
    const source = join(from, file.key);
    const isThere = (await disk.sizeOf(source)) !== undefined;
    if (!isThere || !isSame(await copyFile(disk, source, join(root, file.restoreAs)), file)) {
      throw damagedBackupFile(from, file.key);
    }
  });
  for (const folder of folders) await disk.syncDirectory(join(root, folder));
}

/** Checks every file that a restore would copy. */
export async function verifyBackupFiles(disk: Disk, directory: string): Promise<Verification> {
  const backup = await readBackup(disk, directory);
  const files = listFiles(backup);
  const damaged = new Set<string>();
  await forEachFewAtOnce(files, FILES_AT_ONCE, async (file) => {
    if (!(await isIntact(disk, directory, file))) damaged.add(file.key);
  });
  const problems = files
    .filter(({ key }) => damaged.has(key))
    .map(({ key }): VerifyProblem => {
      const message = `${damagedBackupFile(directory, key).message} The next backup replaces it.`;
      return { kind: 'backup', message, file: key };
    });
  const { index, parts, rows } = backup.manifest;
  return { index, parts, rows, problems };
}
