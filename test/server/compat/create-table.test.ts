import { expect, test } from 'vitest';
import { bearer, sharedServer } from '../../support/http.js';
import { rowsOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const shared = sharedServer();

/** A function that runs a statement with a token of these rights, and gives the text of the answer. */
async function connect(rights) {
  const headers = rights && bearer((await shared.store.createToken(rights)).token);
  return async (sql, options = '') => (await shared.send('POST', `/?${options}`, sql, headers)).text();
}

const typesOf = async (name) => (await shared.store.namespace(name))?.types;
const SKIPS = 'input_format_skip_unknown_fields=1';

test('CREATE TABLE declares columns, and passes over how to store them', async () => {
  const run = await connect({ write: ['app__logs'] });
  expect(await run('CREATE DATABASE IF NOT EXISTS app ENGINE = Atomic')).toBe('');
  const create = `CREATE TABLE IF NOT EXISTS app.logs ON CLUSTER main (
    Time DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)), index1 String, index BIGINT NOT NULL, _PID String DEFAULT '',
    level LowCardinality(Nullable(String)) COMMENT 'a, b', price Decimal(9, 2), due Date, ids Array(UInt8),
    labels Map(String, String), spans Array(Tuple(a Int8, b String)), grid Array(Array(Int8)), usage.in Float32,
    INDEX by_level level TYPE set(10) GRANULARITY 1, PRIMARY KEY (level),
  ) ENGINE = MergeTree() PARTITION BY toDate(Time) ORDER BY level SETTINGS a = 1, b = 2;`;
  expect(await run(create)).toBe('');
  expect(await typesOf('app__logs')).toEqual({
    index: 'integer',
    file_PID: 'text',
    level: 'text',
    price: 'number',
    due: 'time',
    ids: 'integer[]',
    labels: 'text',
    spans: 'text',
    grid: 'text',
    'usage.in': 'number',
  });
  expect(await run('EXISTS TABLE app.logs')).toBe('1\n');
  expect(await run('DESCRIBE TABLE app.logs')).toMatch(/file_PID\tString.*level\tNullable\(String\)/s);
  expect(await run("INSERT INTO app.logs (Time, labels) VALUES ('2026-03-10 11:00:00', {'a': 'b'})")).toBe(
    '',
  );
  expect(await rowsOf(shared.store, 'SELECT timestamp, labels FROM app__logs')).toEqual([
    ['2026-03-10 11:00:00', '{"a":"b"}'],
  ]);
  expect(await run('INSERT INTO app.logs (level) FORMAT RowBinary \x01')).toBe('');
  expect(await run("INSERT INTO app.logs (price) VALUES ('free')")).toContain('expected a number');
});

test.each([
  ['CREATE TABLE t (a Int8) ENGINE = ReplacingMergeTree ORDER BY a', 'rows are kept as in MergeTree'],
  ['CREATE TABLE t (a Int8) ORDER BY a ENGINE = ReplacingMergeTree', 'right after the columns'],
  ['CREATE TABLE t (a Int8 DEFAULT 5)', 'DEFAULT is not supported'],
  ['CREATE TABLE t (a DateTime DEFAULT now())', 'DEFAULT is not supported'],
  ['CREATE TABLE t (a Int8, b Int8 MATERIALIZED a)', 'MATERIALIZED is not supported'],
  ['CREATE TABLE t (a Date) ORDER BY a TTL a + INTERVAL 1 DAY', 'retention'],
  ['CREATE TABLE t (a Int8, CONSTRAINT c CHECK a > 0)', 'only types are checked'],
  ['CREATE TABLE t (a Int8) ENGINE = Memory AS SELECT 1', 'AS is not supported'],
  ['CREATE TABLE t AS logs', 'AS is not supported'],
  ['CREATE TABLE t (a Point)', 'UNKNOWN_TYPE'],
  ['CREATE TABLE t (a Decimal(9', 'Expected ")"'],
  ['CREATE TABLE t (blobs String)', 'built-in name'],
  ['CREATE TABLE t (a Int8); DROP TABLE logs', 'the end of the statement'],
  ['CREATE TABLE system.t (a Int8)', 'can only be read'],
  ['CREATE TABLE _audit (a Int8)', 'BAD_ARGUMENTS'],
  ['CREATE OR REPLACE TABLE t (a Int8)', 'READONLY'],
  ['ALTER TABLE t ADD COLUMN a Int8', 'UNKNOWN_TABLE'],
  ['ALTER TABLE t DROP COLUMN a', 'READONLY'],
])('%s is refused', async (sql, words) => {
  expect(await (await connect())(sql)).toContain(words);
  expect(await shared.store.namespace('t')).toBeUndefined();
});

test('it is a write: not by GET, under readonly, out of scope, or past the limits', async () => {
  const create = (name) => `CREATE TABLE ${name} (timestamp DateTime DEFAULT now(), a Int8)`;
  const run = await connect({ read: ['*'], write: ['few*'], limits: { namespacesMax: 2 } });
  expect(await (await shared.send('GET', `/?query=${create('few')}`)).text()).toContain('READONLY');
  expect(await run(create('few'), 'readonly=1')).toContain('ACCESS_DENIED');
  expect(await run(create('other'))).toContain('ACCESS_DENIED');
  expect([await run(create('few1')), await run('INSERT INTO few2 (a) VALUES (1)')]).toEqual(['', '']);
  expect(await run(create('few3'))).toContain('may create 2 namespaces');
  lower({ 'definition-statement DEFINITION_LENGTH_MAX': 30 });
  expect(await run(create('few1'))).toContain('may have 30 characters');
});

test('a token for one index1 adds no column', async () => {
  await shared.store.configure('customers', { columns: { a: 'integer' } });
  const run = await connect({ write: ['customers*'], index: 'acme' });
  expect(await run('CREATE TABLE customers (a Int8)')).toBe('');
  for (const sql of ['ALTER TABLE customers ADD COLUMN b Int8', 'CREATE TABLE customers2 (b Int8)'])
    expect(await run(sql)).toContain('may not add columns');
});

test('a writer changes no column, and does not make a namespace that exists skip keys', async () => {
  await shared.store.write('loose', [{ a: 1 }], { columns: 'auto' });
  const run = await connect({ write: ['loose'] });
  expect(await run('CREATE TABLE loose (a Bool, b Int8, ts DateTime)')).toBe('');
  expect(await run('INSERT INTO loose FORMAT JSONEachRow {"a":2,"b":"n/a","c":3}', SKIPS)).toBe('');
  expect(await typesOf('loose')).toEqual({
    a: 'number',
    b: 'integer',
    ts: 'time',
    b__text: 'text',
    c: 'number',
  });
});

test('a writer cannot keep rows from a meter', async () => {
  const meter = { namespace: 'billed*', aggregation: 'sum', value: 'usage.tokens' };
  await shared.store.setMeter('tokens', meter);
  const run = await connect({ write: ['billed'] });
  const insert = 'INSERT INTO billed FORMAT JSONEachRow {"index1":"acme","usage":{"tokens":5}}';
  // Declared, `usage` would take the object whole, and the INSERT would skip what no column takes.
  expect([await run('CREATE TABLE billed (usage String)'), await run(insert, SKIPS)]).toEqual(['', '']);
  await shared.store.renameColumn('billed', 'usage.tokens', { name: 'units' });
  // A column of the old name would take the rows from the renamed one.
  expect([await run('ALTER TABLE billed ADD COLUMN usage.tokens Int8'), await run(insert)]).toEqual(['', '']);
  expect(await rowsOf(shared.store, 'SELECT sum(units) FROM billed')).toEqual([[10]]);
});
