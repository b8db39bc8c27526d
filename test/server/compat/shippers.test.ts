/** The requests that the sources of Vector, Fluent Bit and Telegraf make, and the rules for their keys. */
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { native } from '../../formats/encodings.js';
import { sharedServer } from '../../support/http.js';
import { referenceEngine } from '../../support/reference.js';
import { NOW, rowsOf } from '../../support/store.js';

const shared = sharedServer();
const reference = referenceEngine();
const TIME = '2026-03-10T11:00:00.123456789Z';
const STORED_TIME = '2026-03-10 11:00:00.123';
const SECONDS = Date.parse(TIME) / 1000;

/** A client with a token of these rights. Its requests give their status, text and summary. */
async function connect(rights, usualHeaders) {
  const { token } = await shared.store.createToken(rights);
  return async (options, body, headers, path = '/') => {
    const response = await fetch(`${shared.url}${path}?${new URLSearchParams(options)}`, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { authorization: `Basic ${btoa(`any:${token}`)}`, ...usualHeaders, ...headers },
      body,
    });
    const summary = JSON.parse(response.headers.get('x-clickhouse-summary') ?? '{}');
    return { status: response.status, text: await response.text(), summary };
  };
}

const OK = { status: 200, text: '' };
const select = (sql) => rowsOf(shared.store, sql);
const ndjson = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
const into = (table, options) => ({ query: `INSERT INTO ${table} FORMAT JSONEachRow`, ...options });
const SKIPS = { input_format_skip_unknown_fields: '1' };

describe('Vector', () => {
  const POD = { timestamp: TIME, message: 'hi', _PID: '7', namespace: 'kube', kubernetes: { pod_name: 'p' } };

  test("'s ClickHouse sink stores every key, with all of its settings", async () => {
    const send = await connect({ write: ['logs__pods'] });
    expect(await send({ query: 'SELECT 1' })).toMatchObject({ status: 200, text: '1\n' });
    const options = {
      input_format_import_nested_json: '1',
      ...SKIPS,
      date_time_input_format: 'best_effort',
      insert_distributed_one_random_shard: '1',
      async_insert: '1',
      wait_for_async_insert: '1',
      wait_for_async_insert_timeout: '5',
      async_insert_deduplicate: '1',
      async_insert_max_data_size: '100',
      async_insert_max_query_number: '5',
      query: 'INSERT INTO {database:Identifier}.{table:Identifier} FORMAT JSONEachRow',
      param_database: 'logs',
      param_table: 'pods',
    };
    const body = gzipSync(ndjson(POD, { ...POD, _PID: '8', namespace: 'logs__pods' }));
    expect(await send(options, body, { 'content-encoding': 'gzip' })).toMatchObject(OK);
    expect(
      await select(
        'SELECT _timestamp_ms, message, file_PID, file_namespace, kubernetes.pod_name FROM logs__pods ORDER BY 3',
      ),
    ).toEqual([
      [STORED_TIME, 'hi', '7', 'kube', 'p'],
      [STORED_TIME, 'hi', '8', 'logs__pods', 'p'],
    ]);
    expect((await send({ ...options, param_table: 'others' }, '{}')).status).toBe(403);
    expect((await send({ ...options, param_database: 'system' }, '{}')).text).toContain('can only be read');
    expect((await send(into('{table:String}', { param_table: 'pods' }), '{}')).text).toContain(
      'an Identifier',
    );
    expect((await send(into('{table:Identifier}'), '{}')).text).toContain('UNKNOWN_QUERY_PARAMETER');
  });

  test("'s HTTP sink sends a JSON array", async () => {
    const send = await connect({ write: ['sink'] });
    expect(await send(into('sink'), JSON.stringify([POD]))).toMatchObject(OK);
    expect(await select('SELECT file_namespace, kubernetes.pod_name FROM sink')).toEqual([['kube', 'p']]);
  });
});

test.each([
  ['json_stream', (rows) => rows.map((row) => JSON.stringify(row)).join('')],
  ['json_lines', (rows) => ndjson(...rows)],
  ['json', (rows) => JSON.stringify(rows)],
])("Fluent Bit's %s is stored at the time in `date`", async (format, encode) => {
  const send = await connect({ write: ['fluentbit__*'] }, { 'user-agent': 'Fluent-Bit' });
  const rows = ['a}{', 'b', 'c'].map((log) => ({ date: SECONDS, log, _p: 'F' }));
  expect(await send(into(`fluentbit.${format}`), encode(rows))).toMatchObject(OK);
  expect(await select(`SELECT _timestamp_ms, log, file_p FROM fluentbit__${format} ORDER BY log`)).toEqual(
    rows.map(({ log }) => [STORED_TIME, log, 'F']),
  );
});

test('a broken first line of NDJSON is not taken for objects back to back', async () => {
  const written = await shared.store.write('glued', '{"blob1":"a"}{"blo\n{"blob1":"b"}\n', {
    onError: 'skip',
  });
  expect([written.accepted, written.skipped]).toEqual([1, 1]);
});

describe('Telegraf', () => {
  const DATABASE = { database: 'telegraf' };
  const CREATE = `CREATE TABLE "mem"("timestamp" TIMESTAMP,"host" TEXT,"namespace" TEXT,"used" INT UNSIGNED,"ok" BOOL)
    ORDER BY ("host","namespace", "timestamp")`;

  test("'s SQL output makes its table, adds a column and inserts, also after a restart", async () => {
    const send = await connect({ read: ['telegraf__*'], write: ['telegraf__*'] });
    const run = (sql) => send(DATABASE, sql);
    expect((await run('SELECT 1 FROM "mem" LIMIT 1')).text).toContain('UNKNOWN_TABLE');
    for (const sql of [CREATE, 'ALTER TABLE "mem" ADD COLUMN "share" DOUBLE'])
      expect([await run(sql), await run(sql)]).toMatchObject([OK, OK]);
    expect(await run('SELECT 1 FROM "mem" LIMIT 1')).toMatchObject(OK);
    const listed = await run("SELECT column_name FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME='mem'");
    const values = { timestamp: new Date(NOW), host: 'h', namespace: 'kube', used: 5, ok: true, share: 0.5 };
    expect(listed.text.split('\n')).toEqual(expect.arrayContaining(Object.keys(values)));

    // Its driver takes the types from here, and refuses a column that is an ALIAS.
    const described = (await run('DESCRIBE TABLE "mem"')).text.split('\n').map((line) => line.split('\t'));
    const types = Object.fromEntries(described.filter(([, , kind]) => kind === ''));
    const cells = { ...values, timestamp: NOW / 1000, host: "'h'", namespace: "'kube'" };
    const casts = Object.entries(cells).map(([name, cell]) => `CAST(${cell} AS ${types[name]}) AS ${name}`);
    const query = `INSERT INTO "mem" (${Object.keys(values).map((name) => `"${name}"`)}) FORMAT Native`;
    expect(
      await send({ ...DATABASE, query }, await reference.bytes(`SELECT ${casts}`, 'Native')),
    ).toMatchObject(OK);
    expect(await select('SELECT host, file_namespace, toString(used), ok, share FROM telegraf__mem')).toEqual(
      [['h', 'kube', '5', true, 0.5]],
    );
  });

  test("'s HTTP output gives a row for each metric, at either door", async () => {
    const { token } = await shared.store.createToken({ write: ['tg'] });
    const send = await connect({ write: ['tg'] });
    const metric = { fields: { used: 5 }, name: 'mem', tags: { host: 'h' }, timestamp: SECONDS };
    const body = ndjson({ metrics: [metric, metric] });
    expect(await send(into('tg'), body)).toMatchObject(OK);
    const own = await send(
      { columns: 'auto' },
      body,
      { authorization: `Bearer ${token}` },
      '/v1/namespaces/tg/events',
    );
    expect(JSON.parse(own.text).accepted).toBe(2);
    expect(
      await select('SELECT _timestamp_ms, name, tags.host, sum(fields.used) FROM tg GROUP BY ALL'),
    ).toEqual([[STORED_TIME, 'mem', 'h', 20]]);
  });
});

test('VALUES takes constants as ClickHouse reads them, also for a table named values', async () => {
  const send = await connect({ write: ['values'] });
  const sql = `INSERT INTO values (timestamp, n, values, tags, usage, ok) VALUES
    ('2026-03-10 11:00:00.123', 9007199254740993, 'it''s \\'é\\'\\n FORMAT CSV', ['a', 'b'], {'in': -1.5e1}, TRUE)
    (now(), NULL, '', [], {}, DEFAULT),;`;
  expect(await send({}, sql)).toMatchObject(OK);
  const stored = 'SELECT _timestamp_ms, toString(n), "values", tags, usage.in, ok FROM "values" ORDER BY 1';
  expect(await select(stored)).toEqual([
    [STORED_TIME, '9007199254740993', "it's 'é'\n FORMAT CSV", ['a', 'b'], -15, true],
    [new Date(NOW).toISOString().replace('T', ' ').slice(0, -1), null, '', [], null, null],
  ]);
});

test('insert_arrow is read with its buffers compressed', async () => {
  const send = await connect({ write: ['arrow'] });
  const sql =
    "SELECT 'a' AS path FROM numbers(100) SETTINGS output_format_arrow_compression_method = 'lz4_frame'";
  const body = await reference.bytes(sql, 'Arrow');
  expect(await send({ query: 'INSERT INTO default.arrow (`path`) FORMAT Arrow' }, body)).toMatchObject(OK);
  expect(await select("SELECT countIf(path = 'a') FROM arrow")).toEqual([['100']]);
});

describe('unknown keys', () => {
  test('are skipped and counted only where columns are declared, and only on request', async () => {
    await shared.store.configure('strict', { columns: { path: 'text', 'pod.name': 'text' } });
    const send = await connect({ write: ['strict'] });
    const before = (await shared.store.metrics()).counters.valuesSkipped;
    const row = { path: '/', pod: { name: 'p', ip: '::1' }, _PID: 1, namespace: 'kube', none: null };
    expect((await send(into('strict', SKIPS), ndjson(row, { path: '/', x: 1 }))).summary.skipped_values).toBe(
      '4',
    );
    const block = native([{ name: 'y', type: 'String', values: ['a', 'b'] }]);
    const query = 'INSERT INTO strict FORMAT Native';
    expect((await send({ query, ...SKIPS }, block)).summary.skipped_values).toBe('2');
    expect((await shared.store.metrics()).counters.valuesSkipped - before).toBe(6);
    expect(await select("SELECT pod.name FROM strict WHERE path = '/' ORDER BY 1")).toEqual([[''], ['p']]);
    const names = async () => Object.keys((await shared.store.namespace('strict')).types);
    expect(await names()).toEqual(['path', 'pod.name']);
    expect(await send(into('strict'), '{"x":1}')).toMatchObject(OK);
    expect(await names()).toEqual(['path', 'pod.name', 'x']);
  });

  test('get no column from a token for one index1, and are not dropped unseen', async () => {
    await shared.store.write('shared', [{ path: '/' }], { columns: 'auto' });
    const send = await connect({ write: ['shared'], index: 'acme' });
    expect(await send(into('shared'), '{"path":"/a"}')).toMatchObject(OK);
    for (const options of [{}, SKIPS])
      expect((await send(into('shared', options), '{"x":1}')).text).toContain('no such column');
    expect((await send(into('shared'), '{"namespace":"kube"}')).text).toContain('but it goes to');
  });

  test("have no column for the table's own name, and `namespace` still routes the rows of _all", async () => {
    const send = await connect({ write: ['own*'] });
    expect(await send(into('own'), '{"namespace":"own","a":1}')).toMatchObject(OK);
    expect(await send(into('_all'), '{"namespace":"own2","a":1}')).toMatchObject(OK);
    for (const name of ['own', 'own2'])
      expect((await shared.store.namespace(name)).types).toEqual({ a: 'number' });
  });
});
