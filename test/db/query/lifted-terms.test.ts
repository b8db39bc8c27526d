/** Terms that leave the SQL, and counts that come from the catalog, must change no answer. */
import { expect, onTestFinished, test, vi } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { DAY, NOW, rowsOf, sharedStore } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const HOUR = DAY / 24;

const rowsIn = (namespace, first) =>
  Array.from({ length: 24 }, (_, n) => ({
    namespace,
    timestamp: NOW - (first + 4 * n) * HOUR - 500 * (n % 2),
    index1: `c${n % 12}`,
    blob1: `/${n % 3}`,
    double1: n,
  }));

// `own` has a part for each day. `web` and `api` also have rows in a shared part, and in the head.
const shared = sharedStore(
  async (store) => {
    await store.write(['own', 'web', 'api'].flatMap((name) => rowsIn(name, 0)));
    await store.compact();
    await store.write(['web', 'api'].flatMap((name) => rowsIn(name, 1)));
    await store.flush();
    await store.write(['web', 'api'].flatMap((name) => rowsIn(name, 2)));
  },
  { packBytesMax: 0 },
);

async function statementFor(sql) {
  const select = vi.spyOn(ChildEngine.prototype, 'select');
  onTestFinished(() => select.mockRestore());
  await rowsOf(shared.store, sql);
  return select.mock.lastCall[0];
}

const WHOLE_DAYS = "timestamp >= '2026-03-08' AND timestamp < '2026-03-10'";
const customers = (count) => Array.from({ length: count }, (_, n) => `'c${n}'`);

// Crosses 'lifted-terms TERM_NODES_MAX', 'lifted-terms TERMS_MAX'.
const CONDITIONS = [
  WHOLE_DAYS,
  "timestamp > '2026-03-08 07:59:59' AND timestamp <= '2026-03-10 04:00:00'",
  "_timestamp_ms >= '2026-03-10 07:59:59.500'",
  "toDate(timestamp) != '2026-03-09' AND blob1 != '/1'",
  "timestamp BETWEEN '2026-03-09' AND toDateTime('2026-03-09') + 3600 * double1",
  "toDate(timestamp, 'Asia/Tokyo') = '2026-03-09'",
  "NOT (timestamp < '2026-03-08' OR timestamp > now() - INTERVAL 9 HOUR)",
  "timestamp < '2026-03-08' OR index1 = 'c3'",
  "index1 IN ('c1', 'c7') AND namespace != 'api'",
  "index1 > 'c5' AND index1 < 'c2'",
  "index1 LIKE 'c1_'",
  `index1 IN (${customers(9)})`,
  `index1 NOT IN (${customers(70).slice(5)})`,
  `${'1 AND '.repeat(40)}timestamp >= '2026-03-09'`,
  "timestamp >= '2026-03-09' AND double1",
  "timestamp >= '2026-03-09' OR (arrayJoin([1, 2]) = 3 AND 0)",
];

test.each(CONDITIONS)('%s keeps the rows that the engine would keep', async (condition) => {
  for (const items of ['namespace, count()', 'namespace, count(), sum(double1), uniqExact(blob1)']) {
    const ask = (where) =>
      rowsOf(shared.store, `SELECT ${items} FROM _all WHERE ${where} GROUP BY namespace ORDER BY namespace`);
    expect(await ask(condition)).toEqual(await ask(`(${condition}) + 0 = 1`));
  }
});

test('parts that need different filters give the same rows from SELECTs of their own', async () => {
  const sql = "SELECT sum(double1), count() FROM web WHERE timestamp >= '2026-03-08 07:00:00'";
  const together = await rowsOf(shared.store, sql);
  lower({ 'part-source SPLIT_ROWS_MIN': 1 });
  const reworded = sql.replace('count()', 'count(blob1)');
  expect((await statementFor(reworded)).split('UNION ALL').length).toBeGreaterThan(3);
  expect(await rowsOf(shared.store, reworded)).toEqual(together);
});

test('a term that defines an alias stays', async () => {
  const sql = "SELECT min(day) AS first FROM own WHERE (toDate(timestamp) AS day) > '2026-03-08'";
  expect(await rowsOf(shared.store, sql)).toEqual([['2026-03-09']]);
});

test('parts that lie within the terms are read with no filter and no time', async () => {
  const sent = await statementFor(`SELECT blob1, sum(double1) FROM own WHERE ${WHOLE_DAYS} GROUP BY blob1`);
  expect(sent).toContain('.parquet');
  expect(sent).not.toMatch(/WHERE|timestamp|LIMIT/);
});

test('the fence stays before a condition, and around rows of others', async () => {
  for (const from of [`own WHERE ${WHOLE_DAYS} AND blob1 != ''`, `web WHERE ${WHOLE_DAYS}`])
    expect(await statementFor(`SELECT max(blob1) FROM ${from}`)).toContain('LIMIT 9223372036854775807');
});

test('whole parts are counted without being read', async () => {
  expect(await statementFor(`SELECT count() FROM own WHERE ${WHOLE_DAYS}`)).not.toContain('.parquet');
  expect(
    await rowsOf(shared.store, "SELECT count() AS n FROM _all WHERE namespace IN ('own', 'web')"),
  ).toEqual([['96']]);
});
