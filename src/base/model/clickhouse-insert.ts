/** What ClickHouse's INSERT says of its data, and the table that it goes into. */
import { BLOB_SLOTS, DOUBLE_SLOTS, SENT_ID_COLUMN } from './columns.js';
import { querySqlType } from './held-values.js';
import { type Columns, findTypedColumn } from './schema.js';

const WITH_HEADERS = ['RowBinary', 'CSV', 'TabSeparated', 'JSONCompactEachRow'];

export const INSERT_FORMATS: readonly string[] = [
  'JSONEachRow',
  'Values',
  'Native',
  'Arrow',
  'ArrowStream',
  ...WITH_HEADERS.flatMap((format) => [format, `${format}WithNames`, `${format}WithNamesAndTypes`]),
];

export interface Insert {
  /** One of INSERT_FORMATS. */
  readonly format: string;
  /** The column list of the INSERT, if it has one. */
  readonly columns: readonly string[] | undefined;
  /** It holds only in a namespace with declared columns. */
  readonly skipsUnknownKeys: boolean;
}

/** The type that CREATE TABLE gave a column, where queries read it as another. Drivers send only what a column's type takes. */
export function findWritersType(schema: Columns, name: string): string | undefined {
  const column = findTypedColumn(schema, name === 'event_id' ? SENT_ID_COLUMN : name);
  if (column?.takesNull) return 'Nullable(String)';
  return name === 'event_id' && column?.isDeclared ? querySqlType(column.type, column) : undefined;
}

/** The columns that a write can set, in the order of a table's, with their types in SQL. */
export const WRITABLE_COLUMNS: ReadonlyMap<string, string> = new Map([
  ['namespace', 'String'],
  ['index1', 'String'],
  ['timestamp', 'DateTime'],
  ...BLOB_SLOTS.map((slot) => [slot, 'String'] as const),
  ...DOUBLE_SLOTS.map((slot) => [slot, 'Float64'] as const),
  ['_sample_interval', 'UInt32'],
  ['event_id', 'String'],
]);
