/** A backup is the store at one index: the state, its parts, the log that the head needs, and the marks. */

import { basename, isAbsolute, join, relative, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  codeOf,
  hasType,
  isDiskFull,
  messageOf,
  TallyhouseError,
} from '../../base/errors/tallyhouse-error.js';
import {
  copyFile,
  FILES_AT_ONCE,
  isSame,
  measureFile,
  tryLink,
  writeChunks,
} from '../../base/host/copy-files.js';
import { makeDirectoryDurably, readIfPresent, replaceDurably } from '../../base/host/durable-files.js';
import type { Disk, Lock } from '../../base/host/host.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { RUN_SUFFIX } from '../dedup/runs/run-format.js';
import { isEmptyBut, LOG_DIRECTORY, MARKS_DIRECTORY, makeDirectoryPrivate } from '../disk/directory.js';
import { DirectoryLock } from '../disk/directory-lock.js';
import { type Environment, type Snapshot, type StoreWith, withSnapshot } from '../interfaces.js';
import { segmentPath } from '../log/log-reader.js';
import { encodeSegment, newHeader } from '../log/segment.js';
import { isIntact } from '../parts/checksum.js';
import { checkParts } from '../parts/damage.js';
import { PARTS_DIRECTORY, type PartFile, SCRATCH_DIRECTORY } from '../parts/part.js';
import { withPinnedFiles } from '../parts/part-files.js';
import type { BackupResult } from '../results.js';
import { tenantParts } from '../state/catalog.js';
import { listRecords, logNeededAfter, type MarksProgress } from '../state/checkpoint.js';
import { emptyMap } from '../state/sorted-map.js';
import type { State } from '../state/state.js';
import { totalRows } from '../usage.js';
import {
  type BackupFile,
  encodeRecords,
  FILES_DIRECTORY,
  MANIFEST_FILE,
  type Manifest,
  OWNER_FILE,
  readManifest,
  summarizeBackup,
  writeManifest,
} from './backup-directory.js';

export type BackupSource = StoreWith<'env' | 'metastore' | 'parts' | 'marks' | 'log'>;

export interface BackupOptions {
  /** Makes hard links in place of copies, where it can. That is quick, but a link shares any damage with the store. */
  readonly link?: boolean;
  /** Makes real copies, which is the default. */
  readonly copy?: boolean;
}

/** Nothing waits for a backup. It pins a snapshot and the log, as any reader might. */
export async function backUp(
  store: BackupSource,
  directory: string,
  options: BackupOptions,
): Promise<BackupResult> {
  const way = relative(store.env.root, directory);
  if (way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)) {
    throw new TallyhouseError('invalid-argument', 'A backup cannot be inside the data directory.');
  }
  if (options.link && options.copy)
    throw new TallyhouseError('invalid-argument', 'A backup makes either links or copies. Ask for one.');
  const releaseLog = store.log.pin();
  let lock: Lock | undefined;
  try {
    lock = await claim(store.env, directory);
    return await new BackupRun(store, directory, options).run();
  } catch (error) {
    if (error instanceof TallyhouseError || codeOf(error) === undefined) throw error;
    const message = `The backup to ${directory} failed: ${messageOf(error)}. An earlier backup there is still whole.`;
    throw new TallyhouseError(isDiskFull(error) ? 'disk-full' : 'unavailable', message);
  } finally {
    releaseLog();
    await lock?.release();
  }
}

/** Backs up into an empty scratch directory, for a store whose parts are safe in a bucket. */
export async function backUpWithoutParts(store: BackupSource, directory: string): Promise<void> {
  await writeOwner(store.env.host.disk, directory, store.env.storeId);
  const releaseLog = store.log.pin();
  await new BackupRun(store, directory, { link: true }, false).run().finally(releaseLog);
}

/** A backup deletes what it does not need, so the directory must be nobody else's. */
async function claim({ host, storeId }: Environment, directory: string): Promise<Lock> {
  const { disk } = host;
  await makeDirectoryDurably(disk, directory);
  if (await disk.isInPrivateTmp(directory)) {
    const message = `${directory} is in this service's private temporary folder, which systemd deletes when the service stops.`;
    throw new TallyhouseError(
      'invalid-argument',
      `${message} Back up to a directory outside /tmp and /var/tmp.`,
    );
  }
  const owner = (await readIfPresent(disk, join(directory, OWNER_FILE)))?.toString().trim();
  const isUsable =
    owner === undefined ? await isEmptyBut(disk, directory, [`${OWNER_FILE}.draft`]) : owner === storeId;
  if (!isUsable) {
    const holds = owner === undefined ? 'is not empty' : 'holds a backup of another store';
    const message = `${directory} ${holds}. Choose an empty directory, or an earlier backup of this store.`;
    throw new TallyhouseError('invalid-argument', message);
  }
  await makeDirectoryPrivate(disk, directory, [OWNER_FILE, MANIFEST_FILE, PARTS_DIRECTORY, FILES_DIRECTORY]);
  const lock = await DirectoryLock.take(disk, directory, [OWNER_FILE]);
  try {
    if (lock === undefined) throw busyError(directory);
    await writeOwner(disk, directory, storeId);
    if (!(await lock.tryAdd(OWNER_FILE))) throw busyError(directory);
    return lock;
  } catch (error) {
    await lock?.release();
    throw error;
  }
}

function busyError(directory: string): TallyhouseError {
  return new TallyhouseError('conflict', `Another backup is writing to ${directory}.`);
}

function writeOwner(disk: Disk, directory: string, storeId: string): Promise<void> {
  return replaceDurably(disk, join(directory, OWNER_FILE), Buffer.from(`${storeId}\n`));
}

class BackupRun {
  readonly #store: BackupSource;
  readonly #disk: Disk;
  readonly #directory: string;
  readonly #name: string;
  readonly #counts = { linked: 0, copied: 0, kept: 0 };
  /** A file gets its name only once it is synced, so one that is there is durable. */
  readonly #present = new Set<string>();
  readonly #needed = new Set<string>();
  readonly #hasParts: boolean;
  readonly #wantsLinks: boolean;
  /** Until the first link has failed. */
  #mayLink: boolean;

  constructor(store: BackupSource, directory: string, { link = false }: BackupOptions, hasParts = true) {
    this.#hasParts = hasParts;
    this.#store = store;
    this.#disk = store.env.host.disk;
    this.#directory = directory;
    this.#name = store.env.host.random.bytes(8).toString('hex');
    this.#wantsLinks = link;
    this.#mayLink = link;
  }

  async run(): Promise<BackupResult> {
    const disk = this.#disk;
    const directory = this.#directory;
    const { marks } = this.#store;
    const folders = [PARTS_DIRECTORY, FILES_DIRECTORY];
    await withSnapshot(this.#store.metastore, ({ state }) => this.#requireNotNewer(state));
    for (const folder of folders) {
      await makeDirectoryDurably(disk, join(directory, folder));
      for (const name of await disk.list(join(directory, folder))) this.#present.add(`${folder}/${name}`);
    }
    // Copy the marks before taking the snapshot. Newer marks would refuse, as duplicates, rows that the backup lacks.
    const marksProgress = marks.durable;
    const marksFiles = marksProgress.marksIndex > 0 ? await this.#addMarks() : [];
    const manifest = await withSnapshot(this.#store.metastore, (snapshot) =>
      this.#addSnapshot(snapshot, marksProgress, marksFiles),
    );
    for (const folder of folders) await disk.syncDirectory(join(directory, folder));
    await writeManifest(disk, directory, manifest);
    const unneeded = [...this.#present].filter((key) => !this.#needed.has(key));
    await forEachFewAtOnce(unneeded, FILES_AT_ONCE, (key) => disk.remove(join(directory, key)));
    return { ...summarizeBackup(manifest), ...this.#counts };
  }

  async #requireNotNewer({ appliedIndex }: State): Promise<void> {
    const earlier = await readManifest(this.#disk, this.#directory).catch((error: unknown) => {
      if (!hasType(error, 'not-found') && !hasType(error, 'damaged')) throw error;
    });
    if (earlier === undefined || earlier.index <= appliedIndex) return;
    const message = `The backup in ${this.#directory} has entry ${earlier.index}, and this store ends at ${appliedIndex}.`;
    throw new TallyhouseError(
      'conflict',
      `${message} Replacing it would lose data; choose another directory.`,
    );
  }

  async #addMarks(): Promise<Manifest['files']> {
    const { root } = this.#store.env;
    const { marks } = this.#store;
    const staged = join(root, SCRATCH_DIRECTORY, this.#name);
    const files: Manifest['files'][number][] = [];
    try {
      await this.#disk.makeDirectory(staged);
      for (const name of await marks.copyTo(staged)) {
        const measure = await measureFile(this.#disk, join(staged, name));
        // RocksDB in a restored store reuses file names for other bytes, so the key includes the checksum.
        const file = {
          key: `${FILES_DIRECTORY}/${measure.crc32.toString(16)}-${measure.bytes}-${name}`,
          ...measure,
        };
        // Only the sorted files were ever synced, and a link is no more durable than its file.
        const source = join(staged, name);
        const isSorted = name.endsWith('.sst') || name.endsWith(RUN_SUFFIX);
        const isAdded = (await this.#keep(source, file)) || (await this.#add(source, file, isSorted));
        if (!isAdded)
          throw new TallyhouseError('damaged', `The file ${name} of the marks changed as it was read.`);
        files.push({ ...file, restoreAs: `${MARKS_DIRECTORY}/${name}` });
      }
      return files;
    } finally {
      await this.#disk.remove(staged);
    }
  }

  async #addSnapshot(
    snapshot: Snapshot,
    marks: MarksProgress,
    marksFiles: Manifest['files'],
  ): Promise<Manifest> {
    const { host, storeId } = this.#store.env;
    const { log } = this.#store;
    const createdAt = new Date(host.clock.now()).toISOString();
    // Every part that gets into a backup is sound.
    const damagedParts = this.#hasParts ? emptyMap<string, true>() : snapshot.state.damagedParts;
    const checkpoint = { state: { ...snapshot.state, damagedParts }, marks };
    const { appliedIndex: index, catalog } = checkpoint.state;
    const firstIndex = logNeededAfter(checkpoint) + 1;
    const header = newHeader(host.random, storeId, firstIndex);
    const entries = await this.#write('log', encodeSegment(header, log.read(firstIndex, index)));
    const state = await this.#write('state', encodeRecords(listRecords(checkpoint, storeId)));
    if (this.#hasParts)
      await forEachFewAtOnce([...catalog.parts.values()], FILES_AT_ONCE, ({ file }) =>
        this.#addPart(snapshot.state, file),
      );
    const files = [
      { ...entries, restoreAs: `${LOG_DIRECTORY}/${basename(segmentPath('', firstIndex))}` },
      ...marksFiles,
    ];
    const bytes = [state, ...files].reduce((sum, file) => sum + file.bytes, catalog.bytes);
    return {
      storeId,
      index,
      createdAt,
      rows: totalRows(snapshot),
      parts: tenantParts(catalog),
      bytes,
      state,
      files,
    };
  }

  async #addPart(state: State, file: PartFile): Promise<void> {
    const { root, signal } = this.#store.env;
    const { files, bucket } = this.#store.parts;
    if (await this.#keep(join(root, file.key), file)) return;
    const isAdded = await withPinnedFiles(files, [file], async (pin) => {
      // A copy in the cache may be bad where its object is not.
      if (bucket?.cache.has(file.key)) await files.isIntact(file, 'read', signal);
      await pin.fetch(signal);
      return this.#add(join(root, file.key), file, true);
    });
    if (isAdded) return;
    await checkParts(this.#store, state, [file], 'whole');
    const advice = 'Run "tallyhouse verify" to see what can be done. An earlier backup there is as it was.';
    throw new TallyhouseError('damaged', `The backup failed: ${file.key} is damaged in the store. ${advice}`);
  }

  async #write(kind: string, chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<BackupFile> {
    const key = `${FILES_DIRECTORY}/${this.#name}-${kind}`;
    return { key, ...(await writeChunks(this.#disk, join(this.#directory, key), chunks)) };
  }

  /** Whether an earlier backup has left this file, sound, and as a real copy unless links are wanted. */
  async #keep(source: string, file: BackupFile): Promise<boolean> {
    const disk = this.#disk;
    this.#store.env.signal.throwIfAborted();
    this.#needed.add(file.key);
    if (!this.#present.has(file.key)) return false;
    if (!this.#wantsLinks) {
      const kept = await disk.identify(join(this.#directory, file.key));
      if (isDeepStrictEqual(kept, await disk.identify(source))) return false;
    }
    if (!(await isIntact(disk, this.#directory, file))) return false;
    this.#counts.kept++;
    return true;
  }

  /** False if the source is not as `file` describes it. */
  async #add(source: string, file: BackupFile, isDurable: boolean): Promise<boolean> {
    const disk = this.#disk;
    if ((await disk.sizeOf(source)) === undefined) return false;
    const draft = join(this.#directory, `${file.key}.${this.#name}`);
    const isLinked = isDurable && this.#mayLink && (await tryLink(disk, source, draft));
    if (isDurable && !isLinked) this.#mayLink = false;
    if (!isSame(await (isLinked ? measureFile(disk, draft) : copyFile(disk, source, draft)), file)) {
      await disk.remove(draft);
      return false;
    }
    await disk.rename(draft, join(this.#directory, file.key));
    this.#counts[isLinked ? 'linked' : 'copied']++;
    return true;
  }
}
