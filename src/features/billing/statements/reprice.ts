/** Gives a closed period the terms that its time has now, such as a price that was corrected after it had closed. */

import { z } from 'zod';
import { list, type Result, result, text, whole } from '../../../base/contract/result-schemas.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { isSameRecord } from '../../../db/named-records.js';
import { type Decision, recording } from '../../../storage/decision.js';
import { counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { joinAlike } from '../customers/dated-terms.js';
import { splitByChoice } from '../customers/plan-choices.js';
import { revisedTerms, withCorrectionDue, withRevision } from '../customers/revisions.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import { currencyOf, listVersionSpans } from '../plans/plans.js';
import type { PeriodTerms } from '../pricing/tariff.js';
import { accountOf, type ChoiceSpan, LAST_LOST_STATEMENT, type TermsSpan } from '../records.js';
import { termsOfStatement } from './billed.js';
import { hasOwnPeriod, parsePeriod, STATEMENT_LINE, type StatementLine, showTerms } from './statement.js';
import type { ClosedStatement } from './statement-rows.js';

export const REPRICE_RESULT = result({
  statement: whole,
  dryRun: z.boolean(),
  currency: text,
  /** By how much the period's price rises. */
  amount: DECIMAL_OUTPUT,
  /** All that the customer's next statement will have for this period, late usage too. */
  lines: list<StatementLine>(STATEMENT_LINE),
});
export interface RepriceResult extends Result<typeof REPRICE_RESULT> {}

/** A span keeps its plan and its discount, which only a change of the customer can alter. Its versions are chosen anew. */
function chooseVersions(
  state: State,
  id: string,
  { timeZone, cycle }: PeriodTerms,
  span: TermsSpan,
): TermsSpan[] {
  const choices = splitByChoice(state, id, span);
  // Format 1 took the choice at a period's end.
  const last = { ...(choices.at(-1) as ChoiceSpan), startMs: span.startMs };
  const spans = (cycle === undefined ? [last] : choices)
    .flatMap((choice) => listVersionSpans(state, choice, timeZone, choice))
    .map((versioned) => ({ ...span, ...versioned }));
  // Under the rules of format 1, the version at a period's start prices all of it.
  return cycle === undefined ? [{ ...(spans[0] as TermsSpan), endMs: span.endMs }] : spans;
}

/** Undefined if its terms stay as they are. */
export function decideReprice(state: State, statement: ClosedStatement, nowMs: number): Decision | undefined {
  const { number, customer, currency } = statement;
  const refusal = (cause: string): TallyhouseError =>
    new TallyhouseError('conflict', `Statement ${number} cannot be repriced: ${cause}.`);
  if (!hasOwnPeriod(statement))
    throw refusal('it bills no period of its own. Reprice the statement that does');
  if (number <= counterValue(state, LAST_LOST_STATEMENT))
    throw refusal('a later one is lost, which may have adjusted it. Add a one-off line instead');
  const account = accountOf(state, customer);
  const period = parsePeriod(statement);
  const terms = revisedTerms(state, account, { ...period, number }, termsOfStatement(statement));
  const spans = joinAlike(terms.spans.flatMap((span) => chooseVersions(state, customer, terms, span)));
  if (spans.some((span) => currencyOf(state, span) !== currency))
    throw refusal(`its plan's prices are no longer in ${currency}`);
  if (isSameRecord(spans, terms.spans)) return undefined;
  const revised = withCorrectionDue(
    withRevision(account, { ...period, spans, lastStatement: counterValue(state, 'statements') }),
    period,
    nowMs,
  );
  return recording(
    { put: { accounts: [revised] } },
    { action: 'statement.reprice', target: String(number), details: { customer, terms: showTerms(spans) } },
  );
}
