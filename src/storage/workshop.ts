import type { Engine } from '../base/engine/engine.js';
import type { Host, Logger } from '../base/host/host.js';
import type { Instruments } from '../base/observe/instruments.js';
import type { BucketParts } from './bucket/bucket-parts.js';
import type { MarkKeeper } from './dedup/mark-keeper.js';
import type { DiskBudget } from './disk/disk-budget.js';
import type { DiskRoom } from './disk/disk-room.js';
import type { HeadView } from './head.js';
import type { Log } from './log/log.js';
import type { PartFiles } from './parts/part-files.js';
import type { PartWriter } from './parts/part-writer.js';
import type { Settings } from './settings.js';
import type { Act } from './state/audit.js';
import type { Edit } from './state/entry.js';
import type { State } from './state/state.js';

/** The store at one index. Its files stay until `release`, whatever happens to the store meanwhile. */
export interface Snapshot {
  readonly state: State;
  readonly head: HeadView;
  release(): void;
}

export interface Audit {
  readonly tokenId: string;
  readonly acts: readonly Act[];
}

/** What background work is done with. It reads a snapshot, writes files aside, and then appends an edit. */
export interface Workshop {
  readonly host: Host;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly instruments: Instruments;
  readonly root: string;
  readonly storeId: string;
  readonly engine: Engine;
  readonly writer: PartWriter;
  readonly files: PartFiles;
  /** The same, if they are in a bucket. */
  readonly bucket: BucketParts | undefined;
  readonly room: DiskRoom;
  readonly budget: DiskBudget;
  readonly marks: MarkKeeper;
  readonly log: Pick<Log, 'read'>;
  /** Aborted when the store closes. */
  readonly signal: AbortSignal;
  pin(): Snapshot;
  /** Keeps the entries that the checkpoint needs now, and all later ones, until the result is called. */
  holdLog(): () => void;
  /**
   * From here on the edit's parts are the store's concern, whatever the outcome. False if it was stale, and then its
   * acts are not audited.
   */
  commitEdit(edit: Edit, audit?: Audit): Promise<boolean>;
}

export async function withSnapshot<T>(
  store: Pick<Workshop, 'pin'>,
  work: (snapshot: Snapshot) => T | Promise<T>,
): Promise<T> {
  const snapshot = store.pin();
  try {
    return await work(snapshot);
  } finally {
    snapshot.release();
  }
}
