// One kind of log record, as each client would send it.
import { hash } from 'node:crypto';
import { encodeOtlp } from '../../scripts/otlp-protobuf.js';

const START_MS = Date.now() - 3_600_000;
const RESOURCE = {
  'service.name': 'shop',
  'host.name': 'web-1',
  'k8s.pod.name': 'shop-5d8f7',
  region: 'eu-west-1',
};

/** No two are alike. */
export function logRecords(first, count) {
  return Array.from({ length: count }, (_, offset) => {
    const n = first + offset;
    const ids = hash('sha256', String(n));
    return {
      timeMs: START_MS + n,
      level: n % 20 === 0 ? 'ERROR' : 'INFO',
      message: `Request ${n} was answered in ${n % 977} ms`,
      traceId: ids.slice(0, 32),
      spanId: ids.slice(32, 48),
      attributes: {
        'http.method': n % 5 === 0 ? 'POST' : 'GET',
        'http.route': `/api/items/${n % 500}`,
        'http.status': n % 20 === 0 ? 500 : 200,
        'user.id': `u${n % 9973}`,
        bytes: (n * 31) % 50_000,
        seconds: (n % 977) / 1000 + 0.0005,
        cached: n % 3 === 0,
      },
    };
  });
}

const fieldsOf = ({ level, message, traceId, spanId, attributes }) => ({
  level,
  message,
  trace_id: traceId,
  span_id: spanId,
  ...attributes,
  ...RESOURCE,
});
const flatRow = (record) => ({ timestamp: new Date(record.timeMs).toISOString(), ...fieldsOf(record) });
const ndjson = (rows, separator = '\n') => rows.map((row) => JSON.stringify(row)).join(separator);

function insert(agent, body, format = 'FORMAT JSONEachRow') {
  const path = `/?query=${encodeURIComponent(`INSERT INTO logs ${format}`)}`;
  return { path, body, headers: { 'user-agent': agent } };
}

function insertValues(rows) {
  const literal = (value) => (typeof value === 'string' ? `'${value}'` : value);
  const body = rows.map((row) => `(${Object.values(row).map(literal)})`).join();
  return insert('driver', body, `(${Object.keys(rows[0]).map((name) => `"${name}"`)}) VALUES`);
}

function anyValue(value) {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  return Number.isInteger(value) ? { intValue: String(value) } : { doubleValue: value };
}

const keyValues = (object) => Object.entries(object).map(([key, value]) => ({ key, value: anyValue(value) }));
const nanos = (timeMs) => `${timeMs}000000`;

const OTLP_RECORDS = {
  logs: ({ timeMs, level, message, traceId, spanId, attributes }) => ({
    timeUnixNano: nanos(timeMs),
    severityText: level,
    body: anyValue(message),
    attributes: keyValues(attributes),
    traceId,
    spanId,
  }),
  traces: ({ timeMs, message, traceId, spanId, attributes }) => ({
    traceId,
    spanId,
    name: message,
    kind: 2,
    startTimeUnixNano: nanos(timeMs),
    endTimeUnixNano: nanos(timeMs + 5),
    attributes: keyValues(attributes),
  }),
};

const otlp = (signal, encoding) => (records) => {
  const resource = { attributes: keyValues(RESOURCE) };
  const list = records.map(OTLP_RECORDS[signal]);
  const request =
    signal === 'logs'
      ? { resourceLogs: [{ resource, scopeLogs: [{ logRecords: list }] }] }
      : { resourceSpans: [{ resource, scopeSpans: [{ spans: list }] }] };
  const body = encoding === 'json' ? JSON.stringify(request) : encodeOtlp(request);
  return { path: `/v1/${signal}`, body, headers: { 'content-type': `application/${encoding}` } };
};

/** Each makes a request of records. The others are compared with the first. */
export const DOORS = {
  'NDJSON on /v1/events': (records) => ({
    path: '/v1/events?columns=auto',
    body: ndjson(records.map((record) => ({ namespace: 'logs', ...flatRow(record) }))),
  }),
  Vector: (records) => insert('Vector/0.50.0', ndjson(records.map(flatRow))),
  'Vector, with an event_id that is not unique': (records) =>
    insert('Vector/0.50.0', ndjson(records.map((record) => ({ ...flatRow(record), event_id: 4624 })))),
  'Fluent Bit': (records) =>
    insert(
      'Fluent-Bit',
      ndjson(
        records.map((record) => ({ date: record.timeMs / 1000, ...fieldsOf(record) })),
        '',
      ),
    ),
  "Telegraf's HTTP output": (records) => {
    const metrics = records.map((record) => ({ fields: fieldsOf(record), timestamp: record.timeMs }));
    return insert('Telegraf/1.36.0', JSON.stringify({ metrics }));
  },
  VALUES: (records) => insertValues(records.map(flatRow)),
  'OTLP logs, JSON': otlp('logs', 'json'),
  'OTLP logs, protobuf': otlp('logs', 'x-protobuf'),
  'OTLP spans, JSON': otlp('traces', 'json'),
  'OTLP spans, protobuf': otlp('traces', 'x-protobuf'),
};
