/** The columns that a log record and a span have of themselves, beside their attributes. */
import { FieldError } from '../../base/model/field-error.js';
import { textOfValue } from '../../base/model/fit-value.js';
import { jsonTextOf } from '../../base/model/nested.js';
import { readAttributes, readId, readInteger, readList, readMessage, readText, readValue } from './fields.js';
import type { Message, Signal } from './signals.js';

/** OpenTelemetry's conventions make log records with the same value of it duplicates. */
export const UID_ATTRIBUTE = 'log.record.uid';

const NANOS_PER_MS = 1_000_000;
const SPAN_KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];
const STATUSES = ['unset', 'ok', 'error'];

/** It always has the same keys, so that no attribute ever takes one of them. */
type Columns = Record<string, unknown>;

const readTraceId = ({ traceId }: Message): string | undefined => readId('traceId', traceId, 16);
const readSpanId = ({ spanId }: Message): string | undefined => readId('spanId', spanId, 8);

/** A number that OTLP has added since is kept as its digits. */
function readName(field: string, value: unknown, names: readonly string[]): string {
  const number = readInteger(field, value);
  return names[Number(number)] ?? String(number);
}

/** A time of 0 is unknown, and the row then gets the time at which it came. */
const dateOf = (nanos: bigint): Date | undefined =>
  nanos === 0n ? undefined : new Date(Number(nanos / BigInt(NANOS_PER_MS)));

function logColumns(record: Message, uid: unknown): Columns {
  const nanos =
    readInteger('timeUnixNano', record.timeUnixNano) ||
    readInteger('observedTimeUnixNano', record.observedTimeUnixNano);
  const body = readValue('body', record.body);
  return {
    timestamp: dateOf(nanos),
    event_id: readText(UID_ATTRIBUTE, uid),
    body: body === null ? '' : textOfValue('body', body),
    severity_text: readText('severityText', record.severityText) ?? '',
    severity_number: Number(readInteger('severityNumber', record.severityNumber)),
    event_name: readText('eventName', record.eventName) ?? '',
    trace_id: readTraceId(record) ?? '',
    span_id: readSpanId(record) ?? '',
    time_ns: nanos || undefined,
  };
}

function listAsJson(field: string, list: unknown, read: (item: Message) => Columns): string {
  const items = readList(field, list).map((given) => {
    const item = readMessage(field, given);
    return { ...read(item), attributes: readAttributes(field, item.attributes) };
  });
  return items.length === 0 ? '' : jsonTextOf(field, items);
}

function spanColumns(span: Message): Columns {
  const traceId = readTraceId(span);
  const spanId = readSpanId(span);
  if (traceId === undefined || spanId === undefined)
    throw new FieldError(traceId === undefined ? 'traceId' : 'spanId', 'every span needs one.');
  const start = readInteger('startTimeUnixNano', span.startTimeUnixNano);
  const end = readInteger('endTimeUnixNano', span.endTimeUnixNano);
  const kind = readName('kind', span.kind, SPAN_KINDS);
  const status = readMessage('status', span.status);
  return {
    timestamp: dateOf(start),
    // Zipkin's client and server share a span's id, and some SDKs also send a span before it has ended.
    event_id: `${traceId}/${spanId}/${kind}/${end}`,
    name: readText('name', span.name) ?? '',
    kind,
    duration_ms: start === 0n || end === 0n ? undefined : Number(end - start) / NANOS_PER_MS,
    status: readName('status.code', status.code, STATUSES),
    status_message: readText('status.message', status.message) ?? '',
    trace_id: traceId,
    span_id: spanId,
    parent_span_id: readId('parentSpanId', span.parentSpanId, 8) ?? '',
    trace_state: readText('traceState', span.traceState) ?? '',
    time_ns: start || undefined,
    events: listAsJson('events', span.events, ({ name, timeUnixNano }) => ({
      name: readText('events', name) ?? '',
      time_ns: readInteger('events', timeUnixNano),
    })),
    links: listAsJson('links', span.links, (link) => ({
      trace_id: readTraceId(link),
      span_id: readSpanId(link),
    })),
  };
}

export const COLUMNS_OF: Readonly<Record<Signal, (record: Message, uid: unknown) => Columns>> = {
  logs: logColumns,
  traces: spanColumns,
};

export const listOwnColumns = (signal: Signal): string[] =>
  Object.keys(COLUMNS_OF[signal]({ traceId: '1'.repeat(32), spanId: '1'.repeat(16) }, undefined));
