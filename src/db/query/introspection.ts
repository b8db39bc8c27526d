/** SHOW, DESCRIBE, EXISTS and EXPLAIN, each as a SELECT of literals. */

import { type Bytes, quoteBytes, textOf } from '../../base/engine/quote.js';
import { count } from '../../base/errors/wording.js';
import type { Sliced } from '../../base/jobs/slices.js';
import { isNamespaceName } from '../../base/model/row.js';
import { unwrittenNamespace } from '../../storage/state/namespace.js';
import { mayWrite } from '../access/actor.js';
import type { Command, TableName } from '../sql/syntax.js';
import { rowsSql } from './literal-table.js';
import type { Asker } from './planner.js';
import { ALL_TABLE, requireNamespace, type Scan, viewpointOf } from './planner.js';
import {
  type Domain,
  type Range,
  type RangeSet,
  startingWith,
  successor,
  TEXTS,
  TIMES,
} from './range-set.js';
import { requireSystemTable, SYSTEM_TABLES } from './system-tables.js';
import type { DescribedColumn } from './table-schema.js';
import { TableSchema } from './table-schema.js';

const RANGES_SHOWN_MAX = 8;

export function showSql(
  { subject, database, filter }: Extract<Command, { kind: 'show' }>,
  { visible, dialect }: Asker,
): string {
  const column =
    subject === 'TIMEZONES'
      ? 'timezone'
      : subject === 'TABLES' && dialect === 'analytics-engine'
        ? 'dataset'
        : 'name';
  const where = filter === undefined ? '' : ` WHERE ${filter.test}(${column}, ${quoteBytes(filter.pattern)})`;
  // The list is compiled into the engine.
  if (subject === 'TIMEZONES') return `SELECT time_zone AS timezone FROM system.time_zones${where}`;
  const tables = (): string[] =>
    database === 'system' ? [...SYSTEM_TABLES.keys()] : visible.within().map(({ name }) => name);
  const names = subject === 'TABLES' ? tables() : ['default', 'system'];
  return (
    rowsSql(
      { [column]: 'String' },
      names.map((name) => [name]),
    ) + where
  );
}

export const TIMEZONE_SQL: string = rowsSql({ timezone: 'String' }, [['Etc/UTC']]);

export function existsSql({ name, database }: TableName, { visible }: Asker): string {
  const exists =
    database === 'system'
      ? SYSTEM_TABLES.has(name)
      : name === ALL_TABLE || visible.findSchema(name) !== undefined;
  return rowsSql({ result: 'UInt8' }, [[Number(exists)]]);
}

function describedColumns(table: TableName, asker: Asker): DescribedColumn[] {
  const { visible, dialect } = asker;
  if (table.database === 'system') {
    const columns = Object.entries(requireSystemTable(table).structure);
    return columns.map(([name, type]) => ({ name, type, kind: '', expression: '', comment: '' }));
  }
  if (table.name === ALL_TABLE) return TableSchema.of(visible.within(), viewpointOf(asker)).described();
  // ClickHouse's clients describe a table before their first INSERT, which is what creates a namespace.
  const isToBe =
    dialect === 'clickhouse' && mayWrite(visible.actor, table.name) && isNamespaceName(table.name);
  const namespace =
    visible.findSchema(table.name) ??
    (isToBe ? unwrittenNamespace(table.name) : requireNamespace(table, asker));
  return TableSchema.of([namespace], viewpointOf(asker)).described();
}

export function describeSql(table: TableName, asker: Asker): string {
  const names = [
    'name',
    'type',
    'default_type',
    'default_expression',
    'comment',
    'codec_expression',
    'ttl_expression',
  ];
  return rowsSql(
    Object.fromEntries(names.map((name) => [name, 'String'])),
    describedColumns(table, asker).map(({ name, type, kind, expression, comment }) => [
      name,
      type,
      kind,
      expression,
      comment,
      '',
      '',
    ]),
  );
}

export function* partsReadBy(scans: readonly Scan[]): Sliced<number> {
  const files = new Set<unknown>();
  for (const { sections } of scans) {
    for (const { file } of sections) {
      files.add(file);
      yield;
    }
  }
  return files.size;
}

export function* explainSql(scans: readonly Scan[], { visible }: Asker): Sliced<string> {
  const stored = yield* visible.partsStored();
  const partsRead: number[] = [];
  for (const scan of scans) partsRead.push(yield* partsReadBy([scan]));
  const countType = stored === undefined ? 'Nullable(UInt64)' : 'UInt64';
  const isAttached = scans.some(({ attached }) => attached !== undefined);
  const attachedTime = ({ attached = [] }: Scan): string =>
    describeSet(TIMES, TIMES.union(attached.map(({ times }) => times)), describeTimes);
  const rows = scans.map((scan, position) => [
    scan.table.name,
    scan.table.name === ALL_TABLE
      ? describeSet(TEXTS, scan.bounds.namespace, describeTexts)
      : `'${scan.table.name}'`,
    describeSet(TIMES, scan.bounds.time, describeTimes),
    describeSet(TEXTS, scan.bounds.index1, describeTexts),
    ...(stored === undefined
      ? [null, null, null, null]
      : [partsRead[position] ?? 0, stored, scan.partRows, scan.headRows]),
    attachedTime(scan),
  ]);
  return rowsSql(
    {
      table: 'String',
      namespace: 'String',
      time: 'String',
      index1: 'String',
      parts_read: countType,
      parts_stored: countType,
      part_rows: countType,
      head_rows: countType,
      ...(isAttached && { attached_time: 'String' }),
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
