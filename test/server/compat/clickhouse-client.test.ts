import { Readable } from 'node:stream';
import { ClickHouseError, ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { eventually } from '../../support/processes.js';
import { ENDLESS_QUERY, failureOf, repeated } from '../../support/store.js';

const shared = sharedServer(async (store) => {
  await store.write('other', [{ blob1: 'secret' }]);
  await store.configure('app', { columns: { customer: 'index1', path: 'blob1', bytes: 'double1' } });
});
let password = '';
beforeAll(async () => {
  password = (await shared.store.createToken({ read: ['app*'], write: ['app*'] })).token;
});

function connect(options) {
  const client = createClient({
    url: shared.url,
    password,
    log: { level: ClickHouseLogLevel.OFF },
    ...options,
  });
  onTestFinished(() => client.close());
  return client;
}
const rowsOf = async (client, query, options) =>
  (await client.query({ query, format: 'JSONCompactEachRow', ...options })).json();

test('it pings', async () => {
  expect(await connect().ping()).toEqual({ success: true });
  expect(await connect().ping({ select: true })).toEqual({ success: true });
  expect((await connect({ password: 'wrong' }).ping({ select: true })).success).toBe(false);
});

test.each([{}, { compression: { request: true, response: true } }])(
  'it inserts and reads back, with %j',
  async (options) => {
    const client = connect(options);
    const customer = JSON.stringify(options);
    const row = { customer, timestamp: '2026-03-10 11:00:00', path: "/it's", bytes: 5 };
    const { summary } = await client.insert({
      table: 'app',
      values: [row, { ...row, bytes: '7' }],
      format: 'JSONEachRow',
    });
    expect(summary.written_rows).toBe('2');
    await client.insert({ table: 'default.app', values: [Object.values(row)], columns: Object.keys(row) });
    await client.insert({
      table: '_all',
      values: Readable.from([{ namespace: 'app', ...row }]),
      format: 'JSONEachRow',
    });
    const csv = Readable.from([`"${customer.replaceAll('"', '""')}",100\n`], { objectMode: false });
    await client.insert({ table: 'app', values: csv, columns: ['customer', 'bytes'], format: 'CSV' });
    const result = await client.query({
      query:
        'SELECT count() AS n, sum(bytes) AS bytes, max(path) AS path FROM app WHERE customer = {customer:String};',
      query_params: { customer },
    });
    expect(result.response_headers['content-encoding']).toBe(options.compression && 'gzip');
    expect(await result.json()).toMatchObject({ data: [{ n: '5', bytes: 122, path: "/it's" }], rows: 1 });
  },
);

test('an insert with a deduplication token counts once', async () => {
  const client = connect();
  const insert = { table: 'app_once', values: [{ blob1: 'a' }], format: 'JSONEachRow' };
  const clickhouse_settings = {
    insert_deduplication_token: 'batch-1',
    async_insert: 1,
    wait_for_async_insert: 1,
  };
  for (let times = 0; times < 2; times++) await client.insert({ ...insert, clickhouse_settings });
  expect(await rowsOf(client, 'SELECT count() FROM app_once')).toEqual([['1']]);
});

test.each([
  [{}, 3],
  [{ insert_deduplicate: 1 }, 2],
  [{ deduplicate_insert: 'enable', insert_deduplicate: 0 }, 2],
  [{ async_insert: 1, async_insert_deduplicate: 1 }, 2],
  [{ async_insert_deduplicate: 1 }, 3],
  [{ insert_deduplicate: 0, insert_deduplication_token: 'unused' }, 3],
])('with %j, one insert sent twice and another leave %i rows', async (clickhouse_settings, rows) => {
  const client = connect();
  const table = `app_${Object.keys(clickhouse_settings).join('_')}`;
  for (const blob1 of ['a', 'a', 'b'])
    await client.insert({ table, values: [{ blob1 }], format: 'JSONEachRow', clickhouse_settings });
  expect(await rowsOf(client, `SELECT count() FROM ${table}`)).toEqual([[`${rows}`]]);
});

test.each([
  ['readonly', 1],
  ['input_format_with_names_use_header', 0],
  ['input_format_null_as_default', 0],
  ['input_format_defaults_for_omitted_fields', 0],
  ['deduplicate_insert', 'maybe'],
])('an insert with %s = %s is refused, by that name', async (name, value) => {
  const insert = { table: 'app_refused', values: [{}], format: 'JSONEachRow' };
  await expect(connect().insert({ ...insert, clickhouse_settings: { [name]: value } })).rejects.toThrow(name);
});

test('it streams a large result', async () => {
  const query = `SELECT r0 * 10000 + r1 * 100 + r2 AS n FROM (SELECT 1) ${repeated(3)}`;
  const result = await connect().query({ query, format: 'JSONEachRow' });
  let pieces = 0;
  let sum = 0;
  for await (const rows of result.stream()) {
    pieces++;
    for (const row of rows) sum += Number(row.json().n);
  }
  expect([pieces > 1, sum]).toEqual([true, (1e6 * (1e6 - 1)) / 2]);
});

test('it binds parameters of every kind', async () => {
  const text = "tab\t, line\n, quote ' and \\N \\ é";
  const query_params = {
    text,
    list: [text, ''],
    n: -5,
    big: 2n ** 63n,
    x: 1.5,
    yes: true,
    none: null,
    slash: '\\N',
    table: 'app',
  };
  const time = new Date('2026-03-10T11:00:00.250Z');
  const query = `SELECT {text:String}, {list:Array(String)}, {n:Int8}, {big:UInt64}, {x:Float64}, {yes:Bool},
    {none:Nullable(String)}, {slash:Nullable(String)}, {time:DateTime64(3)}, {second:DateTime}, count() >= 0 FROM {table:Identifier}`;
  const second = new Date('2026-03-10T11:00:00Z');
  expect(await rowsOf(connect(), query, { query_params: { ...query_params, time, second } })).toEqual([
    [
      text,
      [text, ''],
      -5,
      '9223372036854775808',
      1.5,
      true,
      null,
      '\\N',
      '2026-03-10 11:00:00.250',
      '2026-03-10 11:00:00',
      1,
    ],
  ]);
});

test.each([
  ['SELECT * FROM app_none', '60', 'UNKNOWN_TABLE'],
  ['SELECT * FROM system.users', '60', 'UNKNOWN_TABLE'],
  ['SELECT * FROM other', '497', 'ACCESS_DENIED'],
  ['SELECT "(NOTHING)" FROM app', '47', 'UNKNOWN_IDENTIFIER'],
  ["SELECT file('x')", '46', 'UNKNOWN_FUNCTION'],
  ['SELECT 1 +', '62', 'SYNTAX_ERROR'],
  ['SELECT * FROM a__b.app', '81', 'UNKNOWN_DATABASE'],
  ['SELECT 1::Int7', '50', 'UNKNOWN_TYPE'],
  ['SELECT {missing:Int8}', '456', 'UNKNOWN_QUERY_PARAMETER'],
  ['SELECT {n:UInt8}', '457', 'BAD_QUERY_PARAMETER'],
  ['DROP TABLE app', '164', 'READONLY'],
  ['SELECT 1 SETTINGS transform_null_in = 1', '115', 'UNKNOWN_SETTING'],
  ['SELECT sum(path) FROM app', '43', 'ILLEGAL_TYPE_OF_ARGUMENT'],
  ['SELECT intDiv(1, 0)', '153', 'ILLEGAL_DIVISION'],
  [`${ENDLESS_QUERY} SETTINGS max_execution_time = 0.1`, '159', 'TIMEOUT_EXCEEDED'],
  ['SELECT range(100) SETTINGS max_result_bytes = 10', '396', 'TOO_MANY_ROWS_OR_BYTES'],
])('%s gives a typed error', async (query, code, type) => {
  const error = await failureOf(connect().query({ query, query_params: { n: 300 } }));
  expect(error).toBeInstanceOf(ClickHouseError);
  expect([error.code, error.type]).toEqual([code, type]);
});

test('so do a bad row, a bad token and a bad format', async () => {
  const insert = { table: 'app', values: [{ bytes: 1 }, { bytes: 'many' }], format: 'JSONEachRow' };
  expect(await failureOf(connect().insert(insert))).toMatchObject({
    type: 'INCORRECT_DATA',
    message: expect.stringContaining('Line 2, field "bytes"'),
  });
  expect((await failureOf(connect({ password: 'wrong' }).insert(insert))).type).toBe('AUTHENTICATION_FAILED');
  expect((await failureOf(connect().insert({ ...insert, table: 'other' }))).type).toBe('ACCESS_DENIED');
  expect(
    (await failureOf(connect().query({ query: 'SELECT 1', format: 'JSONEachRowWithProgress' }))).type,
  ).toBe('UNKNOWN_FORMAT');
});

test('the settings that change an answer are honoured', async () => {
  const clickhouse_settings = { output_format_json_quote_64bit_integers: 0, limit: '2' };
  const query = 'SELECT toUInt64(arrayJoin([3, 1, 2])) AS n ORDER BY n DESC';
  expect(await rowsOf(connect(), query, { clickhouse_settings })).toEqual([[3], [2]]);
});

test('a query is stopped by KILL QUERY with its id, and by an abort', async () => {
  const client = connect();
  const killed = failureOf(client.query({ query: ENDLESS_QUERY, query_id: 'mine' }));
  await eventually(async () => (await shared.store.queries()).length === 1);
  await client.command({ query: "KILL QUERY WHERE query_id = 'mine'" });
  expect((await killed).type).toBe('QUERY_WAS_CANCELLED');

  const controller = new AbortController();
  const aborted = failureOf(client.query({ query: ENDLESS_QUERY, abort_signal: controller.signal }));
  await eventually(async () => (await shared.store.queries()).length === 1);
  controller.abort();
  await aborted;
  await eventually(async () => (await shared.store.queries()).length === 0);
});

test('it inserts every type into new columns, and reads each back exactly', async () => {
  const client = connect({ clickhouse_settings: { columns: 'auto' } });
  const types = [
    'Bool',
    'Int64',
    'UInt64',
    'DateTime64(3)',
    'Array(Int64)',
    'Array(String)',
    'Nullable(Float64)',
  ];
  const names = ['ok', 'signed', 'unsigned', 'due', 'ids', 'tags', 'usage.seats'];
  const rows = [
    [
      true,
      '-9223372036854775808',
      '18446744073709551615',
      '2031-05-06 07:08:09.010',
      ['9007199254740993'],
      ["it's"],
      2.5,
    ],
    [false, '1', '2', '1969-12-31 23:59:59.999', [], [], null],
  ];
  const format = 'JSONCompactEachRowWithNamesAndTypes';
  await client.insert({ table: 'app_typed', values: [names, types, ...rows], format });
  const objects = rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
  await client.insert({ table: 'app_typed', values: objects, format: 'JSONEachRow' });
  expect(await rowsOf(client, `SELECT ${names} FROM app_typed ORDER BY signed`)).toEqual(
    rows.flatMap((row) => [row, row]),
  );
  const sql = 'SELECT count() FROM app_typed WHERE unsigned = {id:UInt64} AND ok = {ok:Bool}';
  expect(await rowsOf(client, sql, { query_params: { id: 2n ** 64n - 1n, ok: true } })).toEqual([['2']]);
});
