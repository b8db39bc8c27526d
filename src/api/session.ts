import type { Actor } from '../db/access/actor.js';
import type { TokenChanges, TokenRequest } from '../db/access/token-request.js';
import type { NewToken, TokenInfo } from '../db/access/tokens.js';
import type { WriteOptions, WriteResult } from '../db/ingest/admission.js';
import type { NamespaceChanges } from '../db/ingest/namespace-changes.js';
import type { QueryInfo } from '../db/query/active-query.js';
import type { QueryResult } from '../db/query/collect-result.js';
import type { QueryOptions, ResultStream, StreamOptions } from '../db/query/query-runner.js';
import type { Metrics } from '../features/monitoring/metrics.js';
import type { BackupOptions, BackupResult } from '../storage/backup/backup.js';
import type { RepairResult } from '../storage/backup/repair.js';
import type { Verification } from '../storage/backup/verify.js';
import type { MarksStats } from '../storage/dedup/open-marks.js';
import type { NamespaceInfo } from '../storage/namespace-info.js';
import type { Usage } from '../storage/usage.js';
import type { AlertMethods } from './alert-methods.js';
import type { AttachMethods } from './attach-methods.js';
import type { BillingMethods } from './billing-methods.js';
import type { DiagnosisMethods } from './diagnosis-methods.js';
import type { MeterMethods } from './meter-methods.js';
import type { RetentionMethods } from './retention-methods.js';

/** An event: `timestamp`, `index1`, `blob1`, `double1`, `event_id`, named columns, or `{ indexes, blobs, doubles }`. */
export type EventRow = object;

export interface Stats extends Usage {
  readonly namespaces: number;
}

/** What can be done with a store. Its methods fail with a TallyhouseError. */
export interface Session
  extends TenantMethods,
    AdminMethods,
    RetentionMethods,
    MeterMethods,
    BillingMethods,
    AlertMethods,
    AttachMethods,
    DiagnosisMethods {
  /** @internal For a route that has checked the request against the token's scope itself. It acts under the same id. */
  asAdmin(): Session;
  /** @internal Fails once its token no longer works. */
  actor(): Actor;
}

/** With a tenant's token, each is limited to that token's rows. */
export interface TenantMethods {
  /** Stores rows, or a body in any format, all or nothing. Once it resolves they are durable and visible. */
  write(
    namespace: string,
    rows: readonly EventRow[] | string | Uint8Array,
    options?: WriteOptions,
  ): Promise<WriteResult>;
  /** The same, with `namespace` in each row. */
  write(rows: readonly EventRow[] | Uint8Array, options?: WriteOptions): Promise<WriteResult>;
  /** Runs SQL and returns the whole result. */
  query<Row = Record<string, unknown>>(sql: string, options?: QueryOptions): Promise<QueryResult<Row>>;
  /** Runs SQL and streams the result, of any size and in any format. */
  stream(sql: string, options?: StreamOptions): Promise<ResultStream>;
  /** The queries that wait or run: for an admin all, and else the token's own. */
  queries(): Promise<QueryInfo[]>;
  cancelQuery(id: string): Promise<void>;
  namespace(name: string): Promise<NamespaceInfo | undefined>;
  /** In order of name. */
  namespaces(): Promise<NamespaceInfo[]>;
  stats(): Promise<Stats>;
}

/** With a tenant's token, each fails with `forbidden`. */
export interface AdminMethods {
  /** Creates or changes a namespace. */
  configure(namespace: string, changes: NamespaceChanges): Promise<NamespaceInfo>;
  createToken(request: TokenRequest): Promise<NewToken>;
  /** Oldest first. */
  tokens(): Promise<TokenInfo[]>;
  changeToken(id: string, changes: TokenChanges): Promise<TokenInfo>;
  /** It stops that token's queries too. */
  revokeToken(id: string): Promise<void>;
  /** Lets the tokens that a restore or a salvage has suspended work again: all of them, or the one with this id. */
  resumeTokens(id?: string): Promise<{ resumed: number }>;
  /** The times of the last minute, and the store's levels. */
  metrics(): Promise<Metrics>;
  /** Moves every acknowledged row from memory into parts. Durability never depends on it. */
  flush(): Promise<void>;
  /** Flushes, then merges until no part is shared between namespaces and none are of similar size. */
  compact(): Promise<void>;
  /** Of the marks by which ids are deduplicated. */
  marksStats(): Promise<MarksStats>;
  /** Backs up all that was acknowledged before the call, into an empty directory or over an earlier backup. */
  backup(directory: string, options?: BackupOptions): Promise<BackupResult>;
  /** Reads everything, and checks the log, the state, the parts and the marks against each other. */
  verify(): Promise<Verification>;
  /** Checks every part, and replaces the damaged ones from a backup. */
  repair(backupDirectory: string): Promise<RepairResult>;
}
