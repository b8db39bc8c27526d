import { join } from 'node:path';
import type { Measure } from '../../base/host/copy-files.js';
import { readIfPresent } from '../../base/host/durable-files.js';
import type { Disk } from '../../base/host/host.js';
import { Semaphore } from '../../base/jobs/semaphore.js';

const FOOTERS_FILE = 'footers';
const LINE = /^(parts\/\S+) ([1-9]\d*) (\d+)$/gm;

/**
 * The footers' checksums of large parts whose record has none. Finding one takes a read of the whole part, so they are kept
 * in a file. It needs no sync: a line that is lost or wrong only costs that read again.
 */
export class LearnedFooters {
  readonly #disk: Disk;
  readonly #path: string;
  readonly #writing = new Semaphore(1);
  #footers: Promise<Map<string, Measure>> | undefined;

  constructor(disk: Disk, root: string) {
    this.#disk = disk;
    this.#path = join(root, FOOTERS_FILE);
  }

  async get(key: string): Promise<Measure | undefined> {
    return (await this.#load()).get(key);
  }

  async set(key: string, footer: Measure): Promise<void> {
    (await this.#load()).set(key, footer);
    const line = Buffer.from(`${key} ${footer.bytes} ${footer.crc32}\n`);
    // A full disk must not fail the query.
    await this.#writing.run(() => this.#append(line)).catch(() => {});
  }

  #load(): Promise<Map<string, Measure>> {
    this.#footers ??= this.#read();
    return this.#footers;
  }

  async #read(): Promise<Map<string, Measure>> {
    const file = await readIfPresent(this.#disk, this.#path).catch(() => undefined);
    const footers = new Map<string, Measure>();
    for (const [, key = '', bytes, crc32] of String(file ?? '').matchAll(LINE))
      footers.set(key, { bytes: Number(bytes), crc32: Number(crc32) });
    return footers;
  }

  async #append(line: Buffer): Promise<void> {
    const end = await this.#disk.sizeOf(this.#path);
    if (end === undefined) return this.#disk.write(this.#path, line);
    const file = await this.#disk.open(this.#path, 'existing');
    await file.write([line], end).finally(() => file.close());
  }
}
