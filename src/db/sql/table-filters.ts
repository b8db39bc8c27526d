/** ClickHouse's `additional_table_filters`. Each condition is written into the statement, and checked and planned with it. */

import type { Parser } from './cursor.js';
import { DEFAULT_DATABASE } from './databases.js';
import { findFullName, fullNameOf } from './full-names.js';
import { substitute } from './substitute.js';
import {
  call,
  type Expression,
  identifier,
  plainSelect,
  qualifierOf,
  type Select,
  type TableExpression,
} from './syntax.js';

export function withTableFilters(parser: Parser, select: Select): Select {
  const { from, joins, where, at } = select;
  if (from === undefined || parser.tableFilters.length === 0) return select;
  if (joins.length === 0) {
    const filter = findFilter(parser, from);
    return filter ? { ...select, where: where ? call('and', [where, filter], at) : filter } : select;
  }
  // In a join, the rows must be gone before they are matched.
  const filtered = (table: TableExpression): TableExpression => {
    const filter = findFilter(parser, table);
    if (filter === undefined) return table;
    const all = plainSelect([{ kind: 'star', qualifier: undefined, except: [], at }], table, at);
    return { kind: 'derived', query: { ...all, where: filter }, alias: qualifierOf(table), at: table.at };
  };
  return {
    ...select,
    from: filtered(from),
    joins: joins.map((join) => (join.kind === 'join' ? { ...join, table: filtered(join.table) } : join)),
  };
}

/** The full name of the table that a filter's key names, as `web` or as `default.web`. */
function readKey(parser: Parser, key: string): string {
  const dot = key.indexOf('.');
  return findFullName(
    dot < 0 ? (parser.database ?? DEFAULT_DATABASE) : key.slice(0, dot),
    key.slice(dot + 1),
  );
}

/** Its names get the table's in front, so that no alias of the SELECT can hide a column. */
function findFilter(parser: Parser, table: TableExpression): Expression | undefined {
  const name = table.kind === 'table' ? table.name : table.view;
  const database = table.kind === 'table' ? table.database : undefined;
  if (name === undefined || (database === undefined && parser.withNames.hasTable(name))) return undefined;
  const isOfTable = (key: string): boolean =>
    key === table.alias || readKey(parser, key) === fullNameOf(table);
  const [, sql] = parser.tableFilters.find(([key]) => isOfTable(key)) ?? [];
  if (sql === undefined || sql.trim() === '') return undefined;
  const qualifier = table.alias ?? name;
  return parser.condition(sql, table.at, (condition) =>
    substitute(
      condition,
      ({ parts }) => {
        const isQualified = parts.length > 1 && (parts[0] === name || parts[0] === qualifier);
        return identifier([qualifier, ...parts.slice(Number(isQualified))], table.at);
      },
      "A table's filter",
      parser.budget,
    ),
  );
}
