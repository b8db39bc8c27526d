import { expect, test } from 'vitest';
import { keepStatesOfFewRows, settleFills } from '../../support/reuse.js';
import { countOf, DAY, failureOf, NOW, openStore, rowsOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

async function filledStore() {
  const store = await openStore(undefined, { settings: { ownPartBytesMin: 0, packBytesMax: 0 } });
  const rows = ['web', 'app'].flatMap((namespace) =>
    [3, 4, 5].map((age) => ({
      namespace,
      timestamp: NOW - age * DAY,
      index1: age === 3 ? 'ada' : "o'b",
      path: `/${namespace}`,
      bytes: age,
    })),
  );
  await store.write(rows, { columns: 'auto' });
  await store.compact();
  return store;
}
const tokenOf = async (store, request) => store.withToken((await store.createToken(request)).token);
const messageOf = async (promise) => (await failureOf(promise)).message;

test('a view answers and prunes as its text would', async () => {
  const store = await filledStore();
  await store.apply({
    views: {
      large: { sql: 'SELECT * FROM hits WHERE bytes > 3' },
      hits: { sql: 'SELECT namespace, timestamp, path, bytes FROM _all;' },
    },
  });
  const sql =
    "SELECT sum(bytes) AS bytes FROM large WHERE namespace = 'web' AND timestamp >= '2026-03-06 00:00:00'";
  expect(await rowsOf(store, sql)).toEqual([[4]]);
  const { body, partsRead } = await store.stream(`${sql} LIMIT 1`);
  body.destroy();
  expect(partsRead).toBe(2);
  expect((await rowsOf(store, 'DESCRIBE large')).map(([name]) => name)).toEqual([
    'namespace',
    'timestamp',
    'path',
    'bytes',
  ]);

  // The statement's own names hide a view, and do not reach into one.
  await store.setView('ofWeb', { sql: 'SELECT sum(bytes) AS total FROM web' });
  expect(
    await rowsOf(store, 'WITH web AS (SELECT 1 AS bytes), 100 AS bytes SELECT ofWeb.total FROM ofWeb'),
  ).toEqual([[12]]);
  expect(await rowsOf(store, 'WITH ofWeb AS (SELECT 7 AS total) SELECT total FROM ofWeb')).toEqual([[7]]);

  await store.setView('hits', { sql: 'SELECT namespace, timestamp, path, 10 * bytes AS bytes FROM _all' });
  expect(await rowsOf(store, sql)).toEqual([[70]]);
  await store.deleteView('hits');
  expect(await messageOf(rowsOf(store, 'SELECT *\nFROM large'))).toMatch(
    /^Line 2, column 6: Unknown namespace "hits"/,
  );
});

test('parameters come from its arguments, or else from the statement', async () => {
  const store = await filledStore();
  const sql =
    'SELECT sum(bytes) FROM web WHERE index1 = {who:String} AND bytes IN {sizes:Array(UInt8)} AND timestamp > {from:DateTime}';
  expect((await store.setView('usage', { sql })).parameters).toEqual({
    who: 'String',
    sizes: 'Array(UInt8)',
    from: 'DateTime',
  });
  await store.setView('sized', {
    sql: "SELECT * FROM usage(who = {who:String}, sizes = [{size:UInt8}], from = '2026-01-01')",
  });
  const select = (from, params) => rowsOf(store, `SELECT * FROM ${from}`, params);
  expect(await select("usage(who = 'o''b', sizes = [4, 5], from = now() - INTERVAL 100 HOUR)")).toEqual([
    [4],
  ]);
  expect(
    await select('usage(who = {name:String})', { name: "o'b", sizes: [4, 5], from: new Date(0) }),
  ).toEqual([[9]]);
  expect(await select('sized(size = 3)', { who: 'ada' })).toEqual([[3]]);
  for (const [from, message] of [
    ['sized(size = 3)', 'In the view "sized": Parameter "who" has no value.'],
    ["sized(who = '', size = 300)", 'Parameter "size" must be of type UInt8'],
    ['sized(sise = 3)', 'It has no parameter "sise". Did you mean "size"?'],
    ['sized(size = bytes)', 'must be a constant'],
    ['sized(size = 1, size = 2)', 'is given twice'],
    ['web(size = 3)', 'there is no view "web"'],
    ['_all(size = 3)', 'Table functions are not allowed'],
  ])
    expect(await messageOf(select(from))).toContain(message);
});

test('a view reads with the rights of whoever queries it', async () => {
  const store = await filledStore();
  await store.apply({ views: { all: { sql: 'SELECT * FROM _all' }, secret: { sql: 'SELECT * FROM app' } } });
  const team = await tokenOf(store, { manage: ['web*'] });
  await team.setView('teams', { sql: 'SELECT * FROM _all' });
  const customer = await tokenOf(store, { read: ['web'], index: 'ada' });
  const rival = await tokenOf(store, { manage: ['app*'] });
  const counts = (name) =>
    Promise.all([store, team, customer].map((session) => countOf(session, `"${name}"`)));
  expect([await counts('all'), await counts('teams')]).toEqual([
    [6, 3, 1],
    [6, 3, 1],
  ]);
  expect((await customer.views()).map(({ name }) => name)).toEqual(['all', 'teams']);
  for (const [session, name] of [
    [team, 'secret'],
    [rival, 'teams'],
    [rival, 'absent'],
  ]) {
    expect(await messageOf(countOf(session, name))).toBe(`This token may not read the namespace "${name}".`);
    expect(await messageOf(session.view(name))).toBe(`There is no view "${name}".`);
    expect(await messageOf(session.deleteView(name))).toBe(`There is no view "${name}".`);
  }
  for (const [name, sql] of [
    ['all', 'SELECT 1'],
    ['spy', 'SELECT * FROM app'],
    ['spy', 'SELECT * FROM app WHERE {a:Bool}'],
  ])
    expect((await failureOf(team.setView(name, { sql }))).type).toBe('forbidden');

  // A team can neither hide another's namespace nor keep a name from it.
  for (const name of ['app', 'app2']) await team.setView(name, { sql: 'SELECT * FROM web LIMIT 1' });
  await rival.write('app2', [{}, {}]);
  expect([await countOf(rival, 'app'), await countOf(store, 'app'), await countOf(store, 'app2')]).toEqual([
    3, 3, 2,
  ]);
  expect(await messageOf(store.write('all', [{}]))).toContain('is a view');
});

test('a rename carries views along, and a drop waits for them', async () => {
  const store = await filledStore();
  await store.apply({
    views: {
      whole: { sql: 'SELECT * FROM web' },
      paths: { sql: 'SELECT DISTINCT path FROM whole WHERE bytes > {least:UInt8}' },
      outer: { sql: 'SELECT path FROM paths(least = 1)' },
    },
    alerts: { seen: { kind: 'sql', sql: 'SELECT path FROM "outer"' } },
  });
  expect(await store.renameColumn('web', 'path', { name: 'url' })).toMatchObject({
    views: ['paths'],
    alerts: [],
  });
  expect((await store.view('paths')).sql).toBe(
    'SELECT DISTINCT url AS path FROM whole WHERE bytes > {least:UInt8}',
  );
  expect((await store.checkAlerts()).map(({ summary }) => summary)).toEqual(['path = /web']);
  expect(await messageOf(store.dropColumn('web', 'bytes'))).toContain('The view "paths" reads "bytes"');
});

test('a view that cannot work is refused', async () => {
  const store = await filledStore();
  await store.apply({ views: { a: { sql: 'SELECT 1 AS n' }, b: { sql: 'SELECT * FROM a' } } });
  lower({ 'inline-views VIEW_DEPTH_MAX': 2, 'view-definition VIEWS_MAX': 3 });
  for (const [name, sql, message] of [
    ['web', 'SELECT 1', 'is a namespace'],
    ['_v', 'SELECT 1', 'as for a namespace'],
    ['v', 'SHOW TABLES', 'expected a SELECT'],
    ['v', 'SELECT pth FROM web', 'Did you mean "path"?'],
    ['v', 'SELECT pth FROM web LIMIT {n:UInt8}', 'Did you mean "path"?'],
    ['v', 'SELECT sum(path) FROM web', 'Illegal type'],
    ['v', 'SELECT * FROM {t:Identifier}', 'cannot be an Identifier'],
    ['v', 'SELECT {n:UInt8}, {n:String}', 'has two types'],
    ['v', 'SELECT * FROM v', 'cannot read itself'],
    ['a', 'SELECT * FROM b', 'only 2 deep'],
    // Crosses 'view-definition VIEW_LENGTH_MAX'.
    ['v', `SELECT 1${' '.repeat(65_536)}`, '"sql"'],
  ])
    expect(await messageOf(store.setView(name, { sql }))).toContain(message);
  await store.setView('c', { sql: 'SELECT 1' });
  expect(await messageOf(store.setView('d', { sql: 'SELECT 1' }))).toBe('A store may have 3 views.');
});

test('a statement that is planned on a thread reads views too', async () => {
  const store = await filledStore();
  await store.setView('hits', { sql: 'SELECT bytes FROM web' });
  lower({ 'planning MAIN_THREAD_STEPS_MAX': 0 });
  expect(await rowsOf(store, 'SELECT sum(bytes) FROM hits')).toEqual([[12]]);
  expect(await rowsOf(store, 'EXISTS hits')).toEqual([[1]]);
  expect((await rowsOf(store, 'SHOW TABLES')).flat()).toEqual(['app', 'hits', 'web']);
});

test('a repeated statement follows its view, and one may be recursive', async () => {
  keepStatesOfFewRows();
  const store = await filledStore();
  const recursive =
    'WITH RECURSIVE r AS (SELECT bytes FROM web UNION ALL SELECT bytes - 2 FROM r WHERE bytes > 4) SELECT * FROM r';
  for (const [sql, sum] of [
    ['SELECT bytes FROM web', 12],
    ['SELECT bytes FROM web WHERE bytes > 3', 9],
    ['SELECT bytes FROM _all ORDER BY timestamp DESC LIMIT 2', 6],
    [recursive, 15],
  ]) {
    await store.setView('hits', { sql });
    for (let run = 0; run < 3; run++) {
      expect(await rowsOf(store, 'SELECT sum(default.hits.bytes) FROM default.hits')).toEqual([[sum]]);
      await settleFills(store);
    }
  }
  const around =
    'WITH RECURSIVE r AS (SELECT max(bytes) AS n FROM hits UNION ALL SELECT n - 1 FROM r WHERE n > 4) SELECT sum(n) FROM r';
  expect(await rowsOf(store, around)).toEqual([[9]]);
});

test('the system tables list the views that a token may query, with the columns that it would get now', async () => {
  const store = await filledStore();
  await store.apply({
    views: {
      all: { sql: 'SELECT * EXCEPT (timestamp) FROM _all', description: 'Everything' },
      broken: { sql: 'SELECT * FROM gone' },
      gone: { sql: 'SELECT 1' },
      large: { sql: 'SELECT path FROM web WHERE bytes > {least:UInt8}' },
      meta: { sql: 'SELECT name FROM system.columns' },
      secret: { sql: 'SELECT path FROM app' },
    },
  });
  await store.deleteView('gone');
  await store.write(
    [
      { namespace: 'app', hidden: 1 },
      { namespace: 'web', later: true },
    ],
    { columns: 'auto' },
  );
  const reader = await tokenOf(store, { read: ['web'], limits: { queriesAtOnce: 1 } });
  const list = async (sql) => (await rowsOf(reader, sql)).map((row) => row.join(' '));
  expect(await list('SHOW TABLES')).toEqual(['all', 'large', 'meta', 'web']);
  expect(await list("SHOW TABLES LIKE 'l%'")).toEqual(['large']);
  expect(await list("SELECT engine, comment, total_rows FROM system.tables WHERE name = 'all'")).toEqual([
    'View Everything ',
  ]);
  expect(await list("SELECT table_type FROM information_schema.tables WHERE table_name > 'm'")).toEqual([
    'VIEW',
    'BASE TABLE',
  ]);
  expect(await list("SELECT view_definition FROM information_schema.views WHERE table_name >= 'm'")).toEqual([
    'SELECT name FROM system.columns',
  ]);
  expect(await list('SHOW CREATE TABLE meta')).toEqual([
    'CREATE VIEW default.meta\nAS SELECT name FROM system.columns',
  ]);
  expect(await list('EXISTS TABLE large')).toEqual(['1']);
  for (const sql of ['EXISTS secret', 'SHOW CREATE TABLE secret', 'SHOW COLUMNS FROM secret'])
    expect((await failureOf(list(sql))).type).toBe('forbidden');

  const described = (await rowsOf(reader, 'DESCRIBE "all"')).map(([name, type]) => `${name} ${type}`);
  expect([described.includes('later Nullable(Bool)'), /hidden/.test(described)]).toEqual([true, false]);
  expect(await list("SELECT name, type FROM system.columns WHERE table = 'all'")).toEqual(described);
  expect(
    await list("SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'all'"),
  ).toEqual(described);
  expect(await rowsOf(reader, `SHOW COLUMNS FROM "all" LIKE 'later'`)).toEqual(
    await rowsOf(reader, "SHOW COLUMNS FROM web LIKE 'later'"),
  );
  expect((await rowsOf(store, 'SELECT DISTINCT table FROM system.columns ORDER BY 1')).flat()).toEqual([
    'all',
    'app',
    'meta',
    'secret',
    'web',
  ]);
  lower({ 'view-columns DESCRIBED_VIEWS_MAX': 1 });
  expect(await messageOf(list('SELECT name FROM meta'))).toContain('lists up to 1 view.');
});

test("a team's views cannot slow or overfill another's list of all columns", async () => {
  const store = await filledStore();
  const team = await tokenOf(store, { manage: ['web*'] });
  await store.setView('shared', { sql: 'SELECT 1 AS one' });
  for (const name of ['web_one', 'web_two']) await team.setView(name, { sql: 'SELECT path FROM web' });
  const tablesFor = async (reader, where = '1') =>
    (await rowsOf(reader, `SELECT DISTINCT table FROM system.columns WHERE ${where} ORDER BY 1`)).flat();
  for (const reader of [team, await tokenOf(store, { read: ['web'] })])
    expect(await tablesFor(reader)).toEqual(['shared', 'web', 'web_one', 'web_two']);
  lower({ 'view-columns DESCRIBED_VIEWS_MAX': 1 });
  for (const reader of [store, await tokenOf(store, { read: ['*'] })]) {
    expect(await tablesFor(reader)).toEqual(['app', 'shared', 'web']);
    expect(await tablesFor(reader, "table != 'app'")).toEqual(['shared', 'web']);
    expect(await tablesFor(reader, "startsWith(table, 'web_t')")).toEqual(['web_two']);
  }
});

test('the names of a query around a view do not reach into it', async () => {
  const store = await filledStore();
  const sql = 'WITH a AS (SELECT bytes FROM web), b AS (SELECT max(bytes) AS most FROM a) SELECT most FROM b';
  await store.setView('largest', { sql });
  for (const around of [
    'WITH 1 AS bytes',
    'WITH c AS (SELECT 1 AS bytes), web AS (SELECT * FROM c)',
    'WITH x -> 0 AS max',
  ])
    expect([around, await rowsOf(store, `${around} SELECT most FROM largest`)]).toEqual([around, [[5]]]);
});
