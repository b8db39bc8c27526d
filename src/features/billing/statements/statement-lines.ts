/** From measured usage to the lines of a statement. */

import { timeText } from '../../../base/model/time.js';
import type { State } from '../../../storage/state/state.js';
import { Decimal, fixedText, ZERO } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import { localDateOf } from '../plans/periods.js';
import { itemsOf, type PricedLine, type PricedLines, priceLines } from '../plans/pricing.js';
import type { ClosedPeriod } from './due-periods.js';
import { itemQuantitySql, type PeriodUsage } from './quantities.js';
import type { StatementLine } from './statement.js';

const priceUsage = ({ terms, quantities }: PeriodUsage): PricedLines =>
  priceLines(terms, ({ key }) => quantities.get(key) ?? '0');

const priceByKey = (usage: PeriodUsage): Map<string, PricedLine> =>
  new Map(priceUsage(usage).lines.map((line) => [line.key, line]));

/** Gives a line's `sql` field by its key. A flat fee or a spend limit has none. */
function sqlByKey(state: State, usage: PeriodUsage, isLive: boolean): (key: string) => { sql?: string } {
  const items = itemsOf(usage.terms);
  return (key) => {
    const item = items.find((each) => each.key === key);
    return item === undefined ? {} : { sql: itemQuantitySql(state, usage, item, isLive) };
  };
}

export function chargeLines(state: State, usage: PeriodUsage, isLive: boolean): StatementLine[] {
  const sqlOf = sqlByKey(state, usage, isLive);
  return priceUsage(usage).lines.map(({ key, ...line }) => ({ ...line, ...sqlOf(key) }));
}

function periodText({ startMs, endMs, timeZone }: ClosedPeriod): string {
  return `${localDateOf(startMs, timeZone)} to ${localDateOf(endMs - 1, timeZone)}`;
}

/**
 * Prices a closed period twice, as it was billed and as it is now, and gives a line for each difference. So late
 * usage meets the tiers and limits that it would have met on time: if 90 of 100 free units were used and 30 come
 * late, 20 are billed.
 */
export function adjustmentLines(
  state: State,
  statement: ClosedPeriod,
  billed: PeriodUsage,
  now: PeriodUsage,
  isLive: boolean,
): StatementLine[] {
  const before = priceByKey(billed);
  const after = priceByKey(now);
  const sqlOf = sqlByKey(state, now, isLive);
  const period = { periodStart: timeText(statement.startMs), periodEnd: timeText(statement.endMs) };
  return [...new Map([...before, ...after]).values()].flatMap(({ key, ...line }): StatementLine[] => {
    const old = before.get(key);
    const next = after.get(key);
    const amount = new Decimal(next?.amount ?? 0).minus(old?.amount ?? 0);
    if (amount.eq(0) && old?.quantity === next?.quantity) return [];
    const isMetered = line.quantity !== undefined;
    return [
      {
        ...line,
        kind: 'adjustment',
        description: `${line.description}, adjusted for ${periodText(statement)} (statement ${statement.number})`,
        ...(isMetered && { quantity: next?.quantity ?? '0' }),
        amount: fixedText(amount, decimalsOf(now.terms.currency)),
        ...sqlOf(key),
        adjusts: {
          statement: statement.number,
          ...period,
          ...(isMetered && { billedQuantity: old?.quantity ?? '0' }),
        },
      },
    ];
  });
}

export const sumLines = (lines: readonly Pick<StatementLine, 'amount'>[], currency: string): string =>
  fixedText(
    lines.reduce((sum, { amount }) => sum.plus(amount), ZERO),
    decimalsOf(currency),
  );
