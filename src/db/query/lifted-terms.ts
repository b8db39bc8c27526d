/**
 * A term of a WHERE that only chooses namespaces, times or values of `index1` is *lifted*: it leaves the printed SQL, and
 * becomes part of its table's filter. The catalog proves that filter for most parts, so the engine neither plans the term
 * nor reads a column for it. The table's sources apply the filter to all other rows.
 */

import type { Namespace } from '../../storage/state/namespace.js';
import type { Outline, Reference } from '../sql/outline.js';
import { type Call, call, type Expression, type Query, type TableName } from '../sql/syntax.js';
import { descendantsOf, type SyntaxNode, termsOf } from '../sql/walk.js';
import { type Bounds, deriveBounds, isEmpty, UNBOUNDED } from './bounds.js';
import { isPrintedExactly } from './bounds-sql.js';
import { type ColumnOf, inlineCondition } from './conditions.js';
import { type Constants, canonicalName } from './constants.js';
import { findImplied } from './implied-conditions.js';
import { overlaps, TEXTS, TIMES } from './range-set.js';

/** Larger terms, and later ones, stay in the SQL. So lifting takes little of a statement's budget. */
const TERM_NODES_MAX = 64;
const TERMS_MAX = 32;

export interface Lifted {
  readonly terms: readonly Expression[];
  /** Of those, among all the terms of the WHERE. */
  readonly positions: readonly number[];
  /** A row of the table's namespaces passes all the terms if, and only if, it is within these bounds. */
  readonly filter: Bounds;
}

export const NOTHING_LIFTED: Lifted = { terms: [], positions: [], filter: UNBOUNDED };

interface LiftedTable {
  readonly reference: Reference<TableName>;
  /** Those that it reads. */
  readonly namespaces: readonly Namespace[];
  readonly columnOf: ColumnOf;
}

export function liftTerms(
  { reference, namespaces, columnOf }: LiftedTable,
  outline: Outline,
  constants: Constants,
): Lifted {
  const { where, joins } = reference.scope.select;
  if (where === undefined || joins.length > 0) return NOTHING_LIFTED;
  const all = termsOf(where).slice(0, TERMS_MAX);
  const terms: Expression[] = [];
  let filter = UNBOUNDED;
  for (const term of all.filter(canLeave)) {
    const condition = inlineCondition(term, reference, outline, columnOf, constants.budget);
    const bounds = canLeave(condition) ? findExactBounds(condition, constants) : undefined;
    if (bounds === undefined || isEmpty(bounds)) continue;
    const narrower = intersect(filter, { ...bounds, namespace: TEXTS.all });
    const keepsEveryNamespace =
      TEXTS.isAll(bounds.namespace) || namespaces.every(({ name }) => overlaps(bounds.namespace, name, name));
    if (!keepsEveryNamespace || !isPrintedExactly(narrower)) continue;
    terms.push(term);
    filter = narrower;
  }
  return { terms, positions: terms.map((term) => all.indexOf(term)), filter };
}

/** The outline as if the terms had never been written, so that no table supplies a column for their sake. */
export function withoutNamesIn(lifted: ReadonlySet<Expression>, outline: Outline): Outline {
  if (lifted.size === 0) return outline;
  // Uses are counted, since the two halves of a BETWEEN share a node, and only one of them may be lifted.
  const liftedUses = new Map<SyntaxNode, number>();
  for (const term of lifted) {
    for (const node of descendantsOf(term)) liftedUses.set(node, (liftedUses.get(node) ?? 0) + 1);
  }
  const identifiers = outline.identifiers.filter(({ node }) => {
    const uses = liftedUses.get(node) ?? 0;
    if (uses > 0) liftedUses.set(node, uses - 1);
    return uses === 0;
  });
  return { ...outline, identifiers };
}

/** False only for one SELECT of one table, in which no condition is left. */
export function mayFilter(query: Query, outline: Outline, lifted: ReadonlySet<Expression>): boolean {
  if (query.kind !== 'select' || outline.scopes.size > 1) return true;
  const { joins, where, having, qualify } = query;
  if (joins.length > 0 || having !== undefined || qualify !== undefined) return true;
  return where !== undefined && termsOf(where).some((term) => !lifted.has(term));
}

/** Whether a term is small, and defines no alias that another clause may use. */
function canLeave(term: Expression): boolean {
  let nodes = 0;
  for (const { kind } of descendantsOf(term)) if (kind === 'alias' || ++nodes > TERM_NODES_MAX) return false;
  return true;
}

/**
 * The bounds of a condition hold all rows that pass it, and those of its negation all that do not. If the two have nothing
 * in common, each holds no other rows. Every operand must be exact too, since one such as `arrayJoin` does more than test.
 */
function findExactBounds(condition: Expression, constants: Constants): Bounds | undefined {
  if (findImplied(condition, constants) !== undefined) return undefined;
  const isInexact = (operand: Expression): boolean => findExactBounds(operand, constants) === undefined;
  if (isLogical(condition) && condition.args.some(isInexact)) return undefined;
  const passing = deriveBounds([condition], constants);
  const failing = deriveBounds([call('not', [condition], 0)], constants);
  return isEmpty(intersect(passing, failing)) ? passing : undefined;
}

function isLogical(condition: Expression): condition is Call {
  return condition.kind === 'call' && ['and', 'or', 'not'].includes(canonicalName(condition) ?? '');
}

function intersect(one: Bounds, other: Bounds): Bounds {
  return {
    namespace: TEXTS.intersection([one.namespace, other.namespace]),
    time: TIMES.intersection([one.time, other.time]),
    index1: TEXTS.intersection([one.index1, other.index1]),
  };
}
