/** The types of an INSERT's columns: those that its data names, and those of the table that it goes into. */
import { findWritersType, WRITABLE_COLUMNS } from '../../base/model/clickhouse-insert.js';
import type { ColumnType, ScalarType } from '../../base/model/column-types.js';
import { isSlot } from '../../base/model/columns.js';
import { querySqlType } from '../../base/model/held-values.js';
import { type Columns, findTypedColumn, nameOfSlot } from '../../base/model/schema.js';

/** An Int64 starts as a number, which its first value past 2^53 widens, as at every door. */
const SCALAR_TYPES: readonly (readonly [RegExp, ScalarType])[] = [
  [/^(U?Int\d|Float|Decimal)/, 'number'],
  [/^Bool/, 'boolean'],
  [/^Date/, 'time'],
  [/^(String|FixedString|Enum|UUID|IPv)/, 'text'],
];

/** The type that a new column gets from one of ClickHouse's. Undefined leaves that to its values. */
export function chooseColumnType(sqlType: string): ColumnType | undefined {
  const isList = sqlType.startsWith('Array(');
  const item = sqlType.replace(/^(Array\()?(LowCardinality\()?(Nullable\()?/, '');
  const scalar = SCALAR_TYPES.find(([family]) => family.test(item))?.[1];
  return scalar && isList ? `${scalar}[]` : scalar;
}

/** The columns of an INSERT that lists none, in the order of DESCRIBE TABLE. */
export function listInsertColumns({ columns, types }: Columns): string[] {
  const standard = [...WRITABLE_COLUMNS.keys()].flatMap((slot) =>
    isSlot(slot) && types?.[slot] !== undefined ? (nameOfSlot(columns, slot) ?? []) : slot,
  );
  return [...standard, ...[...columns].filter(([, slot]) => !isSlot(slot)).map(([name]) => name)];
}

/** As DESCRIBE TABLE gives it. Undefined if there is no such column. */
export function findSqlType(schema: Columns, name: string): string | undefined {
  if (name === '_timestamp_ms') return 'DateTime64(3)';
  const given = findWritersType(schema, name);
  if (given !== undefined) return given;
  const column = findTypedColumn(schema, name);
  if (column !== undefined) return querySqlType(column.type, column);
  return WRITABLE_COLUMNS.get(name === 'dataset' ? 'namespace' : (schema.columns.get(name) ?? name));
}
