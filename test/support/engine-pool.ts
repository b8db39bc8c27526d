/**
 * Starting an engine costs a quarter of a second, and most tests would start several. An engine holds no state, so a store
 * borrows one that an earlier store of this worker has finished with. It is the real child process, with its caches emptied.
 *
 * A child cannot change its working directory, so it has one of its own, with links to the folders of the store that it serves.
 */
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { ChildEngine } from '../../src/base/engine/child-engine.js';
import { closedError } from '../../src/base/errors/tallyhouse-error.js';
import { warningLogger } from '../../src/base/host/loggers.js';
import { systemHost } from '../../src/base/host/system-host.js';
import { systemBackends } from '../../src/storage/backends.js';

const STORE_FOLDERS = ['parts', 'scratch'];
const CACHES = ['PARQUET METADATA', 'QUERY CONDITION', 'SCHEMA'];
const IDLE_ENGINES_MAX = 6;

/** The longest idle comes first. */
const idle = [];

/** Engines of one kind differ only in whom they tell of stalls and progress, and JSON leaves functions out. */
const kindOf = (size) => JSON.stringify(size);

class PooledEngine {
  #directory = mkdtempSync(join(inject('enginePool'), 'engine-'));
  #borrower;

  constructor(size) {
    this.kind = kindOf(size);
    this.engine = new ChildEngine({
      ...size,
      stalls: size.stalls && {
        ...size.stalls,
        onStall: () => this.#borrower?.stalls.onStall?.(),
        onProgress: () => this.#borrower?.stalls.onProgress?.(),
      },
      workingDirectory: this.#directory,
      scratchDirectory: this.#directory,
      host: systemHost,
      logger: { warn: (...line) => this.#borrower?.logger.warn(...line) },
    });
  }

  static borrow(root, size, logger) {
    const position = idle.findLastIndex(({ kind }) => kind === kindOf(size));
    const pooled = position < 0 ? new PooledEngine(size) : idle.splice(position, 1)[0];
    pooled.#borrower = { stalls: size.stalls, logger };
    for (const name of STORE_FOLDERS) symlinkSync(join(root, name), join(pooled.#directory, name));
    return pooled;
  }

  async giveBack() {
    this.#borrower = undefined;
    for (const name of STORE_FOLDERS) rmSync(join(this.#directory, name));
    for (const cache of CACHES) await this.engine.execute(`SYSTEM DROP ${cache} CACHE`);
    idle.push(this);
    if (idle.length > IDLE_ENGINES_MAX) await idle.shift().engine.close();
  }
}

/** Borrows an engine at its first use. */
function borrowedEngine(root, size, logger) {
  let pooled: PooledEngine | undefined;
  let closing: Promise<void> | undefined;
  let running = 0;
  async function use(work) {
    if (closing !== undefined) throw closedError();
    pooled ??= PooledEngine.borrow(root, size, logger);
    running++;
    return work(pooled.engine).finally(() => running--);
  }
  async function close() {
    // Closing must stop what is still running, so such an engine is killed, as any other would be.
    await (running > 0 ? pooled.engine.close() : pooled?.giveBack());
  }
  return {
    start: () => use((engine) => engine.start()),
    select: (...call) => use((engine) => engine.select(...call)),
    execute: (...call) => use((engine) => engine.execute(...call)),
    close: () => (closing ??= close()),
  };
}

/** The backends for a store with these options. Undefined, so the product's own, where the store cannot borrow. */
export function pooledBackends(directory, { host = systemHost, logger = warningLogger, parts }) {
  // An engine learns a bucket's region as it starts.
  const hasBucket = parts !== undefined || existsSync(join(directory, 'bucket.json'));
  if (inject('enginePool') === undefined || hasBucket) return undefined;
  return { ...systemBackends(host, logger), engine: (root, size) => borrowedEngine(root, size, logger) };
}
