import type { Host, Logger } from '../host/host.js';
import type { PartWriter } from '../parts/part-writer.js';
import type { FlushEntry, MergeEntry } from '../state/entry.js';
import type { State } from '../state/state.js';
import type { HeadView } from './head.js';
import type { Settings } from './settings.js';

/** The store at one index. Its files stay until `release`, whatever happens to the store meanwhile. */
export interface Snapshot {
  readonly state: State;
  readonly head: HeadView;
  release(): void;
}

/** What flushes and merges work with. They read a snapshot, write parts aside, and then append an edit. */
export interface Workshop {
  readonly host: Host;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly root: string;
  readonly writer: PartWriter;
  /** Aborted when the store closes. */
  readonly signal: AbortSignal;
  pin(): Snapshot;
  /** From here on the edit's parts are the store's concern, whatever the outcome. */
  commitEdit(edit: FlushEntry | MergeEntry): Promise<void>;
}
