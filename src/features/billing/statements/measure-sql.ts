/** The SQL that picks a customer's usage of one item, and the two queries that a statement's line shows. */

import { quoteText } from '../../../base/engine/quote.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { State } from '../../../storage/state/state.js';
import { IS_VOIDED_SQL } from '../../../storage/state/voided-rows.js';
import { type Source, sourcesOf } from '../customers/memberships.js';
import { listMeterRows } from '../meters/meter-rows.js';
import { requireMeter, watermarkOf } from '../meters/meters.js';
import {
  findNamespacesRead,
  groupColumnOf,
  isByIndex,
  measuredFromMs,
  quantitySql,
  usageSource,
} from '../meters/usage-sql.js';
import type { Period } from '../plans/periods.js';
import type { GroupValues } from '../plans/plan-types.js';
import type { BillableItem } from '../pricing/items.js';
import type { ItemMeasure } from '../pricing/tariff.js';
import type { Meter } from '../records.js';
import { withinSql } from '../rollups/rollup-sql.js';

export const isAmongSql = (column: string, values: readonly string[]): string =>
  values.length === 1
    ? `${column} = ${quoteText(values[0] as string)}`
    : `${column} IN (${values.map(quoteText).join(', ')})`;

export const duringSql = (column: string, { startMs, endMs }: Period): string[] =>
  withinSql(column, { fromMs: startMs, toMs: endMs });

/** A condition for the groups that have all these values. */
export function hasValuesSql(values: GroupValues, columnOf: (group: string) => string): string {
  return Object.entries(values)
    .map(([group, value]) => isAmongSql(columnOf(group), [value].flat()))
    .join(' AND ');
}

function itemConditions({ when, unless }: BillableItem, columnOf: (group: string) => string): string[] {
  const others = unless.map((values) => `NOT (${hasValuesSql(values, columnOf)})`);
  return Object.keys(when).length > 0 ? [hasValuesSql(when, columnOf), ...others] : others;
}

/** The condition, if any is needed, that leaves out the sources' gaps. */
export function gapConditions(
  sources: readonly Source[],
  subjectColumn = 'subject',
  timeColumn = 'timestamp',
): string[] {
  const gaps = sources.flatMap(({ subject, gaps }) => gaps.map((gap) => ({ subject, gap })));
  const conditions = [...groupBy(gaps, ({ gap }) => `${gap.startMs} ${gap.endMs}`).values()].map((alike) => {
    const subjects = isAmongSql(
      subjectColumn,
      alike.map(({ subject }) => subject),
    );
    return [subjects, ...duringSql(timeColumn, alike[0]?.gap as Period)].join(' AND ');
  });
  return conditions.length === 0 ? [] : [`NOT (${conditions.join(' OR ')})`];
}

function eventsSql(
  state: State,
  meter: Meter,
  sources: readonly Source[],
  measure: ItemMeasure,
  isLive: boolean,
): string | undefined {
  const subjects = sources.map((source) => source.subject);
  const namespaces = findNamespacesRead(state, meter, { subjects });
  const isCounted = [
    ...(meter.seqAfter > 0 ? [`_seq > ${meter.seqAfter}`] : []),
    ...(namespaces.some(({ hasCountedRows }) => hasCountedRows) ? [`NOT ${IS_VOIDED_SQL}`] : []),
    // A closed statement counts only what is rolled up. Rows that came since are billed as late usage.
    `_seq <= ${isLive ? state.appliedIndex : watermarkOf(state, meter).through}`,
  ];
  const tables = listMeterRows(state, meter, 'events', namespaces);
  const selects = tables.map(({ table, conditions, values: { filter, subject, value, groups } }) => {
    const subjectSql = isByIndex(state, meter) ? 'index1' : subject.sqlOr("''");
    const groupSql = (name: string): string =>
      groups[meter.groupBy.findIndex(([each]) => each === name)]?.sqlOr("''") as string;
    const isWanted = [
      ...conditions,
      isAmongSql(subjectSql, subjects),
      ...duringSql('timestamp', measure),
      ...gapConditions(sources, subjectSql),
      ...(filter === undefined ? [] : [filter.sqlOr('0')]),
      ...itemConditions(measure.item, groupSql),
      ...isCounted,
    ];
    // The namespaces of a pattern have only these columns in common.
    const common = ['namespace', 'timestamp', 'index1', 'event_id', '_sample_interval'];
    if (value !== undefined) common.push(`${value.sqlOr("''")} AS _value`);
    return `SELECT ${tables.length > 1 ? common.join(', ') : '*'} FROM ${table} WHERE ${isWanted.join(' AND ')}`;
  });
  return selects.join(' UNION ALL ') || undefined;
}

/** `sql` gives the quantity again for as long as the store lasts. `eventsSql` lists its rows, while they are kept. */
export function proveMeasure(
  state: State,
  customer: string,
  given: ItemMeasure,
  isLive: boolean,
): { sql: string; eventsSql?: string } {
  const meter = requireMeter(state, given.item.meter);
  const measure = { ...given, startMs: measuredFromMs(meter, given.startMs) };
  const sources = sourcesOf(state, customer, measure);
  const { sql } = usageSource(state, meter, {
    fromMs: measure.startMs,
    toMs: measure.endMs,
    subjects: sources.map(({ subject }) => subject),
    isLive,
    keepsLongTexts: true,
  });
  const conditions = [
    ...gapConditions(sources),
    ...itemConditions(measure.item, (group) => groupColumnOf(meter, group)),
    `_seq <= ${state.appliedIndex}`,
  ];
  const events = eventsSql(state, meter, sources, measure, isLive);
  return {
    sql: quantitySql(meter, [sql, ...conditions].join(' AND ')),
    ...(events !== undefined && { eventsSql: events }),
  };
}
