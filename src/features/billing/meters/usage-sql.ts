/** The SQL that reads usage: from rollups, and from the rows that are not rolled up yet. */

import { quoteText } from '../../../base/engine/quote.js';
import { hasType, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { isPattern } from '../../../base/model/globs.js';
import type { TableHint } from '../../../db/query/system-query.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { namespacesOfMeter, readsNamespace } from '../../../storage/state/meter-scope.js';
import type { Namespace, Span } from '../../../storage/state/namespace.js';
import { findNamespace, type State } from '../../../storage/state/state.js';
import { IS_VOIDED_SQL } from '../../../storage/state/voided-rows.js';
import type { Aggregation, Measure, Meter } from '../records.js';
import { type RowSource, skippingBadRows } from '../rollups/bad-rows.js';
import {
  BUCKET_MS,
  DECIMAL_PLACES,
  groupColumns,
  rollupSql,
  shortenedSql,
  wasCountedSql,
  withinSql,
} from '../rollups/rollup-sql.js';
import { listMeterRows } from './meter-rows.js';
import { watermarkOf } from './meters.js';

export const AVERAGE_PLACES = 12;
/** A query names up to this many subjects one by one. For more, it reads all between the first and the last. */
export const LISTED_SUBJECTS_MAX = 200;

/** Which of a meter's usage is wanted. */
export interface UsageSelection {
  readonly fromMs?: number;
  readonly toMs?: number;
  readonly subjects?: readonly string[];
  /** The first and the last subject, in byte order. Both are included. Without a last one, it has no end. */
  readonly subjectRange?: readonly [first: string, last: string | undefined];
  /** Only the rollups of rows logged later. */
  readonly after?: number;
  /** With `isLive`: no rollups, and only the rows logged after this index, whether or not they are rolled up. */
  readonly rowsAfter?: number;
  /** Whether to add the rows that are not rolled up. Without it, times must be on quarter hours. */
  readonly isLive?: boolean;
  /** Whether it needs buckets of a minute, which only the rows themselves have. */
  readonly isFine?: boolean;
  /** Leaves long group values whole, which gives simpler SQL to show on a statement. */
  readonly keepsLongTexts?: boolean;
}

/** A meter's usage as a table with the columns of `_rollups`. */
export interface UsageSource {
  /** What follows FROM. It ends in a WHERE clause, so a caller can append `AND …`. */
  readonly sql: string;
  readonly hints: Readonly<Record<string, TableHint>>;
  /** The raw rows that it reads beside the rollups, for the search for bad rows. */
  readonly rows: readonly RowSource[];
}

/** The conditions that keep the selected subjects, in a column that holds `prefix` and then the subject. */
function subjectConditions(
  column: string,
  prefix: string,
  { subjects, subjectRange }: UsageSelection,
): string[] {
  const quote = (subject: string): string => quoteText(prefix + subject);
  if (subjects === undefined) {
    const [first = '', last] = subjectRange ?? [];
    if (last !== undefined) return [`${column} BETWEEN ${quote(first)} AND ${quote(last)}`];
    return [
      ...(prefix === '' ? [] : [`startsWith(${column}, '${prefix}')`]),
      ...(first === '' ? [] : [`${column} >= ${quote(first)}`]),
    ];
  }
  const quoted = subjects.map(quote);
  return [quoted.length === 1 ? `${column} = ${quoted}` : `${column} IN (${quoted.join(', ')})`];
}

/** Whether each row's subject is its `index1`. */
export function isByIndex(state: State, { namespace, subject }: Measure): boolean {
  return subject === 'index1' || findNamespace(state, namespace)?.columns.get(subject) === 'index1';
}

/** Whether each row's subject is the name of its namespace. */
export const isByNamespace = ({ subject }: Measure): boolean =>
  subject === 'namespace' || subject === 'dataset';

/** Where a period's usage begins. A meter that carries its last value on looks back to its first. */
export const measuredFromMs = ({ carryForward }: Meter, fromMs: number): number =>
  carryForward ? 0 : fromMs;

/** The meter's namespaces that may have rows of the selected subjects. */
export function findNamespacesRead(state: State, meter: Meter, { subjects }: UsageSelection): Namespace[] {
  if (subjects === undefined || !isPattern(meter.namespace) || !isByNamespace(meter))
    return namespacesOfMeter(state, meter);
  const names = [...new Set(subjects)].filter((name) => readsNamespace(meter, name));
  return names.flatMap((name) => findNamespace(state, name) ?? []);
}

/**
 * Splits a range into the whole quarter hours, which rollups can answer (`coarse`), and the edges, which need the
 * rows (`fine`). For 09:05 to 10:20, rollups give 09:15 to 10:15.
 */
export function splitByBuckets({ fromMs = 0, toMs, isFine }: UsageSelection): {
  coarse?: Span;
  fine: Span[];
} {
  const first = Math.ceil(fromMs / BUCKET_MS) * BUCKET_MS;
  const last = toMs && Math.floor(toMs / BUCKET_MS) * BUCKET_MS;
  if (isFine || (last !== undefined && last <= first)) return { fine: [{ fromMs, toMs }] };
  const edges = [
    { fromMs, toMs: first },
    { fromMs: last, toMs },
  ];
  return { coarse: { fromMs: first, toMs: last }, fine: edges.filter((edge) => edge.fromMs !== edge.toMs) };
}

/**
 * Live usage is the union of the rollups, the rows above the meter's watermark, and the rows at the range's edges.
 */
export function usageSource(state: State, meter: Meter, selection: UsageSelection): UsageSource {
  const { coarse, fine } = splitByBuckets(selection);
  const { after = 0, rowsAfter, isLive, isFine } = selection;
  const rolled = [
    ...subjectConditions('series', `${meter.serial}/`, selection),
    ...withinSql('timestamp', coarse ?? {}),
    ...(after > 0 ? [`_seq > ${after}`] : []),
  ];
  const readsRollups = coarse !== undefined && rowsAfter === undefined;
  const rollups = `_rollups${after > 0 ? ' AS _noticed' : ''} WHERE ${readsRollups ? rolled.join(' AND ') : 0}`;
  const hints: Record<string, TableHint> = { _noticed: { seqAfter: after } };
  const namespaces = isLive ? findNamespacesRead(state, meter, selection) : [];
  const tablesAs = (alias: string) => listMeterRows(state, meter, alias, namespaces);
  if (tablesAs('_new').length === 0) return { sql: `${rollups} AND events != 0`, hints, rows: [] };

  const columns = [
    'timestamp',
    'series',
    'subject',
    'value',
    ...groupColumns(meter),
    'events',
    'latest_ms',
    'latest_seq',
  ].join(', ');
  const rows: RowSource[] = [];
  const rollUpRowsSql = (alias: string, seqAfter: number, span: Span, more: readonly string[]): string[] =>
    tablesAs(alias).map(({ table, conditions: chosen, values }) => {
      hints[alias] = { seqAfter, erasedBefore: meter.serial };
      const isIndexed = isByIndex(state, meter);
      const inRange = [...chosen, `_seq > ${seqAfter}`, ...withinSql('_timestamp_ms', span), ...more];
      const subject = isIndexed ? 'index1' : values.subject.sqlOr("''");
      const conditions = [...inRange, ...subjectConditions(subject, '', selection)];
      rows.push({ table, values, conditions: isIndexed ? conditions : inRange, hints });
      const source = {
        table,
        values,
        conditions,
        serialSql: `${meter.serial}`,
        bucketMs: isFine ? 60_000 : BUCKET_MS,
        keepsLongTexts: selection.keepsLongTexts,
      };
      return `SELECT ${columns}, last_seq AS _seq FROM (${rollupSql(meter, source)})`;
    });
  const hasCountedRows = namespaces.some((namespace) => namespace.hasCountedRows);
  const unvoided = hasCountedRows ? [`NOT ${IS_VOIDED_SQL}`] : [];
  const uncounted = hasCountedRows ? [`NOT ${wasCountedSql(`${meter.serial}`)}`, ...unvoided] : [];
  const selects: string[] = [];
  if (readsRollups) selects.push(`SELECT ${columns}, _seq FROM ${rollups}`);
  if (coarse !== undefined)
    selects.push(...rollUpRowsSql('_new', rowsAfter ?? watermarkOf(state, meter).through, coarse, uncounted));
  for (const span of fine) selects.push(...rollUpRowsSql('_fine', meter.seqAfter, span, unvoided));
  return { sql: `(${selects.join(' UNION ALL ')}) WHERE events != 0`, hints, rows };
}

/** Runs a query of usage, and again if it meets rows that the meter throws on. */
export function readUsage<T>(
  reader: SystemReader,
  state: State,
  meter: Meter,
  selection: UsageSelection,
  query: (source: UsageSource) => Promise<T>,
): Promise<T> {
  const { rows } = usageSource(state, meter, selection);
  return skippingBadRows(reader, meter, rows, () => query(usageSource(state, meter, selection)));
}

/** Whether a query of usage has failed by its meter's own expressions, and not by the machine. */
export const isFaultOfMeter = (error: unknown): boolean =>
  hasType(error, 'invalid-sql') || hasType(error, 'conflict');

const NUMBER = `toDecimal256(value, ${DECIMAL_PLACES})`;
const EVENTS = 'sum(toInt64(events))';
/** What tells the values of a unique count apart. */
export const UNIQUE_KEY_SQL = `sipHash128(${shortenedSql('value')})`;

const QUANTITIES: Readonly<Record<Exclude<Aggregation, 'peakHourlySum'>, string>> = {
  sum: `sum(${NUMBER})`,
  count: EVENTS,
  uniqueCount: `uniqExact(${shortenedSql('value')})`,
  min: `min(${NUMBER})`,
  max: `max(${NUMBER})`,
  average: `round(sum(${NUMBER}) / greatest(${EVENTS}, 1), ${AVERAGE_PLACES})`,
  latest: `argMax(${NUMBER}, (latest_ms, latest_seq, ${NUMBER}))`,
};

/**
 * Aggregates usage by `keys`. The columns are `key1` and so on, then `quantity` as text, then `event_count` if
 * there are keys.
 *
 * A void's corrections are rollups with negative `events`. Those of a sum have a negative value too, and any other has
 * the very value that it cancels. So whatever is left with no events is no usage.
 */
export function quantitySql(meter: Meter, from: string, keys: readonly string[] = []): string {
  const { aggregation, hasCorrections } = meter;
  const names = keys.map((_, at) => `key${at + 1}`);
  const named = keys.map((key, at) => `${key} AS ${names[at]}`);
  const unlessCancelled = (events: string): string => (hasCorrections ? ` HAVING ${events} > 0` : '');
  const select = (
    keyColumns: readonly string[],
    quantity: string,
    events: string,
    source: string,
  ): string => {
    const quantityColumn = `toString(${quantity}) AS quantity`;
    if (keys.length === 0) return `SELECT ${quantityColumn} FROM ${source}`;
    const columns = [...keyColumns, quantityColumn, `toFloat64(${events}) AS event_count`];
    return `SELECT ${columns.join(', ')} FROM ${source} GROUP BY ${names.join(', ')}${unlessCancelled('event_count')}`;
  };
  // Groups by one more key first, and then combines those groups.
  const inTwoSteps = (quantity: string, partial: string, partKey: string): string => {
    const columns = [...named, `${partial} AS total`, `${EVENTS} AS part_events`];
    const parts = `SELECT ${columns.join(', ')} FROM ${from} GROUP BY ${[...names, partKey].join(', ')}${unlessCancelled('part_events')}`;
    return select(names, quantity, 'sum(part_events)', `(${parts})`);
  };
  if (aggregation === 'peakHourlySum')
    return inTwoSteps('max(total)', QUANTITIES.sum, 'toStartOfHour(timestamp)');
  // `uniqExact` holds every value in memory, while a GROUP BY can spill to scratch files. Both use the same hash.
  if (aggregation === 'uniqueCount' && (keys.length > 0 || hasCorrections))
    return inTwoSteps('count()', '1', UNIQUE_KEY_SQL);
  if (hasCorrections && (aggregation === 'min' || aggregation === 'max'))
    return inTwoSteps(`${aggregation}(total)`, NUMBER, 'total');
  if (hasCorrections && aggregation === 'latest')
    return inTwoSteps('tupleElement(max(total), 3)', `(latest_ms, latest_seq, ${NUMBER})`, 'total');
  return select(named, QUANTITIES[aggregation], EVENTS, from);
}

export function groupColumnOf({ id, groupBy }: Meter, name: string): string {
  const names = groupBy.map(([group]) => group);
  if (names.includes(name)) return `group${names.indexOf(name) + 1}`;
  const has = `It has ${names.join(', ') || 'none'}; a row's customer is called "subject".`;
  throw new TallyhouseError('invalid-argument', `The meter ${shown(id)} has no group ${shown(name)}. ${has}`);
}
