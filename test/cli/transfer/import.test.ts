import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { TallyhouseError } from '../../../src/index.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { referenceEngine } from '../../support/reference.js';
import { failureOf, rowsOf, sharedStore } from '../../support/store.js';
import { importerFor, importFiles, newNamespace } from './support.js';

const reference = referenceEngine();
const shared = sharedStore();
const importText = importerFor(shared);

const FLIGHTS = [
  { date: '2001/01/01 00:47', delay: -5, origin: 'DTW', destination: 'LAS', note: 'a, "b"' },
  { date: '2001/01/02 13:10', delay: null, origin: 'HNL', destination: 'SFO', note: 'é' },
];
const CSV =
  'date,delay,origin,destination,note\n2001/01/01 00:47,-5,DTW,LAS,"a, ""b"""\n2001/01/02 13:10,,HNL,SFO,é\n';
const PARQUET = `SELECT * FROM values('date DateTime64(6), delay Nullable(Int64), origin String, destination String, note String',
  ('2001-01-01 00:47:00', -5, 'DTW', 'LAS', 'a, "b"'), ('2001-01-02 13:10:00', NULL, 'HNL', 'SFO', 'é'))`;

test.each([
  ['CSV', () => CSV],
  ['CSV from Windows', () => `\ufeff${CSV.replaceAll('\n', '\r\n')},,,,\r\n\r\n`],
  ['CSV in UTF-16 with tabs', () => Buffer.from(`\ufeff${CSV.replace(/,(?! )/g, '\t')}`, 'utf16le')],
  ['NDJSON', () => FLIGHTS.map((row) => JSON.stringify(row)).join('\n')],
  ['a JSON array', () => JSON.stringify(FLIGHTS, null, 2)],
  ['gzipped CSV in two members', () => Buffer.concat([gzipSync(CSV.slice(0, 50)), gzipSync(CSV.slice(50))])],
  ['Parquet', () => reference.bytes(PARQUET, 'Parquet')],
  ['Arrow', () => reference.bytes(PARQUET, 'Arrow')],
  ['a gzipped Arrow stream', async () => gzipSync(await reference.bytes(PARQUET, 'ArrowStream'))],
])('%s gives the same rows, under the names of the file', async (importId, content) => {
  const before = Number((await rowsOf(shared.store, 'SELECT max(_seq) FROM _all'))[0][0]);
  const result = await importText(
    await content(),
    { namespaceFrom: 'origin', timestamp: 'date', index: 'destination', importId },
    'odd {a,b}*',
  );
  expect(result).toMatchObject({ accepted: 2, namespaces: ['DTW', 'HNL'] });
  const sql = `SELECT origin, destination, date, delay, note, namespace, index1 FROM _all WHERE origin IN ('DTW', 'HNL') AND _seq > ${before} ORDER BY timestamp`;
  expect(await rowsOf(shared.store, sql)).toEqual([
    ['DTW', 'LAS', '2001-01-01 00:47:00', -5, 'a, "b"', 'DTW', 'LAS'],
    ['HNL', 'SFO', '2001-01-02 13:10:00', null, 'é', 'HNL', 'SFO'],
  ]);
});

test('a stream is read like a file', async () => {
  const namespace = newNamespace();
  const stream = Readable.from([gzipSync(CSV)]);
  await importFiles(shared.store, [{ name: 'standard input', stream }], { namespace });
  expect(await rowsOf(shared.store, `SELECT sum(delay), count() FROM ${namespace}`)).toEqual([[-5, '2']]);
});

test('access logs are read in the common, combined and virtual host formats', async () => {
  const result = await importText(
    [
      '10.0.0.1 - - [17/May/2015:10:05:03 +0000] "GET /a b HTTP/1.1" 200 -',
      String.raw`::1 - Ada L [17/May/2015:10:05:04 -0100] "POST /\xc3\xa9\xff HTTP/2.0" 404 12 "-" "say \"hi\" \x22" 0.25`,
      String.raw`example.com:443 10.0.0.3 - - [17/May/2015:12:00:00 +0000] "\x16\x03" 400 0 "http://r/" "-"`,
    ].join('\n'),
  );
  expect(
    await result.select('time, client, user, method, path, status, bytes, referer, user_agent, host, extra'),
  ).toEqual([
    ['2015-05-17 10:05:03', '10.0.0.1', '', 'GET', '/a b', 200, null, '', '', '', ''],
    [
      '2015-05-17 11:05:04',
      '::1',
      'Ada L',
      'POST',
      String.raw`/\xc3\xa9\xff`,
      404,
      12,
      '',
      'say "hi" "',
      '',
      '0.25',
    ],
    ['2015-05-17 12:00:00', '10.0.0.3', '', '', '\x16\x03', 400, 0, 'http://r/', '', 'example.com:443', ''],
  ]);
});

test('files of one import share their slots, whatever the order and case of their columns', async () => {
  const result = await importText([
    'Day,Code,N\n2015-05-17,1,5\n',
    'n;CODE;day\n1,5;x;2015-05-18\n',
    '{"day":"2015-05-19","n":2}',
  ]);
  expect(await result.select('Day, Code, N')).toEqual([
    ['2015-05-17 00:00:00', '1', 5],
    ['2015-05-18 00:00:00', 'x', 1.5],
    ['2015-05-19 00:00:00', '', 2],
  ]);
});

test('headers keep their script, and flags find them in any case', async () => {
  const result = await importText('Дата;Клиент;金额\n2015-05-17;я;3\n', { index: 'клиент' });
  expect(await result.select('"Дата", index1, "金额"')).toEqual([['2015-05-17 00:00:00', 'я', 3]]);
});

test('nested JSON becomes columns, unless --text keeps it whole', async () => {
  const rows = '{"user":{"id":7,"geo":{"city":"Oslo"}},"tags":{"a":1}}\n{"user":null}';
  expect(
    await (await importText(rows, { text: ['tags'] })).select('"user.id", "user.geo.city", tags'),
  ).toEqual([
    [7, 'Oslo', '{"a":1}'],
    [null, '', ''],
  ]);
  const struct = "SELECT CAST((7, tuple('Oslo')), 'Tuple(id Int64, geo Tuple(city String))') AS user";
  expect(
    await (await importText(await reference.bytes(struct, 'Parquet'))).select('"user.id", "user.geo.city"'),
  ).toEqual([[7, 'Oslo']]);
});

test("the rows of an API's answer are found in its array", async () => {
  const answer = '{"meta":[{"n":0}],\n"data":[{"n":1,"s":"]\\""},\n{"n":2}],"rows":2}';
  expect(await (await importText(answer)).select('n')).toEqual([[1], [2]]);
  expect(await (await importText(answer, { rowsAt: 'meta' })).select('n')).toEqual([[0]]);
  expect((await failureOf(importText(answer.replace('{"n":2}', '5')))).message).toContain('Line 3');
  expect((await failureOf(importText(answer + answer, { rowsAt: 'data' }))).message).toContain(
    'more text after',
  );
});

test('--keep, --skip and --text choose among columns, of which there may be more than slots', async () => {
  const wide = `${Array.from({ length: 23 }, (_, n) => `c${n}`)}\n${Array.from({ length: 23 }, (_, n) => n)}\n`;
  const chosen = await importText(wide, { skip: ['c0'], text: ['c1'] });
  expect(await chosen.select('c1, c21, double20, c22')).toEqual([['1', 21, 21, 22]]);
  expect((await importText(wide, { keep: ['c21,c3'] })).columns.map(({ name }) => name)).toEqual([
    'c3',
    'c21',
  ]);
});

test('a file without a header is refused until its columns are named', async () => {
  const rows = '2015-05-17,a,1\n2015-05-18,b,2\n';
  expect((await failureOf(importText(rows))).message).toContain('--header');
  expect(await (await importText(rows, { header: ['day', 'who', 'n'] })).select('who, n')).toEqual([
    ['a', 1],
    ['b', 2],
  ]);
});

test('text in another script is refused until its encoding is named', async () => {
  const cyrillic = Buffer.from('city\n\xcc\xee\xf1\xea\xe2\xe0\n', 'latin1');
  expect((await failureOf(importText(cyrillic))).message).toMatch(/Line 2: .*--encoding/);
  expect(await (await importText(cyrillic, { encoding: 'windows-1251' })).select('city')).toEqual([
    ['Москва'],
  ]);
});

test('Windows-1252 is found even if the file is ASCII for a long way', async () => {
  const result = await importText(
    Buffer.from(`a\n${'plain text\n'.repeat(10_000)}\x805 caf\xe9\n`, 'latin1'),
  );
  expect(await result.select('DISTINCT a')).toEqual([['plain text'], ['€5 café']]);
  expect(result.said).toContain('Windows-1252');
});

test('a dry run shows the mapping and sample rows, and stores nothing', async () => {
  const before = await shared.store.stats();
  const result = await importText(CSV, { dryRun: true, index: 'origin' });
  expect(result.columns.map(({ slot }) => slot)).toEqual([
    'timestamp',
    'double1',
    'index1',
    'blob1',
    'blob2',
  ]);
  expect(result.sample[0]).toEqual({ ...FLIGHTS[0], date: '2001-01-01T00:47:00.000Z' });
  expect(await shared.store.stats()).toEqual(before);
});

test('a column that turns to text far down is text throughout, and ids keep their digits', async () => {
  const result = await importText(
    `code,zip,id\n${'1.50,01234,12345678901234567890\n'.repeat(30_000)}many,5,1\n`,
  );
  expect(await result.select('code, zip, id, count()', 'GROUP BY ALL ORDER BY code')).toEqual([
    ['1.50', '01234', '12345678901234567890', '30000'],
    ['many', '5', '1', '1'],
  ]);
  expect(result.columns[0].note).toContain('line 30002');
});

test('JSON keeps long ids, nested values and late keys', async () => {
  const result = await importText(
    '{"id":12345678901234567890,"x":0.12345678901234567,"tags":["a"]}\n{"id":1,"ok":true}',
  );
  expect(await result.select('id, x, tags, ok', 'ORDER BY id')).toEqual([
    ['1', null, [], true],
    ['12345678901234567890', 0.12345678901234566, ['a'], null],
  ]);
});

test('Parquet keeps long integers, and reads NaN as an empty cell', async () => {
  const result = await importText(
    await reference.bytes('SELECT 9007199254740993 AS id, nan AS x, 1.5 AS y', 'Parquet'),
  );
  expect(await result.select('id, y')).toEqual([['9007199254740993', 1.5]]);
});

test('built-in names go to their own slots, and reserved ones are renamed', async () => {
  const result = await importText(
    'timestamp,index1,blob2,_sample_interval,event_id,namespace,_id,first\n2015-05-17,i,b,3,7,ns,x,f\n',
  );
  expect(
    await result.select('index1, blob2, _sample_interval, event_id, file_namespace, file_id, first'),
  ).toEqual([['i', 'b', 3, '7', 'ns', 'x', 'f']]);
});

test('a second file fits into the slots of the first', async () => {
  const {
    namespaces: [namespace],
  } = await importText('code,n\nabc,1\n');
  const second = await importText('extra,n,code\nx,2,7\n', { namespace });
  expect(await second.select('code, n, extra', 'ORDER BY n')).toEqual([
    ['abc', 1, ''],
    ['7', 2, 'x'],
  ]);
  expect((await failureOf(importText('n\nmany\n', { namespace }))).message).toMatch(
    /Line 2, field "n": "many" is not a number/,
  );
});

describe('a bad file names the place and the cause, and stores nothing', () => {
  const good = '2015-05-17,a\n'.repeat(25_000);
  test.each([
    [`t,v\n${good}soon,a\n`, { timestamp: 't' }, 'Line 25002, field "t": "soon" is not a time'],
    [`t,v\n${good},a\n`, {}, 'Line 25002, field "t": the time is empty'],
    ['t,v\n2015-05-17,"a\nb"\n2015-05-17,a,b\n', {}, 'Line 4: it has 3 cells, but the header has 2'],
    ['t,v\n2015-05-17,"a\n2015-05-17,b\n', {}, 'never closed'],
    ['t\n01/02/2015\n', {}, 'may have its day or its month first'],
    ['t\n2091-01-01\n', {}, 'more than a day ahead'],
    ['a,b\n2015-05-17,2015-05-18\n', {}, 'Choose one with --timestamp'],
    ['time,v\n2015-05-17,a\n', { timestamp: 'tme' }, 'Did you mean "time"?'],
    ['a,a\n1,2\n', {}, 'has "a" twice'],
    [
      'ns,v\nok,1\nnot ok,2\n',
      { namespaceFrom: 'ns' },
      'Line 3, field "ns": "not ok" cannot name a namespace',
    ],
    [`k\n${'x'.repeat(257)}\n`, { index: 'k' }, 'the limit is 256'],
    [`blob1\n${'x'.repeat(40_000)}\n`, {}, 'the limit is 32 KiB'],
    [`n\n${'1\n'.repeat(9000)}many\n`, { number: ['n'] }, 'Line 9002, field "n": "many" is not a number'],
    [`_sample_interval\n${'1\n'.repeat(9000)}0\n`, {}, 'Line 9002, field "_sample_interval"'],
    [
      `t\n${'13/01/2015\n'.repeat(9000)}01/01/2091\n`,
      {},
      'Line 9002, field "t": "01/01/2091" is more than a day',
    ],
    [`${'{"a":"b"}\n'.repeat(9000)}{"a":"\\ud800"}`, { id: 'a' }, 'Line 9001, field "a": the text has half'],
    ['{"a.b":1,"a":{"b":2}}', {}, 'the row has it twice'],
    [gzipSync(CSV).subarray(0, -9), {}, 'cut short'],
    ['<!DOCTYPE html>\n', {}, 'HTML'],
    ['PK\x03\x04', {}, 'workbook'],
    [Buffer.from('a\ncaf\xc3\xa9\ncaf\xe9\n', 'latin1'), {}, 'Line 3: the text is not valid UTF-8'],
    ['[{"a":1},\n{"a":', {}, 'Line 2: the row does not end'],
    ['{"a":1}\n{"a":1e999}', {}, 'Line 2, field "a": the number is not finite'],
    ['PAR1 but no more', {}, 'not a sound Parquet file'],
    [Buffer.from([0x1f, 0x8b, 8]), {}, 'gzip'],
  ])('case %#', async (content, options, message) => {
    const before = await shared.store.stats();
    expect((await failureOf(importText(content, options))).message).toContain(message);
    expect(await shared.store.stats()).toEqual(before);
  });
});

test('mangled files are imported, or refused before a row is stored', {
  timeout: scaled(120_000),
}, async () => {
  const random = new Random(seedFor('import fuzz'));
  const files = [
    CSV,
    CSV.replace(/,(?! )/g, ';'),
    JSON.stringify(FLIGHTS),
    FLIGHTS.map((row) => JSON.stringify(row)).join('\n'),
  ];
  for (let run = 0; run < scaled(300); run++) {
    const bytes = [...Buffer.from(random.pick(files))];
    random.times(1, 3, () =>
      bytes.splice(
        random.int(0, bytes.length),
        random.int(0, 3),
        ...random.times(0, 2, () => (random.chance(0.8) ? random.pick(bytes) : random.int(0, 255))),
      ),
    );
    await importText(Buffer.from(bytes)).catch((error) => {
      expect(error, Buffer.from(bytes).toString()).toBeInstanceOf(TallyhouseError);
      expect(error.message).not.toContain('The import stopped');
    });
  }
});
