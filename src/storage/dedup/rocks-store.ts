import { join } from 'node:path';
import type RocksDB from 'rocksdb-native';
import { hasType, messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { linkOrCopy } from '../../base/host/copy-files.js';
import { makeDirectoryDurably, readIfPresent } from '../../base/host/durable-files.js';
import type { Disk } from '../../base/host/host.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import type { MarksStats } from '../results.js';
import type { ByteString, Change, OrderedStore } from './ordered-store.js';

const OPTIONS = {
  enableStatistics: true,
  // Inserting costs a cache miss for each level of the skip list, so a small one is quicker.
  writeBufferSize: 16 * 1024 * 1024,
  maxBackgroundJobs: 2,
};
const COPY_ATTEMPTS_MAX = 10;

const bytesOf = (text: ByteString): Buffer => Buffer.from(text, 'latin1');

/** RocksDB says what went wrong only in words. */
function explain(error: unknown, directory: string): TallyhouseError {
  if (error instanceof TallyhouseError) return error;
  const cause =
    error instanceof AggregateError ? error.errors.find(Boolean) : ((error as Error).cause ?? error);
  const words = messageOf(cause).replaceAll(directory, '');
  if (/No space left|quota exceeded/i.test(words)) {
    return new TallyhouseError('disk-full', 'The disk is full, so the marks cannot be written.', {}, cause);
  }
  if (/lock hold|While lock file/.test(words))
    return new TallyhouseError('locked', `${directory} is in use.`);
  if (
    /corrupt|checksum|mismatch|magic|CURRENT file|MANIFEST.*No such|\.sst: No such|too short|VersionEdit/i.test(
      words,
    )
  ) {
    return new TallyhouseError('damaged', 'The marks are damaged.', {}, cause);
  }
  return new TallyhouseError('unavailable', 'The marks could not be read or written.', {}, cause);
}

async function openDatabase(directory: string, options: Record<string, boolean>): Promise<RocksDB> {
  // Loaded on first use, since many stores never need it.
  const { default: Database } = await import('rocksdb-native').catch((cause: unknown) => {
    const message =
      'RocksDB, which remembers ids, cannot be loaded. On Linux it needs libatomic1, and Debian 12, Ubuntu 22.04 or newer.';
    throw new TallyhouseError('unavailable', message, {}, cause);
  });
  const database = new Database(directory, { ...OPTIONS, ...options });
  await database.ready().catch((error: unknown) => {
    throw explain(error, directory);
  });
  return database;
}

/**
 * RocksDB creates files by the umask, which is the embedding program's. Their directory is private, so they are out of
 * reach meanwhile, and a failure here must not stop the marks.
 */
async function makeFilesPrivate(disk: Disk, directory: string): Promise<void> {
  for (const name of await disk.list(directory).catch(() => []))
    await disk.makePrivate(join(directory, name)).catch(() => {});
}

export class RocksStore implements OrderedStore {
  readonly #disk: Disk;
  readonly #directory: string;
  readonly #database: RocksDB;
  /** Each call holds one of Node's four threads, and the log's sync needs one too. */
  readonly #reads = new Semaphore(1);

  static async open(disk: Disk, directory: string, mayCreate: boolean): Promise<RocksStore> {
    if (mayCreate) await makeDirectoryDurably(disk, directory);
    else if ((await readIfPresent(disk, join(directory, 'CURRENT'))) === undefined) {
      throw new TallyhouseError('damaged', 'The marks are missing.');
    }
    const database = await openDatabase(directory, { createIfMissing: mayCreate });
    // Each opening leaves a report of 40 KB, and RocksDB would keep a thousand.
    for (const name of await disk.list(directory).catch(() => []))
      if (name.startsWith('LOG.old.')) await disk.remove(join(directory, name)).catch(() => {});
    await makeFilesPrivate(disk, directory);
    return new RocksStore(disk, directory, database);
  }

  private constructor(disk: Disk, directory: string, database: RocksDB) {
    this.#disk = disk;
    this.#directory = directory;
    this.#database = database;
  }

  get(keys: readonly ByteString[]): Promise<(ByteString | undefined)[]> {
    return this.#read(async () => {
      const batch = this.#database.read({ capacity: keys.length });
      const values = Promise.all(keys.map((key) => batch.get(bytesOf(key))));
      const [found] = await Promise.all([values, batch.flush().finally(() => batch.destroy())]);
      return found.map((value) => value?.toString('latin1'));
    });
  }

  page(from: ByteString, to: ByteString, limit: number): Promise<[ByteString, ByteString][]> {
    return this.#read(async () => {
      const records: [ByteString, ByteString][] = [];
      const range = { gte: bytesOf(from), lt: bytesOf(to), limit, capacity: limit + 1 };
      for await (const { key, value } of this.#database.iterator(range)) {
        records.push([key.toString('latin1'), value.toString('latin1')]);
      }
      return records;
    });
  }

  write(changes: readonly Change[]): Promise<void> {
    return this.#explaining(async () => {
      const batch = this.#database.write({ capacity: changes.length });
      let text = '';
      let value = bytesOf('');
      for (const change of changes) {
        if (change.kind === 'put') {
          // Neighbouring marks often have the same value, and then share its buffer.
          if (change.value !== text) value = bytesOf(change.value);
          text = change.value;
          batch.tryPut(bytesOf(change.key), value);
        } else if (change.kind === 'delete') batch.tryDelete(bytesOf(change.key));
        else batch.tryDeleteRange(bytesOf(change.from), bytesOf(change.to));
      }
      await batch.flush().finally(() => batch.destroy());
    });
  }

  flush(): Promise<void> {
    return this.#makingFiles(() => this.#database.flush());
  }

  compact(from: ByteString, to: ByteString): Promise<void> {
    return this.#makingFiles(async () => {
      const { FORCE } = (await import('rocksdb-native')).default.constants.bottommostLevelCompaction;
      await this.#database.compactRange(bytesOf(from), bytesOf(to), { bottommostLevelCompaction: FORCE });
    });
  }

  /** Nothing pauses for it, so a compaction may remove a file before it is linked. Then it starts again. */
  async copyTo(directory: string): Promise<string[]> {
    for (let attempts = 1; ; attempts++) {
      try {
        return await this.#tryCopyTo(directory);
      } catch (error) {
        if (!hasType(error, 'damaged') || attempts === COPY_ATTEMPTS_MAX) throw error;
        await this.#disk.remove(directory);
        await this.#disk.makeDirectory(directory);
      }
    }
  }

  stats(): Promise<MarksStats> {
    return this.#explaining(async () => {
      const counters = await this.#database.getProperty('rocksdb.options-statistics');
      return {
        bytes: Number(await this.#database.getProperty('rocksdb.total-sst-files-size')),
        iteratorSkips: Number(/number\.iter\.skip COUNT : (\d+)/.exec(counters ?? '')?.[1]),
      };
    });
  }

  close(): Promise<void> {
    return this.#makingFiles(() => this.#database.close());
  }

  /** The manifest comes first, so every sorted file that it names is already whole. */
  async #tryCopyTo(directory: string): Promise<string[]> {
    const disk = this.#disk;
    const current = await disk.read(join(this.#directory, 'CURRENT'));
    const manifestName = current.toString().trim();
    const manifest = await readIfPresent(disk, join(this.#directory, manifestName));
    if (manifest === undefined) throw new TallyhouseError('damaged', 'The marks have no manifest.');
    await disk.write(join(directory, 'CURRENT'), current);
    await disk.write(join(directory, manifestName), manifest);
    const tables = (await disk.list(this.#directory)).filter((name) => name.endsWith('.sst'));
    for (const name of tables) {
      const path = join(this.#directory, name);
      await linkOrCopy(disk, path, join(directory, name)).catch(async (error: unknown) => {
        if ((await disk.sizeOf(path)) !== undefined) throw error;
      });
    }
    // Opening the copy proves that it has every file, and tells which of them count.
    const copy = await openDatabase(directory, { readOnly: true });
    const listing = await copy.getProperty('rocksdb.sstables').finally(() => copy.close());
    await makeFilesPrivate(disk, directory);
    const live = [...(listing ?? '').matchAll(/^ (\d+):\d+\[/gm)].map(
      ([, n]) => `${n?.padStart(6, '0')}.sst`,
    );
    return ['CURRENT', manifestName, ...live];
  }

  async #makingFiles(work: () => Promise<void>): Promise<void> {
    await this.#explaining(work);
    await makeFilesPrivate(this.#disk, this.#directory);
  }

  #read<T>(work: () => Promise<T>): Promise<T> {
    return this.#reads.run(() => this.#explaining(work));
  }

  async #explaining<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw explain(error, this.#directory);
    }
  }
}
