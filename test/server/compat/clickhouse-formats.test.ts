import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, deflateSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { TallyhouseError } from '../../../src/base/errors/tallyhouse-error.js';
import { INSERT_FORMATS } from '../../../src/base/model/clickhouse-insert.js';
import { EMPTY_SCHEMA } from '../../../src/base/model/schema.js';
import { decodeBatch } from '../../../src/formats/decode-batch.js';
import { inRevision } from '../../../src/server/compat/clickhouse/native-revision.js';
import { sharedServer } from '../../support/http.js';
import { TOKEN } from '../../support/processes.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { referenceEngine } from '../../support/reference.js';
import { NOW, rowsOf } from '../../support/store.js';

const reference = referenceEngine();
const shared = sharedServer();
const inUrl = (query, rest = '') => `/?query=${encodeURIComponent(query)}${rest}`;
let namespaces = 0;

async function insert(statement, data, rest, headers) {
  const table = `t${namespaces++}`;
  const response = await shared.send('POST', inUrl(`INSERT INTO ${table} ${statement}`, rest), data, headers);
  return { table, status: response.status, text: await response.text() };
}

const ROWS = `SELECT concat('c', toString(number)) AS index1, toDateTime('2026-03-10 11:00:00') + number AS timestamp,
  ['a\\tb\\n"c",\\\\ é', '', ' spaced '][number + 1] AS blob2, number / 4 AS double3 FROM numbers(3)`;
const STORED = [
  ['c0', '2026-03-10 11:00:00', 'a\tb\n"c",\\ é', 0],
  ['c1', '2026-03-10 11:00:01', '', 0.25],
  ['c2', '2026-03-10 11:00:02', ' spaced ', 0.5],
];
const storedIn = (table) =>
  rowsOf(shared.store, `SELECT index1, timestamp, blob2, double3 FROM ${table} ORDER BY index1`);

describe.each(INSERT_FORMATS.filter((format) => !format.startsWith('Arrow')))(
  '%s, as ClickHouse writes it,',
  (format) => {
    test('is stored, after a statement in the URL or in the body', async () => {
      const data = await reference.bytes(ROWS, format);
      const statement = `(index1, timestamp, \`blob2\`, double3) FORMAT ${format}`;
      const { table, text } = await insert(statement, data);
      expect([text, await storedIn(table)]).toEqual(['', STORED]);
      await shared.send(
        'POST',
        '/',
        Buffer.concat([Buffer.from(`/* a */ insert into ${table}b ${statement}\n`), data]),
      );
      expect(await storedIn(`${table}b`)).toEqual(STORED);
    });

    // No result is given as Values.
    if (format === 'Values') return;

    test('is stored from SELECT *, with no list of columns', async () => {
      const { table } = await insert(
        '(index1, timestamp, blob2, double3) FORMAT Native',
        await reference.bytes(ROWS, 'Native'),
      );
      const all = await shared.send(
        'POST',
        '/',
        `SELECT '${table}_copy' AS namespace, * EXCEPT namespace FROM ${table} FORMAT ${format}`,
      );
      await shared.send('POST', inUrl(`INSERT INTO _all FORMAT ${format}`), await all.arrayBuffer());
      expect(await storedIn(`${table}_copy`)).toEqual(STORED);
    });
  },
);

const TYPED = {
  'toInt8(-5)': '-5',
  'toUInt64(18446744073709551615)': '18446744073709551615',
  'toInt128(-12)': '-12',
  'toFloat32(1.5)': '1.5',
  true: 'true',
  "toDecimal64('-0.0500', 4)": '-0.05',
  "toDecimal128('123456789012345678901.5', 1)": '123456789012345678901.5',
  "toFixedString('ab', 4)": 'ab',
  "toLowCardinality('low')": 'low',
  "CAST(NULL, 'LowCardinality(Nullable(String))')": '',
  "CAST('x', 'LowCardinality(Nullable(String))')": 'x',
  "CAST('it''s, (so)', 'Enum8(''a'' = -1, ''it\\\\''s, (so)'' = 2)')": "it's, (so)",
  "toUUID('018f05c9-4ab8-7b86-b64e-c9f03fbd45d1')": '018f05c9-4ab8-7b86-b64e-c9f03fbd45d1',
  "toIPv4('10.1.2.3')": '10.1.2.3',
  "toIPv6('2001:db8::1')": '2001:db8::1',
  "toDate('2026-01-02')": '2026-01-02',
  "toDateTime64('2026-01-02 03:04:05.678', 6, 'UTC')": '2026-01-02 03:04:05.678',
  "CAST(['a', NULL], 'Array(LowCardinality(Nullable(String)))')": '["a",null]',
  "map('k', [(1, 'v')])": '{"k":[[1,"v"]]}',
  "CAST('v', 'Variant(String, UInt8)')": 'v',
};
const TYPED_SQL = `SELECT ${Object.keys(TYPED).map((sql, at) => `${sql} AS blob${at + 1}`)}, toUInt16(404) AS double1,
  toDecimal32(0.1, 2) AS double2, toDateTime64('2026-03-10 11:00:00.250', 3) AS timestamp FROM numbers(3)`;

test.each(['Native', 'RowBinaryWithNamesAndTypes'])(
  "%s with a producer's own types is converted",
  async (format) => {
    const { table, text } = await insert(`FORMAT ${format}`, await reference.bytes(TYPED_SQL, format));
    const blobs = Object.keys(TYPED).map((_, at) => `blob${at + 1}`);
    expect([
      text,
      await rowsOf(shared.store, `SELECT ${blobs}, double1, double2, _timestamp_ms FROM ${table}`),
    ]).toEqual(['', Array(3).fill([...Object.values(TYPED), 404, 0.1, '2026-03-10 11:00:00.250'])]);
  },
);

test('Arrow, and bodies in deflate and brotli, are stored', async () => {
  const arrow = await reference.bytes(
    `SELECT * FROM (${ROWS}) SETTINGS output_format_arrow_compression_method = 'none'`,
    'ArrowStream',
  );
  expect(await storedIn((await insert('FORMAT ArrowStream', arrow)).table)).toEqual(STORED);
  const json = await reference.bytes(ROWS, 'JSONEachRow');
  for (const [encoding, pack] of Object.entries({ deflate: deflateSync, br: brotliCompressSync })) {
    const { table } = await insert('FORMAT JSONEachRow', pack(json), '', { 'content-encoding': encoding });
    expect(await storedIn(table)).toEqual(STORED);
  }
});

test('JSON is converted as ClickHouse would, and unknown keys are refused only on request', async () => {
  const row = '{"timestamp":"2026-03-10T11:00:00","index1":42,"blob2":{"a":[1]},"double3":"2.5","extra":1}';
  expect((await insert('FORMAT JSONEachRow', row, '&columns=known')).text).toContain(
    'field "extra": the namespace has no such column',
  );
  for (const rest of ['', '&input_format_skip_unknown_fields=1', '&columns=auto']) {
    const { table } = await insert('FORMAT JSONEachRow', row, rest);
    expect(await storedIn(table)).toEqual([['42', '2026-03-10 11:00:00', '{"a":[1]}', 2.5]]);
  }
});

test.each([
  ['FORMAT JSONEachRow', '{"double1":12345678901234567890}', 'more digits than a double holds'],
  ['FORMAT JSONEachRow', '{"double1":"12345678901234567890"}', 'more digits than a double holds'],
  ['(timestamp) FORMAT RowBinary', Buffer.alloc(4), 'probably never set'],
  ['(blob1) FORMAT RowBinary', Buffer.of(1, 0xff), 'Row 1, field "blob1": the text is not valid UTF-8'],
  ['(double1) FORMAT RowBinary', Buffer.alloc(12), 'The RowBinary data is broken at byte 8'],
  ['(status) FORMAT RowBinary', Buffer.alloc(2), 'send RowBinaryWithNamesAndTypes'],
  ['(blob1, double1) FORMAT CSV', 'a,1\nb\n', 'Line 2: it has 1 value, but there are 2 columns'],
  ['(blob1, blob1) FORMAT TSV', 'a\tb\n', 'twice'],
  ['SELECT 1', '', 'SELECT is not supported'],
  ["VALUES ('a')", '', "List the row's columns"],
  ["(blob1) VALUES ('a'), (upper('b'))", '', 'Row 2: expected a constant or now(), found "upper'],
  ["(blob1) VALUES ('a'), ('b", '', 'Row 2: a string does not end'],
  ["(blob1) VALUES ('a'); ('b')", '', 'expected nothing after ";"'],
  ['(double1) VALUES (1), (2 + 3)', '', 'Row 2: expected "," or ")"'],
  ['(double1) VALUES (nan)', '', 'field "double1"'],
  ['(blob1) VALUES', Buffer.from("('\xff')", 'latin1'), 'not valid UTF-8'],
  ['(blob1) VALUES', `(${'['.repeat(201)}`, 'nested more than 200 levels'],
  ['FORMAT Avro', '', 'UNKNOWN_FORMAT'],
])('INSERT %s with %j is refused, and stores nothing', async (statement, data, words) => {
  const { table, status, text } = await insert(statement, data);
  expect([status, text, await shared.store.namespace(table)]).toEqual([
    400,
    expect.stringContaining(words),
    undefined,
  ]);
});

test('GET writes nothing, and the token may be wherever ClickHouse takes a password', async () => {
  expect(await (await shared.send('GET', inUrl('INSERT INTO t FORMAT JSONEachRow {}'))).text()).toContain(
    '(READONLY)',
  );
  const ask = async (rest, headers) =>
    (await fetch(shared.url + inUrl('SELECT 1', rest), { headers })).text();
  expect(await ask('', { 'x-clickhouse-user': 'me', 'x-clickhouse-key': TOKEN })).toBe('1\n');
  expect(await ask('', { authorization: `Basic ${btoa(`me:${TOKEN}`)}` })).toBe('1\n');
  expect(await ask(`&user=me&password=${TOKEN}`)).toBe('1\n');
  expect(await ask('')).toContain('(AUTHENTICATION_FAILED)');
});

test('mangled data meets only clean errors', async () => {
  const random = new Random(seedFor('mangled inserts'));
  const options = { namespace: 'n', nowMs: NOW, skipsBadRows: false, namesNewKeys: false };
  let refused = 0;
  for (const format of [
    'Native',
    'RowBinaryWithNamesAndTypes',
    'CSVWithNames',
    'TabSeparatedWithNames',
    'JSONCompactEachRowWithNames',
  ]) {
    const whole = await reference.bytes(TYPED_SQL, format);
    for (let run = 0; run < scaled(1000); run++) {
      const bytes = Buffer.from(
        whole.subarray(0, random.chance(0.2) ? random.int(0, whole.length) : undefined),
      );
      for (let left = random.int(1, 3); left > 0; left--)
        bytes[random.int(0, bytes.length)] = random.pick([0, 1, 0x7f, 0xff, random.int(0, 255)]);
      try {
        decodeBatch({ bytes, format: 'json' }, { ...options, insert: { format } }, () => EMPTY_SCHEMA);
      } catch (error) {
        if (!(error instanceof TallyhouseError)) throw error;
        refused++;
      }
    }
  }
  expect(refused).toBeGreaterThan(scaled(2000));
});

test('Native gets the parts of a later revision, however its blocks arrive', async () => {
  const block = await reference.bytes("SELECT 7 AS a, toLowCardinality('x') AS b", 'Native');
  const valuesOfB = block.indexOf('LowCardinality(String)') + 22;
  const revised = Buffer.concat([
    Buffer.from('010002ffffffff00', 'hex'),
    Buffer.from('\x02\x01\x01a\x05UInt8\x00\x07'),
    block.subarray(11, valuesOfB),
    Buffer.of(0),
    block.subarray(valuesOfB),
  ]);
  const byteByByte = Readable.from([...block, ...block, ...block].map((byte) => Buffer.of(byte)));
  expect(await buffer(inRevision(byteByByte, 54_460))).toEqual(Buffer.concat([revised, revised, revised]));
});
