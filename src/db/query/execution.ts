/** What is known of a query while it is queued, planned and run. */

import type { Engine, RunOptions } from '../../base/engine/engine.js';
import type { Output } from '../../base/engine/output.js';
import type { Cap, Ticket, Turn } from '../../base/jobs/fair-queue.js';
import type { Snapshot } from '../../storage/interfaces.js';
import type { Limits } from '../../storage/state/limits.js';
import type { Dialect } from '../sql/syntax.js';
import type { ViewColumn, ViewColumns } from '../views/view.js';
import type { ActiveQuery } from './active-query.js';
import type { Lane } from './engine-lanes.js';
import type { Format } from './formats.js';
import type { Summary } from './parsed-statement.js';
import type { PartSource } from './part-source.js';
import type { TableSources } from './planner.js';
import type { Planning } from './planning.js';
import type { QuerySettings } from './query-settings.js';
import type { Found, FoundStates } from './reuse/reuse.js';
import type { SystemQuery } from './system-query.js';

/** A statement that has been parsed, and how it is to be answered. */
export interface QueryRequest {
  readonly summary: Summary;
  readonly planning: Planning;
  readonly format: Format;
  readonly dialect: Dialect;
  readonly rowsMax: number | undefined;
  readonly settings: QuerySettings;
  readonly system: SystemQuery;
  /** Runs DESCRIBE for the same actor. */
  readonly describe: (view: string, snapshot: Snapshot) => Promise<ViewColumn[]>;
}

/** What lasts through all the attempts at one query. */
export interface Execution {
  readonly query: ActiveQuery;
  readonly request: QueryRequest;
  readonly output: Output;
  readonly sources: TableSources & { readonly parts: PartSource };
  /**
   * The snapshot on which it first had a need. Later attempts must use the same: if a backfill copied a day between the
   * fetch of an upstream's rows and the next plan, that day would count twice.
   */
  keptSnapshot?: Snapshot;
  /** Set once a statement that read states has failed. */
  avoidsStates?: boolean;
  viewColumns?: ViewColumns;
}

/** A query's place at an engine. */
export interface Place {
  readonly ticket: Ticket & { readonly lane: Lane };
  /** Absent for a system query that brings an engine, and so does not queue. */
  readonly turn?: Turn;
  readonly engine: Pick<Engine, 'select'>;
}

/** One try at planning and running a query. Planning fills in the fields that can change. */
export interface Attempt extends Place {
  readonly snapshot: Snapshot;
  engine: Place['engine'];
  isSmall: boolean;
  settings?: RunOptions['settings'];
  /** The limits of its namespaces on queries at once. */
  caps: readonly Cap[];
  leaveLane?: () => void;
  /** What earlier queries have left for it. Undefined if it may neither take nor leave anything. */
  found?: Found;
  /** The states that it reads, and holds until it ends. */
  heldStates?: FoundStates;
}

/**
 * Why a query must queue again. `crowded`: a namespace has all the queries that it may have. `heavy`: it needs the dedicated
 * lane. `retry`: it failed with states, and may not without them.
 */
export type Requeue =
  { readonly kind: 'crowded'; readonly caps: readonly Cap[] } | { readonly kind: 'heavy' | 'retry' };

export const capsFor = (key: string, limits: Limits | undefined): Cap[] =>
  limits?.queriesAtOnce === undefined ? [] : [[key, limits.queriesAtOnce]];
