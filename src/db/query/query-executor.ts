import { type Engine, type RunOptions, selectBytes } from '../../base/engine/engine.js';
import { EngineError } from '../../base/engine/engine-error.js';
import type { Output } from '../../base/engine/output.js';
import { type Cap, FairQueue, type Ticket, type Turn } from '../../base/jobs/fair-queue.js';
import { bytesInHead } from '../../storage/head.js';
import type { Snapshot, StoreWith } from '../../storage/interfaces.js';
import { blockSettings } from '../../storage/parts/block-size.js';
import { FooterGuard } from '../../storage/parts/footer-guard.js';
import { tenantParts } from '../../storage/state/catalog.js';
import type { Limits } from '../../storage/state/limits.js';
import { chainOf, ticketOf } from '../access/actor.js';
import type { Dialect } from '../sql/syntax.js';
import type { ViewColumn, ViewColumns } from '../views/view.js';
import type { ActiveQuery } from './active-query.js';
import { analyzedStepsSql } from './analyzed-steps.js';
import type { Draft } from './draft.js';
import { type EngineLanes, type Lane, TooHeavy } from './engine-lanes.js';
import { isFaultOfTheStore } from './engine-messages.js';
import { countPartsRead, explainSql } from './explain.js';
import type { Format } from './formats.js';
import { HeadFiles } from './head-files.js';
import { HeadSource } from './head-source.js';
import type { Summary } from './parsed-statement.js';
import { PartSource, type QueryStore } from './part-source.js';
import { planQuery, printScan, printScanWithoutRows, type Scan, type TableSources } from './planner.js';
import type { Planning } from './planning.js';
import { type QuerySettings, valueSettings } from './query-settings.js';
import { TEXTS } from './range-set.js';
import { takingTurns } from './reuse/fill-turns.js';
import { printFromStates, type Recipe } from './reuse/recipe.js';
import { type Candidate, describeReuse, type Found, type FoundStates, Reuse } from './reuse/reuse.js';
import { selectPieces } from './reuse/state-fill.js';
import { RightOfWay } from './right-of-way.js';
import { rowCountsFor, withRowCounts } from './row-counts.js';
import { SlowReaders } from './slow-readers.js';
import type { SystemQuery } from './system-query.js';
import type { CreateAttachedSource, Need, RemoteServer } from './table-source.js';
import { describeViews, listViewsToDescribe } from './view-columns.js';
import { VisibleNamespaces } from './visible.js';

export type QueriedStore = QueryStore & StoreWith<'budget'>;

/** For a query up to this size, starting the engine's threads costs more than they save. */
const SMALL_ROWS_MAX = 65_536;
const SMALL_PARTS_MAX = 16;
/** Head rows travel to a remote engine inside the statement, which is made in one piece on the main thread. */
const TRAVELLING_BYTES_MAX = 64 * 1024 * 1024;
/** For each place at the engine, so many queries may have stepped aside for their slow readers. */
const SLOW_READERS_PER_PLACE = 2;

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
interface Execution {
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
interface Place {
  readonly ticket: Ticket & { readonly lane: Lane };
  /** Absent for a system query that brings an engine, and so does not queue. */
  readonly turn?: Turn;
  readonly engine: Pick<Engine, 'select'>;
}

/** One try at planning and running a query. Planning fills in the fields that can change. */
interface Attempt extends Place {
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
type Requeue =
  { readonly kind: 'crowded'; readonly caps: readonly Cap[] } | { readonly kind: 'heavy' | 'retry' };

type Planned =
  | { readonly kind: 'ready'; readonly sql: string }
  | { readonly kind: 'answered'; readonly answer: Buffer }
  | Need
  | Requeue;

const capsFor = (key: string, limits: Limits | undefined): Cap[] =>
  limits?.queriesAtOnce === undefined ? [] : [[key, limits.queriesAtOnce]];

const countRows = (scans: readonly Scan[]): number =>
  scans.reduce(
    (sum, { parts, head, attached }) => sum + parts.countRows() + head.countRows() + attached.countRows(),
    0,
  );

/** Queues a query, pins a snapshot, plans, and runs it in the engine. A query that must wait for anything else leaves its turn first. */
export class QueryExecutor {
  readonly rightOfWay: RightOfWay;
  readonly #store: QueriedStore;
  readonly #lanes: EngineLanes;
  readonly #createAttachedSource: CreateAttachedSource;
  readonly #remote: RemoteServer | undefined;
  readonly #turns: FairQueue;
  readonly #slowReaders: SlowReaders;
  readonly #headFiles: HeadFiles;
  readonly #footers: FooterGuard;
  readonly #reuse: Reuse;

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
    this.#remote = remote;
    this.rightOfWay = new RightOfWay(host.clock);
    this.#turns = new FairQueue(settings.queriesAtOnce, settings.queriesWaitingMax);
    this.#slowReaders = new SlowReaders(host.clock, SLOW_READERS_PER_PLACE * settings.queriesAtOnce);
    this.#headFiles = new HeadFiles(host, root);
    this.#footers = new FooterGuard(store);
    this.#reuse = new Reuse(store, this.#footers, takingTurns(store, this.#turns, lanes, this.rightOfWay));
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
      const planned = await this.#plan(execution, attempt);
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

  /** Makes the SQL for the engine. */
  async #plan(execution: Execution, attempt: Attempt): Promise<Planned> {
    const { query, request, sources } = execution;
    const { summary, planning, dialect, system } = request;
    const { actor, signal, trace } = query;
    const { snapshot } = attempt;
    trace.partsStored = tenantParts(snapshot.state.catalog);
    const drafted = await planning.draft(snapshot.state, attempt.engine);
    if (drafted.kind === 'need') return drafted;
    const need = await this.#needViewColumns(execution, drafted.draft, snapshot);
    if (need !== undefined) return need;
    const budget = planning.remainingBudget();
    const visible = new VisibleNamespaces(snapshot.state, actor, budget);
    const context = {
      visible,
      dialect,
      budget,
      snapshot,
      sources,
      nowMs: drafted.nowMs,
      hints: system.hints,
      viewColumns: execution.viewColumns,
    };
    const plan = await query.inSlices(planQuery(drafted.draft, context));
    const { draft, nowMs } = drafted;
    const found = await this.#findReusable(execution, {
      state: snapshot.state,
      draft,
      scans: plan.scans,
      nowMs,
    });
    if (summary.kind === 'explain')
      return { kind: 'ready', sql: await query.inSlices(explainSql(plan.scans, visible, found)) };
    if (summary.kind !== 'select' && summary.kind !== 'analyze') {
      const sql = await query.inSlices(plan.print(printScanWithoutRows));
      return { kind: 'ready', sql: summary.kind === 'describe-query' ? `DESCRIBE (${sql})` : sql };
    }

    trace.noteScans(plan.scans, await query.inSlices(countPartsRead(plan.scans)));
    attempt.found = found;
    const limits = plan.scans.flatMap((scan) => scan.limited.map((namespace) => namespace.limits));
    if (attempt.turn !== undefined && limits.length > 0) query.limitTo(limits);
    const reusing = await this.#planReuse(execution, attempt);
    if (reusing !== undefined) return reusing;
    const obstacle = await this.#openSources(execution, attempt, plan.scans);
    if (obstacle !== undefined) return obstacle;
    const sql = await query.inSlices(plan.print(printScan));
    if (summary.kind === 'select') return { kind: 'ready', sql };
    const { isSmall, settings } = attempt;
    const options = { signal, isSmall, settings, memoryBytesMax: query.limits.queryMemoryBytesMax };
    const analysis = await selectBytes(attempt.engine, `EXPLAIN ANALYZE ${sql}`, 'TabSeparatedRaw', options);
    return { kind: 'ready', sql: analyzedStepsSql(String(analysis)) };
  }

  async #needViewColumns(
    execution: Execution,
    { system }: Draft,
    snapshot: Snapshot,
  ): Promise<Need | undefined> {
    const { query, request, viewColumns } = execution;
    // These read no rows. So describing a view that reads `system.columns` comes to an end.
    const readsRows = request.summary.kind !== 'describe-query' && request.summary.kind !== 'explain';
    if (system.length === 0 || !readsRows || viewColumns !== undefined) return undefined;
    const names = await query.inSlices(listViewsToDescribe(system, snapshot.state, query.actor));
    const fetch = async (): Promise<void> => {
      execution.viewColumns = await describeViews(
        names,
        (name) => request.describe(name, snapshot),
        query.signal,
      );
    };
    return names.length === 0 ? undefined : { kind: 'need', fetch };
  }

  /** A system query that brings an engine is billing's. It reads each row once, so it would only crowd others out. */
  async #findReusable(
    { query, request, avoidsStates }: Execution,
    planned: Pick<Candidate, 'state' | 'draft' | 'scans' | 'nowMs'>,
  ): Promise<Found | undefined> {
    const { summary, planning, system, format, dialect, rowsMax, settings } = request;
    const isAsked = summary.kind === 'select' || summary.kind === 'explain';
    if (!isAsked || !summary.isRepeatable || system.engine !== undefined) return undefined;
    const encoding = `${format} ${dialect} ${rowsMax} ${JSON.stringify(settings.resultLimits)}`;
    // A remote engine cannot read the files of states, and those are kept only for UTC.
    const tree =
      avoidsStates || this.#remote !== undefined || settings.timeZone !== undefined
        ? undefined
        : planning.tree;
    const candidate = { ...planned, query, settings: valueSettings(settings), encoding, tree };
    return query.inSlices(this.#reuse.find(candidate));
  }

  /** Undefined if earlier queries have left nothing for this one. */
  async #planReuse(execution: Execution, attempt: Attempt): Promise<Planned | undefined> {
    const { query, sources } = execution;
    const { trace } = query;
    const { found } = attempt;
    trace.reused = describeReuse(found, trace.partsRead);
    if (found?.answer !== undefined) return { kind: 'answered', answer: found.answer };
    const states = found?.states;
    if (trace.reused === undefined || states === undefined || !this.#reuse.states.hold(states.chosen)) {
      trace.reused = undefined;
      return undefined;
    }
    attempt.heldStates = states;
    const rest = { ...states.scan, parts: selectPieces(sources.parts, states.scan, states.missing) };
    const obstacle = await this.#openSources(execution, attempt, [rest]);
    if (obstacle !== undefined) return obstacle;
    const sql = await query.inSlices(printFromStates(states.shape.recipe as Recipe, states.chosen, rest));
    return { kind: 'ready', sql };
  }

  /** Chooses the engine, and makes the rows readable for it. */
  async #openSources(
    { query, sources }: Execution,
    attempt: Attempt,
    scans: readonly Scan[],
  ): Promise<Need | Requeue | undefined> {
    const { ticket, turn, snapshot } = attempt;
    const limited = new Map(scans.flatMap((scan) => scan.limited).map(({ id, limits }) => [id, limits]));

    // A system query that brings an engine must run there, where nothing else can crowd it.
    const remote = turn === undefined ? undefined : this.#chooseRemote(scans);
    const context = { state: snapshot.state, remote };
    const parts = scans.map((scan) => scan.parts);
    const head = scans.map((scan) => scan.head);
    const attached = scans.map((scan) => scan.attached);
    let readiness = sources.attached.check(attached, context);
    if (readiness.kind === 'ready') readiness = sources.parts.check(parts, context);
    if (readiness.kind === 'ready') readiness = sources.head.check(head, context);
    if (readiness.kind === 'need') return readiness;

    attempt.caps = [...limited].flatMap(([id, limits]) => capsFor(`namespace ${id}`, limits));
    if (turn?.claim(attempt.caps) === false) return { kind: 'crowded', caps: attempt.caps };
    if (remote === undefined) {
      // A bound on `index1` lets the engine skip most rows, so such a scan does not make a query heavy.
      const fullScans = scans.filter(({ bounds }) => TEXTS.isAll(bounds.index1));
      attempt.leaveLane = this.#lanes.admit(ticket, countRows(fullScans));
      if (attempt.leaveLane === undefined) return { kind: 'heavy' };
    } else attempt.engine = query.trace.around(remote.engine);
    // Reading objects is mostly waiting, so threads pay off at any size.
    attempt.isSmall =
      !sources.parts.readsObjects &&
      countRows(scans) <= SMALL_ROWS_MAX &&
      query.trace.partsRead - (query.trace.reused?.parts ?? 0) <= SMALL_PARTS_MAX;
    attempt.settings = {
      ...attempt.settings,
      ...blockSettings(Math.max(1, ...scans.map(({ columns }) => columns.length))),
    };

    await sources.parts.open(parts, context);
    await sources.head.open?.(head, context);
    await sources.attached.open?.(attached, context);
    return undefined;
  }

  /** A remote engine is worth it only for parts. It cannot read an upstream's rows, which are fetched into local files. */
  #chooseRemote(scans: readonly Scan[]): RemoteServer | undefined {
    if (this.#remote === undefined) return undefined;
    const readsParts = scans.some(({ parts }) => parts.chunks.length > 0);
    const readsAttached = scans.some(({ attached }) => attached.chunks.length > 0);
    const headBytes = scans.reduce((bytes, { head }) => bytes + bytesInHead(head.chunks), 0);
    return readsParts && !readsAttached && headBytes <= TRAVELLING_BYTES_MAX ? this.#remote : undefined;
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
