/**
 * Spares the engine work that it has done before. A query whose rows are unchanged gets its earlier answer. An aggregation
 * of many rows gets the states that were kept for its parts, and reads only the rest.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { EngineError } from '../../../base/engine/engine-error.js';
import { isDiskFull, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { FairQueue } from '../../../base/jobs/fair-queue.js';
import { Job } from '../../../base/jobs/job.js';
import { inSlices, type Sliced, slicedMap } from '../../../base/jobs/slices.js';
import { withSnapshot } from '../../../storage/interfaces.js';
import type { FooterGuard } from '../../../storage/parts/footer-guard.js';
import type { State } from '../../../storage/state/state.js';
import type { Query } from '../../sql/syntax.js';
import { ActiveQuery } from '../active-query.js';
import type { Draft } from '../draft.js';
import { isFaultOfTheStore } from '../engine-messages.js';
import { PartSource, type QueryStore } from '../part-source.js';
import type { Scan } from '../planner.js';
import type { EngineSettings } from '../query-settings.js';
import type { Reused } from '../query-trace.js';
import { AnswerCache } from './answer-cache.js';
import type { InTurn } from './fill-turns.js';
import { type AnswerKey, findAnswerKey, findShapeKey } from './keys.js';
import { countRowsIn, cutPiece, groupForFilling, type Piece } from './pieces.js';
import { type KeptStates, StateCache, type StateStore } from './state-cache.js';
import { type FillRequest, findMergeable, StateFill, Unfit } from './state-fill.js';

/** A query of fewer rows in parts gains nothing from states. */
const STATES_ROWS_MIN = 100_000;
/** A tenant gets no more fills while it has as many waiting as there are places left. Its query's next run asks again. */
const FILLS_WAITING_MAX = 64;
const SWEEP_INTERVAL_MS = 10_000;

/** A query that has been planned, and that gives one result for one set of rows. */
export interface Candidate {
  readonly query: ActiveQuery;
  readonly state: State;
  readonly draft: Draft;
  readonly scans: readonly Scan[];
  readonly nowMs: number;
  /** Those that can change a value. */
  readonly settings: EngineSettings;
  /** Names all that decides the bytes of its result. */
  readonly encoding: string;
  /** Undefined if it may not use states. */
  readonly tree: Query | undefined;
}

export interface FoundStates extends FillRequest {
  readonly scan: Scan;
  readonly chosen: readonly KeptStates[];
  /** The pieces that must be read. */
  readonly missing: readonly Piece[];
  readonly needsFill: boolean;
}

export interface Found {
  readonly shapeKey: string;
  readonly answerKey: AnswerKey;
  readonly answer?: Buffer;
  readonly states?: FoundStates;
  /** Set if states could serve it, but its tenant has not run this shape of query before. */
  readonly isNewShape?: boolean;
}

/** `partsRead` counts all the parts that the query's answer rests on. */
export function describeReuse(found: Found | undefined, partsRead: number): Reused | undefined {
  if (found?.answer !== undefined) return { what: 'answer', parts: partsRead };
  if (!found?.states?.chosen.length) return undefined;
  const unread = partsRead - new Set(found.states.missing.map(({ section }) => section.file)).size;
  return { what: 'states', parts: unread };
}

export class Reuse {
  readonly answers: AnswerCache;
  readonly states: StateCache;
  readonly #store: QueryStore & StateStore;
  readonly #footers: FooterGuard;
  readonly #inTurn: InTurn;
  readonly #sweeper: Job;
  /** One fill runs at a time, and tenants take turns. */
  readonly #fillTurns = new FairQueue(1);
  /** By their shapes. */
  readonly #fills = new Map<
    FillRequest['shape'],
    { readonly query: ActiveQuery; readonly ended: Promise<void> }
  >();
  #isClosed = false;

  constructor(store: QueryStore & StateStore, footers: FooterGuard, inTurn: InTurn) {
    const { host, logger } = store.env;
    this.#store = store;
    this.#footers = footers;
    this.#inTurn = inTurn;
    this.answers = new AnswerCache(store.metastore);
    this.states = new StateCache(store);
    this.#sweeper = new Job('sweep of kept results', { host, logger }, () => this.#sweep());
  }

  /** Undefined for a query that reads more than parts and the head, or a part that is known to be damaged. */
  *find(candidate: Candidate): Sliced<Found | undefined> {
    const { query, state, draft, scans, settings, encoding } = candidate;
    if (scans.length === 0 || draft.system.length > 0) return undefined;
    if (scans.some(({ attached }) => attached.times !== undefined)) return undefined;
    const shapeKey = yield* findShapeKey(query.actor, draft, scans, settings);
    const answerKey = yield* findAnswerKey(shapeKey, scans, encoding);
    const { damagedParts } = state;
    if (damagedParts.size > 0 && answerKey.origin.sections.some(({ file }) => damagedParts.has(file.key)))
      return undefined;
    const answer = this.answers.find(query.actor.tenant, answerKey);
    if (answer !== undefined) return { shapeKey, answerKey, answer };
    return { shapeKey, answerKey, ...(yield* this.#findStates(candidate, shapeKey)) };
  }

  /** Call it when the engine has answered. A first run only leaves a note, so a query that is asked once costs no fill. */
  noteAnswered(query: ActiveQuery, { shapeKey, states, isNewShape }: Found): void {
    this.#sweeper.schedule(SWEEP_INTERVAL_MS);
    if (isNewShape) this.states.addShape(query.actor.tenant, shapeKey);
    if (states === undefined) return;
    const { shape, missing, pieces } = states;
    shape.misses = countRowsIn(missing) > countRowsIn(pieces) / 2 ? shape.misses + 1 : 0;
    // States that find no room, or are pushed out before their use, are made ever less often.
    const isDue = shape.misses === 0 || Number.isInteger(Math.log2(shape.misses));
    if (!states.needsFill || !isDue) return;
    // A fill may wait long, and must not keep the head's rows in memory meanwhile.
    const { parts: _, head: __, attached: ___, ...scan } = states.scan;
    this.#startFill(query, { ...states, scan });
  }

  /** Resolves once nothing is kept of the parts and the head rows that have left the store. */
  async dropOutdated(): Promise<void> {
    const { clock } = this.#store.env.host;
    await inSlices(clock, this.answers.dropOutdated());
    await inSlices(clock, this.states.dropOutdated());
    await this.states.settle();
  }

  /** Resolves once the fills that have been asked for have ended. */
  async settle(): Promise<void> {
    await Promise.all([...this.#fills.values()].map(({ ended }) => ended));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { query } of this.#fills.values()) query.cancel();
    await Promise.all([this.settle(), this.#sweeper.close()]);
    this.states.clear();
    await this.states.settle();
  }

  *#findStates(
    { query, draft, scans, nowMs, settings, tree }: Candidate,
    shapeKey: string,
  ): Sliced<Pick<Found, 'states' | 'isNewShape'>> {
    const [scan, ...otherScans] = scans as [Scan, ...Scan[]];
    const [window, ...otherWindows] = scan.filter.time;
    if (tree === undefined || window === undefined || otherScans.length + otherWindows.length > 0) return {};
    if (scan.parts.countRows() < STATES_ROWS_MIN) return {};
    const shape = this.states.findShape(query.actor.tenant, shapeKey);
    if (shape === undefined) return { isNewShape: true };
    if (shape.isUnfit) return {};
    const pieces = yield* slicedMap(scan.parts.chunks, (section) => cutPiece(section, window));
    const { chosen, missing } = yield* this.states.choose(shape, pieces);
    const groups = yield* groupForFilling(missing, pieces);
    const needsFill = groups.length + findMergeable(chosen).length > 0;
    return { states: { shape, tree, draft, nowMs, settings, scan, pieces, chosen, missing, needsFill } };
  }

  #startFill({ actor, limits }: ActiveQuery, request: FillRequest): void {
    const { shape } = request;
    const waiting = [...this.#fills.keys()].filter(({ tenant }) => tenant === shape.tenant).length;
    if (this.#isClosed || this.#fills.has(shape) || waiting >= FILLS_WAITING_MAX - this.#fills.size) return;
    const { host, settings } = this.#store.env;
    const query = new ActiveQuery(actor, '', undefined, host, settings);
    query.limitTo([limits]);
    const ticket = { tenant: actor.tenant, signal: query.signal };
    // The answer is sent first.
    const ended = nextTurn()
      .then(() => this.#fillTurns.run(ticket, () => this.#fill(query, request)))
      .catch((error: unknown) => this.#noteFailure(request, error))
      .finally(() => {
        query.end();
        this.#fills.delete(shape);
        this.#sweeper.schedule(SWEEP_INTERVAL_MS);
      });
    this.#fills.set(shape, { query, ended });
  }

  /** Its snapshot holds back a purge of what it reads, so the purge's sweep finds whatever it adds. */
  #fill(query: ActiveQuery, request: FillRequest): Promise<void> {
    return withSnapshot(this.#store.metastore, async ({ state }) => {
      const parts = new PartSource(this.#store, this.#footers, query);
      try {
        await new StateFill(request, { query, state, parts, cache: this.states, inTurn: this.#inTurn }).run();
      } catch (error) {
        throw error instanceof EngineError ? parts.withoutSecrets(error) : error;
      } finally {
        parts.release();
      }
    });
  }

  /** A fill that ran out of time or room keeps what it has, and the query's next run goes on from there. */
  #noteFailure({ shape }: FillRequest, error: unknown): void {
    if (error instanceof Unfit || error instanceof EngineError) {
      shape.isUnfit = error instanceof Unfit || !isFaultOfTheStore(error);
      this.states.empty(shape);
    } else if (!(error instanceof TallyhouseError || isDiskFull(error)))
      this.#store.env.logger.warn({ err: error }, "A query's states could not be kept");
  }

  async #sweep(): Promise<number | undefined> {
    await this.dropOutdated();
    return this.answers.isEmpty && this.states.isEmpty ? undefined : SWEEP_INTERVAL_MS;
  }
}
