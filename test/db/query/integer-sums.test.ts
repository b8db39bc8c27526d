// The engine adds 64-bit integers in 64 bits. No sum or average of an integer column may wrap around unseen.
import { beforeAll, expect, test } from 'vitest';
import { keepStatesOfFewRows, reusedBy, settleFills } from '../../support/reuse.js';
import { DAY, failureOf, NOW, openStore, rowsOf, sharedStore, tempDirectory } from '../../support/store.js';

const AUTO = { columns: 'auto' };
const BIG = 2n ** 62n;
const TOO_LARGE = 'A sum of integers does not fit 64 bits. Convert them first, as in sum(toInt128(n))';
const shared = sharedStore();
const select = (sql) => rowsOf(shared.store, sql);

beforeAll(async () => {
  const rows = [1, 2, 3].map((k) => ({ k, n: BIG, d: BIG + BigInt(k), u: 2n * BIG, l: [BIG, BIG, BIG] }));
  await shared.store.write('big', [...rows, { k: 4 }], AUTO);
  const signed = [BIG, BIG, -BIG, 7n - BIG].map((n, k) => ({ k, n, l: [n, 1] }));
  await shared.store.write('fits', signed, AUTO);
});

test.each([
  'SELECT sum(n) FROM big',
  'SELECT SUM(b.u) FROM big AS b',
  'SELECT sumIf(n, k < 3) FROM big',
  'SELECT sum(DISTINCT d) FROM big',
  'SELECT sum(ifNull(n, 0)) FROM big',
  'SELECT sum(n * _sample_interval) FROM big',
  'SELECT sum(n * 4) FROM big WHERE k = 1',
  'SELECT sum(CASE WHEN k > 0 THEN n ELSE 0 END) FROM big',
  'SELECT sum(n) OVER (ORDER BY k) FROM big',
  'SELECT k, sum(n) FROM big GROUP BY ROLLUP(k)',
  'SELECT count() FROM big HAVING sum(n) > 0',
  'SELECT sum(total) FROM (SELECT k, sum(n) AS total FROM big GROUP BY ALL)',
  'WITH t AS (SELECT toInt64(0) AS m UNION ALL SELECT n FROM big) SELECT sum(m) FROM t',
  'SELECT sum(item) FROM big ARRAY JOIN l AS item',
  "SELECT sum(n) FROM _all WHERE namespace = 'big'",
  'SELECT sumArray(l) FROM big',
  'SELECT arraySum(l) FROM big',
  'SELECT arrayCumSum(l) FROM big',
  'SELECT sumCount(n) FROM big',
  'SELECT groupArrayMovingSum(n) FROM big',
  'SELECT sumMap([1, 1, 1], l) FROM big WHERE k = 1',
])('%s is refused', async (sql) => {
  expect((await failureOf(shared.store.query(sql))).message).toContain(TOO_LARGE);
});

test('an average is right, however large its sum', async () => {
  const sql = `SELECT avg(n), avg(u) / 2, avgIf(n, k < 3), avg(n * 4) / 4, avgArray(l), max(arrayAvg(l)) FROM big`;
  expect(await select(sql)).toEqual([Array(6).fill(2 ** 62)]);
  expect(await select('SELECT sum(n / 1024), avg(n / 1024) FROM big')).toEqual([[3 * 2 ** 52, 2 ** 52]]);
  expect(await select('SELECT avg(d - n), sum(toInt128(n)) FROM big')).toEqual([[2, String(3n * BIG)]]);
});

test('a sum that fits is exact, and keeps its name and its type', async () => {
  const items = 'sum(n), avg(n), avg(ifNull(n, 0)), sum(ifNull(n, 0)) + 1, sumArray(l), sumCount(n * 0.5).2';
  const { meta } = await shared.store.query(`SELECT ${items} FROM fits`);
  expect(meta.slice(0, 5).map(({ name, type }) => `${name} ${type}`)).toEqual([
    'sum(n) Nullable(Int64)',
    'avg(n) Nullable(Float64)',
    'avg(ifNull(n, 0)) Float64',
    'plus(sum(ifNull(n, 0)), 1) Int64',
    'sumArray(l) Int64',
  ]);
  expect(await select(`SELECT ${items} FROM fits`)).toEqual([['7', 1.75, 1.75, '8', '11', '4']]);
  expect(await select('SELECT sum(n), avg(n) FROM big WHERE k = 4')).toEqual([[null, null]]);
});

test('what is no sum of 64-bit integers is left alone', async () => {
  const sql = `SELECT sum(n * 0.5), isFinite(sum(n * (1 / (k - 1)))), sumWithOverflow(n), sum(cityHash64(d)) > 0,
    toString(avg(timestamp + (d - n))) = toString(min(timestamp) + 2) FROM big`;
  expect(await select(sql)).toEqual([[1.5 * 2 ** 62, 0, String(-BIG), 1, 1]]);
});

test('sums cannot be nested until their checks fill the memory', async () => {
  const sql = 'SELECT sum(n + (SELECT sum(n + (SELECT sum(n) FROM fits)) FROM fits)) FROM fits';
  expect((await failureOf(shared.store.query(sql))).message).toContain('nested too deeply');
});

test('states that each fit are checked once they are merged', async () => {
  keepStatesOfFewRows();
  const store = await openStore(tempDirectory(), { settings: { ownPartBytesMin: 0, packBytesMax: 0 } });
  await store.write('web', [{ timestamp: NOW - 3 * DAY, n: BIG }], AUTO);
  await store.flush();
  const [sum, average] = ['SELECT sum(n) FROM web', 'SELECT avg(n) FROM web'];
  for (let run = 0; run < 4; run++) {
    await store.write('web', [{ blob1: 'changes the answer' }]);
    for (const sql of [sum, average]) await store.query(sql);
    await settleFills(store);
  }
  await store.write('web', [{ blob1: 'changes the answer' }]);
  expect(await reusedBy(store, sum)).toBe('states');
  await store.write('web', [{ n: BIG }]);
  expect(await reusedBy(store, average)).toBe('states');
  expect(await rowsOf(store, average)).toEqual([[2 ** 62]]);
  expect((await failureOf(store.query(sum))).message).toContain(TOO_LARGE);
});
