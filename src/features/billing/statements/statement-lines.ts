/** From measured usage to the lines of a statement. */

import { timeText } from '../../../base/model/time.js';
import type { State } from '../../../storage/state/state.js';
import { Decimal, fixedText, ZERO } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import { localDateOf } from '../plans/periods.js';
import type { PricedLine, PricedLines } from '../plans/pricing.js';
import { itemsOf, priceLines } from '../plans/pricing.js';
import type { Covered } from './due-terms.js';
import type { Reading } from './quantities.js';
import { itemSqlOf } from './quantities.js';
import type { StatementLine } from './statement.js';

const pricedOf = ({ terms, quantities }: Reading): PricedLines =>
  priceLines(terms, ({ key }) => quantities.get(key) ?? '0');

function sqlByKey(state: State, reading: Reading, isLive: boolean): (key: string) => { sql?: string } {
  const items = itemsOf(reading.terms);
  return (key) => {
    const item = items.find((each) => each.key === key);
    return item === undefined ? {} : { sql: itemSqlOf(state, reading, item, isLive) };
  };
}

export function chargeLines(state: State, reading: Reading, isLive: boolean): StatementLine[] {
  const sqlOf = sqlByKey(state, reading, isLive);
  return pricedOf(reading).lines.map(({ key, ...line }) => ({ ...line, ...sqlOf(key) }));
}

function periodText({ startMs, endMs, timeZone }: Covered): string {
  const [first, last] = [startMs, endMs - 1].map((timeMs) => localDateOf(timeMs, timeZone));
  return `${first} to ${last}`;
}

/** A closed period is priced again as a whole, so late usage meets the tiers and limits that it would have met. */
export function adjustmentLines(
  state: State,
  statement: Covered,
  billed: Reading,
  now: Reading,
  isLive: boolean,
): StatementLine[] {
  const [before, after] = [billed, now].map(
    (reading) => new Map(pricedOf(reading).lines.map((line) => [line.key, line])),
  ) as [Map<string, PricedLine>, Map<string, PricedLine>];
  const sqlOf = sqlByKey(state, now, isLive);
  const period = { periodStart: timeText(statement.startMs), periodEnd: timeText(statement.endMs) };
  return [...new Map([...before, ...after]).values()].flatMap(({ key, ...line }): StatementLine[] => {
    const [old, next] = [before.get(key), after.get(key)];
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

export const totalOfLines = (lines: readonly Pick<StatementLine, 'amount'>[], currency: string): string =>
  fixedText(
    lines.reduce((sum, { amount }) => sum.plus(amount), ZERO),
    decimalsOf(currency),
  );
