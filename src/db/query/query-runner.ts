import type { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { EngineError } from '../../base/engine/engine-error.js';
import type { Output } from '../../base/engine/output.js';
import { quoteName } from '../../base/engine/quote.js';
import { streamResult } from '../../base/engine/result-stream.js';
import { closedError, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { onAbort } from '../../base/host/on-abort.js';
import { inSlices, type Sliced, type SliceOptions } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import type { QueryLimits } from '../../storage/state/limits.js';
import { type Actor, chainOf } from '../access/actor.js';
import { RateLimiter } from '../access/rates.js';
import { SQL_BYTES_MAX } from '../sql/limits.js';
import type { QueryParameters } from '../sql/parameters.js';
import { SqlError } from '../sql/sql-error.js';
import type { Dialect } from '../sql/syntax.js';
import type { ViewColumn } from '../views/view.js';
import { findViewTexts } from '../views/visible-views.js';
import { ActiveQuery } from './active-query.js';
import type { EngineLanes } from './engine-lanes.js';
import { explainEngineError } from './engine-messages.js';
import type { QueryRequest } from './execution.js';
import { chooseFormat, contentTypeOf, type Format } from './formats.js';
import type { Summary } from './parsed-statement.js';
import { Planning } from './planning.js';
import { PlanningThreads } from './planning-threads.js';
import { type QueriedStore, QueryExecutor } from './query-executor.js';
import type { QuerySettings } from './query-settings.js';
import type { QueryLog } from './query-trace.js';
import { StatementCache } from './reuse/statement-cache.js';
import type { SystemQuery } from './system-query.js';
import type { CreateAttachedSource, RemoteServer } from './table-source.js';
import { VisibleNamespaces } from './visible.js';

/** Statements are held in memory while they wait, so each tenant may send only so much of it. */
const SQL_RATE = {
  perSecond: SQL_BYTES_MAX,
  burst: 8 * SQL_BYTES_MAX,
  owner: 'A tenant',
  unit: 'bytes of SQL',
};

export interface QueryOptions {
  /** The values of `{name:Type}`. */
  readonly params?: QueryParameters;
  /** Stops the query. */
  readonly signal?: AbortSignal;
}

export interface StreamOptions extends QueryOptions {
  /** For SQL without a FORMAT of its own. By default `JSON`. */
  readonly format?: Format | (string & {});
  /** @internal */
  readonly compat?: CompatOptions;
  /** @internal */
  readonly system?: SystemQuery;
}

/** What the routes of other products ask for. */
export interface CompatOptions extends Partial<Pick<QueryRequest, 'rowsMax'>> {
  readonly dialect: Dialect;
  readonly clientId?: string;
  readonly limits?: QueryLimits;
  readonly settings?: QuerySettings;
}

export interface ResultStream {
  /** Its `query_id` in `_queries`. */
  readonly queryId: string;
  readonly format: Format;
  readonly contentType: string;
  /** Both are undefined for a token for one `index1`. A tenant's `partsStored` counts only its own. */
  readonly partsRead: number | undefined;
  readonly partsStored: number | undefined;
  /** Read it to its end, or destroy it. If the query fails midway, it ends with that error. */
  readonly body: Readable;
}

function buildRequest(
  summary: Summary,
  planning: Planning,
  describe: QueryRequest['describe'],
  { format = 'JSON', compat, system = {} }: StreamOptions,
): QueryRequest {
  const { dialect = 'native', rowsMax, settings = {} } = compat ?? {};
  return {
    summary,
    planning,
    format: chooseFormat(summary, format),
    dialect,
    rowsMax,
    settings,
    system,
    describe,
  };
}

/** Takes SQL from text to a result or to an error that is fit to show, and knows the queries under way. */
export class QueryRunner {
  readonly #store: QueriedStore;
  readonly #log: QueryLog;
  readonly #executor: QueryExecutor;
  readonly #threads: PlanningThreads;
  readonly #statements = new StatementCache();
  readonly #rates: RateLimiter;
  readonly #active = new Map<ActiveQuery, Promise<unknown>>();
  #isClosed = false;

  constructor(
    store: QueriedStore,
    lanes: EngineLanes,
    log: QueryLog,
    createAttachedSource: CreateAttachedSource,
    remote?: RemoteServer,
  ) {
    this.#store = store;
    this.#log = log;
    this.#executor = new QueryExecutor(store, lanes, createAttachedSource, remote);
    const { host, settings } = store.env;
    this.#threads = new PlanningThreads(host.clock, settings.queriesWaitingMax, (tenant, spentMs) =>
      lanes.addLoad(tenant, spentMs),
    );
    this.#rates = new RateLimiter(host.clock);
  }

  async stream(actor: Actor, sql: string, options: StreamOptions): Promise<ResultStream> {
    if (this.#isClosed) throw closedError();
    const { host, settings } = this.#store.env;
    const { params = {}, compat, system } = options;
    const query = new ActiveQuery(
      actor,
      typeof sql === 'string' ? sql : '',
      compat?.clientId,
      host,
      settings,
    );
    const text = { sql, params, dialect: compat?.dialect ?? 'native', settings: compat?.settings };
    const plan = (views?: ReadonlyMap<string, string>): Planning =>
      new Planning(
        query,
        { ...text, views },
        this.#store,
        this.#threads,
        this.#statements,
        system?.engine === undefined,
      );
    let planning = plan();
    let format: Format = 'JSON';
    const run = async (output: Output): Promise<void> => {
      this.#chargeForText(query, params);
      let summary = await planning.parse();
      const views = findViewTexts(
        system?.snapshot?.state ?? this.#store.metastore.applied,
        actor,
        summary.tables,
      );
      if (views !== undefined) {
        planning = plan(views);
        summary = await planning.parse();
      }
      const request = buildRequest(
        summary,
        planning,
        (view, snapshot) => this.#describe(query, view, snapshot),
        options,
      );
      format = request.format;
      if (actor.admin && request.summary.readsQueryLog) {
        query.trace.steps.enter('queue');
        await this.#log.settle();
      }
      await this.#executor.run(query, request, output);
      if (query.trace.reused?.what === 'answer') planning.keep();
    };
    const cancel = (): void => query.cancel();
    const produce = async (output: Output): Promise<void> => {
      if (system?.engine === undefined)
        query.limitTo([...chainOf(actor).map(({ limits }) => limits), compat?.limits]);
      const stopListening = onAbort([options.signal], cancel);
      const running = run(query.bounded(query.trace.counting(output)));
      this.#active.set(query, running);
      try {
        await running;
        this.#finish(query, planning, undefined);
      } catch (error) {
        throw this.#finish(query, planning, error);
      } finally {
        query.end();
        stopListening();
        this.#active.delete(query);
      }
    };
    const body = await streamResult(produce, () => this.#active.has(query) && cancel());
    const { id: queryId, partsRead, partsStored: ofAll } = query.trace;
    const visible = new VisibleNamespaces(this.#store.metastore.applied, actor);
    const partsStored = actor.admin ? ofAll : await this.inSlices(visible.partsStored(), actor);
    const parts = { partsStored, partsRead: partsStored === undefined ? undefined : partsRead };
    return { queryId, format, contentType: contentTypeOf(format), ...parts, body };
  }

  /** An admin has them all, and any other token its own. Oldest first. */
  activeOf(actor: Actor): ActiveQuery[] {
    return [...this.#active.keys()].filter((query) => actor.admin || query.actor.id === actor.id);
  }

  /** While `work` runs, other queries leave it half of the processor. */
  withRightOfWay<T>(work: () => Promise<T>): Promise<T> {
    return this.#executor.rightOfWay.during(work);
  }

  /** Runs long work on a query's rows without holding up other requests. */
  inSlices<Result>(work: Sliced<Result>, options: SliceOptions): Promise<Result> {
    return inSlices(this.#store.env.host.clock, work, options);
  }

  /** Resolves once no query that has ended has a scratch file, and no result is kept of rows that have left the store. */
  clearScratch(): Promise<void> {
    return this.#executor.clearScratch();
  }

  /** Resolves once the states that queries have asked for are computed, or given up. */
  settleFills(): Promise<void> {
    return this.#executor.settleFills();
  }

  /** Stops the queries under way, and waits until they have let go of their files. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const query of this.#active.keys()) query.stop(closedError());
    await Promise.allSettled(this.#active.values());
    await Promise.all([this.#executor.close(), this.#threads.close()]);
  }

  async #describe({ actor, signal }: ActiveQuery, view: string, snapshot: Snapshot): Promise<ViewColumn[]> {
    const { body } = await this.stream(actor, `DESCRIBE ${quoteName(view)}`, {
      signal,
      system: { snapshot },
    });
    return ((await json(body)) as { data: ViewColumn[] }).data;
  }

  #chargeForText({ actor, sql }: ActiveQuery, params: QueryParameters): void {
    if (actor.admin) return;
    const amount = Object.values(params).reduce(
      (sum: number, value) => sum + String(value).length,
      sql.length,
    );
    this.#rates.take([{ ...SQL_RATE, key: actor.tenant, amount }]);
  }

  /** Returns the failure as the actor may see it. */
  #finish(query: ActiveQuery, { tree }: Planning, error: unknown): unknown {
    const { instruments } = this.#store.env;
    const { trace, sql, actor, limits } = query;
    const explained =
      error instanceof EngineError ? explainEngineError(error, tree, limits.queryMemoryBytesMax) : error;
    const failure = explained instanceof SqlError ? explained.locate(sql) : explained;
    trace.finish(instruments);
    if (failure !== undefined) instruments.counters.queriesFailed++;
    const outcome =
      failure === undefined ? 'ok' : failure instanceof TallyhouseError ? failure.type : 'internal';
    if (this.#log.isOn) this.#log.add(trace.row(sql, actor.id, outcome));
    return failure;
  }
}
