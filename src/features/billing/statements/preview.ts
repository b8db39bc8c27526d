/** What a change would do to the bills, found by drafting all that is not billed yet both with it and without. */

import { list, nested, type Result, result, text } from '../../../base/contract/result-schemas.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { Snapshot } from '../../../storage/interfaces.js';
import { Decimal, decimalText } from '../decimal.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import { sumLines } from '../pricing/price-period.js';
import { draftOpenPeriods } from './drafts.js';
import { STATEMENT, type Statement } from './statement.js';

export const PREVIEW = result({
  /** By how much the bills would rise, before credit. */
  change: list(nested({ currency: text, amount: DECIMAL_OUTPUT })),
  /** What would be left to pay of those drafts, after credit. */
  toPay: list(nested({ currency: text, before: DECIMAL_OUTPUT, after: DECIMAL_OUTPUT })),
  /** The drafts of all that is not billed yet, corrections included. */
  before: list<Statement>(STATEMENT),
  after: list<Statement>(STATEMENT),
});
export interface Preview extends Result<typeof PREVIEW> {}

export async function draftUnbilled(
  reader: SystemReader,
  snapshot: Snapshot,
  nowMs: number,
  customers: readonly string[],
): Promise<Statement[]> {
  const all: Statement[] = [];
  const selection = { subjects: customers, corrections: true };
  for await (const some of draftOpenPeriods(reader.at(snapshot), snapshot.state, nowMs, selection))
    all.push(...some);
  return all;
}

export async function previewChange(
  reader: SystemReader,
  snapshots: { readonly before: Snapshot; readonly after: Snapshot },
  nowMs: number,
  customers: readonly string[],
): Promise<Preview> {
  const before = await draftUnbilled(reader, snapshots.before, nowMs, customers);
  const after = await draftUnbilled(reader, snapshots.after, nowMs, customers);
  const signed = (statements: readonly Statement[], sign: number): { currency: string; amount: string }[] =>
    statements.flatMap(({ currency, lines }) =>
      lines
        .filter(({ kind }) => kind !== 'credit')
        .map(({ amount }) => ({ currency, amount: decimalText(new Decimal(amount).times(sign)) })),
    );
  const change = sumByCurrency([...signed(before, -1), ...signed(after, 1)]);
  const toPay = [...new Set([...before, ...after].map(({ currency }) => currency))].map((currency) => ({
    currency,
    before: sumTotals(before, currency),
    after: sumTotals(after, currency),
  }));
  return { change, toPay, before, after };
}

function sumTotals(statements: readonly Statement[], currency: string): string {
  const inCurrency = statements.filter((statement) => statement.currency === currency);
  return sumLines(
    inCurrency.map(({ total }) => ({ amount: total })),
    currency,
  );
}

export function sumByCurrency(amounts: Preview['change']): Preview['change'] {
  const groups = groupBy(amounts, ({ currency }) => currency);
  return [...groups].map(([currency, alike]) => ({ currency, amount: sumLines(alike, currency) }));
}
