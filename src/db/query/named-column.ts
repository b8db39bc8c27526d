/** An automatic or declared column of a table. Each of the table's namespaces may keep it in another slot, or lack it. */

import { groupBy } from '../../base/jobs/group-by.js';
import {
  type ColumnType,
  isListType,
  isNullable,
  itemTypeOf,
  widenedType,
} from '../../base/model/column-types.js';
import type { AnySlot } from '../../base/model/columns.js';
import { querySqlType } from '../../base/model/held-values.js';
import { findTypedColumn } from '../../base/model/schema.js';
import { eitherSql } from '../../storage/parts/part-reads.js';
import { orNull } from '../../storage/parts/stored-columns.js';
import type { Read } from '../../storage/state/erased-rows.js';
import type { Namespace } from '../../storage/state/namespace.js';

/** Where a namespace keeps the column. */
interface Placement {
  readonly slot: AnySlot;
  /** False for a plain name of a slot, which reads 0 where it is missing. */
  readonly isTyped: boolean;
  readonly widenedFrom: AnySlot | undefined;
}

/** Some namespaces that keep the column alike. They have no placement if they lack it. */
interface Exception {
  readonly placement: Placement | undefined;
  /** As a list in SQL. */
  readonly namespaceIds: string;
}

export interface NamedColumn {
  readonly type: ColumnType;
  readonly sqlType: string;
  /** That of most namespaces, whose ids the SQL then need not list. */
  readonly placement: Placement | undefined;
  readonly exceptions: readonly Exception[];
  /** Set if the query asks only whether the value is missing. In rows up to this `_seq` it never is. */
  readonly missingAfter?: number;
}

/** Two namespaces in which a name has types that cannot be read as one. */
export interface TypeClash {
  readonly clash: readonly [Namespace, Namespace];
}

/** The type of a plain name's values. Undefined for the time and the namespace. */
function typeOfSlot(slot: string): ColumnType | undefined {
  if (slot.startsWith('double')) return 'number';
  return slot.startsWith('blob') || slot === 'index1' || slot === 'event_id' ? 'text' : undefined;
}

/** A column that has held only whole numbers can be read as integers. */
function readsAs(namespace: Namespace, name: string, wanted: ColumnType): boolean {
  const column = findTypedColumn(namespace, name);
  if (column === undefined) return typeOfSlot(namespace.columns.get(name) as AnySlot) === wanted;
  return column.type === wanted || (column.isWhole === true && widenedType(column.type) === wanted);
}

function findPlacement({ columns, types }: Namespace, name: string): Placement | undefined {
  const slot = columns.get(name);
  return slot && { slot, isTyped: types?.[slot] !== undefined, widenedFrom: types?.[slot]?.widenedFrom };
}

/** Undefined if no namespace has an automatic or declared column of this name. */
export function findNamedColumn(
  namespaces: readonly Namespace[],
  name: string,
): NamedColumn | TypeClash | undefined {
  const owners = namespaces.filter(({ columns }) => columns.has(name));
  const typed = owners.map((namespace) => findTypedColumn(namespace, name));
  const leader =
    typed.find((column) => column && itemTypeOf(column.type) === 'integer') ?? typed.find(Boolean);
  if (leader === undefined) return undefined;
  const { type } = leader;
  const stranger = owners.find((namespace) => !readsAs(namespace, name, type));
  if (stranger !== undefined) return { clash: [owners[typed.indexOf(leader)] as Namespace, stranger] };

  const sqlType = querySqlType(type, {
    hasNegative: typed.find((column) => column?.hasNegative)?.hasNegative,
    hasUnsigned: typed.find((column) => column?.hasUnsigned)?.hasUnsigned,
  });
  const alike = groupBy(namespaces, (namespace) => {
    const placement = findPlacement(namespace, name);
    return placement && `${placement.slot} ${placement.isTyped} ${placement.widenedFrom}`;
  });
  const [most = [], ...others] = [...alike.values()].sort((a, b) => b.length - a.length);
  const placementOf = ([first]: readonly Namespace[]): Placement | undefined =>
    first && findPlacement(first, name);
  const exceptions = others.map((group) => ({
    placement: placementOf(group),
    namespaceIds: group.map(({ id }) => id).join(),
  }));
  return { type, sqlType, placement: placementOf(most), exceptions };
}

/** The names, among a table's columns, of integers and lists of them. */
export function findIntegerColumns(columns: readonly (readonly [string, string | NamedColumn])[]): string[] {
  const isInteger = (column: string | NamedColumn): boolean =>
    typeof column === 'object' && itemTypeOf(column.type) === 'integer' && column.missingAfter === undefined;
  return columns.filter(([, column]) => isInteger(column)).map(([name]) => name);
}

/** A standard slot, as a column that can be missing. Undefined for those that cannot. */
export function columnOfSlot(slot: string): NamedColumn | undefined {
  const type = typeOfSlot(slot);
  const placement = { slot: slot as AnySlot, isTyped: true, widenedFrom: undefined };
  return type && { type, sqlType: querySqlType(type, {}), placement, exceptions: [] };
}

export function namedColumnSql(column: NamedColumn, read: Read): string {
  const { type, missingAfter } = column;
  const cases = column.exceptions.map(
    ({ placement, namespaceIds }) =>
      `${read('_namespace_id')} IN (${namespaceIds}), ${placedSql(column, placement, read)}`,
  );
  const usual = placedSql(column, column.placement, read);
  const value = cases.length === 0 ? usual : `multiIf(${cases.join(', ')}, ${usual})`;
  if (missingAfter === undefined) return value;
  return `(${isNullable(type) ? 'isNull' : 'empty'}(${value}) AND ${read('_seq')} > ${missingAfter})`;
}

function placedSql(
  { type, sqlType, missingAfter }: NamedColumn,
  placement: Placement | undefined,
  read: Read,
): string {
  const cast = (sql: string): string => `CAST(${sql}, '${sqlType}')`;
  if (placement === undefined) return cast(isNullable(type) ? 'NULL' : isListType(type) ? '[]' : "''");
  const { slot, isTyped, widenedFrom } = placement;
  if (!isTyped && missingAfter === undefined) return cast(read(slot));
  const slotSql = (each: AnySlot): string => read(each.startsWith('double') ? orNull(each) : each);
  if (widenedFrom !== undefined) return eitherSql(type, cast(slotSql(slot)), cast(slotSql(widenedFrom)));
  return itemTypeOf(type) === 'integer' ? cast(slotSql(slot)) : slotSql(slot);
}
