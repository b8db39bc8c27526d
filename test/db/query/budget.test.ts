import { setMaxListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { parseAndCheck } from '../../../src/db/query/parsed-statement.js';
import { Budget, PLANNING_STEPS_MAX } from '../../../src/db/sql/budget.js';
import { DEFAULT_SETTINGS } from '../../../src/storage/settings.js';
import { eventually } from '../../support/processes.js';
import {
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  resultText,
  rowsOf,
  sharedStore,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { stepsOf, tickingHost } from '../../support/turns.js';

const list = (length, itemAt) => Array.from({ length }, (_, at) => itemAt(at));
const holder = async (store, request) => store.withToken((await store.createToken(request)).token);
const DOUBLING = `WITH 1 AS a0, ${list(20, (at) => `a${at} OR a${at} AS a${at + 1}`)}`;
const RUNAWAY = `${DOUBLING} SELECT 1 FROM ${list(250, (at) => `a t${at}`)} WHERE a20`;

const shared = sharedStore(async (store) => {
  await store.configure('a', { columns: { who: 'index1' } });
  const rows = list(30, (at) => ({ index1: `c${at % 10}`, timestamp: NOW - at * DAY, double1: at }));
  for (const name of ['a', 'b']) await store.write(name, rows);
  await store.flush();
  await store.write('a', [{ index1: 'c1', double1: 100 }]);
});

describe('a statement has one budget', () => {
  test.each([
    ['aliases that double, over many tables', RUNAWAY],
    ['stars over many tables', `SELECT ${list(3000, () => '*')} FROM ${list(256, (at) => `a t${at}`)}`],
    [
      'a long text that BETWEEN doubles',
      `SELECT ${'('.repeat(12)}'${'x'.repeat(30_000)}'${' BETWEEN 1 AND 2)'.repeat(12)}`,
    ],
  ])('%s are refused', async (_, sql) => {
    expect(await failureOf((await holder(shared.store, { read: ['a'] })).query(sql))).toMatchObject({
      type: 'too-large',
      message: expect.stringContaining('over 10,000,000 steps'),
    });
  });

  test('parameters draw on it each time that they are used', () => {
    const stepsFor = (uses) => {
      const budget = new Budget(1e9);
      const sql = `SELECT ${list(uses, () => '{p:Array(UInt8)}')}`;
      parseAndCheck({ sql, params: { p: list(1000, () => 1) }, dialect: 'native' }, budget);
      return 1e9 - budget.stepsLeft;
    };
    expect(stepsFor(10)).toBeGreaterThan(9 * stepsFor(1));
  });

  test('the files and rows that its tables list draw on it too', async () => {
    lower({ 'budget PLANNING_STEPS_MAX': 20_000 });
    const functions = (tables) =>
      list(tables, () => 'SELECT count() FROM system.functions').join(' UNION ALL ');
    expect(await rowsOf(shared.store, functions(2))).toHaveLength(2);
    expect((await failureOf(shared.store.query(functions(30)))).type).toBe('too-large');
  });

  test('a full head fits in it, also when a full disk puts its rows into the statement', async () => {
    const scale = 1000;
    const write = (path, ...rest) =>
      path.endsWith('.blocks')
        ? Promise.reject(Object.assign(new Error('No space left'), { code: 'ENOSPC' }))
        : systemHost.disk.write(path, ...rest);
    const store = await openStore(undefined, { host: hostAt(NOW, { write }) });
    const rows = Math.ceil(DEFAULT_SETTINGS.headBytesMax / scale / 1000);
    await store.write(
      'a',
      list(rows, () => ({ blob1: 'x'.repeat(1000) })),
    );
    lower({ 'budget PLANNING_STEPS_MAX': PLANNING_STEPS_MAX / scale });
    expect(await rowsOf(store, 'SELECT sum(length(blob1)) FROM a')).toEqual([[`${1000 * rows}`]]);
  });

  test('what other tenants hold does not draw on it', async () => {
    const store = await openStore();
    await store.write([...list(3000, (at) => ({ namespace: `n${at}` })), { namespace: 'n-own' }]);
    const tenant = await holder(store, { read: ['n*-own'] });
    lower({ 'budget PLANNING_STEPS_MAX': 1000 });
    expect(await rowsOf(tenant, 'SELECT namespace FROM _all')).toEqual([['n-own']]);
    expect((await failureOf(store.query('SELECT namespace FROM _all'))).type).toBe('too-large');
  });
});

describe('planning counts against its tenant', () => {
  test("it ends with the token's time", async () => {
    const tenant = await holder(shared.store, { read: ['a'], limits: { queryMsMax: 20 } });
    expect((await failureOf(tenant.query(RUNAWAY))).type).toBe('query-timeout');
  });

  test("a flood of long plans holds up neither another tenant's small statement nor its large one", async () => {
    const { store } = shared;
    const loud = await holder(store, { read: ['a'] });
    const quiet = await holder(store, { read: ['b'] });
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const flood = list(200, () => failureOf(loud.query(RUNAWAY, { signal: controller.signal })));
    expect(await rowsOf(quiet, 'SELECT count() FROM b')).toEqual([['30']]);
    const large = `SELECT count() FROM b WHERE index1 IN (${list(10_000, (at) => `'c${at}'`)})`;
    expect(await rowsOf(quiet, large)).toEqual([['30']]);
    expect((await loud.queries()).length).toBeGreaterThan(150);
    controller.abort();
    await Promise.all(flood);
    await eventually(async () => (await store.queries()).length === 0);
  });
});

describe('a planning thread', () => {
  const outcomeOf = (session, sql) =>
    resultText(session, sql, { params: { who: 'c2' } }).catch(({ type, message }) => `${type}: ${message}`);

  test.each([[{ admin: true }], [{ read: ['a'] }], [{ read: ['*'], index: 'c1' }]])(
    'answers %j just as the main thread does',
    async (scope) => {
      const session = await holder(shared.store, scope);
      const statements = [
        'SELECT * FROM a ORDER BY double1 LIMIT 3',
        'SELECT namespace, sum(double1) FROM _all WHERE timestamp >= toStartOfWeek(now(), 1) GROUP BY 1 ORDER BY 1',
        'SELECT count() FROM a WHERE who = {who:String} FORMAT CSV',
        "EXPLAIN SELECT 1 FROM _all WHERE namespace = lower('A') AND index1 < 'c3'",
        "SELECT name, total_rows FROM system.tables WHERE name = 'a'",
        'SELECT count() FROM b',
        'SELECT _seq > 0 FROM a LIMIT 1',
        'SELECT count() > 0 FROM _audit',
        'SELECT woh FROM a',
        'SELECT 1 FORM a',
        'SHOW TABLES',
        'DESCRIBE _all',
        'DESCRIBE (SELECT who FROM a)',
      ];
      const answers = async () => Promise.all(statements.map((sql) => outcomeOf(session, sql)));
      const expected = await answers();
      lower({ 'planning MAIN_THREAD_STEPS_MAX': 0 });
      expect(await answers()).toEqual(expected);
    },
  );

  test('knows the namespaces as they are in the snapshot of each query', async () => {
    lower({ 'planning MAIN_THREAD_STEPS_MAX': 0, 'namespace-thread CHANGES_PER_MESSAGE': 2 });
    const store = await openStore();
    await store.write(list(5, (at) => ({ namespace: `n${at}`, blob1: 'old' })));
    expect(await rowsOf(store, 'SELECT count() FROM _all')).toEqual([['5']]);
    await store.deleteNamespace('n1');
    await store.deleteNamespace('n2');
    await store.write('n2', [{ word: 'new' }], { columns: 'auto' });
    expect(await rowsOf(store, 'SELECT word FROM n2')).toEqual([['new']]);
    expect(await rowsOf(store, 'SELECT count() FROM _all')).toEqual([['4']]);
  });

  test('that runs out of memory fails its statement alone, and starts again', async () => {
    lower({ 'planning MAIN_THREAD_STEPS_MAX': 0, 'namespace-thread HEAP_MIB_MAX': 32 });
    const store = await openStore();
    await store.write('a', [{}]);
    const large = `SELECT [${list(190_000, () => 'a.b')}] FROM a`;
    expect(await failureOf(store.query(large))).toMatchObject({
      type: 'unavailable',
      cause: { code: 'ERR_WORKER_OUT_OF_MEMORY' },
    });
    expect(await rowsOf(store, 'SELECT count() FROM a')).toEqual([['1']]);
  });

  test('sees erasures and renamed columns as soon as the main thread does', async () => {
    lower({ 'planning MAIN_THREAD_STEPS_MAX': 0 });
    const store = await openStore();
    await store.configure('a', { columns: { word: 'blob3' } });
    await store.write('a', [{ index1: 'gone' }, { index1: 'kept', blob1: 'first', blob2: 'second' }]);
    expect(await rowsOf(store, 'SELECT word FROM a ORDER BY word')).toEqual([[''], ['']]);
    await store.erase('a', { index: 'gone', reason: 'asked' });
    await store.configure('a', { columns: { renamed: 'blob1', word: 'blob2' } });
    expect(await rowsOf(store, 'SELECT renamed, word FROM _all')).toEqual([['first', 'second']]);
  });

  test('takes a 20,000-term OR, and a list with more values than bounds keep apart', async () => {
    const tenant = await holder(shared.store, { read: ['a', 'b'] });
    const terms = list(20_000, (at) => `index1 = 'c${at + 2}'`).join(' OR ');
    expect((await tenant.query(`EXPLAIN SELECT 1 FROM a WHERE ${terms}`)).data[0].index1).toContain(
      '9,992 more',
    );
    const values = list(30_000, (at) => `c${at + 2}`);
    const sql = 'SELECT count() FROM b WHERE index1 IN {values:Array(String)}';
    expect(await rowsOf(tenant, sql, { values })).toEqual([['24']]);
  });
});

test('what grows with the namespaces is done in slices', async () => {
  const host = tickingHost();
  const store = await openStore(undefined, { host });
  await store.write(list(5000, (at) => ({ namespace: `n${at}`, timestamp: NOW - 3 * DAY })));
  await store.flush();
  const tenant = await holder(store, { read: ['n*'] });
  const requests = {
    all: () => tenant.query('SELECT uniqExact(namespace) FROM _all'),
    tables: () => tenant.query('SELECT count() FROM system.tables'),
    namespaces: () => tenant.namespaces(),
    stats: () => tenant.stats(),
    storage: () => store.storage(),
    sweep: () => store.previewSweep({ defaultRetention: '1d' }),
    apply: () => store.apply({ namespaces: { '*': { weight: 2 } } }, { dryRun: true }),
  };
  for (const [name, request] of Object.entries(requests)) {
    const { steps, mostInATurn } = await stepsOf(host, request);
    expect([name, steps > 5000, mostInATurn < 2500]).toEqual([name, true, true]);
  }
});
