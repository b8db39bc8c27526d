import type { Engine } from '../../base/engine/engine.js';
import type { Snapshot } from '../../storage/interfaces.js';

/** Tells the planner how a system query reads one table, where SQL cannot say it. */
export interface TableHint {
  /** Attached tables, and parts and blocks without a later row, are left out. The SQL must still filter by `_seq`. */
  readonly seqAfter: number;
  /** Only the erasures before this index hide rows. */
  readonly erasedBefore?: number;
}

/** The options of a system query: one that the store runs for itself, as for billing or alerts. */
export interface SystemQuery {
  /** The caller releases it. */
  readonly snapshot?: Snapshot;
  /** Each key is the alias of a table in the SQL. */
  readonly hints?: Readonly<Record<string, TableHint>>;
  /** Runs the query in this engine, with no queue and no limit on time. */
  readonly engine?: Pick<Engine, 'select'>;
}
