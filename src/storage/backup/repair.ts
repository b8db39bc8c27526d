import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { copyFile, isSame, type Measure } from '../../base/host/copy-files.js';
import { type StoreWith, withSnapshot } from '../interfaces.js';
import { checkParts } from '../parts/damage.js';
import { PARTS_DIRECTORY, type Part, recordOfPart, SCRATCH_DIRECTORY } from '../parts/part.js';
import type { RepairResult } from '../results.js';
import { readBackup } from './backup-directory.js';

/** Copies are matched by content, since a part that was repaired before has another key than its copy. */
const contentOf = ({ bytes, crc32 }: Measure): string => `${bytes} ${crc32}`;

/** Checks every part, and replaces the damaged ones by their copies in a backup. No merge may run meanwhile. */
export async function repairParts(
  store: StoreWith<'env' | 'metastore' | 'parts'>,
  from: string,
): Promise<RepairResult> {
  const backup = await readBackup(store.env.host.disk, from);
  if (backup.manifest.storeId !== store.env.storeId) {
    throw new TallyhouseError('invalid-argument', `${from} holds a backup of another store.`);
  }
  const copies = new Map(backup.parts.map((part) => [contentOf(part), join(from, part.key)]));
  return withSnapshot(store.metastore, async ({ state }) => {
    const { parts } = state.catalog;
    const files = [...parts.values()].map((part) => part.file);
    const repaired: string[] = [];
    const unrepaired: string[] = [];
    for (const key of await checkParts(store, state, files, 'whole')) {
      const part = parts.get(key) as Part;
      const copy = copies.get(contentOf(part.file));
      if (copy !== undefined && (await replace(store, part, copy))) repaired.push(key);
      else unrepaired.push(key);
    }
    return { repaired, unrepaired };
  });
}

/** The copy gets a new key, since the engine remembers what it has read at a path. */
async function replace(
  store: StoreWith<'env' | 'metastore' | 'parts'>,
  part: Part,
  copy: string,
): Promise<boolean> {
  const { host, root, instruments, signal } = store.env;
  const { files } = store.parts;
  const { disk } = host;
  if ((await disk.sizeOf(copy)) === undefined) return false;
  const name = `${host.random.bytes(12).toString('hex')}-0.parquet`;
  const draft = join(root, SCRATCH_DIRECTORY, name);
  const key = `${PARTS_DIRECTORY}/${name}`;
  try {
    if (!isSame(await copyFile(disk, copy, draft), part.file)) return false;
    await disk.rename(draft, join(root, key));
  } finally {
    await disk.remove(draft);
  }
  await disk.syncDirectory(join(root, PARTS_DIRECTORY));
  await files
    .publish([{ ...part.file, key }], { job: 'merge', instruments, signal })
    .catch(async (error: unknown) => {
      await files.discard([key]);
      throw error;
    });
  await store.metastore.commitEdit({
    kind: 'merge',
    time: host.clock.now(),
    removed: part.sections.map(({ namespaceId }) => [part.file.key, namespaceId]),
    parts: [{ ...recordOfPart(part), key }],
  });
  return true;
}
