import { selectBytes } from '../../base/engine/engine.js';
import { bytesInHead } from '../../storage/head.js';
import type { Snapshot } from '../../storage/interfaces.js';
import { blockSettings } from '../../storage/parts/block-size.js';
import { tenantParts } from '../../storage/state/catalog.js';
import { analyzedStepsSql } from './analyzed-steps.js';
import type { Draft } from './draft.js';
import type { EngineLanes } from './engine-lanes.js';
import { type Attempt, capsFor, type Execution, type Requeue } from './execution.js';
import { countPartsRead, explainSql } from './explain.js';
import { planQuery, printScan, printScanWithoutRows, type Scan } from './planner.js';
import { valueSettings } from './query-settings.js';
import { TEXTS } from './range-set.js';
import { printFromStates, type Recipe } from './reuse/recipe.js';
import { type Candidate, describeReuse, type Found, type Reuse } from './reuse/reuse.js';
import { selectPieces } from './reuse/state-fill.js';
import type { Need, RemoteServer } from './table-source.js';
import { describeViews, listViewsToDescribe } from './view-columns.js';
import { VisibleNamespaces } from './visible.js';

/** For a query up to this size, starting the engine's threads costs more than they save. */
const SMALL_ROWS_MAX = 65_536;
const SMALL_PARTS_MAX = 16;
/** Head rows travel to a remote engine inside the statement, which is made in one piece on the main thread. */
const TRAVELLING_BYTES_MAX = 64 * 1024 * 1024;

type Planned =
  | { readonly kind: 'ready'; readonly sql: string }
  | { readonly kind: 'answered'; readonly answer: Buffer }
  | Need
  | Requeue;

const countRows = (scans: readonly Scan[]): number =>
  scans.reduce(
    (sum, { parts, head, attached }) => sum + parts.countRows() + head.countRows() + attached.countRows(),
    0,
  );

/** Plans one attempt at a query: what it can reuse, which engine it needs, and the SQL for that engine. */
export class AttemptPlanner {
  readonly #lanes: EngineLanes;
  readonly #reuse: Reuse;
  readonly #remote: RemoteServer | undefined;

  constructor(lanes: EngineLanes, reuse: Reuse, remote: RemoteServer | undefined) {
    this.#lanes = lanes;
    this.#reuse = reuse;
    this.#remote = remote;
  }

  /** Makes the SQL for the engine, or returns what stands in its way. */
  async plan(execution: Execution, attempt: Attempt): Promise<Planned> {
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
}
