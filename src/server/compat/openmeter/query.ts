import { z } from 'zod';
import type { UsageRequest } from '../../../api/index.js';
import { bodySchemaOf } from '../../../api/operations.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { groupBy as grouped } from '../../../base/jobs/group-by.js';
import { requireFewValues } from '../../../base/jobs/sliced-check.js';
import { slicedMap } from '../../../base/jobs/slices.js';
import { INSTANT, parseInstant } from '../../../base/model/instant.js';
import { timeText } from '../../../base/model/time.js';
import type { Request } from '../../request.js';
import { findMeter, meterNameOf } from './meters.js';
import { namespaceOf } from './scope.js';

const TEXTS = z.array(z.string());

const METER_QUERY = z.strictObject({
  clientId: z.string().optional(),
  from: INSTANT.optional(),
  to: INSTANT.optional(),
  windowSize: z.enum(['MINUTE', 'HOUR', 'DAY', 'MONTH'], 'expected MINUTE, HOUR, DAY or MONTH').optional(),
  windowTimeZone: bodySchemaOf('usage').shape.timeZone,
  subject: TEXTS.optional(),
  groupBy: TEXTS.optional(),
  filterGroupBy: z.record(z.string(), TEXTS).optional(),
});

/** The options of a GET, as the body of a POST. */
export function readQueryOptions(options: URLSearchParams): unknown {
  const filters: [string, string[]][] = [];
  const fields = [...grouped(options, ([key]) => key)].flatMap(([key, given]) => {
    const values = given.map(([, value]) => value);
    const group = /^filterGroupBy\[(.*)\]$/.exec(key)?.[1];
    if (group === undefined) return [[key, key === 'subject' || key === 'groupBy' ? values : values[0]]];
    filters.push([group, values]);
    return [];
  });
  return requireFewValues({ ...Object.fromEntries(fields), filterGroupBy: Object.fromEntries(filters) });
}

export async function queryMeter(
  { session, signal, inSlices }: Request,
  idOrSlug: string,
  body: unknown,
): Promise<object> {
  const {
    from,
    to,
    windowSize,
    windowTimeZone: timeZone,
    subject = [],
    groupBy = [],
    filterGroupBy = {},
  } = checkObject(METER_QUERY, body);
  const name = meterNameOf(namespaceOf(session), (await findMeter(session, idOrSlug)).slug);
  const range = { from: from && timeText(parseInstant(from)), to: to && timeText(parseInstant(to)) };
  // In OpenMeter, an empty list filters nothing.
  const where = Object.fromEntries(Object.entries(filterGroupBy).filter(([, values]) => values.length > 0));
  const request = { ...range, timeZone, where, subjects: subject.length > 0 ? subject : undefined };
  // In OpenMeter, a filter on subjects groups by them too.
  const groups = [...new Set([...groupBy, ...(subject.length > 0 ? ['subject'] : [])])];
  const window = windowSize?.toLowerCase() as NonNullable<UsageRequest['window']> | undefined;
  const { data } = await session.usage(name, { ...request, window, groupBy: groups }, { signal });
  // OpenMeter's rows always have a window, so an open range is closed at the first or last day with usage.
  const isOpen = data.some(({ windowStart, windowEnd }) => windowStart === null || windowEnd === null);
  const days = isOpen ? (await session.usage(name, { ...request, window: 'day' }, { signal })).data : [];
  const rows = slicedMap(data, (row) => ({
    value: Number(row.quantity),
    windowStart: row.windowStart ?? days[0]?.windowStart,
    windowEnd: row.windowEnd ?? days.at(-1)?.windowEnd,
    subject: row.subject,
    groupBy: row.groups,
  }));
  return { ...range, windowSize, data: await inSlices(rows) };
}

export async function listValues(
  { session, options, signal }: Request,
  idOrSlug: string,
  group: string,
): Promise<string[]> {
  const { from, to } = checkObject(METER_QUERY.pick({ from: true, to: true }), Object.fromEntries(options));
  const name = meterNameOf(namespaceOf(session), (await findMeter(session, idOrSlug)).slug);
  const { data } = await session.usage(name, { from, to, groupBy: [group] }, { signal });
  return data.map(({ subject, groups }) => subject ?? (groups[group] as string));
}
