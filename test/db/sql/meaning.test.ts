/** The engine must read our reprint exactly as it reads the original: same names, types and rows. */
import { expect, test } from 'vitest';
import { Random, scaled, seedFor } from '../../support/random.js';
import { comparable, referenceEngine } from '../../support/reference.js';
import { DAY, NOW, resultText, sharedStore } from '../../support/store.js';
import { STATEMENTS } from './statements.js';

const rows = Array.from({ length: 24 }, (_, n) => ({
  namespace: n % 3 === 0 ? 'api' : 'web',
  timestamp: NOW - (n % 4) * 2 * DAY - n * 1500,
  index1: `c${n % 5}`,
  blob1: ['https://a.example/x?q=1', '{"k":[1,2],"s":"v"}', 'a,b,c'][n % 3],
  double1: n,
}));

const reference = referenceEngine();
const shared = sharedStore(async (store) => {
  await store.write(rows.slice(0, 12));
  await store.flush();
  await store.write(rows.slice(12));
  await reference.reset(['api', 'web']);
  await reference.insert(rows);
});

async function ours(sql) {
  return comparable(await resultText(shared.store, sql, { format: 'JSONCompact' }));
}

test.each(STATEMENTS)('%s', async (sql) => {
  expect(await ours(sql)).toEqual(await reference.result(sql));
});

test('a long chain of + or OR is read whole', async () => {
  const terms = Array.from({ length: 750 }, (_, n) => n);
  const sql = `SELECT ${terms.join(' + ')} AS total, ${terms.map((n) => `${n} = 749`).join(' OR ')} AS found`;
  expect((await ours(sql)).data).toEqual([['280875', 1]]);
});

test('operators bind as they do in ClickHouse', { timeout: scaled(120_000) }, async () => {
  const random = new Random(seedFor('operators'));
  const BINARY = '+ - * / % DIV MOD = == != <> < <= > >= <=> AND OR'.split(' ');
  const operand = (depth) =>
    random.oneOf(
      ...Array(4).fill(() => random.pick(['x', 'y', '2', '-3', '0.5', '[x, y][1]', '(x, y).2', '7::Int8'])),
      () => `${random.pick(['-', '- ', 'NOT '])}${random.pick(['x', '(y)'])}`,
      () => (depth > 0 ? `(${chain(depth - 1)})` : 'y'),
    );
  const link = (depth) =>
    random.oneOf(
      ...Array(6).fill(() => `${random.pick(BINARY)} ${operand(depth)}`),
      () => random.pick(['IS NULL', 'IS NOT NULL', 'IN (1, 5)', 'NOT IN (2, 3)']),
      () => `${random.pick(['BETWEEN', 'NOT BETWEEN'])} 1 + y AND ${operand(depth)}`,
      () => `IS ${random.pick(['', 'NOT '])}DISTINCT FROM ${operand(depth)}`,
      () => `? ${operand(depth)} : ${operand(depth)}`,
    );
  const chain = (depth) => [operand(depth), ...random.times(1, 4, () => link(depth))].join(' ');

  const runs = scaled(250);
  let compared = 0;
  for (let run = 0; run < runs; run++) {
    // A column without an alias is named after its tree, so equal names mean equal trees.
    const sql = `SELECT ${chain(2)} FROM (SELECT 5 AS x, 3 AS y)`;
    const expected = await reference.result(sql).catch(() => undefined);
    if (expected === undefined) continue;
    expect(await ours(sql).catch((error) => error.message), sql).toEqual(expected);
    compared++;
  }
  expect(compared).toBeGreaterThan(runs / 2);
});
