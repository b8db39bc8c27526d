import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { chooseLayers } from '../../src/storage/compaction/layers.js';
import { eventually } from '../support/processes.js';
import {
  countOf,
  DAY,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  rowsOf,
  tempDirectory,
} from '../support/store.js';
import { lower } from '../support/thresholds.js';

const NAMESPACES = ['a', 'b', 'c', 'd', 'e', 'f'];
const TOTALS = 'SELECT namespace, sum(double1) FROM _all GROUP BY 1 ORDER BY 1';

async function flushRowForEach(store, timestamp = NOW) {
  await store.write(NAMESPACES.map((namespace) => ({ namespace, timestamp, double1: 1 })));
  await store.flush();
}

async function openMerging(settings = {}) {
  const directory = tempDirectory();
  const host = hostAt(NOW);
  const options = { host, settings: { mergeIntervalMs: 10, checkpointIntervalMs: 0, ...settings } };
  return { directory, host, options, store: await openStore(directory, options) };
}

const gaugesOf = async (store) => (await store.metrics()).gauges;

const merged = (store) =>
  eventually(async () => {
    const { mergeDebtBytes, mergeDebtNamespaces } = await gaugesOf(store);
    return mergeDebtBytes + mergeDebtNamespaces === 0;
  });

test('small slices rest where their flush put them while the day is hot, across a restart too', async () => {
  const { directory, host, options, store: first } = await openMerging();
  await flushRowForEach(first);
  await flushRowForEach(first);
  const flushed = partFiles(directory);
  await first.close();
  host.timeMs += DAY;
  const store = await openStore(directory, options);
  await merged(store);
  expect(partFiles(directory)).toEqual(flushed);

  host.timeMs += DAY;
  await eventually(async () => (await gaugesOf(store)).sharedParts === 0);
  expect((await store.stats()).parts).toBe(6);
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, 2]));
});

test.each([
  [{}, 1],
  [{ 'layout LAYERED_SLICES_MAX': 2 }, 3],
  [{ 'layout LAYERED_PART_BYTES_MAX': 250 }, 2],
])('with %j, one layer too many is merged into %i parts', async (limits, parts) => {
  const { store } = await openMerging({ sharedLayersMax: 2 });
  lower(limits);
  for (let flush = 0; flush < 3; flush++) await flushRowForEach(store);
  await eventually(async () => (await store.stats()).parts === parts);
  expect(await gaugesOf(store)).toMatchObject({ sharedParts: parts, mergeDebtBytes: 0 });
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, 3]));
  expect((await store.verify()).problems).toEqual([]);
});

test('a slice that grows large in a merge of layers gets a part of its own', async () => {
  const { store } = await openMerging({ sharedLayersMax: 1, ownPartBytesMin: 1000 });
  for (let flush = 0; flush < 2; flush++) {
    await store.write('a', [{ blob1: 'x'.repeat(600) }]);
    await flushRowForEach(store);
  }
  await merged(store);
  expect(await gaugesOf(store)).toMatchObject({ parts: 2, sharedParts: 1 });
  expect(await countOf(store, 'a')).toBe(4);
  expect(await countOf(store)).toBe(14);
});

test('a namespace that is queried leaves the layers, and its neighbours stay', async () => {
  const { host, store } = await openMerging();
  await flushRowForEach(store);
  await flushRowForEach(store);
  expect(await countOf(store, 'b')).toBe(2);
  expect(await countOf(store)).toBe(12);
  host.timeMs += 300_000;
  await eventually(async () => (await store.namespace('b')).parts === 1);
  await merged(store);
  expect(await gaugesOf(store)).toMatchObject({ parts: 3, sharedParts: 2 });
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, 2]));
});

test('the rows of a dropped day leave the disk, though they shared a hot part', async () => {
  const { directory, host, store } = await openMerging();
  await flushRowForEach(store, NOW - DAY);
  const [shared] = partFiles(directory);
  await store.configure('a', { retention: '1d' });
  await store.sweep();
  expect(await countOf(store)).toBe(6);
  host.timeMs += DAY;
  await store.sweep();
  expect(await countOf(store)).toBe(5);
  await eventually(() => !partFiles(directory).includes(shared));
  expect(await countOf(store)).toBe(5);
});

test("a purge takes away each layer's part that has had the namespace, and leaves the others", async () => {
  const { directory, host, store } = await openMerging();
  lower({ 'layout LAYERED_SLICES_MAX': 3 });
  await flushRowForEach(store);
  const flushed = partFiles(directory);
  // Its rows stay in the file, though the catalog no longer lists them there.
  expect(await countOf(store, 'c')).toBe(1);
  host.timeMs += 300_000;
  await eventually(async () => (await store.stats()).parts === 3);
  const { id } = await store.erase('c', {
    from: new Date(NOW).toISOString(),
    to: new Date(NOW + 1000).toISOString(),
  });
  await store.purge();
  expect((await store.erasure(id)).status).toBe('purged');
  expect(flushed.filter((name) => partFiles(directory).includes(name))).toHaveLength(1);
  expect(await gaugesOf(store)).toMatchObject({ parts: 3, sharedParts: 1 });
  expect(await countOf(store)).toBe(5);
});

test('layers that turn cold are split over several rounds, into one part for each namespace', async () => {
  const { host, store } = await openMerging();
  lower({ 'merger ROUND_SPLIT_BYTES_MAX': 1, 'layout LAYERED_SLICES_MAX': 2 });
  await flushRowForEach(store);
  lower({ 'layout LAYERED_SLICES_MAX': 3 });
  await flushRowForEach(store);
  const before = store.replica.applied.appliedIndex;
  host.timeMs += 2 * DAY;
  await eventually(async () => (await gaugesOf(store)).sharedParts === 0);
  // The parts end at b, c, d and f.
  expect(store.replica.applied.appliedIndex - before).toBe(4);
  expect((await store.stats()).parts).toBe(6);
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, 2]));
});

test.each([1, 2])('a flush of %i statements at once leaves no part if one of them fails', async (atOnce) => {
  let renames = 0;
  const rename = (from, to) =>
    to.endsWith('.parquet') && ++renames === 2
      ? Promise.reject(new Error('Failed'))
      : systemHost.disk.rename(from, to);
  const directory = tempDirectory();
  const store = await openStore(directory, { host: hostAt(NOW, { rename }), logger: recordingLogger() });
  lower({ 'layout LAYERED_SLICES_MAX': 2, 'part-writer FLUSH_STATEMENTS_AT_ONCE': atOnce });
  await expect(flushRowForEach(store)).rejects.toThrow();
  expect(partFiles(directory)).toEqual([]);
  await store.flush();
  expect(partFiles(directory)).toHaveLength(3);
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, 1]));
});

test("one namespace's large share of the head starts a flush", async () => {
  const store = await openStore();
  lower({ 'maintenance NAMESPACE_HEAD_BYTES_MAX': 1000 });
  await store.write('a', [{ blob1: 'x'.repeat(1000) }]);
  await eventually(async () => (await store.stats()).parts === 1);
  expect(await countOf(store)).toBe(1);
});

test('a day of flushes keeps to its layers, and rewrites a row only a few times', () => {
  const flushes = 2880;
  let layers = [];
  let rewritten = 0;
  for (let flush = 0; flush < flushes; flush++) {
    layers = [{ rawBytes: 1 }, ...layers].sort((a, b) => a.rawBytes - b.rawBytes);
    const chosen = chooseLayers(layers, 8);
    const rawBytes = chosen.reduce((sum, layer) => sum + layer.rawBytes, 0);
    if (rawBytes > 0) layers = [{ rawBytes }, ...layers.slice(chosen.length)];
    rewritten += rawBytes;
    expect(layers.length).toBeLessThanOrEqual(8);
  }
  expect(rewritten / flushes).toBeLessThan(6);
});
