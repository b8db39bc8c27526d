import { z } from 'zod';
import { quoteText } from '../../../base/engine/quote.js';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count } from '../../../base/errors/wording.js';
import { type Sliced, slicedMap } from '../../../base/jobs/slices.js';
import { isPattern } from '../../../base/model/globs.js';
import { DAY_MS, dateOf, dayOf, timeOrNull } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { GROUPS_MAX } from '../../../storage/state/system-namespaces.js';
import { LOCAL_TIME, localTimeMs, TIME_ZONE, type WindowUnit, windowAt } from '../plans/periods.js';
import type { Meter } from '../records.js';
import { BUCKET_MS, shortenedSql, TEXT_BYTES_MAX } from '../rollups/rollup-sql.js';
import { fillWindows, type UsageWindow } from './carried-usage.js';
import type { UsageResult, UsageRow } from './results.js';
import {
  findNamespacesRead,
  groupColumnOf,
  quantitySql,
  readUsage,
  splitByBuckets,
  type UsageSelection,
  type UsageSource,
} from './usage-sql.js';

const ROWS_MAX = 500_000;
const WINDOWS_MAX = 20_000;
const LISTED_MAX = 1000;
/** The latest time that the engine's DateTime can hold. */
const TIME_MS_MAX = (2 ** 32 - 1) * 1000;
/** The windows of a range that began within this time are few enough to list without knowing where its usage lies. */
const RECENT_MS = 100 * DAY_MS;
const WINDOW_UNITS = ['minute', 'hour', 'day', 'month'] as const;

export interface UsageRequest {
  /** A date or a time, in `timeZone` unless it has an offset. The range has its start and lacks its end. */
  readonly from?: string;
  readonly to?: string;
  /** Without one, there is one total. */
  readonly window?: WindowUnit;
  /** By default UTC. */
  readonly timeZone?: string;
  /** Only these. */
  readonly subjects?: readonly string[];
  /** Only these values of these groups. */
  readonly where?: Readonly<Record<string, readonly string[]>>;
  /** Names of the meter's groups, and `subject`. */
  readonly groupBy?: readonly string[];
}

interface Windowing extends Pick<UsageSelection, 'fromMs' | 'toMs'> {
  readonly unit: WindowUnit;
  readonly timeZone: string;
  readonly nowMs: number;
}

/** Results are in order of their start. */
type QuantityRow = [start: number, ...rest: (string | number)[]];

const VALUES = z
  .array(z.string('expected text'), 'expected a list of texts')
  .min(1)
  .max(LISTED_MAX, `expected at most ${count(LISTED_MAX, 'text')}`);

export const USAGE_REQUEST = z.strictObject({
  from: LOCAL_TIME.optional(),
  to: LOCAL_TIME.optional(),
  window: z.enum(WINDOW_UNITS, `expected one of ${WINDOW_UNITS.join(', ')}`).optional(),
  timeZone: TIME_ZONE.optional(),
  subjects: VALUES.optional(),
  where: z.record(z.string(), VALUES).optional(),
  groupBy: z
    .array(z.string())
    .max(GROUPS_MAX + 1)
    .optional(),
});

const shortenedLiteral = (text: string): string =>
  Buffer.byteLength(text) > TEXT_BYTES_MAX ? shortenedSql(quoteText(text)) : quoteText(text);

/**
 * Only raw rows can answer for less than a quarter hour. Refuses if they have expired, since a partial answer
 * would look complete.
 */
function requireRows(state: State, meter: Meter, selection: UsageSelection): void {
  const namespaces = findNamespacesRead(state, meter, selection);
  const isDeleted = namespaces.length === 0 && !isPattern(meter.namespace);
  const floorDay = namespaces.reduce((day, namespace) => Math.max(day, namespace.floorDay ?? 0), 0);
  const firstMs = isDeleted ? Number.POSITIVE_INFINITY : floorDay * DAY_MS;
  if (splitByBuckets(selection).fine.every(({ fromMs = 0 }) => fromMs >= firstMs)) return;
  const since = Number.isFinite(firstMs) ? ` before ${dateOf(dayOf(firstMs))}` : '';
  throw new TallyhouseError(
    'invalid-argument',
    `The rows${since} are gone, so usage there is known only by the quarter hour. Start and end on one, with windows of an hour or more.`,
  );
}

/**
 * Reads usage by window. `read` is given the SQL for the start of a row's window, in seconds. That lists the starts, since the
 * engine's zone rules may be older than ours.
 */
async function readByWindow(
  reader: SystemReader,
  source: UsageSource,
  { fromMs, toMs, unit, timeZone, nowMs }: Windowing,
  read: (startSql: string) => Promise<QuantityRow[]>,
): Promise<QuantityRow[]> {
  if (unit === 'minute') return read('toUInt32(timestamp)');
  const listStarts = (firstMs: number, endMs: number): Promise<number[]> =>
    reader.inSlices(windowStarts(unit, timeZone, firstMs, endMs));
  const readIn = (starts: readonly number[]): Promise<QuantityRow[]> =>
    read(`toUInt32(roundDown(toUInt32(timestamp), [${starts}]))`);
  if (fromMs !== undefined && toMs !== undefined) return readIn(await listStarts(fromMs, toMs));
  if (fromMs !== undefined && fromMs <= nowMs && nowMs - fromMs <= RECENT_MS) {
    // Usage seldom lies in the future, so one pass will do. The window after the present one catches any that does.
    const starts = await listStarts(fromMs, windowAt(unit, timeZone, nowMs).endMs + 1);
    const rows = await readIn(starts);
    if (rows.length <= ROWS_MAX && rows.at(-1)?.[0] !== starts.at(-1)) return rows;
  }
  const sql = `SELECT toUInt32(min(timestamp)), toUInt32(max(timestamp)) FROM ${source.sql}`;
  const [[first, last] = [0, 0]] = await reader.rows<[number, number]>(sql, source.hints);
  return readIn(await listStarts(1000 * first, 1000 * last + 1));
}

/** In seconds. */
export function* windowStarts(
  unit: WindowUnit,
  timeZone: string,
  fromMs: number,
  toMs: number,
): Sliced<number[]> {
  const starts: number[] = [];
  for (let at = fromMs; at < toMs; ) {
    const { startMs, endMs } = windowAt(unit, timeZone, at);
    if (starts.push(Math.max(0, startMs / 1000)) > WINDOWS_MAX)
      throw new TallyhouseError(
        'too-large',
        `That is over ${count(WINDOWS_MAX, 'window')}. Ask for less time, or longer windows.`,
      );
    at = endMs;
    yield;
  }
  return starts;
}

function requireFewRows({ length }: readonly unknown[]): void {
  if (length <= ROWS_MAX) return;
  throw new TallyhouseError(
    'result-too-large',
    `The usage has over ${count(ROWS_MAX, 'row')}. Ask for less.`,
  );
}

/** The windows of a result, with or without usage. Without an end, they run up to the present one. */
function* listWindows(
  { from, to, data }: UsageResult,
  request: UsageRequest,
  nowMs: number,
): Sliced<UsageWindow[]> {
  const { window: unit, timeZone = 'UTC' } = request;
  if (unit === undefined) return [{ windowStart: from, windowEnd: to }];
  const first = from ?? data[0]?.windowStart;
  if (!first) return [];
  const toMs =
    to === null ? Math.max(nowMs, Date.parse(data.at(-1)?.windowStart ?? first)) + 1 : Date.parse(to);
  return yield* slicedMap(yield* windowStarts(unit, timeZone, Date.parse(first), toMs), (start) => {
    const { startMs, endMs } = windowAt(unit, timeZone, 1000 * start);
    return { windowStart: timeOrNull(startMs), windowEnd: timeOrNull(endMs) };
  });
}

/** `reader` must read the snapshot that `state` belongs to, or a row could count twice or not at all. */
export async function measureUsage(
  reader: SystemReader,
  state: State,
  meter: Meter,
  request: UsageRequest,
  nowMs: number,
): Promise<UsageResult> {
  const result = await measureWithin(reader, state, meter, request, nowMs);
  if (!meter.carryForward) return result;
  const before = { ...request, from: undefined, to: request.from, window: undefined };
  const hasPast = result.from !== null && Date.parse(result.from) > 0;
  const earlier = hasPast ? (await measureWithin(reader, state, meter, before, nowMs)).data : [];
  const windows = await reader.inSlices(listWindows(result, request, nowMs));
  const data = await reader.inSlices(
    fillWindows(windows, earlier, result.data, request.groupBy ?? [], ROWS_MAX),
  );
  requireFewRows(data);
  return { ...result, data };
}

/** The usage of the events within the request's range. */
async function measureWithin(
  reader: SystemReader,
  state: State,
  meter: Meter,
  request: UsageRequest,
  nowMs: number,
): Promise<UsageResult> {
  const {
    from,
    to,
    window,
    timeZone = 'UTC',
    subjects,
    where = {},
    groupBy = [],
  } = checkObject(USAGE_REQUEST, request);
  const parseTime = (text: string | undefined): number | undefined =>
    text === undefined ? undefined : Math.min(localTimeMs(text, timeZone), TIME_MS_MAX - BUCKET_MS);
  const fromMs = parseTime(from);
  const toMs = parseTime(to);
  if (toMs !== undefined && toMs <= (fromMs ?? 0)) throw invalidField('to', 'expected a time after "from".');
  const selection = {
    fromMs: fromMs && Math.max(0, fromMs),
    toMs,
    subjects,
    isLive: true,
    isFine: window === 'minute',
  };
  requireRows(state, meter, selection);
  // Older versions stored long group values whole, so shorten them here too.
  const columnOf = (name: string): string =>
    name === 'subject' ? name : shortenedSql(groupColumnOf(meter, name));
  const filters = Object.entries(where).map(
    ([name, values]) => ` AND ${columnOf(name)} IN (${values.map(shortenedLiteral)})`,
  );
  const rows = await readUsage(reader, state, meter, selection, async (all) => {
    const source = { ...all, sql: all.sql + filters.join('') };
    const read = (startSql: string): Promise<QuantityRow[]> => {
      const sql = quantitySql(meter, source.sql, [startSql, ...groupBy.map(columnOf)]);
      return reader.rows(`${sql} ORDER BY ALL LIMIT ${ROWS_MAX + 1}`, source.hints);
    };
    if (window === undefined) return read("toUInt32(series = '')");
    return readByWindow(reader, source, { ...selection, unit: window, timeZone, nowMs }, read);
  });
  requireFewRows(rows);
  const windows = new Map<number, UsageWindow>();
  function windowFrom(start: number): UsageWindow {
    const { startMs, endMs } =
      window === undefined ? { startMs: fromMs, endMs: toMs } : windowAt(window, timeZone, 1000 * start);
    const texts = { windowStart: timeOrNull(startMs), windowEnd: timeOrNull(endMs) };
    windows.set(start, texts);
    return texts;
  }
  const subjectAt = groupBy.indexOf('subject');
  const groupsAt = [...groupBy.entries()].filter(([, name]) => name !== 'subject');
  const usageRows = slicedMap(rows, ([start, ...values]): UsageRow => {
    const { windowStart, windowEnd } = windows.get(start) ?? windowFrom(start);
    return {
      windowStart,
      windowEnd,
      subject: subjectAt < 0 ? null : (values[subjectAt] as string),
      groups: Object.fromEntries(groupsAt.map(([at, name]) => [name, values[at] as string])),
      quantity: values.at(-2) as string,
      events: values.at(-1) as number,
    };
  });
  const data = await reader.inSlices(usageRows);
  return { meter: meter.id, from: timeOrNull(fromMs), to: timeOrNull(toMs), data };
}
