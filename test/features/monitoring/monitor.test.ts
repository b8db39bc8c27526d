import { spawnSync } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { normalizeSql } from '../../../src/db/sql/normalize.js';
import { restore } from '../../../src/index.js';
import { canRun } from '../../support/outside.js';
import { cli, eventually, serve } from '../../support/processes.js';
import {
  countOf,
  DAY,
  ENDLESS_QUERY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  repeated,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';

/** Queries are logged, and nothing is sampled while the test runs. */
const LOGGING = { monitorIntervalMs: 3_600_000 };

async function rowOf(store, queryId) {
  return (
    await store.query('SELECT * FROM _queries WHERE query_id = {id:String}', { params: { id: queryId } })
  ).data[0];
}

async function run(store, sql) {
  const { queryId, body } = await store.stream(sql);
  return { bytes: (await text(body)).length, row: await rowOf(store, queryId) };
}

describe('_queries', () => {
  test('has each query at once, with what it read, and steps that add up to its duration', async () => {
    const store = await openStore(tempDirectory(), { settings: LOGGING });
    await store.write(['a', 'b', 'c'].map((namespace) => ({ namespace })));
    await store.compact();
    await store.write('a', [{}, {}]);
    const { row, bytes } = await run(
      store,
      "select count() from _all /* secret */ where namespace IN ('a', 'b')",
    );
    expect(row).toMatchObject({
      namespaces: 'a,b',
      sql: 'select count() from _all where namespace IN (?)',
      outcome: 'ok',
      parts_read: 2,
      parts_stored: 3,
      head_rows: 2,
      result_bytes: bytes,
      timestamp: '2026-03-10 12:00:00',
    });
    const steps = Object.entries(row).filter(([name]) => /_ms$/.test(name) && !/cpu|duration/.test(name));
    expect(steps.reduce((sum, [, ms]) => sum + ms, 0)).toBeCloseTo(row.duration_ms, 1);
    for (const name of ['parse_ms', 'plan_ms', 'engine_ms', 'engine_cpu_ms', 'disk_wait_ms'])
      expect(row[name], name).toBeGreaterThan(0);
  });

  test('shows waiting apart from work', async () => {
    const store = await openStore(tempDirectory(), { settings: { ...LOGGING, queriesAtOnce: 1 } });
    const slow = await store.stream(`SELECT r0, r1, r2 FROM (SELECT 1) ${repeated(3)} FORMAT CSV`);
    const queued = store.stream('SELECT 1');
    await sleep(1000);
    await text(slow.body);
    const first = await rowOf(store, slow.queryId);
    const second = await rowOf(store, (await queued).queryId);
    expect(first.client_wait_ms).toBeGreaterThan(900);
    expect(first.engine_ms).toBeLessThan(first.duration_ms - 900);
    expect(second.queue_wait_ms).toBeGreaterThan(900);
    expect(second.engine_ms + second.plan_ms).toBeLessThan(second.duration_ms - 900);
  });

  test('has failures by their type, and keeps the last rows through a close', async () => {
    const directory = tempDirectory();
    const first = await openStore(directory, { settings: LOGGING });
    await failureOf(first.query("SELECT 'unended"));
    await failureOf(first.query('SELECT 1 FROM nowhere'));
    await failureOf(first.query(ENDLESS_QUERY, { signal: AbortSignal.timeout(100) }));
    expect((await first.metrics()).counters.queriesFailed).toBe(3);
    await first.close();
    expect(
      await rowsOf(await openStore(directory), 'SELECT left(sql, 8), outcome FROM _queries ORDER BY 1'),
    ).toEqual([
      ['SELECT', 'invalid-sql'],
      ['SELECT ?', 'invalid-sql'],
      ['SELECT s', 'cancelled'],
    ]);
  });

  test.each([
    ['SELECT 1+2.5e3, x\'41\', $$a$$ -- b\nFROM "t 1"', 'SELECT ?+? FROM "t 1"'],
    ["SELECT a IN (-1, 2,-3), {who:String}, 'it''s'", 'SELECT a IN (?), {who:String}, ?'],
    [`SELECT a, '${'x'.repeat(20_000)}' FROM t`, 'SELECT a,…'],
    ['§', ''],
  ])('holds no value of %.40j', (sql, normalised) => {
    expect(normalizeSql(sql)).toBe(normalised);
  });
});

test('_metrics has the history of each stage and level, and counts each sample once', async () => {
  const store = await openStore(tempDirectory(), { settings: { monitorIntervalMs: 50 } });
  for (let n = 0; n < 5; n++) {
    await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
    await sleep(30);
  }
  await store.compact();
  const history =
    "SELECT sumIf(count, name = 'write'), maxIf(value, name = 'parts'), countIf(p50_us > max_us) FROM _metrics";
  await expect.poll(() => rowsOf(store, history), { timeout: 30_000 }).toEqual([[5, 2, '0']]);
  await store.write('erased', [{}]);
  await store.deleteNamespace('erased');
  await store.setMeter('calls', { namespace: 'a', aggregation: 'count' });
  await Promise.all([store.sweep(), store.purge(), store.runBilling()]);
  const { stages } = await store.metrics();
  expect(Object.keys(stages).filter((stage) => stages[stage].count === 0)).toEqual([]);
  const sampled = async () =>
    (await rowsOf(store, 'SELECT DISTINCT name FROM _metrics WHERE count > 0')).flat().sort();
  await expect.poll(sampled, { timeout: 30_000 }).toEqual(Object.keys(stages).sort());
});

test("the product's own rows are in no list, no count and no tenant's part, and nobody else writes them", async () => {
  const directory = tempDirectory();
  const backup = tempDirectory();
  const copy = tempDirectory();
  const store = await openStore(directory, { settings: LOGGING });
  await store.write('web', [{}]);
  await store.query('SELECT 1');
  expect(await countOf(store, '_queries')).toBe(1);
  await store.flush();
  // One each for the tenant, `_queries` and `_traces`.
  expect(partFiles(directory)).toHaveLength(3);
  expect(await store.stats()).toMatchObject({ namespaces: 1, partitions: 1, parts: 1, rows: 1 });
  expect((await store.metrics()).gauges).toMatchObject({ parts: 1, sharedParts: 0 });
  expect(await rowsOf(store, 'SHOW TABLES')).toEqual([['web']]);
  expect([await countOf(store), await countOf(store, "_all WHERE namespace = '_queries'")]).toEqual([1, 0]);
  for (const attempt of [
    store.write('_queries', [{}]),
    store.write('_traces', [{}]),
    store.write([{ namespace: '_metrics' }]),
    store.configure('_queries', {}),
  ])
    expect((await failureOf(attempt)).message).toContain('cannot name a namespace');
  expect(await store.verify()).toMatchObject({ rows: 1, parts: 1, problems: [] });
  await store.backup(backup);
  await restore(backup, copy);
  expect(await countOf(await openStore(copy), '_queries')).toBeGreaterThan(0);
});

test.each([
  ['past its days', { monitorDays: 2 }, ['2026-03-12', '2026-03-13', '2026-03-14']],
  ['past its bytes', { monitorBytesMax: 1 }, []],
])('the history is dropped %s, and no row of a tenant with it', async (_, limits, days) => {
  const directory = tempDirectory();
  const host = hostAt(NOW);
  const first = await openStore(directory, { host, settings: LOGGING });
  for (let day = 0; day < 5; day++) {
    host.timeMs = NOW + day * DAY;
    await first.write('web', [{}]);
    await countOf(first, '_queries');
    await countOf(first, '_queries');
    await first.compact();
  }
  await first.close();
  const store = await openStore(directory, {
    host,
    settings: { ...limits, monitorIntervalMs: 20, checkpointIntervalMs: 0 },
  });
  const { parts } = await store.stats();
  await eventually(() => partFiles(directory).length === parts + 2 * days.length);
  for (const table of ['_queries', '_traces']) {
    const kept = `SELECT DISTINCT toDate(timestamp) FROM ${table} WHERE timestamp < '2026-03-14' ORDER BY 1`;
    expect((await rowsOf(store, kept)).flat()).toEqual(days.slice(0, -1));
  }
  expect(await countOf(store)).toBe(5);
});

test('the gauges follow the head, the log and the merges', async () => {
  const store = await openStore(undefined, { settings: { sharedLayersMax: 0 } });
  const gauges = async () => (await store.metrics()).gauges;
  await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
  expect(await gauges()).toMatchObject({ headBytes: 2 * (256 + 16), logLagEntries: 1, mergeDebtBytes: 0 });
  await store.flush();
  expect(await gauges()).toMatchObject({
    headBytes: 0,
    logLagEntries: 0,
    mergeDebtBytes: 32,
    sharedParts: 1,
  });
  await store.compact();
  expect(await gauges()).toMatchObject({ mergeDebtBytes: 0, mergeDebtNamespaces: 0, parts: 2 });
});

test.runIf(canRun('/metrics', ['promtool', '--version']))(
  '/metrics passes promtool, and needs the token',
  async () => {
    const directory = tempDirectory();
    const server = await serve(directory);
    await server.send('POST', '/v1/namespaces/web/events', '{}\n{}');
    const queryId = (await server.send('POST', '/v1/sql', 'SELECT 1')).headers.get('tallyhouse-query-id');
    const input = await (await server.send('GET', '/metrics')).text();
    expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
      status: 0,
      stderr: '',
    });
    expect(input).toContain('\ntallyhouse_rows_accepted_total 2\n');
    expect(input).toContain('\ntallyhouse_stage_seconds_count{stage="query"} 1\n');
    expect((await server.send('GET', '/metrics', undefined, { authorization: '' })).status).toBe(401);
    await server.stop('SIGTERM');
    for (const _ of ['a command', 'logs no query of its own']) {
      const { stdout } = await cli([
        'query',
        'SELECT query_id, token FROM _queries FORMAT TSV',
        '--data',
        directory,
      ]);
      expect(stdout).toBe(`${queryId}\tadmin\n`);
    }
  },
);
