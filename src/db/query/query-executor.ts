import type { RunOptions } from '../../base/engine/engine.js';
import { EngineError } from '../../base/engine/engine-error.js';
import type { Output } from '../../base/engine/output.js';
import { FairQueue } from '../../base/jobs/fair-queue.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { FooterGuard } from '../../storage/parts/footer-guard.js';
import { chainOf, ticketOf } from '../access/actor.js';
import type { ActiveQuery } from './active-query.js';
import { AttemptPlanner } from './attempt-planner.js';
import { type EngineLanes, TooHeavy } from './engine-lanes.js';
import { isFaultOfTheStore } from './engine-messages.js';
import {
  type Attempt,
  capsFor,
  type Execution,
  type Place,
  type QueryRequest,
  type Requeue,
} from './execution.js';
import { HeadFiles } from './head-files.js';
import { HeadSource } from './head-source.js';
import { PartSource, type QueryStore } from './part-source.js';
import { valueSettings } from './query-settings.js';
import { takingTurns } from './reuse/fill-turns.js';
import { Reuse } from './reuse/reuse.js';
import { RightOfWay } from './right-of-way.js';
import { rowCountsFor, withRowCounts } from './row-counts.js';
import { SlowReaders } from './slow-readers.js';
import type { CreateAttachedSource, Need, RemoteServer } from './table-source.js';

export type QueriedStore = QueryStore & StoreWith<'budget'>;

/** For each place at the engine, so many queries may have stepped aside for their slow readers. */
const SLOW_READERS_PER_PLACE = 2;

/** Queues a query, pins a snapshot, plans, and runs it in the engine. A query that must wait for anything else leaves its turn first. */
export class QueryExecutor {
  readonly rightOfWay: RightOfWay;
  readonly #store: QueriedStore;
  readonly #lanes: EngineLanes;
  readonly #createAttachedSource: CreateAttachedSource;
  readonly #turns: FairQueue;
  readonly #slowReaders: SlowReaders;
  readonly #headFiles: HeadFiles;
  readonly #footers: FooterGuard;
  readonly #reuse: Reuse;
  readonly #planner: AttemptPlanner;

  constructor(
    store: QueriedStore,
    lanes: EngineLanes,
    createAttachedSource: CreateAttachedSource,
    remote: RemoteServer | undefined,
  ) {
    const { host, root, settings } = store.env;
    this.#store = store;
    this.#lanes = lanes;
    this.#createAttachedSource = createAttachedSource;
    this.rightOfWay = new RightOfWay(host.clock);
    this.#turns = new FairQueue(settings.queriesAtOnce, settings.queriesWaitingMax);
    this.#slowReaders = new SlowReaders(host.clock, SLOW_READERS_PER_PLACE * settings.queriesAtOnce);
    this.#headFiles = new HeadFiles(host, root);
    this.#footers = new FooterGuard(store);
    this.#reuse = new Reuse(store, this.#footers, takingTurns(store, this.#turns, lanes, this.rightOfWay));
    this.#planner = new AttemptPlanner(lanes, this.#reuse, remote);
  }

  async run(query: ActiveQuery, request: QueryRequest, output: Output): Promise<void> {
    const sources = {
      parts: new PartSource(this.#store, this.#footers, query),
      head: new HeadSource(this.#headFiles, query),
      attached: this.#createAttachedSource(query),
    };
    const execution: Execution = { query, request, output, sources };
    try {
      for (;;) {
        const need = await this.#runInTurn(execution);
        if (need === undefined) return;
        await need.fetch();
      }
    } finally {
      sources.parts.release();
      // The fetched files go before the snapshot, since a purge of erased rows waits only for snapshots.
      await sources.attached.release();
      execution.keptSnapshot?.release();
    }
  }

  async clearScratch(): Promise<void> {
    await Promise.all([this.#headFiles.clear(), this.#reuse.dropOutdated()]);
  }

  settleFills(): Promise<void> {
    return this.#reuse.settle();
  }

  /** Call it once every query has ended. */
  async close(): Promise<void> {
    await Promise.all([this.#headFiles.clear(), this.#reuse.close()]);
  }

  /** Queues until the query is answered, or has a need. */
  async #runInTurn(execution: Execution): Promise<Need | undefined> {
    const { query, request } = execution;
    const { actor, signal, trace } = query;
    const tenant = ticketOf(actor, this.#store.metastore.applied);
    const { engine } = request.system;
    if (engine !== undefined) {
      const obstacle = await this.#attempt(execution, { ticket: { ...tenant, lane: 'dedicated' }, engine });
      // Without a turn, it never has to queue again.
      return obstacle as Need | undefined;
    }
    const tokenCaps = chainOf(actor).flatMap(({ id, limits }) => capsFor(`token ${id}`, limits));
    let ticket = { ...tenant, signal, lane: this.#lanes.chooseLane(tenant), caps: tokenCaps };
    for (;;) {
      trace.steps.enter('queue');
      query.state = 'waiting';
      const turn = await this.#turns.enter(ticket);
      try {
        // Its tenant may have turned heavy while it waited.
        if (this.#lanes.chooseLane(tenant) === 'dedicated' && ticket.lane === 'shared') {
          ticket = { ...ticket, lane: 'dedicated' };
          continue;
        }
        const leave = await this.rightOfWay.yield(signal);
        const place = { ticket, turn, engine: this.#lanes.engineFor(tenant, ticket.lane) };
        const obstacle = await this.#attempt(execution, place).finally(leave);
        if (obstacle === undefined || obstacle.kind === 'need') return obstacle;
        if (obstacle.kind === 'heavy') ticket = { ...ticket, lane: 'dedicated' };
        if (obstacle.kind === 'crowded') ticket = { ...ticket, caps: [...tokenCaps, ...obstacle.caps] };
      } catch (error) {
        if (!(error instanceof TooHeavy)) throw error;
        ticket = { ...ticket, lane: 'dedicated' };
      } finally {
        turn.leave();
      }
    }
  }

  /** Answers the query, or returns what stands in its way. */
  async #attempt(execution: Execution, place: Place): Promise<Need | Requeue | undefined> {
    const { query, request, sources } = execution;
    query.trace.steps.enter('plan');
    query.state = 'running';
    const given = request.system.snapshot;
    const snapshot = given ?? execution.keptSnapshot ?? this.#store.metastore.pin();
    const attempt: Attempt = {
      ...place,
      snapshot,
      engine: query.trace.around(place.engine),
      isSmall: true,
      settings: { ...valueSettings(request.settings), ...request.settings.resultLimits },
      caps: [],
    };
    try {
      const planned = await this.#planner.plan(execution, attempt);
      if (planned.kind === 'need' && given === undefined) execution.keptSnapshot = snapshot;
      if (planned.kind !== 'answered' && planned.kind !== 'ready') return planned;
      if (planned.kind === 'ready') await this.#answer(execution, attempt, planned.sql);
      else if (planned.answer.length > 0) void execution.output(planned.answer);
      query.signal.throwIfAborted();
      if (planned.kind === 'ready' && attempt.found !== undefined)
        this.#reuse.noteAnswered(query, attempt.found);
      return undefined;
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      if (attempt.heldStates !== undefined) {
        // One of their files may be damaged.
        this.#reuse.states.empty(attempt.heldStates.shape);
        execution.avoidsStates = true;
        if (query.trace.resultBytes === 0) return { kind: 'retry' };
      }
      if (isFaultOfTheStore(error)) await sources.parts.requireUndamaged(snapshot.state, error);
      throw sources.parts.withoutSecrets(error);
    } finally {
      attempt.leaveLane?.();
      this.#reuse.states.release(attempt.heldStates?.chosen ?? []);
      void sources.head.release();
      if (snapshot !== given && snapshot !== execution.keptSnapshot) snapshot.release();
    }
  }

  async #answer({ query, request, output }: Execution, attempt: Attempt, planned: string): Promise<void> {
    const { summary, format, dialect, rowsMax } = request;
    const { engine, turn, ticket, caps, found } = attempt;
    const isLimited = rowsMax !== undefined && summary.kind === 'select';
    const sql = isLimited ? `SELECT * FROM (${planned}) LIMIT ${rowsMax}` : planned;
    const options: RunOptions = {
      signal: query.signal,
      isSmall: attempt.isSmall,
      memoryBytesMax: query.limits.queryMemoryBytesMax,
      settings: attempt.settings,
    };
    const select = (into: Output): Promise<void> => engine.select(sql, format, into, options);
    const counts = rowCountsFor(summary, format, dialect);
    const compute = (into: Output): Promise<void> =>
      counts === undefined ? select(into) : withRowCounts(counts, select, into);
    const answer = (into: Output): Promise<void> =>
      found === undefined ? compute(into) : this.#reuse.answers.record(query, found.answerKey, into, compute);
    // In a store without tokens there is no other tenant to step aside for.
    if (turn === undefined || !ticket.leavesRoom) await answer(output);
    else await this.#slowReaders.watch(query, output, () => turn.stepAside(caps), answer);
  }
}
