import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Engine } from '../engine/engine.js';
import { EngineError } from '../engine/engine-error.js';
import type { Output } from '../engine/statement.js';
import { closedError, isDiskFull, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Host } from '../host/host.js';
import { Gate } from '../jobs/gate.js';
import type { Section } from '../parts/part.js';
import { SCRATCH_DIRECTORY } from '../parts/part-writer.js';
import { outlineOf } from '../sql/outline.js';
import type { Parameters } from '../sql/parameters.js';
import { parseStatement } from '../sql/parse.js';
import { SqlError } from '../sql/sql-error.js';
import type { Command, Statement } from '../sql/syntax.js';
import { tenantParts } from '../state/catalog.js';
import { QUERIES_NAMESPACE } from '../state/own-namespaces.js';
import { checkParts, requireSound } from '../store/damage.js';
import type { Settings } from '../store/settings.js';
import type { Store } from '../store/store.js';
import type { Snapshot } from '../store/workshop.js';
import { explainEngineError, isFaultOfTheStore } from './engine-messages.js';
import { chooseFormat, contentTypeOf, type Format } from './formats.js';
import { describeSql, explainSql, showTablesSql } from './introspection.js';
import { hasStrayLimitCount, withoutLimitCount } from './limit-count.js';
import { planQuery, type Scan } from './planner.js';
import { headRowsOf, partRowsOf } from './prune.js';
import type { QueryLog } from './query-trace.js';
import { QueryTrace } from './query-trace.js';
import { streamOf } from './result-stream.js';
import { headFileOf, scanSelect } from './scan-select.js';

/** Up to here, starting threads costs more than they save. */
const SMALL_ROWS_MAX = 65_536;
const SMALL_PARTS_MAX = 16;

export interface QueryOptions {
  /** The values of `{name:Type}`. */
  readonly params?: Parameters;
  /** Stops the query. */
  readonly signal?: AbortSignal;
  /** @internal Who asks, for `_queries`. */
  readonly tokenId?: string;
}

export interface StreamOptions extends QueryOptions {
  /** For SQL without a FORMAT of its own. By default `JSON`. */
  readonly format?: Format | (string & {});
}

export interface ResultStream {
  /** Its `query_id` in `_queries`. */
  readonly queryId: string;
  readonly format: Format;
  readonly contentType: string;
  readonly partsRead: number;
  readonly partsStored: number;
  /** Read it to its end, or destroy it. If the query fails midway, it ends with that error. */
  readonly body: Readable;
}

interface Run {
  readonly command: Command;
  readonly format: Format;
  readonly signal: AbortSignal;
  readonly trace: QueryTrace;
  /** Files of head rows, from the data directory. */
  readonly scratchFiles: string[];
  /** What it reads in parts, once it is planned. */
  sections: readonly Section[];
  isSmall: boolean;
}

/** Takes SQL from text to result: parse, queue, pin a snapshot, plan, and run it in the engine. */
export class QueryRunner {
  readonly #store: Store;
  readonly #engine: Engine;
  readonly #host: Host;
  readonly #root: string;
  readonly #settings: Settings;
  readonly #log: QueryLog;
  readonly #turns: Gate;
  readonly #active = new Map<AbortController, Promise<unknown>>();
  readonly #removals = new Set<Promise<void>>();
  #isClosed = false;

  constructor(store: Store, engine: Engine, log: QueryLog) {
    this.#log = log;
    const { host, root, settings } = store.workshop;
    this.#store = store;
    this.#engine = engine;
    this.#host = host;
    this.#root = root;
    this.#settings = settings;
    this.#turns = new Gate(settings.queriesAtOnce, settings.queriesWaitingMax);
  }

  async stream(sql: string, options: StreamOptions): Promise<ResultStream> {
    if (this.#isClosed) throw closedError();
    const trace = new QueryTrace(this.#host);
    const finish = (failure?: unknown): unknown => this.#finish(trace, sql, options.tokenId ?? '', failure);
    let statement: Statement;
    let format: Format;
    try {
      statement = parseStatement(sql, options.params);
      format = chooseFormat(statement, options.format ?? 'JSON');
    } catch (error) {
      throw finish(this.#explain(error, sql, undefined));
    }
    const { command } = statement;
    const controller = new AbortController();
    const cancel = (): void => controller.abort(new TallyhouseError('cancelled', 'The query was cancelled.'));
    const run = {
      command,
      format,
      trace,
      signal: controller.signal,
      scratchFiles: [],
      sections: [],
      isSmall: true,
    };
    const produce = async (output: Output): Promise<void> => {
      const stopTimer = this.#host.clock.after(this.#settings.queryMsMax, () =>
        controller.abort(this.#timeout()),
      );
      if (options.signal?.aborted) cancel();
      options.signal?.addEventListener('abort', cancel);
      const running = this.#run(run, trace.counting(output));
      this.#active.set(controller, running);
      try {
        await running;
        finish();
      } catch (error) {
        throw finish(this.#explain(error, sql, command));
      } finally {
        stopTimer();
        options.signal?.removeEventListener('abort', cancel);
        this.#active.delete(controller);
      }
    };
    const body = await streamOf(produce, () => this.#active.has(controller) && cancel());
    const { id: queryId, partsRead, partsStored } = trace;
    return { queryId, format, contentType: contentTypeOf(format), partsRead, partsStored, body };
  }

  /** Stops the queries under way, and waits until they have let go of their files. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const controller of this.#active.keys()) controller.abort(closedError());
    await Promise.allSettled(this.#active.values());
    await Promise.all(this.#removals);
  }

  async #run(run: Run, output: Output): Promise<void> {
    const { trace, signal } = run;
    const readsQueries =
      'query' in run.command &&
      outlineOf(run.command.query).storedTables.some(({ node }) => node.name === QUERIES_NAMESPACE.name);
    trace.steps.enter('queue');
    if (readsQueries) await this.#log.settle();
    await this.#turns.enter(signal);
    trace.steps.enter('plan');
    let snapshot: Snapshot | undefined;
    try {
      snapshot = this.#store.pin();
      trace.partsStored = tenantParts(snapshot.state.catalog);
      const sql = await this.#engineSql(run, snapshot);
      const select = (into: Output): Promise<void> =>
        trace.around(this.#engine).select(sql, run.format, into, { signal, isSmall: run.isSmall });
      await (hasStrayLimitCount(run.command, run.format)
        ? withoutLimitCount(select, output)
        : select(output));
    } catch (error) {
      if (snapshot !== undefined && error instanceof EngineError && isFaultOfTheStore(error)) {
        const files = run.sections.map((section) => section.file);
        requireSound(
          snapshot.state,
          run.sections,
          await checkParts(this.#store.workshop, snapshot.state, files),
        );
      }
      throw error;
    } finally {
      snapshot?.release();
      this.#turns.leave();
      // The answer does not wait for this. What stays behind goes at the next start.
      for (const path of run.scratchFiles) {
        const removal = this.#host.disk.remove(join(this.#root, path)).catch(() => {});
        this.#removals.add(removal);
        void removal.then(() => this.#removals.delete(removal));
      }
    }
  }

  async #engineSql(run: Run, snapshot: Snapshot): Promise<string> {
    const { command, signal, trace } = run;
    if (command.kind === 'show-tables') return showTablesSql(snapshot.state, command);
    if (command.kind === 'describe-table') return describeSql(snapshot.state, command.table);
    const nowMs = this.#host.clock.now();
    const plan = await planQuery(command.query, {
      snapshot,
      nowMs,
      engine: trace.around(this.#engine),
      signal,
    });
    if (command.kind === 'explain') return explainSql(snapshot.state, plan.scans);
    if (command.kind === 'describe-query') {
      return `DESCRIBE (${plan.print((scan) => scanSelect({ ...scan, sections: [], blocks: [] }, undefined))})`;
    }
    trace.noteScans(plan.scans);
    const rows = plan.scans.reduce((sum, scan) => sum + partRowsOf(scan) + headRowsOf(scan), 0);
    run.isSmall = rows <= SMALL_ROWS_MAX && trace.partsRead <= SMALL_PARTS_MAX;
    run.sections = plan.scans.flatMap((scan) => scan.sections);
    requireSound(snapshot.state, run.sections, snapshot.state.damagedParts);
    const blocks = new Map<Scan, string | Buffer>();
    for (const scan of plan.scans) {
      signal.throwIfAborted();
      if (scan.blocks.length > 0) blocks.set(scan, await this.#placeBlocks(run, headFileOf(scan)));
    }
    return plan.print((scan) => scanSelect(scan, blocks.get(scan)));
  }

  /** The path of a file with the bytes, or on a full disk the bytes themselves. */
  async #placeBlocks(run: Run, pieces: readonly Buffer[]): Promise<string | Buffer> {
    const path = `${SCRATCH_DIRECTORY}/${this.#host.random.bytes(12).toString('hex')}.blocks`;
    run.scratchFiles.push(path);
    try {
      await run.trace.steps.during('disk', () => this.#host.disk.write(join(this.#root, path), pieces));
      return path;
    } catch (error) {
      if (isDiskFull(error)) return Buffer.concat(pieces);
      throw error;
    }
  }

  /** Returns the failure. */
  #finish(trace: QueryTrace, sql: string, tokenId: string, failure: unknown): unknown {
    const { instruments } = this.#store.workshop;
    trace.finish(instruments);
    if (failure !== undefined) instruments.counters.queriesFailed++;
    const outcome =
      failure === undefined ? 'ok' : failure instanceof TallyhouseError ? failure.type : 'internal';
    if (this.#log.isOn) this.#log.add(trace.row(typeof sql === 'string' ? sql : '', tokenId, outcome));
    return failure;
  }

  #timeout(): TallyhouseError {
    return new TallyhouseError(
      'query-timeout',
      `The query took more than its ${this.#settings.queryMsMax / 1000} s.`,
    );
  }

  #explain(error: unknown, sql: string, command: Command | undefined): unknown {
    const query = command !== undefined && 'query' in command ? command.query : undefined;
    const explained =
      error instanceof EngineError
        ? explainEngineError(error, query, this.#settings.queryMemoryBytesMax)
        : error;
    return explained instanceof SqlError ? explained.locate(sql) : explained;
  }
}
