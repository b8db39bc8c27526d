import { hash } from 'node:crypto';
import { z } from 'zod';
import { mayRead } from '../../../api/access.js';
import { NUMBER_PATTERN } from '../../../api/dialect.js';
import type { Session } from '../../../api/session.js';
import { quoteName, quoteText, timeSql } from '../../../base/engine/quote.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { hasType, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { slicedStringify } from '../../../base/jobs/sliced-json.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import { outOfScope } from '../../../base/model/globs.js';
import { INSTANT, parseInstant } from '../../../base/model/instant.js';
import { DAY_MS, timeText } from '../../../base/model/time.js';
import type { Request } from '../../request.js';
import { parseJsonPath, valueAt } from './json-path.js';
import { listMeters, type OpenMeterMeter } from './meters.js';
import { namespaceOf, prepareNamespace } from './scope.js';

const NUMBER = new RegExp(NUMBER_PATTERN);
const LISTED_MAX = 100;
const LISTED_AGE_MS = 32 * DAY_MS;
const REQUIRED = z
  .string('expected text, since every event needs it')
  .min(1, 'expected text that is not empty');

const CLOUD_EVENT = z.object({
  id: REQUIRED,
  source: REQUIRED,
  type: REQUIRED,
  subject: REQUIRED,
  specversion: z.literal('1.0', 'expected "1.0"'),
  time: INSTANT.nullish(),
  datacontenttype: z
    .string()
    .regex(/^application\/json\b/, 'expected application/json')
    .nullish(),
  data: z.unknown().optional(),
});

const EVENT_FILTER = z
  .object({
    from: INSTANT.optional(),
    to: INSTANT.optional(),
    ingestedAtFrom: INSTANT.optional(),
    ingestedAtTo: INSTANT.optional(),
    id: z.string().optional(),
    subject: z.string().optional(),
    clientId: z.string().optional(),
    limit: z
      .string()
      .regex(/^([1-9]\d?|100)$/, `expected 1 to ${LISTED_MAX}`)
      .optional(),
  })
  .strict();

/** The rows of the events as NDJSON, which a thread can decode. */
function* encodeEvents(events: readonly unknown[]): Sliced<Buffer> {
  const lines: Buffer[] = [];
  for (const [at, event] of events.entries()) {
    const { id, source, type, subject, time, data } = checkedEvent(event, at + 1);
    const row = {
      index1: subject,
      timestamp: time,
      event_id: hash('sha256', JSON.stringify([source, id]), 'base64url'),
      type,
      source,
      id,
      data: data === undefined || data === null ? '' : yield* slicedStringify(data),
    };
    lines.push(Buffer.from(`${JSON.stringify(row)}\n`));
    yield;
  }
  return Buffer.concat(lines);
}

function checkedEvent(event: unknown, row: number): z.input<typeof CLOUD_EVENT> {
  try {
    return checkObject(CLOUD_EVENT, event);
  } catch (error) {
    if (!hasType(error, 'invalid-argument')) throw error;
    throw new TallyhouseError('invalid-row', `Event ${row}: ${error.message}`, { ...error.details, row });
  }
}

/** The client sent events, not the lines of NDJSON that they became, so the error must not name a line. */
function throwWithoutLine(error: unknown): never {
  if (!hasType(error, 'invalid-row')) throw error;
  const { line: _, ...details } = error.details;
  throw new TallyhouseError('invalid-row', error.message.replace(/^Line/, 'Row'), details);
}

/** Stores all the events or none, and resolves once they are synced. */
export async function ingestEvents({ session, inSlices }: Request, body: unknown): Promise<void> {
  const namespace = namespaceOf(session);
  const rows = await inSlices(encodeEvents(Array.isArray(body) ? body : [body]));
  const write = (): Promise<unknown> => session.write(namespace, rows, { format: 'json', givesBytes: true });
  await write().catch(async (error: unknown) => {
    // The first write to a namespace fails because its columns have no names yet. So name them, and try again.
    if (!hasType(error, 'invalid-row')) throw error;
    await prepareNamespace(session, namespace);
    await write().catch(throwWithoutLine);
  });
}

/** Why a meter of the event's type skips it. */
function findValidationError(
  meters: readonly OpenMeterMeter[],
  type: string,
  data: unknown,
): string | undefined {
  for (const { slug, eventType, aggregation, valueProperty } of meters) {
    if (eventType !== type || valueProperty === undefined) continue;
    const value = valueAt(data, parseJsonPath('valueProperty', valueProperty)) ?? '';
    if (value === '') return `The meter ${slug} finds no value at ${valueProperty}.`;
    const isNumber =
      typeof value !== 'object' && NUMBER.test(String(value)) && Math.abs(Number(value)) < 1e24;
    if (aggregation !== 'UNIQUE_COUNT' && !isNumber)
      return `The meter ${slug} needs a number at ${valueProperty}, and finds ${shown(value)}.`;
  }
  return undefined;
}

/** Newest first. */
export async function listEvents(
  session: Session,
  options: URLSearchParams,
  signal: AbortSignal,
): Promise<object[]> {
  const {
    from,
    to,
    ingestedAtFrom,
    ingestedAtTo,
    id,
    subject,
    limit = LISTED_MAX,
  } = checkObject(EVENT_FILTER, Object.fromEntries(options));
  const namespace = namespaceOf(session);
  if (!mayRead(session.actor(), namespace)) throw outOfScope('read', namespace);
  if ((await session.asAdmin().namespace(namespace))?.columns.data === undefined) return [];
  const bound = (test: string, text: string | undefined): string | false =>
    text !== undefined && `${test} ${timeSql(parseInstant(text))}`;
  const conditions = [
    bound('_timestamp_ms >=', from) || `timestamp >= now() - ${LISTED_AGE_MS / 1000}`,
    bound('_timestamp_ms <', to),
    bound('_received >=', ingestedAtFrom),
    bound('_received <=', ingestedAtTo),
    id !== undefined && `id = ${quoteText(id)}`,
    subject !== undefined && `index1 = ${quoteText(subject)}`,
  ];
  const sql =
    'SELECT id, source, type, index1, data, toUnixTimestamp64Milli(_timestamp_ms) AS _time, toUnixTimestamp64Milli(_received) AS _stored ' +
    `FROM ${quoteName(namespace)} WHERE source != '' AND ${conditions.filter(Boolean).join(' AND ')} ORDER BY _time DESC, id LIMIT ${limit}`;
  const { data: rows } = await session.query<Record<string, string>>(sql, { signal });
  const meters = await listMeters(session);
  return rows.map(({ id: eventId, source, type = '', index1, data: json, _time, _stored }) => {
    const data = parseData(json);
    const storedAt = timeText(Number(_stored));
    const event = {
      specversion: '1.0',
      id: eventId,
      source,
      type,
      subject: index1,
      time: timeText(Number(_time)),
      data,
    };
    return {
      event,
      validationError: findValidationError(meters, type, data),
      ingestedAt: storedAt,
      storedAt,
    };
  });
}

/** A row that was written by another route may have anything in its `data` column. */
function parseData(json = ''): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
