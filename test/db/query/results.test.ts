import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FORMATS } from '../../../src/db/query/formats.js';
import { referenceEngine } from '../../support/reference.js';
import { failureOf, NOW, repeated, resultText, sharedStore } from '../../support/store.js';

const rows = [{ namespace: 'web', timestamp: NOW, index1: 'a"b,c\td\ne\\', blob1: '=1+1 😀', double1: 0.1 }];
const reference = referenceEngine();
const shared = sharedStore(async (store) => {
  await store.write(rows);
  await store.flush();
  await reference.reset(['web']);
  await reference.insert(rows);
});

const many = (count) =>
  `SELECT a * 1000 + b AS n FROM web ARRAY JOIN range(${count / 1000}) AS a ARRAY JOIN range(1000) AS b`;

test.each(FORMATS)('%s is what ClickHouse writes, byte for byte, with rows and without', async (format) => {
  for (const where of ['1', 'double1 > 1']) {
    const sql = `SELECT index1, blob1, double1, timestamp, toUInt64(1) AS big FROM web WHERE ${where}`;
    const ours = await buffer((await shared.store.stream(`${sql} FORMAT ${format}`)).body);
    expect(ours.toString('latin1')).toBe((await reference.bytes(sql, format)).toString('latin1'));
  }
});

test('a format has other spellings, and the one in the SQL wins', async () => {
  expect(await resultText(shared.store, 'SELECT 1 AS a', { format: 'tsvwithnames' })).toBe('a\n1\n');
  expect(await resultText(shared.store, 'SELECT 1 AS a;\nFORMAT ndjson;', { format: 'CSV' })).toBe(
    '{"a":1}\n',
  );
  expect((await failureOf(shared.store.query('SELECT 1 FORMAT CSV'))).message).toContain('use stream()');
});

test('JSON is valid even where a string is not UTF-8', async () => {
  const body = await buffer((await shared.store.stream("SELECT substring('é', 1, 1) AS s")).body);
  expect(JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body)).data).toEqual([{ s: '\ufffd' }]);
});

test('a result of many pieces is one document, with one header', async () => {
  // Crosses 'output PIECE_BYTES'.
  const result = await shared.store.query(`${many(400_000)} ORDER BY n`);
  expect(Object.keys(result)).toEqual(['meta', 'data', 'rows']);
  expect(result.data.every(({ n }, position) => Number(n) === position)).toBe(true);
  expect(result.rows).toBe(400_000);
  const csv = await resultText(shared.store, many(400_000), { format: 'CSVWithNames' });
  expect(csv.match(/"n"/g)).toHaveLength(1);
});

test('a reader that pauses holds back the engine, and one that leaves frees it', async () => {
  // More rounds than there are sessions, each with a result of many gigabytes.
  for (let round = 0; round < 10; round++) {
    const { body } = await shared.store.stream(`SELECT index1 FROM web ${repeated(5)}`, { format: 'CSV' });
    await sleep(round === 0 ? 1000 : 0);
    expect(body.readableLength).toBeLessThan(3 * 2 ** 20);
    body.destroy();
  }
  expect(await resultText(shared.store, 'SELECT 1', { format: 'CSV' })).toBe('1\n');
});

test('a failure after the first rows ends the stream with that error, and no text of the engine', async () => {
  const { body } = await shared.store.stream(`SELECT n, intDiv(1, n - 2999999) FROM (${many(3e6)})`, {
    format: 'JSON',
  });
  const tails = [];
  const error = await failureOf(body.forEach((piece) => void tails.push(piece.toString().slice(-1000))));
  expect(error.message).toContain('ILLEGAL_DIVISION');
  expect(tails.join()).not.toMatch(/Exception|"rows"/);
});
