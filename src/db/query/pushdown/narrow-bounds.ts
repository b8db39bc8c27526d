/**
 * A table's own SELECT gives the bounds that choose its namespaces, and so its columns. With every table's columns known,
 * the rest of the statement can narrow what it reads. That changes no column, so a subquery has the same whatever is around it.
 */

import type { Namespace } from '../../../storage/state/namespace.js';
import type { Outline, Reference } from '../../sql/outline.js';
import type { Expression, TableName } from '../../sql/syntax.js';
import { type Bounds, combine, deriveBounds, UNBOUNDED } from '../bounds.js';
import {
  filtersOf,
  isInner,
  isKeptAsItIs,
  isPlainLeft,
  joinsOf,
  keepsLeftRows,
  sourceOf,
} from '../conditions.js';
import type { Constants } from '../constants.js';
import { overlaps } from '../range-set.js';
import type { TableSchema } from '../table-schema.js';
import { boundsAcrossJoins } from './join-bounds.js';
import { NameTests } from './name-test.js';
import { OuterConditions } from './outer-conditions.js';

export interface ChosenTable {
  readonly reference: Reference<TableName>;
  readonly table: TableName;
  readonly bounds: Bounds;
  readonly namespaces: readonly Namespace[];
  readonly schema: TableSchema;
  /** Whether its own SELECT has a condition on `namespace` that only a name test can judge. */
  readonly needsNameTest: boolean;
}

export function namespacesWithin(
  namespaces: readonly Namespace[],
  { namespace: names }: Bounds,
): Namespace[] {
  return namespaces.filter(({ name }) => overlaps(names, name, name));
}

export function narrowBounds(
  tables: readonly ChosenTable[],
  outline: Outline,
  constants: Constants,
): readonly ChosenTable[] {
  const isAlone = ({ reference: { scope }, needsNameTest }: ChosenTable): boolean =>
    outline.scopes.size === 1 && scope.sources.length === 1 && !scope.select.having && !needsNameTest;
  // A row that an outer condition drops may still have led to another, in the next round of a recursion.
  if (tables.every(isAlone) || outline.isRecursive) return tables;

  const { budget } = constants;
  const schemas = new Map(tables.map(({ table, schema }) => [table, schema]));
  const outer = new OuterConditions(outline, schemas, budget);
  const nameTests = new NameTests(constants);
  const narrowed = (chosen: ChosenTable, more: readonly Bounds[]): ChosenTable => {
    const bounds = combine('intersection', [chosen.bounds, ...more], budget);
    if (bounds.namespace === chosen.bounds.namespace) return { ...chosen, bounds };
    const namespaces = namespacesWithin(chosen.namespaces, bounds);
    // A column's type can depend on the namespace, so a table that reads nothing keeps those that it had.
    return namespaces.length > 0
      ? { ...chosen, bounds, namespaces }
      : { ...chosen, bounds: { ...bounds, namespace: [] } };
  };

  const bounded = tables.map((chosen) => {
    const { reference, namespaces, needsNameTest } = chosen;
    const { scope } = reference;
    const source = sourceOf(reference);
    // Only then can its own conditions say more than they did.
    const readsOwnAgain = needsNameTest || scope.sources.length > 1;
    const own = readsOwnAgain ? [...filtersOf(source, scope), ...laterOnsOf(reference)] : [];
    const conditions = own.map((condition) => outer.inline(condition, reference));
    if (isKeptAsItIs(source, scope)) conditions.push(outer.after(reference));
    const nameTest = namespaces.length > 1 ? nameTests.among(namespaces) : undefined;
    return narrowed(chosen, [
      deriveBounds(conditions, constants, nameTest),
      boundsPastLeftJoin(reference, outer, constants),
    ]);
  });
  return bounded.map((chosen) => narrowed(chosen, boundsAcrossJoins(chosen.reference, bounded, outer)));
}

/** The ON of a later inner join holds for the tables before it too. */
function laterOnsOf(table: Reference<TableName>): Expression[] {
  const source = sourceOf(table);
  if (!isKeptAsItIs(source, table.scope)) return [];
  return joinsOf(source, table.scope).later.flatMap((join) => (isInner(join) ? (join.on ?? []) : []));
}

/**
 * Without some of its rows, the right table of a LEFT JOIN gives rows of defaults instead: no name, and the time 0.
 * So WHERE bounds that table only if such rows fail it too. Bounds cannot say that of rows of NULLs.
 */
function boundsPastLeftJoin(
  table: Reference<TableName>,
  outer: OuterConditions,
  constants: Constants,
): Bounds {
  const { own, later } = joinsOf(sourceOf(table), table.scope);
  if (own?.on === undefined || !isPlainLeft(own) || !later.every(keepsLeftRows)) return UNBOUNDED;
  if (constants.settings.joinUsesNulls) return UNBOUNDED;
  const { where } = table.scope.select;
  const conditions = where === undefined ? [] : [outer.inline(where, table)];
  const bounds = deriveBounds([...conditions, outer.after(table)], constants);
  const keepsDefaults =
    overlaps(bounds.namespace, '', '') && overlaps(bounds.time, 0, 0) && overlaps(bounds.index1, '', '');
  return keepsDefaults ? UNBOUNDED : bounds;
}
