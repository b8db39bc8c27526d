import { describe, expect, test } from 'vitest';
import { bearer, sharedServer } from '../../support/http.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { referenceEngine } from '../../support/reference.js';
import { DAY, NOW } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const HOUR = 3_600_000;
/** Every 90 minutes, over the start of a month and over the night in which New York's clocks change. */
const ROWS = Array.from({ length: 200 }, (_, n) => ({
  namespace: 'web',
  index1: ['', 'a', 'b'][n % 3],
  timestamp: NOW - n * 1.5 * HOUR,
  blob1: `/${n % 4}`,
  double1: n,
}));

const reference = referenceEngine();
const shared = sharedServer(async (store) => {
  await store.write(ROWS.slice(10));
  await store.flush();
  await store.write(ROWS.slice(0, 10));
  await store.write('other', [{ blob1: 'SECRET' }]);
  await reference.reset(['web']);
  await reference.insert(ROWS);
});

const ask = (sql, options = {}, headers = {}) =>
  shared.send('POST', `/?${new URLSearchParams(options)}`, sql, headers);
const text = async (...args) => (await (await ask(...args)).text()).trim();

describe('session_timezone', () => {
  const tokyo = { session_timezone: 'Asia/Tokyo' };

  test('decides how a time is read and written, and no answer from another zone is reused', async () => {
    const sql =
      "SELECT min(timestamp), count(), timezone() FROM web WHERE timestamp >= '2026-03-10 00:00:00'";
    for (let run = 0; run < 2; run++) {
      expect(await text(sql)).toBe('2026-03-10 00:00:00\t9\tUTC');
      expect(await text(sql, tokyo)).toBe('2026-03-10 00:00:00\t15\tAsia/Tokyo');
    }
    expect((await ask('SELECT 1', tokyo)).headers.get('x-clickhouse-timezone')).toBe('Asia/Tokyo');
    expect(
      await text(
        "SELECT today(), yesterday(), now() SETTINGS session_timezone = 'Pacific/Kiritimati' FORMAT TSVWithNames",
      ),
    ).toBe('today()\tyesterday()\tnow()\n2026-03-11\t2026-03-10\t2026-03-11 02:00:00');
  });

  test.each(['file:/etc/hosts', 'localtime', '../UTC', "UTC', x = '", 'Nowhere/Land', '+09:00'])(
    '%s is refused',
    async (zone) => {
      expect(await text('SELECT 1', { session_timezone: zone })).toContain('is a name such as Asia/Tokyo');
    },
  );

  test('is refused for an INSERT, which reads times in UTC', async () => {
    expect(await text('INSERT INTO other FORMAT JSONEachRow {}', tokyo)).toContain('session_timezone');
  });

  test('still bounds what is read', async () => {
    const plan = JSON.parse(
      await text(
        'EXPLAIN SELECT count() FROM web WHERE toDate(timestamp) = today() FORMAT JSONEachRow',
        tokyo,
      ),
    );
    expect(Number(plan.parts_read)).toBeLessThan(5);
  });

  test('no bound cuts off a row, in any zone', { timeout: scaled(120_000) }, async () => {
    const random = new Random(seedFor('session zones'));
    const instant = () => NOW - random.int(0, 26) * 12 * HOUR;
    const date = () => `'${new Date(instant()).toISOString().slice(0, 10)}'`;
    const time = () => `'${new Date(instant()).toISOString().slice(0, 19).replace('T', ' ')}'`;
    const constant = () =>
      random.pick([
        date(),
        time(),
        `toDate(${date()})`,
        `toDateTime(${time()})`,
        `toDateTime(${time()}, 'UTC')`,
        `toDateTime(toDate(${date()}))`,
        `toStartOfDay(toDateTime(${instant() / 1000}))`,
        `toStartOfMonth(toDateTime(1772323200))`,
        `toDate(toDateTime(${instant() / 1000})) - 1`,
        `toDateTime(${instant() / 1000}) - INTERVAL 2 DAY`,
      ]);
    const subject = () =>
      random.pick([
        'timestamp',
        '_timestamp_ms',
        'toDate(timestamp)',
        'toStartOfDay(timestamp)',
        'toStartOfHour(timestamp)',
        'toStartOfMonth(timestamp)',
        'toMonday(timestamp)',
        'toDateTime(toDate(timestamp))',
        'toDateTime(toStartOfMonth(timestamp))',
        "toTimeZone(timestamp, 'UTC')",
        "toDate(timestamp, 'UTC')",
        "CAST(toTimeZone(timestamp, 'UTC') AS DateTime)",
        'toDateTime64(timestamp, 3)',
        'timestamp + INTERVAL 1 DAY',
        'toDate(timestamp) + INTERVAL 1 HOUR',
        'toStartOfInterval(timestamp, INTERVAL 6 HOUR)',
        "dateTrunc('day', timestamp)",
      ]);
    const comparison = () => random.pick(['=', '<', '<=', '>', '>=', '!=']);
    const condition = () =>
      random.oneOf(
        ...Array(5).fill(() => `${subject()} ${comparison()} ${constant()}`),
        () => `toYYYYMMDD(timestamp) ${comparison()} ${date().replace(/\D/g, '')}`,
        () =>
          `dateDiff('day', timestamp, ${random.pick(['toDate', 'toDateTime'])}(${date()})) ${comparison()} 2`,
        () => `toDate(timestamp) ${comparison()} (SELECT max(toDate(timestamp)) FROM web)`,
      );
    let compared = 0;
    for (let run = 0; run < scaled(100); run++) {
      const zone = random.pick([
        'Pacific/Kiritimati',
        'Pacific/Pago_Pago',
        'America/New_York',
        'Asia/Kathmandu',
      ]);
      const sql = `SELECT count(), sum(double1) FROM web WHERE ${condition()}`;
      // A stored table keeps the zone in which it was made, so the reference makes its times anew.
      const table = `(SELECT toDateTime(toUnixTimestamp(t.timestamp)) AS timestamp, toDateTime64(timestamp, 3) AS _timestamp_ms, double1 FROM _all t)`;
      const expected = await reference
        .bytes(
          `SELECT * FROM (${sql.replaceAll('FROM web', `FROM ${table}`)}) SETTINGS session_timezone = '${zone}'`,
          'TSV',
        )
        .catch(() => undefined);
      if (expected === undefined) continue;
      compared++;
      expect([zone, sql, await text(sql, { session_timezone: zone })]).toEqual([
        zone,
        sql,
        String(expected).trim(),
      ]);
    }
    expect(compared).toBeGreaterThan(scaled(70));
  });
});

test('with join_use_nulls, a test that NULL passes does not bound the right side of a LEFT JOIN', async () => {
  const sql = `SELECT count() FROM numbers(200) n LEFT JOIN web w ON toFloat64(number) = w.double1 WHERE NOT has([''], w.index1) AND NOT has(['a'], w.index1)`;
  expect(await text(sql, { join_use_nulls: 1 })).toBe('66');
});

test.each(['simple', 'iso', 'unix_timestamp'])(
  'a constant that chooses rows is computed with the settings of formats, such as times in %s',
  async (format) => {
    const where =
      "index1 = ['a', 'b', ''][length(toJSONString((toDateTime(1773100800), toInt64(1)))) % 3 + 1]";
    const sql = `SELECT min(index1), count() FROM web WHERE ${where} AND timestamp >= addDays(toDateTime('2026-03-07'), 1)
      SETTINGS date_time_output_format = '${format}', output_format_json_quote_64bit_integers = 0`;
    expect(await text(sql)).toBe(String(await reference.bytes(sql, 'TSV')).trim());
  },
);

test('a statement that fails leaves its settings to no other', async () => {
  const settings = { session_timezone: 'Asia/Tokyo', date_time_output_format: 'iso' };
  expect(await text('SELECT toInt8(toString(number + 0.5)) FROM numbers(1)', settings)).toContain('Code:');
  expect(await text('SELECT toDateTime(0)')).toBe('1970-01-01 00:00:00');
});

test('max_result_rows fails a longer result, or with break ends it early', async () => {
  const sql = 'SELECT double1 FROM web ORDER BY 1';
  expect((await text(sql)).split('\n')).toHaveLength(200);
  expect(await text(sql, { max_result_rows: 199 })).toContain('Code: 396');
  expect((await text(sql, { max_result_rows: 200 })).split('\n')).toHaveLength(200);
  expect(
    await text('SELECT count() FROM web WHERE double1 IN (SELECT double1 FROM web)', { max_result_rows: 1 }),
  ).toBe('200');
  const endless = await text('SELECT number FROM system.numbers', {
    max_result_rows: 5,
    result_overflow_mode: 'break',
  });
  expect(endless.startsWith('0\n1\n2\n3\n4')).toBe(true);
  expect(await text(sql, { result_overflow_mode: 'any' })).toContain('one of throw, break');
});

test('settings of formats change how a result is written', async () => {
  const sql =
    'SELECT max(timestamp) AS t, max(double1) AS n, nan AS x, toDecimal32(1.5, 1) AS d FROM web FORMAT JSONCompactEachRow';
  expect(await text(sql)).toBe('["2026-03-10 12:00:00", 199, null, 1.5]');
  const quoting = ['64bit_floats', 'denormals', 'decimals'].map((what) => [
    `output_format_json_quote_${what}`,
    '1',
  ]);
  expect(await text(sql, [['date_time_output_format', 'iso'], ...quoting])).toBe(
    '["2026-03-10T12:00:00Z", "199", "nan", "1.5"]',
  );
});

describe('additional_table_filters', () => {
  const filtered = (sql, filters, headers) =>
    text(`${sql}\nsettings additional_table_filters=${filters}`, {}, headers);

  test.each([
    ['SELECT count() FROM web', 'web'],
    ['SELECT count() FROM "default"."web" WHERE double1 < 50 OR double1 > 190', 'default.web'],
    ["SELECT 'x' AS blob1, double1 FROM web w ORDER BY 2 LIMIT 2", 'w'],
    ['SELECT count() FROM (SELECT * FROM web UNION ALL SELECT * FROM web)', 'web'],
    [
      "SELECT count(), countIf(w.blob1 = '') FROM numbers(9) n LEFT JOIN web w ON toFloat64(number) = w.double1",
      'web',
    ],
    ["WITH web AS (SELECT 'x' AS blob1) SELECT count() FROM web", 'default.web'],
    ['SELECT count() FROM web', 'another'],
  ])('%s, with a filter on %s, gives what the engine gives', async (sql, table) => {
    const filters = `{'${table}' : ' blob1 = \\'/1\\' AND index1 IN (\\'a\\', \\'b\\') '}`;
    const expected = await reference.bytes(`${sql} SETTINGS additional_table_filters=${filters}`, 'TSV');
    expect(await filtered(sql, filters)).toBe(String(expected).trim());
    expect(await text(sql, { additional_table_filters: filters })).toBe(String(expected).trim());
  });

  test('bounds what is read, and takes NOT REGEXP', async () => {
    const plan = await filtered(
      'EXPLAIN SELECT * FROM web',
      `{'web': 'timestamp > toDateTime(${(NOW - DAY) / 1000}) AND index1 = \\'a\\''}`,
    );
    expect(plan).not.toMatch(/any.*any/);
    expect(await filtered('SELECT count() FROM web', "{'web': 'blob1 NOT REGEXP \\'[012]\\''}")).toBe('50');
  });

  test('passes the same checks as a statement', async () => {
    const { token } = await shared.store.createToken({ read: ['web'], index: 'a' });
    const count = (condition) =>
      filtered('SELECT count() FROM web', `{'web': '${condition.replaceAll("'", "\\'")}'}`, bearer(token));
    expect(await count("1 OR index1 = 'b'")).toBe('67');
    expect(await count("file('secret') = ''")).toContain('disallowed function');
    expect(await count('blob1 IN (SELECT blob1 FROM other)')).toContain('no subquery');
    expect(await count('_seq > 0')).toContain('Only an admin');
    expect(await count('1) OR (1')).toContain('the end of the condition');
    expect(await filtered('SELECT 1', "{'web' 1}")).toContain('In the setting additional_table_filters');
    lower({ 'query-settings FILTERS_LENGTH_MAX': 20 });
    expect(await count('1 AND 1 AND 1 AND 1')).toContain('may have 20 characters');
  });
});

test("USE takes only the connection's own database", async () => {
  expect([(await ask('USE default;')).status, await text('USE `default`')]).toEqual([200, '']);
  expect(await text('USE logs')).toContain('cannot change the database');
  expect(await text('USE system')).toContain('can only be read');
});
