import type { Engine } from '../../base/engine/engine.js';
import type { Snapshot } from '../../storage/workshop.js';

/** How the store's own SQL reads one table, where SQL itself cannot say it. */
export interface Reach {
  /** Attached tables, and parts and blocks without a later row, are left out. The SQL must still filter by `_seq`. */
  readonly seqAfter: number;
  /** Only the erasures before this index hide rows. */
  readonly erasedBefore?: number;
}

/** What the store's own queries may ask for. */
export interface OwnQuery {
  /** The caller releases it. */
  readonly snapshot?: Snapshot;
  /** By the table's alias. */
  readonly reaches?: Readonly<Record<string, Reach>>;
  /** An engine of its own, with no queue and no limit on time. */
  readonly engine?: Pick<Engine, 'select'>;
}
