import { context, DiagLogLevel, diag, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPLogExporter as JsonLogs } from '@opentelemetry/exporter-logs-otlp-http';
import { OTLPLogExporter as ProtobufLogs } from '@opentelemetry/exporter-logs-otlp-proto';
import { OTLPTraceExporter as JsonSpans } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufSpans } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { describe, expect, test } from 'vitest';
import { JSON_ENCODING } from '../../../src/formats/otlp/json-encoding.js';
import { decodeOtlp } from '../../formats/decoding.js';
import { bearer, sharedServer } from '../../support/http.js';
import { TOKEN } from '../../support/processes.js';
import { lower } from '../../support/thresholds.js';

const shared = sharedServer();
const tokenOf = async (scope) => (await shared.store.createToken(scope)).token;
const select = async (sql) => (await shared.store.query(sql)).data;
const resource = resourceFromAttributes({ 'service.name': 'shop', 'host.name': 'web-1', region: 'eu' });
const SECONDS = Date.parse('2026-03-01T10:00:00Z') / 1000;

describe.each([
  ['json', JsonLogs, JsonSpans],
  ['protobuf', ProtobufLogs, ProtobufSpans],
])("OpenTelemetry's exporters in %s", (encoding, Logs, Spans) => {
  const optionsOf = async (path, namespace) => ({
    url: `${shared.url}${path}`,
    headers: bearer(await tokenOf({ write: [namespace] })),
    compression: 'gzip',
  });

  test('send logs, and hear of the record that is left out', async () => {
    const warnings = [];
    diag.setLogger({ warn: (...words) => warnings.push(words.join(' ')) }, DiagLogLevel.WARN);
    const exporter = new Logs(await optionsOf('/v1/logs', `logs_${encoding}`));
    const provider = new LoggerProvider({
      resource,
      processors: [new BatchLogRecordProcessor({ exporter })],
    });
    const logger = provider.getLogger('app', '1.2');
    logger.emit({
      timestamp: [SECONDS, 123_456_789],
      severityNumber: 9,
      severityText: 'INFO',
      body: 'paid 💶',
      attributes: {
        'order.id': 7,
        refunds: 0,
        change: -3,
        price: 1.5,
        ok: false,
        tags: ['a', 'b'],
        user: { plan: 'pro' },
        raw: new Uint8Array([1, 2, 3]),
        region: 'us',
        body: 'mine',
        namespace: 'kube-system',
        event_id: 4624,
      },
    });
    logger.emit({ timestamp: [SECONDS + 1, 0], attributes: { ['k'.repeat(200)]: 1 } });
    logger.emit({ timestamp: [SECONDS + 2, 0], body: { a: [1] }, attributes: { event_id: 4624 } });
    await provider.shutdown();
    diag.disable();

    const rows = await select(
      'SELECT index1, toString(_timestamp_ms) AS at, toString(time_ns) AS ns, body, severity_text, severity_number, scope_name, ' +
        'scope_version, order.id, refunds, change, price, ok, tags, user.plan, raw, host.name, region, resource.region, ' +
        `attributes.body, attributes.namespace, attributes.event_id FROM logs_${encoding} ORDER BY timestamp`,
    );
    expect(rows).toEqual([
      {
        index1: 'shop',
        at: '2026-03-01 10:00:00.123',
        ns: `${SECONDS}123456789`,
        body: 'paid 💶',
        severity_text: 'INFO',
        severity_number: 9,
        scope_name: 'app',
        scope_version: '1.2',
        'order.id': 7,
        refunds: 0,
        change: -3,
        price: 1.5,
        ok: false,
        tags: ['a', 'b'],
        'user.plan': 'pro',
        raw: 'AQID',
        'host.name': 'web-1',
        region: 'us',
        'resource.region': 'eu',
        'attributes.body': 'mine',
        'attributes.namespace': 'kube-system',
        'attributes.event_id': 4624,
      },
      expect.objectContaining({ body: '{"a":[1]}', price: null, region: 'eu', 'attributes.event_id': 4624 }),
    ]);
    expect(warnings).toEqual([
      expect.stringMatching(/"rejectedLogRecords":"?1\b.*Log record 2, field .*at most 128 bytes/),
    ]);
  });

  test('send spans, which are stored once', async () => {
    const exporter = new Spans(await optionsOf('/v1/traces', `spans_${encoding}`));
    const provider = new TracerProvider({ resource, spanProcessors: [new BatchSpanProcessor({ exporter })] });
    const tracer = provider.getTracer('app');
    const parent = tracer.startSpan('pay', { kind: SpanKind.SERVER, startTime: [SECONDS, 0] });
    const { traceId, spanId } = parent.spanContext();
    const child = tracer.startSpan(
      'charge',
      {
        startTime: [SECONDS, 1000],
        attributes: { name: 'visa' },
        links: [{ context: parent.spanContext() }],
      },
      trace.setSpan(context.active(), parent),
    );
    child.addEvent('retry', { after: 2 }, [SECONDS, 2001]);
    child.setStatus({ code: SpanStatusCode.ERROR, message: 'declined' }).end([SECONDS, 251_000]);
    parent.end([SECONDS + 2, 0]);
    await provider.forceFlush();
    expect(await new Promise((done) => exporter.export([parent, child], done))).toEqual({ code: 0 });
    await provider.shutdown();

    const both = { index1: 'shop', trace_id: traceId };
    expect(
      await select(
        'SELECT index1, name, kind, duration_ms, status, status_message, trace_id, span_id, parent_span_id, ' +
          `attributes.name, events, links FROM spans_${encoding} ORDER BY time_ns`,
      ),
    ).toMatchObject([
      {
        ...both,
        name: 'pay',
        kind: 'server',
        duration_ms: 2000,
        status: 'unset',
        span_id: spanId,
        events: '',
      },
      {
        ...both,
        name: 'charge',
        kind: 'internal',
        duration_ms: 0.25,
        status: 'error',
        status_message: 'declined',
        parent_span_id: spanId,
        'attributes.name': 'visa',
        events: `[{"name":"retry","time_ns":${SECONDS}000002001,"attributes":{"after":2}}]`,
        links: `[{"trace_id":"${traceId}","span_id":"${spanId}","attributes":{}}]`,
      },
    ]);
  });
});

async function post(path, body, token = TOKEN, type = 'application/json') {
  const headers = { ...bearer(token), 'content-type': type };
  const answer = await fetch(`${shared.url}${path}`, { method: 'POST', headers, body });
  expect(answer.headers.get('content-type')).toBe(type);
  const bytes = Buffer.from(await answer.arrayBuffer());
  return [answer.status, type === 'application/json' ? JSON.parse(bytes) : bytes];
}
const postProtobuf = (path, bytes, token) => post(path, Buffer.from(bytes), token, 'application/x-protobuf');
const logsOf = (...logRecords) => JSON.stringify({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] });
const attribute = (key, value) => ({ attributes: [{ key, value }] });

test('other tokens write to otel_logs and otel_spans, if they may', async () => {
  const id = { traceId: 'AB'.repeat(16), spanId: 'CD'.repeat(8) };
  const spans = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [id] }] }] });
  expect(await post('/v1/traces', spans, await tokenOf({ write: ['otel_*'] }))).toEqual([200, {}]);
  expect(await select('SELECT span_id FROM otel_spans')).toEqual([{ span_id: 'cd'.repeat(8) }]);
  const once = attribute('log.record.uid', { stringValue: 'u1' });
  expect(await post('/v1/logs', logsOf(once, once, {}, {}))).toEqual([200, {}]);
  for (const scope of [{ write: ['a', 'b'] }, { read: ['otel_logs'] }]) {
    const refusal = await post('/v1/logs', logsOf({}), await tokenOf(scope));
    expect(refusal).toEqual([403, { message: expect.stringContaining('otel_logs') }]);
  }
  expect((await post('/v1/logs', logsOf({}), 'wrong'))[0]).toBe(401);
  expect(await select('SELECT count() AS n FROM otel_logs')).toEqual([{ n: '3' }]);
});

test('JSON keeps 64-bit integers, and each bad record is named', async () => {
  const body = logsOf(
    attribute('id', { intValue: '9007199254740993' }),
    attribute('id', { intValue: 'BARE' }),
    attribute('ratio', { doubleValue: 'NaN' }),
    attribute('id', { intValue: '1.5' }),
    { traceId: 'q83vEjRWeJq83vEjRWeJqw==' },
    { timeUnixNano: '9'.repeat(19) },
    'text',
  ).replace('"BARE"', '9007199254740995');
  const [status, { partialSuccess }] = await post('/v1/logs', body, await tokenOf({ write: ['exact'] }));
  expect([status, partialSuccess.rejectedLogRecords]).toEqual([200, '4']);
  expect(partialSuccess.errorMessage.match(/Log record \d, field "\w+"/g)).toEqual([
    'Log record 4, field "id"',
    'Log record 5, field "traceId"',
    'Log record 6, field "timestamp"',
    'Log record 7, field "record"',
  ]);
  expect(await select('SELECT toString(id) AS digits, ratio FROM exact ORDER BY id')).toEqual([
    { digits: '9007199254740993', ratio: '' },
    { digits: '9007199254740995', ratio: '' },
    { digits: null, ratio: 'NaN' },
  ]);
  // Crosses 'skipped-rows CITED_ROWS'.
  const [, many] = await post('/v1/logs', logsOf(...Array(12).fill(5)));
  expect(many.partialSuccess.rejectedLogRecords).toBe('12');
  expect(many.partialSuccess.errorMessage.match(/Log record/g)).toHaveLength(10);
});

test('an empty request succeeds, and a body that is not OTLP is refused whole', async () => {
  const token = await tokenOf({ write: ['refused'] });
  for (const body of ['', '{}']) expect(await post('/v1/logs', body, token)).toEqual([200, {}]);
  expect(await postProtobuf('/v1/logs', [], token)).toEqual([200, Buffer.alloc(0)]);
  for (const body of [
    '{"resourceSpans":[]}',
    '{"resourceLogs":[{"scopeLogs":5}]}',
    '[]',
    logsOf({}).slice(0, -2),
  ])
    expect(await post('/v1/logs', body, token)).toEqual([
      400,
      { message: expect.stringMatching(/not OTLP logs/) },
    ]);
  const oneRecord = [0x0a, 4, 0x12, 2, 0x12, 0];
  const [status, refusal] = await postProtobuf('/v1/logs', [...oneRecord, 0x0a, 9], token);
  expect([status, refusal[0], refusal.toString()]).toEqual([
    400,
    0x12,
    expect.stringContaining('not valid protobuf'),
  ]);
  // Crosses 'otlp OTLP_BYTES_MAX'.
  expect((await post('/v1/logs', ' '.repeat(20 * 1024 * 1024 + 1), token))[0]).toBe(413);
  expect(await shared.store.namespace('refused')).toBeUndefined();
  expect(await post('/v1/metrics', '{}')).toEqual([
    404,
    { message: expect.stringContaining('only logs and traces') },
  ]);
});

test('text that is not UTF-8 is kept, with U+FFFD for the bad bytes', async () => {
  const body = [0x0a, 11, 0x12, 9, 0x12, 7, 0x2a, 5, 0x0a, 3, 0x61, 0xff, 0x62];
  expect(await postProtobuf('/v1/logs', body, await tokenOf({ write: ['bytes'] }))).toEqual([
    200,
    Buffer.alloc(0),
  ]);
  expect(await select('SELECT body FROM bytes')).toEqual([{ body: 'a\ufffdb' }]);
});

test("a body cannot stand for any number of copies of its resource's attributes", () => {
  lower({ 'otlp-rows SHARED_ATTRIBUTES_MAX': 4 });
  const resource = { attributes: [{ key: 'a' }, { key: 'b' }] };
  const read = (logRecords) => {
    const body = Buffer.from(JSON.stringify({ resourceLogs: [{ resource, scopeLogs: [{ logRecords }] }] }));
    return decodeOtlp(body, 'logs', JSON_ENCODING).rows;
  };
  expect(read([{}, {}])).toBe(2);
  expect(() => read([{}, {}, {}])).toThrow('at most 4 attributes');
});
