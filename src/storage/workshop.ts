import type { Engine } from '../base/engine/engine.js';
import type { Host, Logger } from '../base/host/host.js';
import type { Instruments } from '../base/observe/instruments.js';
import type { BucketParts } from './bucket/bucket-parts.js';
import type { Audit, Snapshot, StoreInterfaces } from './interfaces.js';
import type { PartFiles } from './parts/part-files.js';
import type { PartWriter } from './parts/part-writer.js';
import type { Settings } from './settings.js';
import type { Edit } from './state/entry.js';

export { type Audit, type Snapshot, withSnapshot } from './interfaces.js';

/** What background work is done with. It reads a snapshot, writes files aside, and then appends an edit. */
export interface Workshop extends StoreInterfaces {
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
