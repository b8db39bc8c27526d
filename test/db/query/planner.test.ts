import { describe, expect, test } from 'vitest';
import { DAY, failureOf, NOW, rowsOf, sharedStore } from '../../support/store.js';

// Three namespaces of ten days, a part for each day. Each part has the one customer c0 to c9.
const shared = sharedStore(
  async (store) => {
    for (const namespace of ['api', 'web', 'web-eu']) {
      await store.configure(namespace, {
        columns: { who: 'index1', at_time: 'timestamp', site: 'namespace' },
      });
      await store.write(
        namespace,
        Array.from({ length: 10 }, (_, n) => ({ timestamp: NOW - n * DAY, who: `c${n}` })),
      );
    }
    await store.flush();
    await store.write('web', [{ timestamp: NOW }, { timestamp: NOW - 30 * DAY }]);
  },
  { ownPartBytesMin: 0 },
);

const explain = async (sql, params) => (await shared.store.query(`EXPLAIN ${sql}`, { params })).data;
const partsRead = async (sql, params) => (await explain(sql, params)).map((scan) => Number(scan.parts_read));

test('EXPLAIN shows the bounds, and the parts read of the parts stored', async () => {
  const where =
    "namespace IN ('web', 'api') AND timestamp >= toStartOfDay(now() - INTERVAL 1 DAY) AND index1 < 'c1'";
  expect(await explain(`SELECT count() FROM _all WHERE ${where}`)).toEqual([
    {
      table: '_all',
      namespace: "'api', 'web'",
      time: '>= 2026-03-09 00:00:00',
      index1: "< 'c1'",
      parts_read: '2',
      parts_stored: '30',
      part_rows: '2',
      head_rows: '1',
    },
  ]);
});

describe('parts read', () => {
  test.each([
    ['1', 30],
    ['0', 0],
    ["namespace = 'web'", 10],
    ["'web' = dataset", 10],
    ["site IN ('web', 'api', 'nobody')", 20],
    ["namespace NOT IN ('web')", 20],
    ["namespace LIKE 'web%'", 20],
    ["namespace = lower('WEB')", 10],
    ["namespace IN splitByChar(',', 'api,web')", 20],
    ["namespace = 'web' OR namespace = 'api'", 20],
    ["namespace = 'web' AND namespace = 'api'", 0],
    ["NOT (namespace != 'web' OR timestamp < '2026-03-09')", 2],
    ["namespace = 'web' OR blob1 = 'x'", 30],
    ["who = 'c3'", 3],
    ["index1 BETWEEN 'c2' AND 'c4'", 9],
    ["index1 NOT BETWEEN 'c1' AND 'c8'", 6],
    ["timestamp >= '2026-03-09' AND timestamp < '2026-03-10'", 3],
    ["at_time BETWEEN '2026-03-02T00:00:00Z' AND '2026-03-03 23:59:59'", 6],
    ["timestamp > '2026-03-10 12:00:00'", 0],
    ["_timestamp_ms <= toDateTime64('2026-03-01 12:00:00.000', 3)", 3],
    ['timestamp > now() - INTERVAL 36 HOUR', 6],
    ['timestamp >= toStartOfWeek(now(), 1)', 6],
    ["timestamp >= toDateTime('2026-03-10 20:00:00', 'Asia/Tokyo')", 3],
    ['toDate(timestamp) = yesterday()', 3],
    ["toDate(timestamp) IN ('2026-03-01', '2026-03-05')", 6],
    ["toDate(timestamp, 'Asia/Tokyo') = '2026-03-05'", 9],
    ['toYYYYMM(timestamp) = 202602', 0],
    ['toDayOfWeek(timestamp) = 1', 30],
  ])('WHERE %s reads %i', async (where, parts) => {
    expect(await partsRead(`SELECT count() FROM _all WHERE ${where}`)).toEqual([parts]);
  });

  test.each([
    ["SELECT toDate(timestamp) AS day FROM web WHERE day = '2026-03-05'", [1]],
    ["SELECT timestamp + 86400 AS timestamp FROM web WHERE timestamp < '2026-03-03'", [1]],
    [
      'WITH now() - INTERVAL 1 HOUR AS since, t AS (SELECT 1 FROM web WHERE timestamp > since) SELECT * FROM t',
      [1],
    ],
    ["SELECT 1 FROM web w JOIN api a USING index1 WHERE w.who = 'c1' AND a.timestamp > '2026-03-09'", [1, 2]],
    [
      "SELECT 1 FROM web w LEFT JOIN api a ON w.blob1 = a.blob1 WHERE w.who = 'c1' AND a.timestamp < '2026-03-02'",
      [1, 10],
    ],
    ["SELECT 1 FROM web w LEFT JOIN api a ON w.who = a.who AND a.who = 'c1' AND w.who = 'c1'", [10, 1]],
    ["SELECT 1 FROM web w FULL JOIN api a ON w.who = a.who WHERE w.who = 'c1'", [10, 10]],
    ["SELECT 1 FROM web WHERE who = 'c1' UNION ALL SELECT 1 FROM web WHERE who > 'c7'", [1, 2]],
  ])('%s', async (sql, parts) => {
    expect(await partsRead(sql)).toEqual(parts);
  });

  test('parameters bound a query too', async () => {
    const sql =
      'SELECT 1 FROM _all WHERE namespace IN {names:Array(String)} AND timestamp >= {since:DateTime}';
    expect(await partsRead(sql, { names: ['web'], since: new Date(NOW - DAY) })).toEqual([2]);
  });

  test('a stream tells them too', async () => {
    const result = await shared.store.stream("SELECT count() FROM web WHERE who = 'c1'");
    result.body.destroy();
    expect(result).toMatchObject({ partsRead: 1, partsStored: 30 });
  });
});

test('SHOW TABLES lists the namespaces', async () => {
  expect((await shared.store.query('SHOW TABLES')).data).toEqual([
    { name: 'api' },
    { name: 'web' },
    { name: 'web-eu' },
  ]);
  expect(await rowsOf(shared.store, "show tables from default not like 'web%';")).toEqual([['api']]);
});

test('DESCRIBE gives each slot under its name, then its other names and what cannot be written', async () => {
  const rows = (await rowsOf(shared.store, 'DESCRIBE TABLE web')).map((row) =>
    row.slice(0, 4).join(' ').trim(),
  );
  expect(rows.slice(0, 4)).toEqual(['site String', 'who String', 'at_time DateTime', 'blob1 String']);
  expect(rows.slice(45)).toEqual([
    'namespace String ALIAS site',
    'index1 String ALIAS who',
    'timestamp DateTime ALIAS at_time',
    'dataset String ALIAS site',
    '_timestamp_ms DateTime64(3) MATERIALIZED',
    '_seq UInt64 MATERIALIZED',
    '_received DateTime64(3) MATERIALIZED',
  ]);
  expect((await rowsOf(shared.store, 'DESC (SELECT count() AS n FROM web)'))[0].slice(0, 2)).toEqual([
    'n',
    'UInt64',
  ]);
  expect((await failureOf(shared.store.query('DESCRIBE wbe'))).details.suggestion).toBe('web');
});
