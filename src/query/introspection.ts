/** SHOW TABLES, DESCRIBE and EXPLAIN. Each is a SELECT of literals, so the engine gives it every format. */

import { count } from '../errors/wording.js';
import { type Bytes, quoteBytes, quoteText, textOf } from '../sql/quote.js';
import type { Command, TableName } from '../sql/syntax.js';
import { tenantParts } from '../state/catalog.js';
import { namespacesFrom, type State } from '../state/state.js';
import { ALL_TABLE, requireNamespace, type Scan } from './planner.js';
import { headRowsOf, partRowsOf } from './prune.js';
import {
  type Domain,
  type Range,
  type RangeSet,
  startingWith,
  successor,
  TEXTS,
  TIMES,
} from './range-set.js';
import { BUILT_IN_COLUMNS, TableSchema } from './table-schema.js';

const RANGES_SHOWN_MAX = 8;

type Cell = string | number;

function rowsSql(
  columns: Readonly<Record<string, 'String' | 'UInt64'>>,
  rows: readonly (readonly Cell[])[],
): string {
  const names = Object.keys(columns);
  const lists = Object.values(columns).map((type, position) => {
    const cells = rows
      .map((row) => row[position] as Cell)
      .map((cell) => (typeof cell === 'string' ? quoteText(cell) : cell));
    return `CAST([${cells.join(', ')}], 'Array(${type})') AS \`${names[position]}\``;
  });
  return `SELECT ${names.map((name) => `\`${name}\``).join(', ')} FROM system.one ARRAY JOIN ${lists.join(', ')}`;
}

export function showTablesSql(state: State, { filter }: Extract<Command, { kind: 'show-tables' }>): string {
  const rows = [...state.namespaceIds.keys()].map((name) => [name]);
  const where = filter === undefined ? '' : ` WHERE ${filter.test}(name, ${quoteBytes(filter.pattern)})`;
  return rowsSql({ name: 'String' }, rows) + where;
}

/** ClickHouse's own columns, where a name is an ALIAS of its slot. */
export function describeSql(state: State, table: TableName): string {
  const schema = TableSchema.of(
    table.name === ALL_TABLE ? [...namespacesFrom(state)] : [requireNamespace(state, table)],
  );
  const rows = schema.names().map((name) => {
    const column = schema.columnOf(name) as string;
    return [
      name,
      BUILT_IN_COLUMNS.get(column) as string,
      ...(column === name ? ['', ''] : ['ALIAS', column]),
      '',
      '',
      '',
    ];
  });
  const names = [
    'name',
    'type',
    'default_type',
    'default_expression',
    'comment',
    'codec_expression',
    'ttl_expression',
  ];
  return rowsSql(Object.fromEntries(names.map((name) => [name, 'String'])), rows);
}

export function partsReadBy(scans: readonly Scan[]): number {
  return new Set(scans.flatMap((scan) => scan.sections.map((section) => section.file))).size;
}

export function explainSql(state: State, scans: readonly Scan[]): string {
  const rows = scans.map((scan) => [
    scan.table.name,
    scan.table.name === ALL_TABLE
      ? describeSet(TEXTS, scan.bounds.namespace, describeTexts)
      : `'${scan.table.name}'`,
    describeSet(TIMES, scan.bounds.time, describeTimes),
    describeSet(TEXTS, scan.bounds.index1, describeTexts),
    partsReadBy([scan]),
    tenantParts(state.catalog),
    partRowsOf(scan),
    headRowsOf(scan),
  ]);
  return rowsSql(
    {
      table: 'String',
      namespace: 'String',
      time: 'String',
      index1: 'String',
      parts_read: 'UInt64',
      parts_stored: 'UInt64',
      part_rows: 'UInt64',
      head_rows: 'UInt64',
    },
    rows,
  );
}

function describeSet<Key extends number | string>(
  domain: Domain<Key>,
  set: RangeSet<Key>,
  describe: (range: Range<Key>) => string,
): string {
  if (domain.isAll(set)) return 'any';
  if (set.length === 0) return 'none';
  const more = set.length > RANGES_SHOWN_MAX ? [`${count(set.length - RANGES_SHOWN_MAX)} more`] : [];
  return [...set.slice(0, RANGES_SHOWN_MAX).map(describe), ...more].join(', ');
}

function describeTimes([from, to]: Range<number>): string {
  const text = (timeMs: number): string =>
    new Date(timeMs)
      .toISOString()
      .replace('T', ' ')
      .replace(/(\.000)?Z/, '');
  return joinEnds(from > TIMES.least && `>= ${text(from)}`, to < TIMES.beyond && `< ${text(to)}`);
}

function describeTexts([from, to]: Range<Bytes>): string {
  const text = (bytes: Bytes): string => `'${textOf(bytes)}'`;
  if (to === successor(from)) return text(from);
  if (to === startingWith(from)[1]) return `starts with ${text(from)}`;
  return joinEnds(
    from !== TEXTS.least && (from.endsWith('\0') ? `> ${text(from.slice(0, -1))}` : `>= ${text(from)}`),
    to !== TEXTS.beyond && (to.endsWith('\0') ? `<= ${text(to.slice(0, -1))}` : `< ${text(to)}`),
  );
}

function joinEnds(...ends: (string | false)[]): string {
  return ends.filter((end) => end !== false).join(' and ');
}
