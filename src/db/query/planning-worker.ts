/** A thread that parses and drafts the statements that would take the main thread too long. */

import { parentPort, workerData } from 'node:worker_threads';
import { type ErrorDetails, type ErrorType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { answerRequests } from '../../storage/state/namespace-worker.js';
import type { State } from '../../storage/state/state.js';
import { Budget } from '../sql/budget.js';
import { SqlError } from '../sql/sql-error.js';
import { type Draft, type DraftRequest, draftStatement, type Wanted } from './draft.js';
import {
  type ParsedStatement,
  parseAndCheck,
  type StatementText,
  type Summary,
  summarize,
} from './parsed-statement.js';

export interface PlanningRequest {
  /** The same in each request about one statement. */
  readonly id: string;
  readonly text: StatementText;
  readonly stepsLeft: number;
  /** Without it, the statement is only parsed and summarized. */
  readonly draft: DraftRequest | undefined;
}

export type PlanningResult = Summary | Draft | Wanted;

export type PlanningReply =
  | { readonly result: PlanningResult; readonly stepsLeft: number }
  | { readonly type: ErrorType; readonly message: string; readonly details: ErrorDetails };

/** The main thread sets it once nobody waits for the answer. */
const stopFlag: Int32Array = workerData;
let latest: { readonly id: string; readonly parsed: ParsedStatement } | undefined;

function stopIfAsked(): void {
  if (Atomics.load(stopFlag, 0) !== 0) throw new TallyhouseError('cancelled', 'The query was cancelled.');
}

function plan({ id, text, stepsLeft, draft }: PlanningRequest, state: State): PlanningReply {
  const budget = new Budget(stepsLeft, stopIfAsked);
  // A statement pays for being parsed once, though it may come to another thread for its draft.
  const parsing = draft === undefined ? budget : new Budget(Number.POSITIVE_INFINITY, stopIfAsked);
  if (latest?.id !== id) latest = { id, parsed: parseAndCheck(text, parsing) };
  const { parsed } = latest;
  const result = draft === undefined ? summarize(parsed) : draftStatement(parsed, draft, state, budget);
  return { result, stepsLeft: budget.stepsLeft };
}

answerRequests<PlanningRequest>((request, state) => {
  try {
    parentPort?.postMessage(plan(request, state));
  } catch (thrown) {
    const error = thrown instanceof SqlError ? thrown.locate(request.text.sql) : thrown;
    if (!(error instanceof TallyhouseError)) throw error;
    const { type, message, details } = error;
    parentPort?.postMessage({ type, message, details } satisfies PlanningReply);
  }
});
