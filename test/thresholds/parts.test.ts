import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { planCombines } from '../../src/storage/compaction/layout.js';
import { Scrubber } from '../../src/storage/parts/scrubber.js';
import { DEFAULT_SETTINGS } from '../../src/storage/settings.js';
import {
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  rowsOf,
  storageOf,
  tempDirectory,
} from '../support/store.js';
import { lower } from '../support/thresholds.js';

const NAMESPACES = ['a', 'b', 'c', 'd', 'e', 'f'];
const OWN_PARTS = { settings: { ownPartBytesMin: 0 } };
const TOTALS = 'SELECT namespace, sum(double1) FROM _all GROUP BY 1 ORDER BY 1';

async function flushRowForEach(store) {
  await store.write(NAMESPACES.map((namespace) => ({ namespace, double1: 1 })));
  await store.flush();
}

async function expectTotals(store, total) {
  expect(await rowsOf(store, TOTALS)).toEqual(NAMESPACES.map((namespace) => [namespace, total]));
  expect((await store.verify()).problems).toEqual([]);
}

/** The files of one statement share the start of their names. */
const countStatements = (directory) => new Set(partFiles(directory).map((name) => name.split('-')[0])).size;

test.each([
  [{}, 1],
  [{ 'part-writer STATEMENT_FILES_MAX': 4 }, 2],
  [{ 'part-writer STATEMENT_RAW_BYTES_MAX': 1 }, 6],
  [{ 'part-writer ALONE_RAW_BYTES_MIN': 1 }, 6],
])('with %j, a flush of six parts takes %i statements', async (limits, statements) => {
  // Crosses 'part-writer SYNCS_AT_ONCE'.
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_PARTS);
  lower(limits);
  await flushRowForEach(store);
  expect(countStatements(directory)).toBe(statements);
  await expectTotals(store, 1);
});

test.each([
  [{}, 1, 6],
  [{ 'rewriter EDIT_REWRITES_MAX': 4 }, 2, 6],
  [{ 'rewriter EDIT_RAW_BYTES_MAX': 1 }, 6, 6],
  [{ 'rewriter EDIT_INPUTS_MAX': 4 }, 3, 6],
  [{ 'merger NAMESPACES_PER_TURN': 2 }, 3, 6],
  [{ 'merger COMPACT_PASSES_MAX': 0 }, 0, 12],
])('with %j, a compaction of six pairs takes %i edits and leaves %i parts', async (limits, edits, parts) => {
  const store = await openStore(undefined, OWN_PARTS);
  await flushRowForEach(store);
  await flushRowForEach(store);
  lower(limits);
  const before = store.replica.applied.appliedIndex;
  await store.compact();
  expect(store.replica.applied.appliedIndex - before).toBe(edits);
  expect((await store.stats()).parts).toBe(parts);
  await expectTotals(store, 2);
});

test('short blocks, which are copied, and long ones, which are not, read alike from the head and from a part', async () => {
  // Crosses 'logged-block OWN_PIECE_BYTES_MIN'.
  const store = await openStore();
  const lengths = [1, 1900, 2100, 2, 5000, 5001, 3];
  for (const length of lengths) await store.write('web', [{ blob1: 'x'.repeat(length) }]);
  const read = async () =>
    (await rowsOf(store, 'SELECT toUInt32(length(blob1)) FROM web ORDER BY _seq')).flat();
  expect(await read()).toEqual(lengths);
  await store.flush();
  expect(await read()).toEqual(lengths);
});

test('a part that cannot be written is put down to a full disk only if the disk is nearly full', async () => {
  // Crosses 'part-writer FULL_BYTES'.
  let freeBytes = 2 ** 40;
  const disk = {
    space: async () => ({ freeBytes, totalBytes: 2 ** 40 }),
    rename: (from, to) =>
      to.endsWith('.parquet') ? Promise.reject(new Error('No rename')) : systemHost.disk.rename(from, to),
  };
  const store = await openStore(undefined, { host: hostAt(NOW, disk) });
  await store.write('web', [{}]);
  freeBytes = 64 * 1024;
  expect((await failureOf(store.flush())).message).toBe('No rename');
  freeBytes--;
  expect((await failureOf(store.flush())).type).toBe('disk-full');
});

test('the scrub takes a few parts at a step, counts a small one as large, and rests after the last', async () => {
  // Crosses 'scrubber FILE_BYTES_MIN'.
  const store = await openStore(undefined, OWN_PARTS);
  await flushRowForEach(store);
  const scrubber = new Scrubber(storageOf(store));
  const { scrubBytesPerSecond, scrubIntervalMs } = DEFAULT_SETTINGS;
  lower({ 'scrubber STEP_BYTES': 2 ** 20 });
  expect(await scrubber.step()).toBe((1000 * 2 ** 20) / scrubBytesPerSecond);
  expect(await scrubber.step()).toBe(scrubIntervalMs);
  lower({ 'scrubber FILE_BYTES_MIN': 1, 'scrubber STEP_BYTES': 2 });
  expect(await scrubber.step()).toBeLessThan(1);
});

test.each([
  // Crosses 'layout HOT_FAN_IN'.
  ['usual', Array(3).fill(10), []],
  ['usual', Array(4).fill(10), [4]],
  // Crosses 'layout BUSY_FAN_IN'.
  ['busy', Array(15).fill(10), []],
  ['busy', Array(16).fill(10), [16]],
  // Crosses 'layout MERGE_INPUTS_MAX'.
  ['eager', Array(300).fill(10), [256]],
  // Crosses 'layout WEIGHT_BYTES_MIN'.
  ['eager', [10, 64 * 1024], [2]],
  ['eager', [10, 64 * 1024 + 1], []],
])("at the %s pace, today's parts are combined by their number and size (%#)", (pace, sizes, inputs) => {
  const sections = sizes.map((rawBytes) => ({
    file: { bytes: rawBytes, isShared: false },
    namespaceId: 256,
    slices: [{ day: Math.floor(NOW / DAY), rows: 1, rawBytes, slots: 0, seqMin: 1, seqMax: 1 }],
  }));
  const layout = { settings: DEFAULT_SETTINGS, nowMs: NOW, rewriteBytesMax: Number.POSITIVE_INFINITY };
  expect(planCombines(sections, layout, pace).map((rewrite) => rewrite.inputs.length)).toEqual(inputs);
});
