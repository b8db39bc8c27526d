/**
 * Makes a damaged store whole by giving up what cannot be read. It deletes nothing: what it replaces goes into
 * `lost/`. If it is interrupted, the store opens as before, or refuses and needs it again.
 */

import { basename, dirname, join } from 'node:path';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { linkOrCopy, writeChunks } from '../../base/host/copy-files.js';
import { makeDirectoryDurably } from '../../base/host/durable-files.js';
import type { Disk } from '../../base/host/host.js';
import { dateOf } from '../../base/model/time.js';
import type { World } from '../backends.js';
import { readLink, requireNoMember } from '../bucket/bucket-link.js';
import { BucketOwner } from '../bucket/bucket-owner.js';
import { BucketParts } from '../bucket/bucket-parts.js';
import { openCheckedMarks } from '../dedup/dedup-index.js';
import {
  CHECKPOINT_FILE,
  claimDirectory,
  type DataDirectory,
  LOG_DIRECTORY,
  MARKS_DIRECTORY,
  upgradeIdentity,
} from '../disk/directory.js';
import { listSegments, segmentPath } from '../log/log-reader.js';
import { encodeSegment, newHeader } from '../log/segment.js';
import { type Part, SCRATCH_DIRECTORY } from '../parts/part.js';
import { LocalParts, type PartFiles } from '../parts/part-files.js';
import { loadCheckpoint } from '../recovery.js';
import { DEFAULT_SETTINGS } from '../settings.js';
import { applyEntry } from '../state/apply.js';
import { type Checkpoint, logNeededAfter } from '../state/checkpoint.js';
import type { LossEntry } from '../state/entry.js';
import { decodeEntry, encodeEntry } from '../state/entry-codec.js';
import { nameOfNamespace, type State } from '../state/state.js';
import { nameOrphanedSlots } from './salvage-columns.js';
import { salvageLog } from './salvage-log.js';
import { salvageMarks } from './salvage-marks.js';

/** Holds the new marks while the old ones and the log are replaced. */
const NEXT_MARKS_DIRECTORY = 'next-marks';

export interface SalvageResult {
  /** The indexes of log entries that could not be read. One that had rows is no loss if they were flushed. */
  readonly lostEntries: readonly number[];
  /** What the damaged parts held. */
  readonly lostRows: readonly { readonly namespace: string; readonly day: string; readonly rows: number }[];
  /** Whether the marks were made anew, so that lost rows can be sent again. No meter counts them twice. */
  readonly rebuiltMarks: boolean;
  /** Set if the marks were damaged too. Some keys, and ids whose rows are gone, are then forgotten. */
  readonly forgotMarks?: true;
  /** Where the damaged files now are. Absent if nothing was damaged. */
  readonly keptIn?: string;
}

export async function salvageStore(world: World, root: string): Promise<SalvageResult> {
  const directory = await claimDirectory(world.host, root, false);
  try {
    // A salvage that was killed may have left a log that looks whole, and is not durable yet.
    await world.host.disk.syncDirectory(join(root, LOG_DIRECTORY));
    const checkpoints = world.backends.checkpoints(join(root, CHECKPOINT_FILE));
    const checkpoint = await loadCheckpoint(checkpoints, directory.storeId).finally(() =>
      checkpoints.close(),
    );
    const link = await readLink(world.host.disk, root);
    requireNoMember(root, link);
    if (!link?.isMoved)
      return await salvage(world, directory, checkpoint, new LocalParts(world.host.disk, root));
    const objects = await world.backends.objects(link.url, DEFAULT_SETTINGS.objectRetryMsMax);
    const files = new BucketParts(world.host, root, objects, DEFAULT_SETTINGS);
    try {
      // At another endpoint, or from an older copy of the directory, sound parts would look lost.
      const owner = await BucketOwner.load(world.host, root, objects, link);
      await owner.takeTurn();
      return await salvage(world, directory, checkpoint, files);
    } finally {
      await files.close();
    }
  } finally {
    await directory.lock.release();
  }
}

async function salvage(
  world: World,
  directory: DataDirectory,
  checkpoint: Checkpoint,
  files: PartFiles,
): Promise<SalvageResult> {
  const { disk, clock, random } = world.host;
  const { root } = directory;
  const { entries, lostIndexes, wasDamaged } = await salvageLog(disk, directory, checkpoint, clock.now());
  let { state } = checkpoint;
  for (const [index, bytes] of entries)
    if (index > state.appliedIndex) state = applyEntry(state, decodeEntry(bytes));
  const damaged: Part[] = [];
  if (files instanceof BucketParts) await files.adoptCopies((key) => state.catalog.parts.get(key)?.file);
  for (const part of state.catalog.parts.values())
    if (!(await files.isIntact(part.file, 'whole'))) damaged.push(part);
  await adoptNextMarks(disk, root);
  const hasMarks = checkpoint.marks.marksIndex > 0 || (await disk.list(root)).includes(MARKS_DIRECTORY);
  const isLossless = !wasDamaged && damaged.length === 0;
  if (isLossless && (!hasMarks || (await areMarksSound(world, root, checkpoint, state)))) {
    return { lostEntries: [], lostRows: [], rebuiltMarks: false };
  }

  await upgradeIdentity(disk, directory);
  const lostSections = damaged.flatMap((part) => part.sections);
  const lostRows = lostSections.flatMap(({ namespaceId, slices }) =>
    slices.map(({ day, rows }) => ({
      namespace: nameOfNamespace(state, namespaceId),
      day: dateOf(day),
      rows,
    })),
  );
  if (damaged.length > 0) {
    const removed = damaged.flatMap(({ file, sections }) =>
      sections.map(({ namespaceId }) => [file.key, namespaceId] as const),
    );
    const loss: LossEntry = { kind: 'loss', time: clock.now(), definitions: [], removed };
    state = applyEntry(state, loss);
    entries.set(state.appliedIndex, encodeEntry(loss));
  }
  const definitions = lostIndexes.length > 0 ? nameOrphanedSlots(state, entries) : [];
  if (definitions.length > 0) {
    const loss: LossEntry = { kind: 'loss', time: clock.now(), definitions, removed: [] };
    state = applyEntry(state, loss);
    entries.set(state.appliedIndex, encodeEntry(loss));
  }
  const stamp = new Date(clock.now()).toISOString().replace(/[-:]|\.\d+/g, '');
  const keptIn = join(root, 'lost', `${stamp}-${random.bytes(2).toString('hex')}`);
  await makeDirectoryDurably(disk, keptIn);
  const newMarks = hasMarks
    ? await salvageMarks(world, root, files, { state, entries, lostIndexes, lostSections })
    : undefined;
  const nextMarks = join(root, NEXT_MARKS_DIRECTORY);
  if (newMarks !== undefined) await renameDurably(disk, newMarks.path, nextMarks);
  // The old marks are moved away before the log is replaced, and the new ones moved in after. So no crash leaves a mark without its row.
  if ((await disk.list(root)).includes(MARKS_DIRECTORY))
    await moveDurably(disk, join(root, MARKS_DIRECTORY), keptIn);
  if (!isLossless)
    await replaceLog(world, directory, logNeededAfter(checkpoint) + 1, entries, damaged, keptIn);
  if (newMarks !== undefined) await renameDurably(disk, nextMarks, join(root, MARKS_DIRECTORY));
  const forgotMarks = newMarks?.forgotSome || undefined;
  return { lostEntries: lostIndexes, lostRows, rebuiltMarks: hasMarks, forgotMarks, keptIn };
}

/** If an interrupted salvage had moved the old marks away, only its new ones know which lost rows were billed. */
async function adoptNextMarks(disk: Disk, root: string): Promise<void> {
  const names = await disk.list(root);
  if (!names.includes(NEXT_MARKS_DIRECTORY)) return;
  const nextMarks = join(root, NEXT_MARKS_DIRECTORY);
  if (names.includes(MARKS_DIRECTORY)) await disk.remove(nextMarks);
  else await renameDurably(disk, nextMarks, join(root, MARKS_DIRECTORY));
}

function moveDurably(disk: Disk, path: string, into: string): Promise<void> {
  return renameDurably(disk, path, join(into, basename(path)));
}

async function renameDurably(disk: Disk, from: string, to: string): Promise<void> {
  await disk.rename(from, to);
  for (const directory of new Set([dirname(to), dirname(from)])) await disk.syncDirectory(directory);
}

async function areMarksSound(
  { host, backends }: World,
  root: string,
  { marks }: Checkpoint,
  state: State,
): Promise<boolean> {
  try {
    const place = { host, directory: join(root, MARKS_DIRECTORY), openStore: backends.openMarks };
    const store = await openCheckedMarks(place, marks, state.appliedIndex);
    await store.check().finally(() => store.close());
    return true;
  } catch (error) {
    if (hasType(error, 'damaged')) return false;
    throw error;
  }
}

/** The new log is one file. A crash before the old files are gone leaves an overlap, so the store asks for a salvage again. */
async function replaceLog(
  { host: { disk, random } }: World,
  { root, storeId }: DataDirectory,
  firstIndex: number,
  entries: Map<number, Buffer>,
  damaged: readonly Part[],
  keptIn: string,
): Promise<void> {
  const directory = join(root, LOG_DIRECTORY);
  const oldPaths = (await listSegments(disk, directory)).map((first) => segmentPath(directory, first));
  for (const path of [...oldPaths, ...damaged.map(({ file }) => join(root, file.key))]) {
    if ((await disk.sizeOf(path)) !== undefined) await linkOrCopy(disk, path, join(keptIn, basename(path)));
  }
  await disk.syncDirectory(keptIn);
  const newPath = segmentPath(directory, firstIndex);
  const draft = join(root, SCRATCH_DIRECTORY, basename(newPath));
  const header = newHeader(random, storeId, firstIndex);
  await writeChunks(disk, draft, encodeSegment(header, entries));
  await moveDurably(disk, draft, directory);
  for (const path of oldPaths) if (path !== newPath) await disk.remove(path);
  await disk.syncDirectory(directory);
}
