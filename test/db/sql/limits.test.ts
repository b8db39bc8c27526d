// SQL that makes rows of its own is held by the limits that hold any query, and chance is never taken for a constant.
import { expect, test } from 'vitest';
import { keepStatesOfFewRows, reusedBy, settleFills } from '../../support/reuse.js';
import { DAY, failureOf, NOW, resultText, rowsOf, sharedStore } from '../../support/store.js';

const shared = sharedStore(async (store) => {
  await store.write(
    'web',
    Array.from({ length: 400 }, (_, n) => ({ timestamp: NOW - (n % 4) * DAY, double1: n })),
  );
  await store.flush();
});

test.each([
  ['SELECT sum(sipHash64(number)) FROM numbers(1e18)', { queryMsMax: 200 }, 'query-timeout'],
  ['SELECT * FROM generate_series(0, 1e18)', { resultBytesMax: 2 ** 20 }, 'result-too-large'],
  ['SELECT groupArray(number) FROM system.numbers', { queryMemoryBytesMax: 2 ** 25 }, 'query-memory'],
  ['SELECT groupBitmap(rand64()) FROM numbers(1e12)', { queryMemoryBytesMax: 2 ** 25 }, 'query-memory'],
  [
    "SELECT * FROM values('a String', repeat(repeat('x', 1000000), 1000))",
    { queryMemoryBytesMax: 2 ** 25 },
    'query-memory',
  ],
  [`WITH x -> x + x AS f, x -> f(f(f(x))) AS g, x -> g(g(g(x))) AS h SELECT h(h(h(1)))`, {}, 'invalid-sql'],
  [`SELECT * ${'APPLY (x -> x + x) '.repeat(31)} FROM numbers(1)`, { queryMsMax: 200 }, 'query-timeout'],
  ['WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT count() FROM r', {}, 'invalid-sql'],
  [
    'WITH RECURSIVE r AS (SELECT randCanonical() AS n UNION ALL SELECT randCanonical() FROM r, numbers(100) AS hundred) SELECT sum(n) FROM r',
    { queryMemoryBytesMax: 2 ** 25 },
    'query-memory',
  ],
])('%s ends at the limit %j', async (sql, limits, type) => {
  const error = await failureOf(resultText(shared.store, sql, { compat: { dialect: 'native', limits } }));
  expect(error.type).toBe(type);
});

test.each([
  'SELECT sum(rand64() % 1000000007) FROM web',
  'SELECT sum(double1 * randCanonical()) FROM web WHERE timestamp > now() - INTERVAL 7 DAY',
  'WITH x -> x + randCanonical() AS noisy SELECT sum(noisy(double1)) FROM web',
  "SELECT COLUMNS('^double1$') APPLY (x -> sum(x + randCanonical())) FROM web",
  'SELECT groupArraySample(9)(double1) FROM web',
  'SELECT max(generateUUIDv4()) FROM web',
])('%s is computed anew each time', async (sql) => {
  keepStatesOfFewRows();
  const answers = new Set();
  for (let run = 0; run < 4; run++) {
    answers.add(JSON.stringify(await rowsOf(shared.store, sql)));
    await settleFills(shared.store);
  }
  expect([answers.size, await reusedBy(shared.store, sql)]).toEqual([4, undefined]);
});

test('a random value bounds nothing', async () => {
  const { data } = await shared.store.query(
    'EXPLAIN SELECT count() FROM web WHERE timestamp > now() - rand() % 100',
  );
  expect(data[0].time).toBe('any');
});

test('a meter and a void may not be random', async () => {
  const meter = { namespace: 'web', aggregation: 'sum', value: 'double1 * randCanonical()' };
  expect((await failureOf(shared.store.setMeter('noise', meter))).message).toContain('may not be random');
  const request = { where: 'rand() % 2', reason: 'by chance' };
  expect((await failureOf(shared.store.voidEvents('web', request))).message).toContain('may not be random');
});
