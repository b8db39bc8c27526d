import { beforeAll, expect, test } from 'vitest';
import { bearer, sharedServer } from '../../support/http.js';

const shared = sharedServer();

/** The answer on one line. */
async function run(database, sql, headers) {
  const response = await shared.send('POST', `/?database=${database}`, sql, headers);
  return (await response.text()).trim().replace(/\s+/g, ' ');
}

beforeAll(async () => {
  for (const [database, table, line] of [
    ['prod', 'logs', 'p1'],
    ['test', 'prod.logs', 'p2'],
    ['default', 'test.logs', 't1'],
    ['prod', 'default.logs', 'd1'],
  ])
    expect(await run(database, `INSERT INTO ${table} (line) VALUES ('${line}')`)).toBe('');
  await shared.store.setView('prod__plain', { sql: 'SELECT line FROM logs' });
});

test('tables of one name in two databases are two namespaces', async () => {
  expect(await run('default', 'SELECT namespace, line FROM _all ORDER BY ALL')).toBe(
    'logs d1 prod__logs p1 prod__logs p2 test__logs t1',
  );
  expect(await run('', 'SELECT line FROM logs', { 'x-clickhouse-database': 'test' })).toBe('t1');
});

test.each([
  ['prod', 'SELECT logs.line FROM logs ORDER BY 1', 'p1 p2'],
  ['test', 'SELECT logs.line FROM logs ORDER BY 1', 't1'],
  ['test', 'SELECT prod.logs.line FROM prod.logs ORDER BY 1', 'p1 p2'],
  ['test', 'SELECT line FROM default.logs', 'd1'],
  ['test', "WITH logs AS (SELECT 'mine' AS line) SELECT line FROM logs, numbers(1) AS n", 'mine'],
  ['prod', 'SELECT line FROM plain', 'd1'],
  ['prod', `SELECT line FROM logs AS l SETTINGS additional_table_filters={'logs': 'line = ''p2'''}`, 'p2'],
  [
    'test',
    `SELECT line FROM prod.logs SETTINGS additional_table_filters={'prod.logs': 'line < ''p2'''}`,
    'p1',
  ],
  ['prod', 'EXISTS logs', '1'],
  ['other', 'EXISTS logs', '0'],
  ['prod', 'SHOW TABLES', 'logs plain'],
  ['prod', 'SHOW TABLES FROM test', 'logs'],
  ['prod', 'SHOW TABLES FROM default', 'logs prod__logs prod__plain test__logs'],
  ['test', 'SELECT name, total_rows FROM system.tables WHERE database = currentDatabase()', 'logs 1'],
  ['test', 'SELECT name FROM system.databases', 'default information_schema system test'],
  [
    'prod',
    "SELECT table_schema, table_name FROM information_schema.columns WHERE table_name = 'plain'",
    'prod plain',
  ],
  ['prod', 'USE prod', ''],
])('in %s, %s gives "%s"', async (database, sql, expected) => {
  expect(await run(database, sql)).toBe(expected);
});

test.each([
  ['prod', 'USE test', 'cannot change the database'],
  ['prod', "INSERT INTO _all (namespace) VALUES ('logs')", 'has no table "_all"'],
  ['a__b', 'SELECT 1', 'UNKNOWN_DATABASE'],
  ['default', "INSERT INTO a_.logs (line) VALUES ('x')", 'UNKNOWN_DATABASE'],
  ['system', 'SELECT 1', 'can only be read'],
])('in %s, %s is refused', async (database, sql, words) => {
  expect(await run(database, sql)).toContain(words);
});

test("a token's patterns name the namespaces of a database", async () => {
  const { token } = await shared.store.createToken({ read: ['test__*', 'logs'], write: ['logs'] });
  const as = bearer(token);
  expect([await run('test', 'SHOW TABLES', as), await run('prod', 'SHOW TABLES', as)]).toEqual([
    'logs',
    'plain',
  ]);
  for (const sql of ['SELECT line FROM logs', "INSERT INTO logs (line) VALUES ('x')"])
    expect(await run('prod', sql, as)).toMatch(/may not \w+ the namespace "prod__logs"/);
});
