/** How the system tables describe a table and its columns, in ClickHouse's terms. */

import { quoteName } from '../../base/engine/quote.js';
import type { DescribedColumn } from './table-schema.js';

export const ENGINE_NAME = 'Tallyhouse';
/** The order of the rows in a part. */
export const KEY_COLUMNS: readonly string[] = ['index1', 'timestamp'];

/** Fields of `system.columns`. Each is absent where it does not apply. */
interface Precision {
  readonly numeric_precision?: number;
  readonly numeric_precision_radix?: number;
  readonly numeric_scale?: number;
  readonly datetime_precision?: number;
}

export const isNullableType = (type: string): boolean => type.startsWith('Nullable(');

export function findPrecision(type: string): Precision {
  const plain = type.replace(/^Nullable\((.*)\)$/, '$1');
  const [first = 0, second = 0] = plain.replace('DateTime64', '').match(/\d+/g)?.map(Number) ?? [];
  if (plain.startsWith('DateTime')) return { datetime_precision: first };
  if (plain.startsWith('Decimal'))
    return { numeric_precision: first, numeric_precision_radix: 10, numeric_scale: second };
  if (!/^(U?Int|Bool)/.test(plain)) return {};
  return { numeric_precision: first || 8, numeric_precision_radix: 2, numeric_scale: 0 };
}

const writeTableName = (name: string): string => (/^[A-Za-z_]\w*$/.test(name) ? name : quoteName(name));

export const createViewStatement = (name: string, sql: string): string =>
  `CREATE VIEW default.${writeTableName(name)}\nAS ${sql}`;

/** Laid out as SHOW CREATE TABLE does it. */
export function createStatement(
  database: string,
  table: string,
  columns: readonly DescribedColumn[],
): string {
  const list = columns.map((column) => `    \`${column.name.replace(/[`\\]/g, '\\$&')}\` ${column.type}`);
  return `CREATE TABLE ${database}.${writeTableName(table)}\n(\n${list.join(',\n')}\n)\nENGINE = ${ENGINE_NAME}`;
}
