import { z } from 'zod';
import { mayRead } from '../../../api/access.js';
import { NUMBER_PATTERN } from '../../../api/dialect.js';
import type { WriteResult } from '../../../api/index.js';
import type { Session } from '../../../api/session.js';
import { quoteName, quoteText, timeSql } from '../../../base/engine/quote.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../../base/errors/wording.js';
import { outOfScope } from '../../../base/model/globs.js';
import { INSTANT, parseInstant } from '../../../base/model/instant.js';
import { DAY_MS, timeText } from '../../../base/model/time.js';
import { citeSkippedRows } from '../skipped-rows.js';
import { parseJsonPath, valueAt } from './json-path.js';
import { listMeters, type OpenMeterMeter } from './meters.js';
import { listMissingColumns, namespaceOf, prepareNamespace } from './scope.js';

const NUMBER = new RegExp(NUMBER_PATTERN);
const LISTED_MAX = 100;
const LISTED_AGE_MS = 32 * DAY_MS;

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

/** Resolves once the events are synced. If some cannot be stored, the others are, and it fails to say so. */
export async function ingestEvents(session: Session, body: Buffer): Promise<void> {
  const namespace = namespaceOf(session);
  const mayAddColumns = session.actor().index === undefined;
  if (!mayAddColumns) await prepareNamespace(session, namespace);
  const written = await session.write(namespace, body, {
    format: 'json',
    protocol: 'cloud-events',
    columns: mayAddColumns ? 'auto' : 'known',
    onError: 'skip',
    givesBytes: true,
  });
  if (written.skipped) throw skippedEventsError(written);
}

/** OpenMeter's clients read no body of a success, so only a failure tells them of an event that is missing. */
function skippedEventsError({
  accepted,
  duplicates,
  skipped = 0,
  errors = [],
}: WriteResult): TallyhouseError {
  const outcome = `Stored: ${count(accepted + duplicates, 'event')}. Left out: ${count(skipped)}.`;
  return new TallyhouseError('invalid-row', `${citeSkippedRows('Event', errors)} ${outcome}`, errors[0]);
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

/** The JSON of the events, newest first, in pieces. */
export async function listEvents(
  session: Session,
  options: URLSearchParams,
  signal: AbortSignal,
): Promise<Generator<string>> {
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
  if ((await listMissingColumns(session, namespace)).length > 0) return writeEvents([], []);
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
  return writeEvents(rows, await listMeters(session));
}

/** An event's data goes out as the text that is stored, since parsing it would round its long integers. */
function* writeEvents(
  rows: readonly Record<string, string>[],
  meters: readonly OpenMeterMeter[],
): Generator<string> {
  const members = (object: object): string => JSON.stringify(object).slice(1, -1);
  yield '[';
  for (const [at, { id, source, type = '', index1, data: json, _time, _stored }] of rows.entries()) {
    const data = parseData(json);
    const storedAt = timeText(Number(_stored));
    const event = { specversion: '1.0', id, source, type, subject: index1, time: timeText(Number(_time)) };
    const about = {
      validationError: findValidationError(meters, type, data),
      ingestedAt: storedAt,
      storedAt,
    };
    const dataMember = data === undefined ? '' : `,"data":${json}`;
    yield `${at > 0 ? ',' : ''}{"event":{${members(event)}${dataMember}},${members(about)}}`;
  }
  yield ']';
}

/** A row that was written by another route may have anything in its `data` column. */
function parseData(json = ''): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
