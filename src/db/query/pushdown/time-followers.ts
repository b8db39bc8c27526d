/** In `timestamp >= (SELECT max(timestamp) - 3600 FROM orders)`, one table's time follows the latest time of another. */

import { DAY_MS } from '../../../base/model/time.js';
import type { Outline } from '../../sql/outline.js';
import type { Expression, Select } from '../../sql/syntax.js';
import { termsOf } from '../../sql/walk.js';
import { conditionsOn } from '../conditions.js';
import { type Constants, canonicalName, isConstant } from '../constants.js';
import { TIMES } from '../range-set.js';
import { findTimeView, isTimeColumn, isTimeOrItsDate } from '../time-view.js';
import type { ChosenTable } from './narrow-bounds.js';

/** Each table is read again for each subquery, so a statement with more is left as it is. */
const TABLES_MAX = 8;

/** Each step keeps its distance from the time as whole days go by. Within this period it may lose more. */
const PERIODS_MS: ReadonlyMap<string, number> = new Map(
  Object.entries({ minus: 1000, toStartOfHour: DAY_MS, toStartOfDay: DAY_MS, toDate: DAY_MS }),
);
const LATE_MIDNIGHT_MS = Date.UTC(2100, 0);

export interface Follower {
  /** Of its table, among the statement's. */
  readonly position: number;
  /** No row counts that is further than this before the latest time. */
  readonly lagMs: number;
}

/** An expression of the subquery's value, written as if the latest time were a row's own. */
interface OfLatest {
  readonly expression: Expression;
  readonly periodMs: number;
}

/** `item` is the subquery's only one, inlined. */
export function findFollowers(
  subquery: Select,
  item: Expression,
  tables: readonly ChosenTable[],
  outline: Outline,
  constants: Constants,
): Follower[] {
  const ofLatest = (node: Expression, isInside: boolean): OfLatest | undefined => {
    if (node.kind === 'subquery')
      return node.query === subquery && !isInside ? ofLatest(item, true) : undefined;
    if (node.kind !== 'call')
      return isInside && isTimeColumn(node) ? { expression: node, periodMs: 0 } : undefined;
    const [first, ...rest] = node.args;
    const inner = first && rest.every(isConstant) ? ofLatest(first, isInside) : undefined;
    if (isInside && /^max$/i.test(node.name)) return inner;
    const periodMs = PERIODS_MS.get(canonicalName(node) ?? '');
    if (inner === undefined || periodMs === undefined) return undefined;
    return {
      expression: { ...node, args: [inner.expression, ...rest] },
      periodMs: Math.max(periodMs, inner.periodMs),
    };
  };

  return (tables.length > TABLES_MAX ? [] : tables).flatMap(({ reference, schema }, position) => {
    const conditions = conditionsOn(reference, outline, (name) => schema.columnOf(name), constants.budget);
    return conditions.flatMap(termsOf).flatMap((term) => {
      const least = findLeastTime(term);
      const found = least && ofLatest(least, false);
      const lagMs = found && lagOf(found, constants);
      return lagMs === undefined ? [] : { position, lagMs };
    });
  });
}

/** The `x` in `timestamp >= x`. */
function findLeastTime(term: Expression): Expression | undefined {
  if (term.kind !== 'call') return undefined;
  const name = canonicalName(term) ?? '';
  const [left, right] = term.args;
  if (left === undefined || right === undefined) return undefined;
  if (/^(equals|greater|greaterOrEquals)$/.test(name) && isTimeOrItsDate(left)) return right;
  return /^(equals|less|lessOrEquals)$/.test(name) && isTimeOrItsDate(right) ? left : undefined;
}

function lagOf({ expression, periodMs }: OfLatest, constants: Constants): number | undefined {
  const view = findTimeView(expression, constants);
  if (view === undefined || view.type === 'Number' || view.low !== view.high) return undefined;
  const [sureFrom, sureTo] = view.sure;
  if (sureFrom > LATE_MIDNIGHT_MS || sureTo < TIMES.beyond) return undefined;
  // A latest time before `sureFrom` wraps around. A lag of at least that much bounds nothing then.
  return Math.max(sureFrom, LATE_MIDNIGHT_MS + periodMs - view.low(LATE_MIDNIGHT_MS));
}
