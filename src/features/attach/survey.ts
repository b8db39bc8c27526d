/** What an old server says of its table. */

import { quoteName, quoteText } from '../../base/engine/quote.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import type { OldColumn, OldTable } from '../../storage/state/attachments.js';
import type { CheckedDefinition, Mapping } from './definition.js';
import type { Described } from './map-columns.js';
import { looseColumns, pinnedColumns, withFreeSlots } from './map-columns.js';
import type { Times } from './upstream/old-read.js';
import { OldServerError } from './upstream/old-request.js';
import type { Ask } from './upstream/old-servers.js';
import { columnFor, oldNamespaceSql, oldTableSql, oldTimesSql, oldValueSql } from './upstream/old-sql.js';
import { inexactFrom } from './upstream/old-types.js';

/** They are all created by one entry of the log. */
export const ATTACHED_NAMESPACES_MAX = 20_000;

export const tooManyNamespaces = (): TallyhouseError =>
  new TallyhouseError(
    'too-large',
    `An attached table may have ${count(ATTACHED_NAMESPACES_MAX, 'namespace')}.`,
  );

export function unlessRefused(error: unknown): undefined {
  if (!(error instanceof OldServerError && error.isRefusal)) throw error;
}

/** The rows of each value in its column of namespaces. */
export async function rowsByName(ask: Ask, table: OldTable, times: Times): Promise<Map<string, number>> {
  const from = `${oldTableSql(table)} WHERE ${oldTimesSql(table, times)}`;
  const name = oldNamespaceSql(table);
  const groups =
    table.namespace === undefined ? ` GROUP BY ${name} LIMIT ${ATTACHED_NAMESPACES_MAX + 1}` : '';
  const found = await ask(table, `SELECT ${name}, toString(count()) FROM ${from}${groups}`);
  if (found.length > ATTACHED_NAMESPACES_MAX) throw tooManyNamespaces();
  const fixed = table.namespace === undefined ? [] : [[table.namespace, '0']];
  return new Map([...fixed, ...found].map(([value, rows]) => [value as string, Number(rows)]));
}

/** The columns that have a value which a double would change. */
async function inexactAmong(ask: Ask, table: OldTable, columns: readonly Described[]): Promise<Set<string>> {
  const wide = columns.filter(({ type }) => inexactFrom(type) !== undefined);
  if (wide.length === 0) return new Set();
  const counts = wide.map(
    ({ name, type }) => `toString(countIf(abs(toFloat64(${quoteName(name)})) >= ${inexactFrom(type)}))`,
  );
  const [found = []] = await ask(table, `SELECT ${counts.join(', ')} FROM ${oldTableSql(table)}`);
  return new Set(wide.filter((_, at) => Number(found[at]) > 0).map(({ name }) => name));
}

export interface MappedTable extends OldTable {
  readonly leftOutColumns: readonly string[];
  readonly hasPartitions: boolean;
}

export async function mapTable(
  ask: Ask,
  place: CheckedDefinition['place'],
  mapping: Mapping,
): Promise<MappedTable> {
  const described = (await ask(place, `DESCRIBE TABLE ${oldTableSql(place)}`)).map(
    ([name = '', type = '']): Described => ({ name, type }),
  );
  const placed = pinnedColumns(described, mapping);
  const loose = looseColumns(described, mapping, placed);
  const bare = { ...place, namespace: mapping.namespace, dateColumn: mapping.date, columns: placed };
  const columns = withFreeSlots(placed, loose, await inexactAmong(ask, bare, loose));
  // What the server cannot convert should fail now, and not in a tenant's query.
  await ask(place, `SELECT ${columns.map(oldValueSql).join(', ')} FROM ${oldTableSql(place)} LIMIT 1`);
  const own = `database = ${quoteText(place.database)} AND name = ${quoteText(place.table)}`;
  const engines = await ask(place, `SELECT engine FROM system.tables WHERE ${own}`).catch(unlessRefused);
  return {
    ...bare,
    columns,
    leftOutColumns: described
      .map(({ name }) => name)
      .filter((name) => !columns.some((each) => each.name === name)),
    hasPartitions: engines?.[0]?.[0]?.endsWith('MergeTree') ?? false,
  };
}

/** The time of its last row within these times. */
export async function latestTime(ask: Ask, table: OldTable, times: Times): Promise<number | undefined> {
  const time = oldValueSql(columnFor(table, 'timestamp') as OldColumn);
  const from = `${oldTableSql(table)} WHERE ${oldTimesSql(table, times)}`;
  const [[rows, latest] = []] = await ask(
    table,
    `SELECT toString(count()), toString(max(${time})) FROM ${from}`,
  );
  return Number(rows) > 0 ? Number(latest) : undefined;
}
