import type { Engine, RunOptions } from '../../base/engine/engine.js';
import { selectBytes } from '../../base/engine/engine.js';
import { EngineError } from '../../base/engine/engine-error.js';
import type { Output } from '../../base/engine/statement.js';
import type { Cap, Ticket, Turn } from '../../base/jobs/fair-queue.js';
import { FairQueue } from '../../base/jobs/fair-queue.js';
import type { OldServers } from '../../features/attach/upstream/old-servers.js';
import { bytesInHead } from '../../storage/head.js';
import { requireSound } from '../../storage/parts/damage.js';
import { FooterGuard } from '../../storage/parts/footer-guard.js';
import { encodeBlockFile } from '../../storage/parts/logged-block.js';
import type { Section } from '../../storage/parts/part.js';
import type { BlockSource } from '../../storage/parts/scan-sql.js';
import { tenantParts } from '../../storage/state/catalog.js';
import type { Limits } from '../../storage/state/limits.js';
import type { Store } from '../../storage/store.js';
import type { Snapshot } from '../../storage/workshop.js';
import { ticketOf } from '../access/actor.js';
import type { Dialect } from '../sql/syntax.js';
import type { ActiveQuery } from './active-query.js';
import { analyzedStepsSql } from './analyzed-steps.js';
import { AttachedRows } from './attached-rows.js';
import type { EngineLanes, Lane } from './engine-lanes.js';
import { TooHeavy } from './engine-lanes.js';
import { isFaultOfTheStore } from './engine-messages.js';
import type { Format } from './formats.js';
import type { Lease } from './head-files.js';
import { HeadFiles } from './head-files.js';
import { explainSql, partsReadBy } from './introspection.js';
import type { OwnQuery } from './own-query.js';
import type { Summary } from './parsed-statement.js';
import { PartSource, type Reading, type Remote } from './part-source.js';
import type { Scan } from './planner.js';
import { planQuery } from './planner.js';
import type { Planning } from './planning.js';
import { TEXTS } from './range-set.js';
import { RightOfWay } from './right-of-way.js';
import { rowCountsFor, withRowCounts } from './row-counts.js';
import { blockFormOf, scanSelect } from './scan-select.js';
import { SlowReaders } from './slow-readers.js';
import { Unready } from './unready.js';
import { Visible } from './visible.js';

/** Up to here, starting threads costs more than they save. */
const SMALL_ROWS_MAX = 65_536;
const SMALL_PARTS_MAX = 16;
/** Fetched rows are not counted, and are taken to be this short. */
const FETCHED_ROW_BYTES = 8;
/** Head rows travel to another engine inside the statement, which is made in one piece on the main thread. */
const TRAVELLING_BYTES_MAX = 64 * 1024 * 1024;
/** For each place at the engine, so many queries may have stepped aside for their slow readers. */
const SLOW_READERS_PER_PLACE = 2;

/** A statement that has been parsed, and how it is to be answered. */
export interface Question {
  readonly summary: Summary;
  readonly planning: Planning;
  readonly format: Format;
  readonly dialect: Dialect;
  readonly rowsMax: number | undefined;
  readonly quotesIntegers: boolean;
  readonly own: OwnQuery;
}

/** One turn at the engine. */
interface Attempt {
  readonly ticket: Ticket & { readonly lane: Lane };
  /** Absent with an engine of its own. */
  readonly turn?: Turn;
  readonly snapshot: Snapshot;
  engine: Pick<Engine, 'select'>;
  readonly headFiles: Lease;
  readonly attached: AttachedRows;
  readonly parts: PartSource;
  /** What it reads in parts, once it is planned. */
  sections: readonly Section[];
  isSmall: boolean;
  /** Those of its namespaces, once it is planned. */
  caps?: readonly Cap[];
  leaveLane?: () => void;
}

/** The query reads a namespace that has all the queries it may have, so it must wait again. */
class Crowded extends Error {
  readonly caps: readonly Cap[];

  constructor(caps: readonly Cap[]) {
    super();
    this.caps = caps;
  }
}

const capsOf = (key: string, limits: Limits | undefined): Cap[] =>
  limits?.queriesAtOnce === undefined ? [] : [[key, limits.queriesAtOnce]];

function headBytesIn(scans: readonly Scan[]): number {
  return scans.reduce((bytes, { blocks }) => bytes + bytesInHead(blocks), 0);
}

/** Queues a query, pins a snapshot, plans, and runs it in the engine. It holds no turn while it waits. */
export class QueryExecutor {
  readonly rightOfWay: RightOfWay;
  readonly #store: Store;
  readonly #lanes: EngineLanes;
  readonly #turns: FairQueue;
  readonly #slowReaders: SlowReaders;
  readonly #headFiles: HeadFiles;
  readonly #footers: FooterGuard;
  readonly #servers: OldServers;
  readonly #remote: Remote | undefined;

  constructor(store: Store, lanes: EngineLanes, servers: OldServers, remote: Remote | undefined) {
    this.#remote = remote;
    const { host, root, settings } = store.workshop;
    this.#store = store;
    this.#lanes = lanes;
    this.#servers = servers;
    this.rightOfWay = new RightOfWay(host.clock);
    this.#turns = new FairQueue(settings.queriesAtOnce, settings.queriesWaitingMax);
    this.#slowReaders = new SlowReaders(host.clock, SLOW_READERS_PER_PLACE * settings.queriesAtOnce);
    this.#headFiles = new HeadFiles(host, root);
    this.#footers = new FooterGuard(store.workshop);
  }

  async run(query: ActiveQuery, question: Question, output: Output): Promise<void> {
    const attached = new AttachedRows(this.#store, this.#servers, query);
    const parts = new PartSource(this.#store.workshop, this.#footers, query);
    try {
      for (;;) {
        try {
          return await this.#runInTurn(query, question, { attached, parts }, output);
        } catch (error) {
          if (!(error instanceof Unready)) throw error;
          await error.prepare();
        }
      }
    } finally {
      parts.release();
      await attached.release();
    }
  }

  async #runInTurn(
    query: ActiveQuery,
    question: Question,
    { attached, parts }: Pick<Attempt, 'attached' | 'parts'>,
    output: Output,
  ): Promise<void> {
    const { actor, signal, trace } = query;
    const tenant = ticketOf(actor, this.#store.applied);
    const attempt = async (place: Pick<Attempt, 'ticket' | 'turn' | 'engine'>): Promise<void> => {
      trace.steps.enter('plan');
      query.state = 'running';
      const fresh = {
        ...place,
        engine: trace.around(place.engine),
        headFiles: [],
        attached,
        parts,
        sections: [],
        isSmall: true,
      };
      const on = (snapshot: Snapshot): Promise<void> =>
        this.#attempt(query, question, { ...fresh, snapshot }, output);
      return question.own.snapshot === undefined ? attached.withSnapshot(on) : on(question.own.snapshot);
    };
    if (question.own.engine !== undefined)
      return attempt({ ticket: { ...tenant, lane: 'own' }, engine: question.own.engine });
    const ownCaps = capsOf(`token ${actor.id}`, actor.limits);
    for (let ticket = { ...tenant, signal, lane: this.#lanes.laneOf(tenant), caps: ownCaps }; ; ) {
      trace.steps.enter('queue');
      query.state = 'waiting';
      const turn = await this.#turns.enter(ticket);
      try {
        // Its tenant may have turned heavy while it waited.
        if (this.#lanes.laneOf(tenant) === 'own' && ticket.lane === 'shared') throw new TooHeavy();
        const leave = await this.rightOfWay.yield(signal);
        return await attempt({ ticket, turn, engine: this.#lanes.engineFor(tenant, ticket.lane) }).finally(
          leave,
        );
      } catch (error) {
        if (error instanceof TooHeavy) ticket = { ...ticket, lane: 'own' };
        else if (error instanceof Crowded) ticket = { ...ticket, caps: [...ownCaps, ...error.caps] };
        else throw error;
      } finally {
        turn.leave();
      }
    }
  }

  /** Resolves once the queries that have ended have let go of their files. */
  settle(): Promise<void> {
    return this.#headFiles.clear();
  }

  async #attempt(query: ActiveQuery, question: Question, attempt: Attempt, output: Output): Promise<void> {
    const { summary, format, dialect, rowsMax, quotesIntegers } = question;
    const { state } = attempt.snapshot;
    try {
      const whole = await this.#engineSql(query, question, attempt);
      const sql =
        rowsMax === undefined || summary.kind !== 'select'
          ? whole
          : `SELECT * FROM (${whole}) LIMIT ${rowsMax}`;
      const options: RunOptions = {
        signal: query.signal,
        isSmall: attempt.isSmall,
        memoryBytesMax: query.limits.queryMemoryBytesMax,
        settings: quotesIntegers ? {} : { output_format_json_quote_64bit_integers: 0 },
      };
      const select = (into: Output): Promise<void> => attempt.engine.select(sql, format, into, options);
      const counts = rowCountsFor(summary, format, dialect);
      const answer = (into: Output): Promise<void> =>
        counts === undefined ? select(into) : withRowCounts(counts, select, into);
      const { turn, ticket, caps = [] } = attempt;
      // Until there are tokens, there is nobody to step aside for.
      if (turn === undefined || !ticket.leavesRoom) await answer(output);
      else await this.#slowReaders.watch(query, output, () => turn.stepAside(caps), answer);
      query.signal.throwIfAborted();
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      if (isFaultOfTheStore(error)) await attempt.parts.requireUndamaged(state, attempt.sections, error);
      throw attempt.parts.withoutSecrets(error);
    } finally {
      attempt.leaveLane?.();
      this.#headFiles.release(attempt.headFiles);
    }
  }

  async #engineSql(
    query: ActiveQuery,
    { summary: { kind }, planning, dialect, own }: Question,
    attempt: Attempt,
  ): Promise<string> {
    const { actor, signal, trace } = query;
    const { snapshot, engine, ticket } = attempt;
    trace.partsStored = tenantParts(snapshot.state.catalog);
    const { draft, nowMs } = await planning.draft(snapshot.state, attempt.attached.now(), engine);
    const budget = planning.remainingBudget();
    const asker = { visible: new Visible(snapshot.state, actor, budget), dialect, budget };
    const plan = await query.inSlices(planQuery(draft, { ...asker, snapshot, nowMs, reaches: own.reaches }));
    if (kind === 'explain') return query.inSlices(explainSql(plan.scans, asker));
    if (kind !== 'select' && kind !== 'analyze') {
      const sql = await query.inSlices(
        plan.print((scan) => scanSelect({ ...scan, sections: [], blocks: [] })),
      );
      return kind === 'describe-query' ? `DESCRIBE (${sql})` : sql;
    }

    trace.noteScans(plan.scans, await query.inSlices(partsReadBy(plan.scans)));
    const { table, remote } = this.#admit(query, plan.scans, attempt);
    await attempt.parts.checkFooters(snapshot.state, attempt.sections);
    if (remote !== undefined) attempt.engine = trace.around(remote);
    const blocks = new Map<Scan, BlockSource>();
    for (const scan of plan.scans.filter((each) => each.blocks.length > 0)) {
      signal.throwIfAborted();
      const place = (): Promise<BlockSource> =>
        this.#headFiles.place(ticket.tenant, scan.blocks, blockFormOf(scan), attempt.headFiles);
      const travelling = remote && Buffer.concat(encodeBlockFile(scan.blocks, blockFormOf(scan)));
      blocks.set(scan, travelling ?? (await trace.steps.during('disk', place)));
    }
    const sql = await query.inSlices(
      plan.print((scan) => scanSelect(scan, blocks.get(scan), attempt.attached.of(scan), table)),
    );
    if (kind !== 'analyze') return sql;
    const options = { signal, isSmall: attempt.isSmall, memoryBytesMax: query.limits.queryMemoryBytesMax };
    return analyzedStepsSql(
      String(await selectBytes(attempt.engine, `EXPLAIN ANALYZE ${sql}`, 'TabSeparatedRaw', options)),
    );
  }

  /** Holds the query to what its plan has shown. */
  #admit(query: ActiveQuery, scans: readonly Scan[], attempt: Attempt): Reading {
    const { ticket, turn, snapshot } = attempt;
    const limited = new Map(scans.flatMap((scan) => scan.limited).map(({ id, limits }) => [id, limits]));
    if (turn !== undefined && limited.size > 0) query.limitTo([...limited.values()]);
    attempt.attached.require(scans);
    // `flatMap` is many times slower on long lists.
    attempt.sections = ([] as Section[]).concat(...scans.map((scan) => scan.sections));
    requireSound(snapshot.state, attempt.sections, snapshot.state.damagedParts);
    // Fetched rows are in local files, and billing has an engine that nothing else can crowd.
    const isLocal = turn === undefined || scans.some(({ attached }) => attached?.length);
    const isRemote = this.#remote !== undefined && !isLocal && headBytesIn(scans) <= TRAVELLING_BYTES_MAX;
    const reading = attempt.parts.require(
      snapshot.state,
      attempt.sections,
      isRemote ? this.#remote : undefined,
    );
    const caps = [...limited].flatMap(([id, limits]) => capsOf(`namespace ${id}`, limits));
    if (turn?.claim(caps) === false) throw new Crowded(caps);
    attempt.caps = caps;
    const fetchedRowsOf = (scan: Scan): number =>
      attempt.attached.of(scan).reduce((sum, { bytes }) => sum + bytes / FETCHED_ROW_BYTES, 0);
    const rowsOf = (some: readonly Scan[]): number =>
      some.reduce((sum, scan) => sum + scan.partRows + scan.headRows + fetchedRowsOf(scan), 0);
    const scannedRows = rowsOf(scans.filter(({ bounds }) => TEXTS.isAll(bounds.index1)));
    if (reading.remote === undefined) attempt.leaveLane = this.#lanes.admit(ticket, scannedRows);
    // Threads hide the waits for objects.
    attempt.isSmall =
      reading.table === undefined &&
      rowsOf(scans) <= SMALL_ROWS_MAX &&
      query.trace.partsRead <= SMALL_PARTS_MAX;
    return reading;
  }
}
