/**
 * One statement's way from text to a draft, on one budget. Each step is tried on the main thread, where most take well
 * under a millisecond. One that turns out long is given up there, and starts again on a planning thread.
 */

import type { Engine } from '../../base/engine/engine.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { inOneStep } from '../../base/jobs/slices.js';
import type { StoreWith } from '../../storage/interfaces.js';
import type { State } from '../../storage/state/state.js';
import { ticketOf } from '../access/actor.js';
import { Budget, limitWork, PLANNING_STEPS_MAX } from '../sql/budget.js';
import type { Query } from '../sql/syntax.js';
import type { ActiveQuery } from './active-query.js';
import { askForConstants, type ConstantsAnswer } from './ask-constants.js';
import { type Draft, type DraftRequest, draftStatement, type Wanted } from './draft.js';
import {
  type ParsedStatement,
  parseAndCheck,
  type StatementText,
  type Summary,
  summarize,
} from './parsed-statement.js';
import type { PlanningThreads } from './planning-threads.js';
import type { PlanningResult } from './planning-worker.js';
import {
  findDraft,
  findStatementKey,
  type KnownStatement,
  type StatementCache,
} from './reuse/statement-cache.js';
import type { Need } from './table-source.js';

/** About ten milliseconds. */
const MAIN_THREAD_STEPS_MAX = 40_000;

class TooLongForMainThread extends Error {}

/** How far the draft for one state and one instant has come. */
interface Drafting {
  readonly state: State;
  readonly nowMs: number;
  answer?: ConstantsAnswer;
  result?: Draft | Wanted;
}

interface ReadyDraft {
  readonly kind: 'ready';
  readonly draft: Draft;
  /** The instant that the statement takes for `now()`. */
  readonly nowMs: number;
}

export class Planning {
  readonly #query: ActiveQuery;
  #text: StatementText;
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #threads: PlanningThreads;
  readonly #statements: StatementCache;
  /** Undefined if the statement cannot be kept. */
  #key: string | undefined;
  #known: KnownStatement | undefined;
  #stepsLeft: number;
  /** Undefined if a thread has parsed it. */
  #parsed: ParsedStatement | undefined;
  #drafting: Drafting | undefined;

  /** `isLimited` is false for the billing job, which must finish however large its statements are. */
  constructor(
    query: ActiveQuery,
    text: StatementText,
    store: StoreWith<'env' | 'metastore'>,
    threads: PlanningThreads,
    statements: StatementCache,
    isLimited: boolean,
  ) {
    this.#query = query;
    this.#text = text;
    this.#store = store;
    this.#threads = threads;
    this.#statements = statements;
    this.#stepsLeft = isLimited ? PLANNING_STEPS_MAX : Number.POSITIVE_INFINITY;
  }

  /** Undefined for a large statement. */
  get tree(): Query | undefined {
    const command = this.#parsed?.command;
    return command !== undefined && 'query' in command ? command.query : undefined;
  }

  /** What is left of the budget, for one attempt at finding the draft's rows. */
  remainingBudget(): Budget {
    return new Budget(this.#stepsLeft);
  }

  async parse(): Promise<Summary> {
    this.#parsed = await this.#onMainThread((budget) => {
      this.#key = findStatementKey(this.#query.actor, this.#text);
      this.#known = this.#key === undefined ? undefined : this.#statements.find(this.#query.actor, this.#key);
      return this.#known?.parsed ?? parseAndCheck(this.#text, budget);
    });
    if (this.#parsed !== undefined) return this.#known?.summary ?? summarize(this.#parsed);
    // It is read again for the draft, and by then its caller may have changed the parameters.
    this.#text = copyText(this.#text);
    return (await this.#onThread(undefined, this.#store.metastore.applied)) as Summary;
  }

  /**
   * Returns a need if a thread must make the draft, so that the query holds no place at the engine meanwhile. Called again with
   * the same state, it goes on from where it was, and `now()` in the statement keeps the time of the first call.
   */
  async draft(state: State, engine: Pick<Engine, 'select'>): Promise<ReadyDraft | Need> {
    if (this.#drafting?.state !== state) {
      const result = this.#known && findDraft(this.#known, state);
      this.#drafting = { state, nowMs: this.#store.env.host.clock.now(), result };
    }
    const drafting = this.#drafting;
    const parsed = this.#parsed;
    for (;;) {
      const { nowMs, answer } = drafting;
      const request = {
        actor: this.#query.actor,
        dialect: this.#text.dialect,
        nowMs,
        answer,
        liftsTerms: true,
      };
      if (parsed !== undefined)
        drafting.result ??= await this.#onMainThread((budget) =>
          draftStatement(parsed, request, state, budget),
        );
      if (drafting.result === undefined) {
        const fetch = async (): Promise<void> => {
          drafting.result = (await this.#onThread(request, state)) as Draft | Wanted;
        };
        return { kind: 'need', fetch };
      }
      if ('pieces' in drafting.result) return { kind: 'ready', draft: drafting.result, nowMs };
      const learnt = await askForConstants(
        engine,
        drafting.result.constants,
        this.#query.signal,
        this.#text.settings,
      );
      drafting.answer = { ...learnt, earlier: answer };
      drafting.result = undefined;
    }
  }

  /** Spares the statement's next runs their parsing and their draft. Call it once it has a draft. A large one is not kept. */
  keep(): void {
    const { state, result } = this.#drafting as Drafting;
    const isSmall = PLANNING_STEPS_MAX - this.#stepsLeft <= MAIN_THREAD_STEPS_MAX;
    if (isSmall && this.#key !== undefined && this.#parsed !== undefined)
      this.#statements.keep(this.#query.actor, this.#key, this.#parsed, result as Draft, state);
  }

  /** Undefined, with nothing spent, if the work is too long. */
  async #onMainThread<Result>(work: (budget: Budget) => Result): Promise<Result | undefined> {
    const budget = new Budget(
      this.#stepsLeft,
      limitWork(MAIN_THREAD_STEPS_MAX, () => new TooLongForMainThread()),
    );
    try {
      const result = await this.#query.inSlices(inOneStep(() => work(budget)));
      this.#stepsLeft = budget.stepsLeft;
      return result;
    } catch (error) {
      if (error instanceof TooLongForMainThread) return undefined;
      throw error;
    }
  }

  async #onThread(draft: DraftRequest | undefined, state: State): Promise<PlanningResult> {
    const { actor, signal, trace } = this.#query;
    const ticket = { ...ticketOf(actor, this.#store.metastore.applied), signal };
    // A statement that reads views is parsed twice, and a thread must not take the first tree for the second.
    const id = this.#text.views === undefined ? trace.id : `${trace.id} with views`;
    const request = { id, text: this.#text, stepsLeft: this.#stepsLeft, draft };
    const { result, stepsLeft } = await this.#threads.plan(ticket, request, state);
    this.#stepsLeft = stepsLeft;
    return result;
  }
}

function copyText(text: StatementText): StatementText {
  try {
    return structuredClone(text);
  } catch {
    throw new TallyhouseError(
      'invalid-argument',
      'A parameter is text, a number, a Date, or a list of those.',
    );
  }
}
