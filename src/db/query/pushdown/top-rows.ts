/**
 * `ORDER BY timestamp DESC LIMIT 10` and `max(timestamp)` need only the newest rows. This finds such SELECTs, and
 * `count-top-rows.ts` finds the time from which they must read.
 */

import type { Outline } from '../../sql/outline.js';
import { type Call, call, type Expression, type Select } from '../../sql/syntax.js';
import { operandsOf, termsOf } from '../../sql/walk.js';
import { type Bounds, deriveBounds } from '../bounds.js';
import { inlineCondition } from '../conditions.js';
import { type Constants, canonicalName } from '../constants.js';
import { TEXTS, TIMES } from '../range-set.js';
import { isTimeColumn, isTimeOrItsDate } from '../time-view.js';
import { mayCall } from './may-call.js';
import type { ChosenTable } from './narrow-bounds.js';
import { type Follower, findFollowers } from './time-followers.js';

/** A WHERE with more terms is taken as one that any row may fail. */
const TERMS_MAX = 32;

/** So many rows at one end of a table's time. */
interface End {
  readonly count: number;
  readonly isNewest: boolean;
}

export interface TopRows extends End {
  /** Of its table, among the statement's. */
  readonly position: number;
  /** For each term of WHERE, the bounds of the rows that may fail it. */
  readonly failing: readonly Bounds[];
  readonly followers: readonly Follower[];
}

type Inline = (expression: Expression) => Expression;

export function findTopRows(
  tables: readonly ChosenTable[],
  outline: Outline,
  constants: Constants,
): TopRows[] {
  const { budget } = constants;
  return tables.flatMap(({ reference, schema }, position) => {
    const { scope } = reference;
    const { select } = scope;
    if (select.joins.length > 0 || select.isDistinct) return [];
    if (select.items.some((item) => item.kind === 'star' && item.transform !== undefined)) return [];
    if (select.groupBy ?? select.qualify ?? select.limitBy) return [];
    const inline: Inline = (node) =>
      inlineCondition(node, reference, outline, (name) => schema.columnOf(name), budget);
    const extreme = findExtreme(select.items);
    const end =
      extreme === undefined ? findLimitedEnd(select, inline) : { count: 1, isNewest: extreme === 'max' };
    const terms = select.where === undefined ? [] : termsOf(select.where);
    if (end === undefined || terms.length > TERMS_MAX) return [];

    const needsOtherRows = (node: Call): boolean => {
      if (extreme === undefined || extremeOf(node) !== extreme)
        return (canonicalName(node) ?? 'arrayJoin') === 'arrayJoin';
      return !isTimeOrItsDate(inline(node.args[0] as Expression));
    };
    if (mayCall(scope, needsOtherRows, budget)) return [];
    const failing = terms.map((term) => deriveBounds([call('not', [inline(term)], 0)], constants));
    if (failing.some(isUnbounded)) return [];
    const [item, second] = select.items;
    const isScalar =
      extreme === 'max' && item !== undefined && second === undefined && outline.scopes.size > 1;
    const followers = isScalar ? findFollowers(select, inline(item), tables, outline, constants) : [];
    return { ...end, position, failing, followers };
  });
}

function findLimitedEnd({ having, orderBy, ordersByAll, limit }: Select, inline: Inline): End | undefined {
  const [first] = orderBy;
  if (first === undefined || limit?.count === undefined) return undefined;
  if (having || ordersByAll || orderBy.some(({ fill }) => fill !== undefined)) return undefined;
  const count = wholeNumber(limit.count) + (limit.offset === undefined ? 0 : wholeNumber(limit.offset));
  return Number.isNaN(count) || !isTimeColumn(inline(first.value))
    ? undefined
    : { count, isNewest: first.direction === 'DESC' };
}

/** The name of the first `min` or `max` in these expressions. */
function findExtreme(nodes: readonly Expression[]): string | undefined {
  for (const node of nodes) {
    const found = (node.kind === 'call' ? extremeOf(node) : undefined) ?? findExtreme(operandsOf(node));
    if (found !== undefined) return found;
  }
  return undefined;
}

function extremeOf({ name, args, over }: Call): string | undefined {
  return args.length === 1 && over === undefined && /^(min|max)$/i.test(name)
    ? name.toLowerCase()
    : undefined;
}

function wholeNumber(node: Expression): number {
  return node.kind === 'number' && /^\d{1,15}$/.test(node.text) ? Number(node.text) : Number.NaN;
}

function isUnbounded({ namespace, time, index1 }: Bounds): boolean {
  return TEXTS.isAll(namespace) && TIMES.isAll(time) && TEXTS.isAll(index1);
}
