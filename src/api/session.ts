import type { WriteResult } from '../base/contract/write-result.js';
import { knownOptions } from '../base/errors/known-options.js';
import type { Actor } from '../db/access/actor.js';
import type { WriteOptions } from '../db/ingest/write-options.js';
import type { Context } from '../db/operation.js';
import { collectResult, type QueryResult } from '../db/query/collect-result.js';
import type { QueryOptions, ResultStream, StreamOptions } from '../db/query/query-runner.js';
import type { RowSource } from '../formats/decode-batch.js';
import { callOperation, type Methods, NAMED_OPERATIONS, runAs } from './operations.js';
import type { Services } from './services.js';

/** An event: `timestamp`, `index1`, `blob1`, `double1`, `event_id`, columns of its own, which may be nested, or `{ indexes, blobs, doubles }`. */
export type EventRow = object;

/**
 * What can be done with a store. Its methods fail with a TallyhouseError. A tenant's token writes and reads its own
 * rows, with their namespaces, meters and queries. Any other method refuses it with `forbidden`.
 */
export interface Session extends Methods {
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
  /** @internal For a route that has checked the request against the token's scope itself. It acts under the same id. */
  asAdmin(): Session;
  /** @internal Fails once its token no longer works. */
  actor(): Actor;
  /** @internal What an operation runs with. It fails as `actor` does. */
  context(): Context<Services>;
}

const WRITE_OPTIONS = {
  format: true,
  encoding: true,
  delimiter: true,
  quotes: true,
  decimal: true,
  timezone: true,
  dateFormat: true,
  onError: true,
  columns: true,
  names: true,
  idempotencyKey: true,
  covers: true,
  givesBytes: false,
  insert: false,
  isFromShipper: false,
  protocol: false,
};
const QUERY_OPTIONS = { params: true, signal: true };
const STREAM_OPTIONS = { ...QUERY_OPTIONS, format: true, compat: false, system: false };

const LIBRARY_OPERATIONS = NAMED_OPERATIONS.filter(([, { only }]) => only !== 'route');

/** `actorNow` is asked at each call, so that a token that has been revoked stops working at once. */
export function createSession(services: Services, actorNow: () => Actor): Session {
  const { admission, queries } = services;
  // V8 is many times slower to add a field after a spread.
  const context = (): Context<Services> => ({ actor: actorNow(), ...services });

  const session: Omit<Session, keyof Methods> & Record<string, unknown> = {
    write: async (first: RowSource, second?: RowSource | WriteOptions, third?: WriteOptions) =>
      runAs(actorNow(), (actor) => {
        if (typeof first === 'string')
          return admission.write(actor, first, second as RowSource, knownOptions(third, WRITE_OPTIONS));
        const options = second as WriteOptions | undefined;
        return admission.write(actor, undefined, first, knownOptions(options, WRITE_OPTIONS));
      }),
    query: async (sql, options) =>
      runAs(actorNow(), async (actor) => {
        const known = knownOptions(options, QUERY_OPTIONS);
        const result = await queries.stream(actor, sql, { ...known, format: 'JSON' });
        return collectResult(result, queries, actor.tenant);
      }),
    stream: async (sql, options) =>
      runAs(actorNow(), (actor) => queries.stream(actor, sql, knownOptions(options, STREAM_OPTIONS))),
    asAdmin: () => createSession(services, () => ({ ...actorNow(), admin: true, index: undefined })),
    actor: actorNow,
    context,
  };
  for (const [name, operation] of LIBRARY_OPERATIONS) {
    session[name] = async (...args: unknown[]) => callOperation(operation, context(), args);
  }
  return session as typeof session & Methods;
}
