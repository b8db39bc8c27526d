import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ChildEngine } from '../../base/engine/child-engine.js';
import type { Engine } from '../../base/engine/engine.js';
import { silentLogger } from '../../base/host/loggers.js';
import { systemHost } from '../../base/host/system-host.js';

const ENGINE_MEMORY_BYTES_MAX = 2 * 1024 ** 3;
/** For files that only save time. They also leave most of the free space, which the store may need. */
const OPTIONAL_BYTES_MAX = 1024 * 1024 * 1024;
const OPTIONAL_SHARE = 0.25;

/**
 * A private folder and an engine for one import or export, since the store may be on another machine. Each is
 * made on first use.
 */
export class Scratch {
  #folder: string | undefined;
  #engine: Engine | undefined;
  #files = 0;
  #optionalBytesLeft: number | undefined;
  /** It also runs if the process exits first, as on Ctrl-C. */
  readonly #remove = (): void => {
    if (this.#folder !== undefined) rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  };

  /** A new file's path. SQL must use `name`, which has no character that the engine would read as a glob. */
  newFile(): { readonly name: string; readonly path: string } {
    const name = `file-${++this.#files}`;
    return { name, path: join(this.#ensureFolder(), name) };
  }

  /** Whether there is room for so many more bytes in files that are not needed. */
  tryReserve(bytes: number): boolean {
    if (this.#optionalBytesLeft === undefined) {
      const { bavail, bsize } = statfsSync(this.#ensureFolder());
      this.#optionalBytesLeft = Math.min(OPTIONAL_BYTES_MAX, OPTIONAL_SHARE * bavail * bsize);
    }
    this.#optionalBytesLeft -= bytes;
    return this.#optionalBytesLeft >= 0;
  }

  get engine(): Engine {
    this.#engine ??= new ChildEngine({
      workingDirectory: this.#ensureFolder(),
      scratchDirectory: this.#ensureFolder(),
      sessions: 1,
      memoryBytesMax: ENGINE_MEMORY_BYTES_MAX,
      niceness: 0,
      host: systemHost,
      logger: silentLogger,
    });
    return this.#engine;
  }

  async close(): Promise<void> {
    await this.#engine?.close();
    process.off('exit', this.#remove);
    this.#remove();
  }

  #ensureFolder(): string {
    if (this.#folder === undefined) {
      this.#folder = mkdtempSync(join(tmpdir(), 'tallyhouse-transfer-'));
      process.once('exit', this.#remove);
    }
    return this.#folder;
  }
}
