import { join } from 'node:path';
import { ChildEngine, type EngineSize } from '../base/engine/child-engine.js';
import type { Engine } from '../base/engine/engine.js';
import { requireEngineBuild } from '../base/engine/platform.js';
import type { Host, Logger } from '../base/host/host.js';
import { NICENESS } from '../base/host/priority.js';
import { type ObjectStore, parseBucketUrl } from './bucket/object-store.js';
import type { OpenOrderedStore } from './dedup/ordered-store.js';
import { RocksStore } from './dedup/rocks-store.js';
import { SCRATCH_DIRECTORY } from './parts/part.js';
import { FLUSH_STATEMENTS_AT_ONCE } from './parts/part-writer.js';
import type { CheckpointStore } from './state/checkpoint.js';
import { SqliteCheckpoints } from './state/sqlite-checkpoints.js';

/** A session for each merge, and those of the flush. */
export function backgroundEngine(mergesAtOnce: number): EngineSize {
  return {
    sessions: mergesAtOnce + FLUSH_STATEMENTS_AT_ONCE,
    memoryBytesMax: 2 * 1024 ** 3,
    niceness: NICENESS.background,
  };
}

/** The components that do their own I/O, and not through the host. A simulation replaces them too. */
export interface Backends {
  checkpoints(path: string): CheckpointStore;
  readonly openMarks: OpenOrderedStore;
  /** An engine whose relative paths start at a data directory. */
  engine(root: string, size: EngineSize): Engine;
  objects(url: string, patienceMs: number): Promise<ObjectStore>;
}

export interface World {
  readonly host: Host;
  readonly logger: Logger;
  readonly backends: Backends;
}

export function systemBackends(host: Host, logger: Logger): Backends {
  requireEngineBuild();
  // A store opens its bucket before it starts any engine.
  let s3Region: string | undefined;
  return {
    checkpoints: (path) => new SqliteCheckpoints(path),
    openMarks: (directory, mayCreate) => RocksStore.open(host.disk, directory, mayCreate),
    async objects(url, patienceMs) {
      const { S3Objects } = await import('./bucket/s3-objects.js');
      const objects = await S3Objects.open(host, parseBucketUrl(url), patienceMs);
      s3Region = objects.signingRegion;
      return objects;
    },
    engine: (root, size) =>
      new ChildEngine({
        workingDirectory: root,
        scratchDirectory: join(root, SCRATCH_DIRECTORY),
        ...size,
        s3Region: () => s3Region,
        host,
        logger,
      }),
  };
}
