/** What tools and people really send must read only what it needs. `pushdown-property.test.ts` shows that no answer changes. */
import { describe, expect, test } from 'vitest';
import { DAY, NOW, openStore, rowsOf, sharedStore } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const DAYS = 20;

/** For each day, five rows of one customer, at noon and in the minutes before. */
const history = (namespace) =>
  Array.from({ length: 5 * DAYS }, (_, n) => ({
    namespace,
    timestamp: NOW - (n % DAYS) * DAY - Math.floor(n / DAYS) * 60_000,
    index1: `u${n % DAYS}`,
    blob1: n % 2 === 0 ? 'buy' : 'view',
  }));

const PART_A_DAY = { ownPartBytesMin: 0, packBytesMax: 0 };
const shared = sharedStore(async (store) => {
  await store.write(['ev', 'orders', 'other'].flatMap(history));
  await store.flush();
}, PART_A_DAY);

const partsRead = async (sql, store = shared.store) =>
  (await store.query(`EXPLAIN ${sql}`)).data.map((scan) => Number(scan.parts_read));

/** It must run, too. */
async function expectParts(sql, parts) {
  await rowsOf(shared.store, sql);
  expect(await partsRead(sql)).toEqual(parts);
}

const SINCE = "'2026-03-09'";
const SINCE_SECONDS = Date.parse('2026-03-09') / 1000;

describe('functions of the time', () => {
  test.each([
    [`timestamp::Date = ${SINCE}`, 1],
    [`CAST(timestamp AS date) = ${SINCE}`, 1],
    [`date_trunc('day', timestamp) = ${SINCE}`, 1],
    ['toStartOfWeek(timestamp) = toStartOfWeek(now())', 3],
    ['toMonday(timestamp) = toMonday(now())', 2],
    ["toDate(toTimeZone(timestamp, 'Asia/Tokyo')) = '2026-03-05'", 3],
    ["toTimeZone(timestamp, 'Asia/Tokyo') >= '2026-03-09 00:00:00'", 3],
    [`toStartOfDay(timestamp, 'Asia/Tokyo') >= toDateTime(${SINCE_SECONDS})`, 2],
    [`toUnixTimestamp(timestamp) * 1000 >= ${SINCE_SECONDS}000`, 2],
    [`intDiv(toUInt32(timestamp), 60) * 60 >= ${SINCE_SECONDS}`, 2],
    [`toDateTime64(timestamp, 3) >= toDateTime(${SINCE_SECONDS})`, 2],
    ["dateDiff('day', timestamp, now()) <= 3", 5],
    ['now() - timestamp < 86400', 1],
    ['timestamp + INTERVAL 1 DAY > now()', 1],
    ["age('hour', timestamp, now()) < 24", 2],
    [`formatDateTime(timestamp, '%F') = ${SINCE}`, 1],
    ['timestamp >= (SELECT now() - 3600)', 1],
    [`(timestamp, index1) > (toDateTime(${SINCE_SECONDS}), 'u1')`, 2],
  ])('WHERE %s reads %i', (where, parts) => expectParts(`SELECT count() FROM ev WHERE ${where}`, [parts]));
});

describe('conditions on the namespace', () => {
  test.each([
    ["namespace ILIKE 'EV'", 1],
    ["lower(namespace) = 'ev'", 1],
    ["match(namespace, '^(ev|orders)$')", 2],
    ["NOT match(namespace, '^(ev|orders)$')", 1],
    ["namespace LIKE 'o%s'", 1],
    ["namespace IN (SELECT 'ev')", 1],
    ["('ev' = '' OR namespace = 'ev')", 1],
    ["if('ev' = 'all', 1, namespace = 'ev')", 1],
    ["endsWith(namespace, 'v')", 1],
    ["namespace = ANY(['ev'])", 1],
    ["namespace != ALL(['ev'])", 2],
    ["namespace = lower('EV') OR length(namespace) = 5", 2],
    ["nullIf(namespace, 'ev') = 'nobody'", 1],
  ])('WHERE %s reads %i namespaces', (where, count) =>
    expectParts(`SELECT count() FROM _all WHERE ${where}`, [count * DAYS]),
  );

  test.each(["IN (('ev', 'u1'))", "= ('ev', 'u1')"])('WHERE (namespace, index1) %s reads one part', (rest) =>
    expectParts(`SELECT count() FROM _all WHERE (namespace, index1) ${rest}`, [1]),
  );

  test('a condition that fails for some name bounds nothing, and costs no other bound', async () => {
    const where = 'timestamp > subtractDays(now(), 1) AND toInt8(namespace) = 1';
    expect(await partsRead(`SELECT count() FROM _all WHERE ${where}`)).toEqual([3]);
  });

  test('too many names are not tested', async () => {
    lower({ 'name-test NAME_BYTES_MAX': 10 });
    await expectParts("SELECT count() FROM _all WHERE upper(namespace) = 'EV'", [3 * DAYS]);
  });
});

describe('around a table', () => {
  test.each([
    [`SELECT toDate(timestamp) d, count() FROM ev GROUP BY d HAVING d = ${SINCE}`, [1]],
    [`SELECT count() FROM (SELECT * FROM ev) AS virtual_table WHERE timestamp >= ${SINCE}`, [2]],
    [
      `SELECT toStartOfDay(toDateTime(timestamp)) AS timestamp, count() FROM (SELECT * FROM ev) AS virtual_table WHERE timestamp >= ${SINCE} GROUP BY 1`,
      [2],
    ],
    [
      `WITH b AS (SELECT * FROM ev WHERE blob1 = 'buy') SELECT count() FROM b WHERE timestamp >= ${SINCE}`,
      [2],
    ],
    [
      `WITH b AS (SELECT * FROM ev) SELECT 1 FROM b WHERE timestamp >= ${SINCE} UNION ALL SELECT 1 FROM b WHERE timestamp < '2026-02-20'`,
      [3],
    ],
    [
      `SELECT count() FROM (SELECT timestamp FROM ev UNION ALL SELECT timestamp FROM orders) WHERE timestamp >= ${SINCE}`,
      [2, 2],
    ],
    [
      "SELECT 1 FROM (SELECT 'a' AS kind FROM ev UNION ALL SELECT 'b' FROM orders) WHERE kind = 'b'",
      [0, DAYS],
    ],
    [
      `SELECT * FROM (SELECT toDate(timestamp) AS day, count() FROM ev GROUP BY day) WHERE day = ${SINCE}`,
      [1],
    ],
    ['WITH p AS (SELECT now() - INTERVAL 1 DAY s) SELECT count() FROM ev, p WHERE timestamp >= p.s', [2]],
    ["SELECT count() FROM (SELECT * FROM _all) WHERE namespace = 'ev'", [DAYS]],
    ["WITH a AS (SELECT * FROM _all) SELECT count() FROM a WHERE upper(namespace) = 'EV'", [DAYS]],
    [
      `SELECT count() FROM ev e JOIN orders o ON e.timestamp = o.timestamp WHERE e.timestamp >= ${SINCE}`,
      [2, 2],
    ],
    [
      `SELECT count() FROM ev e JOIN orders o ON e.index1 = o.index1 AND o.timestamp >= e.timestamp WHERE e.timestamp >= ${SINCE}`,
      [2, 2],
    ],
    [
      `SELECT count() FROM ev e LEFT JOIN orders o ON e.index1 = o.index1 WHERE e.timestamp >= ${SINCE} AND o.timestamp >= ${SINCE}`,
      [2, 2],
    ],
    [
      `SELECT count() FROM (SELECT e.*, o.blob1 AS kind FROM ev e JOIN orders o ON e.index1 = o.index1) WHERE index1 = 'u1'`,
      [1, 1],
    ],
  ])('%s', expectParts);

  test.each([
    'SELECT * FROM ev ORDER BY blob1 LIMIT 500',
    'SELECT * FROM ev LIMIT 1 BY blob1',
    'SELECT timestamp, count() OVER () FROM ev',
    'SELECT timestamp, place FROM ev',
    'SELECT max(timestamp) AS timestamp FROM ev GROUP BY blob1',
    'SELECT timestamp FROM ev GROUP BY timestamp WITH TOTALS',
    'SELECT timestamp FROM ev GROUP BY ROLLUP(timestamp)',
    'SELECT timestamp FROM ev ORDER BY timestamp WITH FILL STEP 86400',
    "SELECT timestamp FROM ev UNION ALL SELECT toDateTime64('2026-01-01 00:00:00', 3)",
  ])('no bound passes into %s', (inner) =>
    expectParts(`WITH count() OVER () AS place SELECT * FROM (${inner}) WHERE timestamp >= ${SINCE}`, [DAYS]),
  );

  test('past the limits on this work, a table is read whole', async () => {
    const joined = `SELECT count() FROM ev e JOIN orders o ON e.blob1 = o.blob1 AND e.timestamp = o.timestamp WHERE e.timestamp >= ${SINCE}`;
    lower({ 'join-bounds TERMS_MAX': 1 });
    await expectParts(joined, [2, DAYS]);
    lower({ 'join-bounds TERMS_MAX': 32, 'join-bounds TABLES_MAX': 1 });
    await expectParts(joined, [2, DAYS]);
    lower({ 'outer-conditions STEPS_MAX': 2 });
    await expectParts(`SELECT count() FROM (SELECT * FROM ev) WHERE timestamp >= ${SINCE}`, [DAYS]);
  });
});

describe('top rows', () => {
  const LAST_HOUR = 'SELECT count() FROM ev WHERE timestamp >= (SELECT max(timestamp) - 3600 FROM orders)';

  test.each([
    ['SELECT * FROM ev ORDER BY timestamp DESC LIMIT 10', [2]],
    ['SELECT * FROM ev ORDER BY timestamp DESC, blob1 LIMIT 10 OFFSET 1', [3]],
    ['SELECT * FROM ev ORDER BY timestamp DESC LIMIT 60', [12]],
    ['SELECT * FROM ev ORDER BY _timestamp_ms LIMIT 5', [1]],
    ["SELECT * FROM ev WHERE timestamp < '2026-03-01' ORDER BY timestamp DESC LIMIT 5", [1]],
    ['SELECT * FROM _all ORDER BY timestamp DESC LIMIT 10', [3]],
    ["SELECT * FROM ev WHERE blob1 = 'buy' ORDER BY timestamp DESC LIMIT 10", [DAYS]],
    ['SELECT DISTINCT blob1 FROM ev ORDER BY timestamp DESC LIMIT 2', [DAYS]],
    ['SELECT max(timestamp) FROM ev', [1]],
    ['SELECT max(timestamp) AS latest FROM ev HAVING latest < now() - 600', [1]],
    ['SELECT max(timestamp) FROM ev HAVING count() > 10', [DAYS]],
    ["SELECT * FROM ev HAVING blob1 = 'view' ORDER BY timestamp DESC LIMIT 1", [DAYS]],
    ['SELECT max(timestamp), count() FROM ev', [DAYS]],
    ['SELECT max(timestamp), min(timestamp) FROM ev', [DAYS]],
    [LAST_HOUR, [1, 1]],
    [
      'WITH (SELECT max(timestamp) FROM ev) AS latest SELECT 1 FROM ev WHERE timestamp > latest - INTERVAL 2 DAY',
      [3, 1],
    ],
    ['SELECT count() FROM ev WHERE toDate(timestamp) = (SELECT max(toDate(timestamp)) FROM ev)', [2, 1]],
  ])('%s', expectParts);

  test('past the limits on this work, a table is read whole', async () => {
    lower({ 'time-followers TABLES_MAX': 1 });
    await expectParts(LAST_HOUR, [DAYS, 1]);
    lower({ 'top-rows TERMS_MAX': 1 });
    await expectParts('SELECT 1 FROM ev WHERE 1 AND 1 ORDER BY timestamp DESC LIMIT 1', [DAYS]);
  });

  test('rows that are erased, or that a token may not see, are not counted', async () => {
    const store = await openStore(undefined, { settings: PART_A_DAY });
    await store.write(history('ev'));
    await store.flush();
    const sql = 'SELECT index1 FROM ev ORDER BY timestamp DESC LIMIT 1';
    const { token } = await store.createToken({ read: ['ev'], index: 'u7' });
    const customer = await store.withToken(token);
    expect(await rowsOf(customer, sql)).toEqual([['u7']]);
    expect((await customer.query(`EXPLAIN ${sql}`)).data[0].time).toBe('any');
    await store.erase('ev', { index: 'u0' });
    expect(await rowsOf(store, sql)).toEqual([['u1']]);
  });
});
