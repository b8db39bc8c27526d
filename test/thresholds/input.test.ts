import { tableFromArrays, tableToIPC } from 'apache-arrow';
import { expect, test } from 'vitest';
import { encodeBinaryBatch } from '../../src/index.js';
import { decode, refusalOf } from '../formats/decoding.js';
import { failureOf, openStore, rowsOf } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const keys = (length, value) => Object.fromEntries(times(length, (at) => [`k${at}`, value]));
const insert = (format) => ({ insert: { format, columns: undefined, skipsUnknownKeys: false } });
const shortText = (text) => Buffer.concat([Buffer.of(text.length), Buffer.from(text)]);

test('a write is refused past its number of rows, and past their encoded size', () => {
  lower({ 'batch-builder ROWS_MAX': 3, 'batch-builder ENCODED_BYTES_MAX': 1024 });
  expect(decode([{}, {}, {}]).rows).toBe(3);
  expect(refusalOf([{}, {}, {}, {}])).toContain('at most 3 rows');
  expect(refusalOf([{ blob1: 'x'.repeat(1024) }])).toContain('1 KiB of encoded rows');
});

test('skipped rows are listed up to one limit, and counted up to another', () => {
  lower({ 'batch-builder LISTED_PROBLEMS_MAX': 2, 'batch-builder SKIPPED_ROWS_MAX': 4 });
  const bad = (length) => times(length, () => ({ double1: 'x' }));
  const { skipped, problems } = decode(bad(4), { skipsBadRows: true });
  expect([skipped, problems.length]).toEqual([4, 2]);
  expect(refusalOf(bad(5), { skipsBadRows: true })).toContain('Over 4 rows are bad');
});

test('a row, an id, a sample interval and a name each have a greatest size', () => {
  // Crosses 'reader RECORD_BYTES_MAX', 'row EVENT_ID_BYTES_MAX', 'row SAMPLE_INTERVAL_MAX',
  // 'columns COLUMN_NAME_BYTES_MAX', 'wording SHOWN_LENGTH_MAX'.
  const options = { namesNewKeys: true };
  expect(
    decode([{ event_id: 'x'.repeat(256), _sample_interval: 2 ** 32 - 1, ['n'.repeat(128)]: 1 }], options)
      .rows,
  ).toBe(1);
  expect(refusalOf(`{${' '.repeat(2 ** 20)}}\n{}`)).toContain('longer than 1 MiB');
  expect(refusalOf([{ event_id: 'x'.repeat(257) }])).toContain('257 bytes');
  expect(refusalOf([{ _sample_interval: 2 ** 32 }])).toContain('from 1 to');
  expect(refusalOf([{ ['n'.repeat(129)]: 1 }], options)).toMatch(/n{80}….*at most 128 bytes/);
});

test('CSV and binary bodies have a greatest number of columns and namespaces', () => {
  // Crosses 'reader COLUMNS_MAX', 'binary-format BINARY_COLUMNS_MAX'.
  expect(refusalOf(`${Object.keys(keys(1101))}\n`, { format: 'csv' })).toContain('over 1,100 columns');
  expect(() => decode(encodeBinaryBatch([keys(4097, 1)]))).toThrow('4,096');
  const body = encodeBinaryBatch(times(3, (at) => ({ namespace: `n${at}` })));
  lower({ 'binary-rows NAMESPACES_MAX': 2 });
  expect(refusalOf(body, { namespace: undefined })).toContain('2 namespaces');
});

test("Arrow's metadata and ClickHouse's types are read only so far", () => {
  // Crosses 'wire-type NESTING_MAX'.
  const header = (type) =>
    Buffer.concat([
      Buffer.of(1),
      shortText('doubles'),
      Buffer.of(128 | (type.length % 128), type.length >> 7),
      Buffer.from(type),
    ]);
  const nested = (depth) => header(`${'Array('.repeat(depth)}UInt8${')'.repeat(depth)}`);
  expect(decode(nested(60), insert('RowBinaryWithNamesAndTypes')).rows).toBe(0);
  expect(refusalOf(nested(70), insert('RowBinaryWithNamesAndTypes'))).toContain('type');
  lower({ 'native-block ITEMS_MAX': 2 });
  const threeItems = Buffer.concat([nested(1), Buffer.of(3, 1, 1, 1)]);
  expect(refusalOf(threeItems, insert('RowBinaryWithNamesAndTypes'))).toContain('2 items');

  const arrow = tableToIPC(tableFromArrays({ double1: Float64Array.of(1) }));
  expect(decode(arrow).rows).toBe(1);
  lower({ 'arrow-metadata STEPS_MAX': 3 });
  expect(refusalOf(arrow)).toContain('lists more than it holds');
});

test('a body has no more steps of metadata than its size allows', () => {
  lower({ 'arrow-metadata STEPS_PER_BYTE': 0 });
  expect(refusalOf(tableToIPC(tableFromArrays({ double1: Float64Array.of(1) })))).toContain('lists more');
});

test("rows come back exactly on both sides of the decoders' short cuts", async () => {
  // Crosses 'fit-value EXACT_DIGITS_MAX', 'block-writer SHORT_TEXT_LENGTH', 'block-writer SHORT_COPY_BYTES'.
  lower({ 'block-writer SPARE_BYTES_MAX': 1, 'id-hash TAGS_KEPT_MAX': 2 });
  const store = await openStore();
  const rows = [15, 16, 17, 47, 48, 49, 256, 257].map((length, at) => ({
    index1: `c${at}`,
    event_id: `e${at}`,
    blob1: 'x'.repeat(length),
    double1: Number(`0.${'123456789'.repeat(2).slice(0, 11 + at)}`),
  }));
  const lines = rows.map((row) => JSON.stringify(row));
  const manyKeys = `{${'"blob2":null,'.repeat(130)}"index1":"d"}`;
  await store.write('objects', [...rows, { index1: 'd' }]);
  await store.write('text', [...lines, manyKeys].join('\n'));
  const expected = [...rows.map(({ blob1, double1 }) => [blob1, double1]), ['', 0]];
  for (const table of ['objects', 'text'])
    expect(await rowsOf(store, `SELECT blob1, double1 FROM ${table} ORDER BY index1`)).toEqual(expected);
  const last = store.withToken((await store.createToken({ write: ['text'], index: 'c7' })).token);
  expect(await last.write('text', [rows[7]])).toMatchObject({ duplicates: 1 });
});

test('a namespace has a greatest number of names', async () => {
  // Crosses 'schema COLUMN_NAMES_MAX'.
  const store = await openStore();
  await store.configure('web', { columns: keys(1000, 'timestamp') });
  expect((await failureOf(store.configure('web', { columns: keys(1001, 'timestamp') }))).message).toContain(
    '1,000',
  );
});

test('the ids of a body that is decoded on a thread are claimed in several steps, all of them', async () => {
  lower({ 'claims IDS_PER_STEP': 700 });
  const store = await openStore();
  const body = times(5000, (at) => JSON.stringify({ event_id: `e${at}`, blob1: 'x'.repeat(40) })).join('\n');
  expect(await store.write('web', body)).toEqual({ accepted: 5000, duplicates: 0 });
  const rows = times(5001, (at) => ({ event_id: `e${at}` }));
  expect(await store.write('web', rows)).toEqual({ accepted: 1, duplicates: 5000 });
});
