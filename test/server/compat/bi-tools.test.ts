// The requests of Superset 4.1, ibis 12 and Cube's driver, as they were recorded, and those of the JDBC driver and Metabase,
// as their sources make them.
import { beforeAll, describe, expect, test } from 'vitest';
import { bearer, sharedServer } from '../../support/http.js';
import { lower } from '../../support/thresholds.js';
import { fillForBi, STAR, totalsSince } from './bi-data.js';

const shared = sharedServer(fillForBi);
let token = '';
beforeAll(async () => {
  ({ token } = await shared.store.createToken({ read: ['ev', 'orders'] }));
});

async function rows(sql, options = '', as = token) {
  const path = `/?default_format=JSONCompact&output_format_json_quote_64bit_integers=0&${options}`;
  const response = await shared.send('POST', path, sql, bearer(as));
  return response.ok ? (await response.json()).data : response.text();
}
const firsts = async (...args) => (await rows(...args)).map(([first]) => first);

test('Superset adds a table and draws it', async () => {
  expect(await firsts('SHOW TABLES FROM `default`')).toEqual(['ev', 'orders']);
  expect(await firsts('DESCRIBE TABLE `default`.`ev`')).toEqual(STAR);
  expect(
    await rows("SELECT engine_full FROM system.tables WHERE database = 'default' and name = 'ev'"),
  ).toEqual([['']]);
  const chart = `SELECT toStartOfDay(toDateTime(\`timestamp\`)) AS \`timestamp_d7e6d5\`, COUNT(*) AS \`count_e2942a\`
    FROM (SELECT * FROM ev WHERE country='DE'\n) AS \`virtual_table\`
    WHERE \`timestamp\` >= toDateTime('2026-03-09 00:00:00') AND \`timestamp\` < toDateTime('2026-03-10 00:00:00')
    GROUP BY toStartOfDay(toDateTime(\`timestamp\`)) LIMIT 100`;
  expect(await rows(chart)).toEqual([['2026-03-09 00:00:00', 4]]);
});

test('ibis lists tables, and finds the columns of * in DESCRIBE', async () => {
  expect(
    await firsts('SELECT name FROM system.tables WHERE database = CURRENT_DATABASE() OR is_temporary'),
  ).toEqual(['ev', 'orders']);
  expect(await rows("SELECT readonly FROM system.settings WHERE name = 'max_block_size'")).toEqual([[1]]);
  const sample = 'SELECT COUNT(*) > 0 FROM (SELECT * FROM "ev" AS "t0" WHERE randCanonical() <= 0.5) AS "t2"';
  expect(await rows(sample)).toEqual([[1]]);
});

test("ibis learns a query's columns from a view, which only its token has and nothing stores", async () => {
  const name = 'ibis_clickhouse_metadata_fo3wsl2n';
  const run = async (sql, as = token) => (await shared.send('POST', '/', sql, bearer(as))).text();
  const create = (view, sql = 'SELECT country, count() AS n FROM ev GROUP BY 1') =>
    run(`CREATE VIEW ${view} AS ${sql}`);
  expect(await create(name)).toBe('');
  expect(await firsts(`DESCRIBE ${name}\n FORMAT JSONCompact`)).toEqual(['country', 'n']);
  const other = await shared.store.createToken({ read: ['ev'] });
  expect(await run(`DESCRIBE ${name}`, other.token)).toContain('ACCESS_DENIED');
  expect([await run(`DROP VIEW ${name}`), await shared.store.views()]).toEqual(['', []]);
  expect(await run(`DESCRIBE ${name}`)).toContain('ACCESS_DENIED');
  await create(name, 'SELECT * FROM secret');
  expect(await run(`DESCRIBE ${name}`)).toContain('may not read the namespace "secret"');
  expect(await create('mine')).toContain('READONLY');
  lower({ 'ibis-views VIEWS_MAX': 1, 'ibis-views QUERY_LENGTH_MAX': 10 });
  expect([await create(`${name}2`), await create(`${name}2`, 'SELECT 1')]).toEqual([
    expect.stringContaining('may have 10 characters'),
    '',
  ]);
  expect(await run(`DESCRIBE ${name}`)).toContain(name);
});

test('each list of columns agrees with *, but a writer finds in DESCRIBE TABLE all that it may insert into', async () => {
  const { token: writer } = await shared.store.createToken({ read: ['ev'], write: ['ev'] });
  const star = (await rows('DESCRIBE (SELECT * FROM ev)')).map((row) => row.slice(0, 2));
  expect(star.map(([name]) => name)).toEqual(STAR);
  for (const sql of [
    'DESCRIBE ev',
    "SELECT name, type FROM system.columns WHERE table = 'ev' ORDER BY position",
    "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'ev' ORDER BY ordinal_position",
    "SELECT COLUMN_NAME, INFORMATION_SCHEMA.COLUMNS.DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'ev'",
  ])
    expect([sql, (await rows(sql, '', writer)).map((row) => row.slice(0, 2))]).toEqual([sql, star]);
  expect(await firsts('SHOW COLUMNS FROM ev', '', writer)).toEqual(STAR.toSorted());
  expect(await rows("SHOW COLUMNS FROM ev LIKE 'am%'")).toEqual([
    ['amount', 'Nullable(Float64)', 'YES', '', null, ''],
  ]);
  const list = star.map(([name, type]) => `    \`${name}\` ${type}`).join(',\n');
  const statement = `CREATE TABLE default.ev\n(\n${list}\n)\nENGINE = Tallyhouse`;
  expect(await firsts('SHOW CREATE TABLE default.ev')).toEqual([statement]);
  expect(await firsts("SELECT create_table_query FROM system.tables WHERE name = 'ev'")).toEqual([statement]);
  expect(await firsts('DESCRIBE TABLE ev', '', writer)).toEqual(expect.arrayContaining([...STAR, 'blob6']));
  expect(await rows('SHOW CREATE TABLE other')).toContain('ACCESS_DENIED');
  expect(
    await rows('SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables'),
  ).toEqual([
    ['default', 'ev', 'BASE TABLE', 120],
    ['default', 'orders', 'BASE TABLE', 1],
  ]);
  expect(await firsts('SHOW TABLES FROM information_schema')).toContain('schemata');
});

test("Cube's driver gets NULL from an outer join", async () => {
  const options = 'send_progress_in_http_headers=0&join_use_nulls=1&date_time_output_format=simple';
  const sql = 'SELECT count(o.index1) FROM ev e LEFT JOIN orders o ON e.index1 = o.index1';
  expect([await rows(sql), await rows(sql, options), await rows(sql)]).toEqual([[[120]], [[30]], [[120]]]);
});

describe("JDBC's metadata", () => {
  test('getTables', async () => {
    const sql = `SELECT '' AS TABLE_CAT, t.database AS TABLE_SCHEM, t.name AS TABLE_NAME,
      if(t.is_temporary = 1, concat('Temporary', t.engine), t.engine) AS TABLE_TYPE, t.comment AS REMARKS,
      CAST(null as Nullable(String)) AS TYPE_CAT, d.engine AS TYPE_SCHEM
      FROM system.tables t JOIN system.databases d ON system.tables.database = system.databases.name
      WHERE t.database LIKE 'default' AND t.name LIKE 'e%' AND ( (t.engine IN ('MergeTree','View')) OR (t.engine NOT IN ('MergeTree','View')
      AND NOT t.engine LIKE 'System%' AND NOT t.engine LIKE 'Async%' AND t.is_temporary = 0))`;
    expect(await rows(sql)).toEqual([['', 'default', 'ev', 'Tallyhouse', '', null, 'Atomic']]);
  });

  test('getColumns', async () => {
    const sql = `SELECT database AS TABLE_SCHEM, table AS TABLE_NAME, name AS COLUMN_NAME, type AS TYPE_NAME,
      toInt32(multiIf(character_octet_length IS NOT NULL, character_octet_length, system.columns.type == 'UInt32', 4,
        numeric_precision IS NOT NULL, numeric_precision, 0)) AS COLUMN_SIZE,
      toInt32(IF (numeric_scale == 0, NULL, numeric_scale)) as DECIMAL_DIGITS, toInt32(numeric_precision_radix) AS NUM_PREC_RADIX,
      toInt32(position(type, 'Nullable(') >= 1 ?1 : 0) as NULLABLE, system.columns.comment AS REMARKS,
      system.columns.default_expression AS COLUMN_DEF, character_octet_length::Nullable(Int32) AS CHAR_OCTET_LENGTH,
      toInt32(system.columns.position) AS ORDINAL_POSITION, position(upper(type), 'NULLABLE') >= 1 ? 'YES' : 'NO' AS IS_NULLABLE
      FROM system.columns WHERE database LIKE 'default' AND table LIKE 'ev' AND name LIKE '%' ORDER BY TABLE_SCHEM, TABLE_NAME, ORDINAL_POSITION`;
    expect((await rows(sql)).slice(4, 6)).toEqual([
      ['default', 'ev', 'amount', 'Nullable(Float64)', 0, null, null, 1, 'double1', '', null, 5, 'YES'],
      ['default', 'ev', '_sample_interval', 'UInt32', 4, null, 2, 0, '', '', null, 6, 'NO'],
    ]);
  });

  test('getPrimaryKeys, getTypeInfo and getFunctions', async () => {
    const keys = `SELECT system.tables.name AS TABLE_NAME, trim(c.1) AS COLUMN_NAME, CAST(c.2 AS Int16) AS KEY_SEQ FROM system.tables
      ARRAY JOIN arrayZip(splitByChar(',', primary_key), arrayEnumerate(splitByChar(',', primary_key))) as c
      WHERE system.tables.primary_key <> '' AND system.tables.database ILIKE 'default' AND system.tables.name ILIKE 'ev' ORDER BY COLUMN_NAME`;
    expect(await rows(keys)).toEqual([
      ['ev', 'index1', 1],
      ['ev', 'timestamp', 2],
    ]);
    const types = `SELECT name AS TYPE_NAME, CAST(attrs.c2 AS Nullable(Int32)) AS PRECISION, CAST(not(dt.case_insensitive) AS Boolean) AS CASE_SENSITIVE,
      CAST( not(attrs.c3) AS Boolean) AS UNSIGNED_ATTRIBUTE, if(empty(alias_to), name, alias_to) AS LOCAL_TYPE_NAME FROM system.data_type_families dt
      LEFT JOIN (SELECT * FROM VALUES ( ('Int8',3,true,0,0),('Array',0,false,0,0)) ) as attrs ON (dt.name = attrs.c1) WHERE alias_to == ''  ORDER BY name`;
    expect(await rows(types)).toContainEqual(['Int8', 3, false, false, 'Int8']);
    const functions =
      "SELECT concat(description, '(', origin, ')') AS REMARKS FROM system.functions WHERE name LIKE 'sum'";
    expect(await rows(functions)).toEqual([['(System)']]);
  });
});

test("Metabase asks a question in its report's time zone", async () => {
  const options =
    'session_timezone=Asia/Tokyo&max_result_rows=2000&result_overflow_mode=break&select_sequential_consistency=true';
  const from =
    "FROM `default`.`ev` WHERE `default`.`ev`.`timestamp` >= parseDateTimeBestEffort('2026-03-09 00:00:00.000', 'Asia/Tokyo')";
  const sql = `-- Metabase:: userID: 1 queryType: MBQL\nSELECT \`default\`.\`ev\`.\`country\` AS \`country\`, COUNT(*) AS \`count\`,
    sum(\`default\`.\`ev\`.\`amount\`) AS \`sum\` ${from} GROUP BY \`default\`.\`ev\`.\`country\` ORDER BY \`default\`.\`ev\`.\`country\` ASC`;
  expect(await rows(sql, options)).toEqual(totalsSince('2026-03-08T15:00:00Z'));
  const days = `SELECT toStartOfDay(toTimeZone(\`default\`.\`ev\`.\`timestamp\`, 'Asia/Tokyo')) AS \`timestamp\`, COUNT(*) AS \`count\` ${from}
    GROUP BY toStartOfDay(toTimeZone(\`default\`.\`ev\`.\`timestamp\`, 'Asia/Tokyo')) ORDER BY 1 ASC`;
  expect(await rows(days, options)).toEqual([
    ['2026-03-09 00:00:00', 12],
    ['2026-03-10 00:00:00', 11],
  ]);
  expect(
    await rows(
      'SELECT TRUE AS `_` FROM `default`.`ev` WHERE 1 <> 1 LIMIT 0',
      'max_result_rows=9223372036854775807',
    ),
  ).toEqual([]);
  expect(
    await rows("SELECT primary_key FROM system.tables WHERE database = 'default' AND name = 'ev'"),
  ).toEqual([['index1, timestamp']]);
});
