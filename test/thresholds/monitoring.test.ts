import { expect, test } from 'vitest';
import { TraceSums } from '../../src/base/observe/trace-sums.js';
import { decodeEntry } from '../../src/storage/state/entry-codec.js';
import { QUERIES_NAMESPACE } from '../../src/storage/state/system-namespaces.js';
import { eventually } from '../support/processes.js';
import { countOf, openStore } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const LOGGING = { settings: { monitorIntervalMs: 3_600_000 } };

test('rows of _queries are written once there is a batch of them', async () => {
  lower({ 'monitor BATCH_ROWS': 3 });
  const store = await openStore(undefined, LOGGING);
  const headBytes = async () => (await store.metrics()).gauges.headBytes;
  await store.query('SELECT 1');
  await store.query('SELECT 1');
  expect(await headBytes()).toBe(0);
  await store.query('SELECT 1');
  await eventually(async () => (await headBytes()) > 0);
});

test('rows of _queries past those that may wait are dropped and counted', async () => {
  lower({ 'monitor WAITING_ROWS_MAX': 2 });
  const store = await openStore(undefined, LOGGING);
  for (let query = 0; query < 5; query++) await store.query('SELECT 1');
  expect((await store.metrics()).counters.monitorRowsDropped).toBe(3);
  expect(await countOf(store, '_queries')).toBe(2);
});

test("a follower's rows of _queries go to the leader in several messages", async () => {
  lower({ 'monitor RELAYED_ROWS_MAX': 2 });
  const relayedRows = [];
  const relay = async (bytes) => {
    const blocks = decodeEntry(bytes).blocks.filter(
      ({ namespaceId }) => namespaceId === QUERIES_NAMESPACE.id,
    );
    relayedRows.push(...blocks.map(({ rows }) => rows));
  };
  const store = await openStore(undefined, { ...LOGGING, replication: { role: 'follower', relay } });
  for (let query = 0; query < 5; query++) await store.query('SELECT 1');
  await store.close();
  expect(relayedRows.sort()).toEqual([1, 2, 2]);
});

test('a profile cuts long SQL, and joins the queries past the slowest', async () => {
  lower({ 'profile SHAPES_MAX': 1, 'profile SHAPE_LENGTH_MAX': 13 });
  const store = await openStore(undefined, LOGGING);
  await store.query('SELECT 1 AS a_long_name');
  await store.query('SELECT 1 AS b_long_name');
  const { stacks } = await store.profile();
  const shapes = new Set(stacks.filter(({ frames }) => frames[0] === 'query').map(({ frames }) => frames[1]));
  expect([...shapes].sort()).toEqual(['(other queries)', expect.stringMatching(/^SELECT \? AS [ab]$/)]);
});

test('traces past so many kinds are added up under one name', () => {
  lower({ 'trace-sums SUMS_MAX': 2 });
  const traces = new TraceSums();
  for (const namespace of ['a', 'b', 'c', 'd']) traces.add('write', 10, 0, '', namespace);
  expect(traces.drain().map(({ namespace, wallMicros }) => `${namespace} ${wallMicros}`)).toEqual([
    'a 10',
    'b 10',
    '… 20',
  ]);
});
