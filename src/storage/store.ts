import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import type { Engine } from '../base/engine/engine.js';
import { closedError, hasType } from '../base/errors/tallyhouse-error.js';
import type { Instruments } from '../base/observe/instruments.js';
import type { World } from './backends.js';
import { Bucket } from './bucket/bucket.js';
import { readLink, requireNoMember, resolveBucketUrl } from './bucket/bucket-link.js';
import { Checkpointer } from './checkpointer.js';
import { recording } from './decision.js';
import { DedupIndex } from './dedup/dedup-index.js';
import {
  CHECKPOINT_FILE,
  claimDirectory,
  type DataDirectory,
  MARKS_DIRECTORY,
  upgradeIdentity,
} from './disk/directory.js';
import { DiskBudget } from './disk/disk-budget.js';
import { DiskRoom } from './disk/disk-room.js';
import type { Environment, LogReader, PartIo, StoreInterfaces } from './interfaces.js';
import { MaintenanceJobs, type StoreCore } from './maintenance.js';
import { LogMetastore } from './metastore.js';
import { Collector } from './parts/collector.js';
import { LocalParts } from './parts/part-files.js';
import { PartWriter } from './parts/part-writer.js';
import { type Recovered, recover, withSalvageAdvice } from './recovery.js';
import { Replica } from './replica.js';
import type { Replication } from './replication.js';
import type { Settings } from './settings.js';
import { SYSTEM_ID } from './state/audit.js';
import type { CheckpointStore } from './state/checkpoint.js';

export interface StoreOptions extends World {
  /** Absolute. */
  readonly root: string;
  readonly mayCreate: boolean;
  readonly settings: Settings;
  readonly instruments: Instruments;
  /** For background work. The caller closes it, between `stop` and `close`. */
  readonly engine: Engine;
  /** The bucket for the parts, in one spelling. A store that has one remembers it. */
  readonly parts?: string;
  readonly replication?: Replication;
  /** Called once the directory is ours and its bucket is open, before the recovery. */
  readonly onLocked: () => void;
  /** Called if the recovery fails, before the directory is unlocked. */
  readonly onFailed: () => Promise<void>;
}

/** One open data directory. It builds, starts and stops the components behind the interfaces of `interfaces.ts`. */
export class Store implements StoreInterfaces {
  readonly env: Environment;
  readonly metastore: LogMetastore;
  readonly parts: PartIo;
  readonly room: DiskRoom;
  readonly budget: DiskBudget;
  readonly marks: DedupIndex;
  readonly log: LogReader;
  readonly maintenance: MaintenanceJobs;
  readonly replica: Replica;
  readonly #core: StoreCore;
  readonly #directory: DataDirectory;
  readonly #checkpoints: CheckpointStore;
  readonly #closing = new AbortController();

  static async open(options: StoreOptions): Promise<Store> {
    const { host, logger, root, settings } = options;
    const directory = await claimDirectory(host, root, options.mayCreate);
    const checkpoints = options.backends.checkpoints(join(root, CHECKPOINT_FILE));
    let recovered: Recovered | undefined;
    let bucket: Bucket | undefined;
    try {
      const link = await readLink(host.disk, root);
      if (options.replication === undefined) requireNoMember(root, link);
      const url = resolveBucketUrl(root, link, options.parts);
      if (url !== undefined) {
        const objects = await options.backends.objects(url, settings.objectRetryMsMax);
        bucket = new Bucket(options, root, settings, objects, link);
      }
      options.onLocked();
      recovered = await recover(host, logger, directory, checkpoints, {
        segmentBytesMax: settings.logSegmentBytesMax,
        syncs: options.instruments.stages.fsync,
      });
      await upgradeIdentity(host.disk, directory);
      const store = new Store(options, directory, checkpoints, recovered, bucket);
      await store.#start();
      return store;
    } catch (error) {
      await bucket?.stop();
      await Promise.allSettled([
        recovered?.log.close(),
        checkpoints.close(),
        options.onFailed(),
        bucket?.parts.close(),
      ]);
      await directory.lock.release();
      throw error;
    }
  }

  private constructor(
    options: StoreOptions,
    directory: DataDirectory,
    checkpoints: CheckpointStore,
    recovered: Recovered,
    bucket: Bucket | undefined,
  ) {
    const { host, logger, root, settings, instruments, engine, backends, replication } = options;
    const { head, state, checkpoint, lastMarkedIndex } = recovered;
    const log = replication?.role === 'leader' ? replication.replicating(recovered.log) : recovered.log;
    const files = bucket?.parts ?? new LocalParts(host.disk, root);
    // Each transfer and each statement of a job listens to it.
    setMaxListeners(0, this.#closing.signal);
    const { storeId } = directory;
    const collector = new Collector(host.disk, root, async (key, retiredAt) => {
      await files.removeLocal(key);
      bucket?.noteCollected(key, retiredAt);
    });
    const checkpointer = new Checkpointer(checkpoints, log, storeId, checkpoint, host.clock);
    this.#core = { log, head, collector, checkpointer, bucket, replication };
    this.#directory = directory;
    this.#checkpoints = checkpoints;

    this.env = { host, logger, settings, instruments, root, storeId, signal: this.#closing.signal };
    const writer = new PartWriter({ host, root, files, settings }, engine);
    this.parts = { engine, writer, files, bucket: bucket?.parts };
    this.marks = new DedupIndex(
      {
        log,
        host,
        directory: join(root, MARKS_DIRECTORY),
        openStore: backends.openMarks,
        measureSpare: () => this.budget.measureSpare(),
        view: () => {
          const { applied } = this.metastore;
          return { state: applied, head: head.viewAt(applied.appliedIndex) };
        },
      },
      checkpoint.marks,
      { appliedIndex: state.appliedIndex, lastMarkedIndex },
    );
    // The budget and the metastore also call members that are set after them, but never from their constructors.
    this.budget = new DiskBudget(host, root, this, collector);
    this.room = new DiskRoom(host, root, this.budget);
    this.metastore = new LogMetastore(this, this.#core, state);
    this.maintenance = new MaintenanceJobs(this, this.#core);
    this.log = { read: (first, last) => log.read(first, last), pin: () => this.maintenance.pinLog() };
    this.replica = new Replica(this, (index, entry) => this.metastore.follow(index, entry));
  }

  /** Stops the jobs and finishes the writes under way. The head is not flushed: the log has it. */
  async stop(): Promise<void> {
    this.#closing.abort(closedError());
    this.metastore.wakeWaiters();
    await Promise.all([this.maintenance.stop(), this.#core.bucket?.stop()]);
    await this.metastore.close();
  }

  /** After `stop`: takes a last checkpoint and unlocks the directory. */
  async close(): Promise<void> {
    const { log, bucket } = this.#core;
    // Otherwise the next start would hash the head's ids again.
    await this.marks.persist(this.metastore.applied.appliedIndex).catch(() => {});
    await this.maintenance.takeCheckpoint().catch((err: unknown) => {
      this.env.logger.warn({ err }, 'The last checkpoint failed; the next start will replay the log');
    });
    await this.marks.close();
    await Promise.all([log.close(), this.#checkpoints.close(), bucket?.parts.close()]).finally(() =>
      this.#directory.lock.release(),
    );
  }

  async #start(): Promise<void> {
    const { env, metastore, marks } = this;
    const { bucket, collector, replication } = this.#core;
    const isInUse = (key: string): boolean =>
      metastore.applied.catalog.parts.has(key) || collector.isRetired(key);
    await bucket?.start(this, metastore.applied, isInUse, replication);
    await collector.seekOrphans(metastore.applied);
    await marks.catchUp().catch((err: unknown) => {
      if (hasType(err, 'damaged')) throw withSalvageAdvice(err, env.root);
      env.logger.warn({ err }, 'The marks could not be opened; writes with ids are refused until they can');
    });
    if (replication?.role === 'leader') {
      const { term, url } = replication;
      const act = { action: 'cluster.lead', target: url, details: { term } };
      await metastore.administer(SYSTEM_ID, () =>
        recording({ put: { leaders: [{ id: 'leader', term, url }] } }, act),
      );
    }
    await this.maintenance.start();
  }
}
