import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failureOf, NOW, rowsOf, sharedStore } from '../../support/store.js';

const shared = sharedStore(async (store) => {
  await store.write('web', [{ index1: 'a', path: '/x', file: 'f', ms: 3 }], { columns: 'auto' });
  await store.write('my-app', [{ blob1: 'other' }]);
  await store.flush();
  writeFileSync(join(shared.directory, 'secret'), 'SECRET');
});
const refusal = (sql, params) => failureOf(shared.store.query(sql, { params }));

describe('an error gives its line, its column and a near name', () => {
  test.each([
    ['SELEC 1', 1, 1, 'SELECT'],
    ['SELECT pth FROM web', 1, 8, 'path'],
    ['SELECT 1 FROM web AS w\n  WHERE w.timestmp > 0', 2, 9, 'timestamp'],
    ['SELECT count() AS total FROM web\r\nORDER BY totl', 2, 10, 'total'],
    ["SELECT '😀', toStartOfDya(now())", 1, 13, 'toStartOfDay'],
    ['SELECT sumIff(1, 1)', 1, 8, 'sumIf'],
    ['SELECT 1 FROM wbe', 1, 15, 'web'],
    ['SELECT path FORM web', 1, 13, 'FROM'],
    ['SELECT 1 FROM web WHER ms > 1', 1, 19, 'WHERE'],
    ['SELECT 1::Strng', 1, 11, 'String'],
    ['SELECT now() - INTERVAL 1 HUOR', 1, 27, 'HOUR'],
    ['SELECT 1 FORMAT JSONEachRows', 1, 17, 'JSONEachRow'],
    ['SELECT b FROM (SELECT 1 AS a)', 1, 8, undefined],
    ['SELECT (1 + 2', 1, 14, undefined],
    ["SELECT 'open", 1, 8, undefined],
    ['SELECT 1 FROM my-app', 1, 15, undefined],
    ['SELECT 1; SELECT 2', 1, 11, undefined],
    ['', 1, 1, undefined],
    ['SELECT 1,\n sum(path) FROM web', 2, 2, undefined],
    ['SELECT path, count() FROM web', 1, 8, undefined],
    ['SELECT toInt32(path) FROM web', 1, 8, undefined],
  ])('%j', async (sql, line, column, suggestion) => {
    const error = await refusal(sql);
    expect(error.type).toBe('invalid-sql');
    expect(error.message).toContain(`Line ${line}, column ${column}: `);
    expect({ ...error.details, reason: undefined }).toEqual({ line, column, suggestion });
  });
});

describe('no statement reaches a file, a setting or a table of the engine', () => {
  test.each([
    ["SELECT * FROM file('secret', RawBLOB)", 'Table functions'],
    ["SELECT * FROM web, merge('^w')", 'Table functions'],
    ["SELECT * FROM numbers(length(file('secret')))", 'disallowed function'],
    ["SELECT * FROM values('a String', file('secret'))", 'disallowed function'],
    ['SELECT * FROM numbers((SELECT count() FROM web))', 'takes constants'],
    ['SELECT * FROM values((1, 1 IN web))', 'takes constants'],
    [`SELECT * FROM values('a String DEFAULT file(''secret'')', 'x')`, 'the end of the columns'],
    ["SELECT * FROM values('a AggregateFunction(uniq, UInt8)', 'x')", 'Unknown type'],
    [`SELECT * FROM values('a DateTime(''file:/x'')', 1)`, 'A time zone is a name'],
    ["SELECT COLUMNS('path') APPLY file FROM web", 'disallowed function'],
    ['SELECT * APPLY (x -> file(x)) FROM web', 'disallowed function'],
    ['SELECT * REPLACE (file(path) AS path) FROM web', 'disallowed function'],
    ["SELECT toString(now(), COLUMNS('path')) FROM web", 'takes no "*"'],
    ["WITH x -> file(x) AS f SELECT f('secret')", 'disallowed function'],
    ["SELECT (WITH x -> x AS file SELECT file('a')), file('secret')", 'disallowed function'],
    ["WITH (x, t) -> CAST(x, t) AS f SELECT f('', 'AggregateFunction(uniq, UInt8)')", 'Unknown type'],
    ["WITH z -> toDateTime(0, z) AS f SELECT f('file:/x')", 'A time zone is a name'],
    ["SELECT arrayReduce('groupArraySample(1)', [1, 2])", 'disallowed aggregate'],
    ['WITH RECURSIVE d AS (SELECT * FROM d UNION ALL SELECT 1) SELECT * FROM d', 'Unknown namespace'],
    ['SELECT * FROM information_schema.engines', 'Unknown table'],
    ['SELECT 1 FROM web a NATURAL JOIN web b', 'USING'],
    ['EXPLAIN indexes = 1 SELECT 1', 'no option'],
    ["SELECT file('secret')", 'disallowed function'],
    ['SELECT "file"(\'secret\')', 'disallowed function'],
    ["SELECT 1 FROM web ORDER BY 1 WITH FILL TO length(file('secret'))", 'disallowed function'],
    ["SELECT count() OVER (ROWS length(file('secret')) PRECEDING)", 'disallowed function'],
    ["SELECT 1 LIMIT 1 BY getSetting('max_threads')", 'disallowed function'],
    ["SELECT arrayMap(file, ['secret']) FROM web", 'must be a lambda'],
    ["SELECT arrayMap(file AS f, ['secret']) FROM web", 'must be a lambda'],
    ["SELECT arrayReduce('flameGraph', [1])", 'disallowed aggregate'],
    ["SELECT arrayReduce(concat('s', 'um'), [1])", 'plain string'],
    ["SELECT CAST('x', 'AggregateFunction(uniq, UInt8)')", 'Unknown type'],
    ["SELECT CAST('x', concat('Str', 'ing'))", 'plain string'],
    ["SELECT JSONExtract('1', 'Dynamic')", 'Unknown type'],
    ['SELECT * FROM system.processes', 'Unknown table'],
    ['SELECT * FROM _local.tables', 'Unknown database'],
    ['SELECT * FROM processes', 'Unknown namespace'],
    ['SELECT 0 IN system.one', 'Unknown column'],
    ['SELECT _path, _file FROM web', 'Unknown column'],
    ['SELECT _namespace_id FROM _all', 'Unknown column'],
    ['SELECT 1 SETTINGS max_threads = 1', 'SETTINGS'],
    ['SELECT 1 FORMAT CSV SETTINGS max_threads = 1', 'SETTINGS'],
    ['SELECT * FROM (SELECT 1 SETTINGS max_threads = 1)', 'SETTINGS'],
    ["SELECT 1 INTO OUTFILE 'out'", 'INTO OUTFILE'],
    ['INSERT INTO web VALUES (1)', 'only reads'],
    ['DROP TABLE web', 'only reads'],
  ])('%s', async (sql, cause) => {
    expect(await refusal(sql)).toMatchObject({
      type: 'invalid-sql',
      message: expect.stringContaining(cause),
    });
  });

  test('a name after IN is never taken for a table, even where the checker lets it pass', async () => {
    const error = await refusal(
      'SELECT 0 IN system.one FROM (SELECT 1 AS "system.one") AS t JOIN (SELECT 0 IN one) AS u ON 1, (SELECT 1 AS one) AS v',
    );
    expect(error.type).toBe('invalid-sql');
    expect(await rowsOf(shared.store, 'SELECT 0 IN one FROM (SELECT [5] AS one)')).toEqual([[0]]);
  });

  test("the engine never reads a statement's text as an aggregate's state", async () => {
    const text = "materialize('x')";
    for (const sql of [
      `SELECT ${text} IN (SELECT bitmapBuild([1]))`,
      `SELECT (1, [${text}]) NOT IN (SELECT 1, [uniqState(blob1)] FROM web WHERE 0)`,
      `WITH s AS (SELECT arrayReduce('uniqState', [1])) SELECT ${text} IN s`,
      `SELECT ${text} = ANY (SELECT * FROM (SELECT quantileStateIf(1, 1)))`,
    ])
      expect([sql, (await refusal(sql)).message]).toEqual([
        sql,
        expect.stringContaining('may not give an aggregate'),
      ]);
    const filled = "SELECT 1 AS n, bitmapBuild([1]) AS b ORDER BY n WITH FILL TO 3 INTERPOLATE (b AS 'x')";
    expect((await refusal(filled)).message).toContain('INTERPOLATE takes no values');
    // Text stays text in a union with another type.
    expect(
      await rowsOf(shared.store, "SELECT [x] FROM (SELECT materialize('5') AS x UNION ALL SELECT 1 WHERE 0)"),
    ).toEqual([[['5']]]);
    const usual = `WITH odd AS (SELECT 1 UNION ALL SELECT 3), (SELECT groupBitmapState(number) FROM numbers(5)) AS low
      SELECT groupBitmap(number), bitmapCardinality(low) FROM numbers(9)
      WHERE number IN odd OR (number, 1) IN (SELECT arrayJoin(bitmapToArray(low)) + 4, 1)`;
    expect(await rowsOf(shared.store, usual)).toEqual([['7', '5']]);
  });

  test("an alias cannot redefine the store's own filter", async () => {
    const sql = 'WITH 1 AS _namespace_id, 1 AS _file, 1 AS _timestamp_ms SELECT blob1 FROM "my-app"';
    expect(await rowsOf(shared.store, sql)).toEqual([['other']]);
  });

  test("an engine's message names no path and none of the store's SQL", async () => {
    for (const sql of [
      'SELECT path + 1 FROM web',
      'SELECT 1 FROM web WHERE toInt8(path) = 1',
      'SELECT ms, count() FROM web',
    ]) {
      const error = await refusal(sql);
      expect(error.cause.message).toMatch(/parquet|__table|SELECT|select/);
      expect(error.message).toMatch(/\([A-Z_]+\)\.$/);
      expect(error.message).not.toMatch(/parquet|__table|_namespace_id|tallyhouse-test/);
    }
  });

  test("an expression never meets a neighbour's row in a shared part", async () => {
    expect((await shared.store.stats()).parts).toBe(1);
    const sql =
      'SELECT count() FROM "my-app" WHERE intDiv(1, length(blob1) - 2) >= 0 AND intDiv(1, toInt8(double1) - 3) <= 0';
    expect(await rowsOf(shared.store, sql)).toEqual([['1']]);
  });
});

describe('parameters', () => {
  test.each([
    ['String', "x' OR 1 = 1 --\\", "x' OR 1 = 1 --\\"],
    ['UInt8', '42', 42],
    ['Int64', -(2n ** 63n), '-9223372036854775808'],
    ['Float64', 0.1, 0.1],
    ['Decimal(5, 2)', '0.29', 0.29],
    ['Bool', true, true],
    ['Nullable(String)', null, null],
    ['Date', new Date(NOW), '2026-03-10'],
    ['DateTime', '2026-03-10 11:00:00', '2026-03-10 11:00:00'],
    ["DateTime('Asia/Tokyo')", new Date(NOW), '2026-03-10 21:00:00'],
    ['DateTime64(3)', new Date(NOW + 5), '2026-03-10 12:00:00.005'],
    ['Array(String)', ['a', "b'"], ['a', "b'"]],
    ['Array(String)', "['é', 'b\\'']", ['é', "b'"]],
    ['Array(String)', '["a"]', ['a']],
    ['Array(Tuple(Int8, String))', "[(-1, 'a')]", [[-1, 'a']]],
    ['Array(UInt8)', [], []],
  ])('%s from %o', async (type, value, expected) => {
    expect(await rowsOf(shared.store, `SELECT {p:${type}}`, { p: value })).toEqual([[expected]]);
  });

  test('name tables and columns, and serve wherever a constant does', async () => {
    const sql =
      'SELECT {c:Identifier}, quantile({q:Float64})(ms) FROM {t:Identifier} WHERE timestamp > now() - INTERVAL {n:UInt8} DAY GROUP BY 1 LIMIT {n:UInt8}';
    expect(await rowsOf(shared.store, sql, { c: 'path', t: 'web', n: 1, q: 0.5 })).toEqual([['/x', 3]]);
  });

  test.each([
    ['UInt8', 300],
    ['UInt8', '1 OR 1'],
    ['Int32', 1.5],
    ['Float64', 'abc'],
    ['String', null],
    ['String', ['a']],
    ['Array(UInt8)', '[1, file(2)]'],
    ['Identifier', 5],
  ])('%s refuses %o', async (type, value) => {
    expect((await refusal(`SELECT {p:${type}}`, { p: value })).message).toMatch(
      /^Line 1, column 8: Parameter "p" must be/,
    );
  });

  test('a missing one is named', async () => {
    expect((await refusal('SELECT {since:Date}', { sinc: '1' })).details.suggestion).toBe('sinc');
    expect((await refusal('SELECT {constructor:String}', {})).message).toContain('has no value');
  });
});

test('now() is one instant for the whole query, under its own name', async () => {
  const { data } = await shared.store.query(
    "SELECT now(), today(), yesterday(), now64(), NOW('Asia/Tokyo'), toHour(now()) + 1",
  );
  expect(data).toEqual([
    {
      'now()': '2026-03-10 12:00:00',
      'today()': '2026-03-10',
      'yesterday()': '2026-03-09',
      'now64()': '2026-03-10 12:00:00.000',
      "NOW('Asia/Tokyo')": '2026-03-10 21:00:00',
      'plus(toHour(now()), 1)': 13,
    },
  ]);
});
