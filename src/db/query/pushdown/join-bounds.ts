/** With `a.timestamp <= b.timestamp` or `a.index1 = b.index1` in a join, the bounds of one table say something of the other. */

import type { Reference } from '../../sql/outline.js';
import type { Expression, Identifier, TableName } from '../../sql/syntax.js';
import { termsOf } from '../../sql/walk.js';
import { type Bounds, UNBOUNDED } from '../bounds.js';
import { filtersOf, isInner, isKeptAsItIs, isPlainLeft, sourceOf } from '../conditions.js';
import { canonicalName } from '../constants.js';
import { type Range, type RangeSet, TIMES } from '../range-set.js';
import { isTimeColumn } from '../time-view.js';
import type { OuterConditions } from './outer-conditions.js';

/** Past these, a SELECT's further tables and terms are not paired. */
const TABLES_MAX = 8;
const TERMS_MAX = 32;

type Table = Reference<TableName>;

/** How the table's column compares with the other table's. */
type Relation = 'same' | 'earlier' | 'later';

/** For the table on the left of each comparison, and then on its right. */
const RELATIONS: ReadonlyMap<string, readonly [Relation, Relation]> = new Map([
  ['equals', ['same', 'same']],
  ['less', ['earlier', 'later']],
  ['lessOrEquals', ['earlier', 'later']],
  ['greater', ['later', 'earlier']],
  ['greaterOrEquals', ['later', 'earlier']],
]);

export function boundsAcrossJoins(
  table: Table,
  all: readonly { readonly reference: Table; readonly bounds: Bounds }[],
  outer: OuterConditions,
): Bounds[] {
  const { scope } = table;
  const joins = scope.select.joins.filter((join) => join.kind === 'join');
  const isPlain = joins.every((join) => isInner(join) || isPlainLeft(join));
  if (joins.length === 0 || scope.sources.length > TABLES_MAX || !isPlain) return [];
  const source = sourceOf(table);
  const laterOns = isKeptAsItIs(source, scope)
    ? joins.flatMap((join) => (isInner(join) ? (join.on ?? []) : []))
    : [];
  const terms = [...new Set([...filtersOf(source, scope), ...laterOns])].flatMap(termsOf).slice(0, TERMS_MAX);
  const columnIn = (node: Expression | undefined, owner: Table): Identifier | undefined => {
    const inlined = node?.kind === 'identifier' ? outer.inline(node, owner) : undefined;
    return inlined?.kind === 'identifier' ? inlined : undefined;
  };

  const found: Bounds[] = [];
  for (const { reference: other, bounds } of all) {
    if (other.scope !== scope || other === table || !isKeptAsItIs(sourceOf(other), scope)) continue;
    for (const term of terms) {
      if (term.kind !== 'call' || term.args.length !== 2) continue;
      for (const [side, relation] of (RELATIONS.get(canonicalName(term) ?? '') ?? []).entries()) {
        const column = columnIn(term.args[side], table);
        const otherColumn = column && columnIn(term.args[1 - side], other);
        if (column === undefined || otherColumn === undefined) continue;
        const [name] = column.parts;
        if (isTimeColumn(column) && isTimeColumn(otherColumn))
          found.push({ ...UNBOUNDED, time: timesIn(relation, bounds.time) });
        else if (
          relation === 'same' &&
          name === otherColumn.parts[0] &&
          (name === 'namespace' || name === 'index1')
        )
          found.push({ ...UNBOUNDED, [name]: bounds[name] });
      }
    }
  }
  return found;
}

/** They are widened to whole seconds, since `timestamp` has no more. */
function timesIn(relation: Relation, times: RangeSet<number>): RangeSet<number> {
  return TIMES.of(
    times.map(
      ([from, to]): Range<number> => [
        relation === 'earlier' ? TIMES.least : Math.floor(from / 1000) * 1000,
        relation === 'later' ? TIMES.beyond : Math.ceil(to / 1000) * 1000,
      ],
    ),
  );
}
