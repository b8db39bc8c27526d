import { join } from 'node:path';
import { expect, test } from 'vitest';
import { free } from '../../src/base/host/memory.js';
import { applyBackfill } from '../../src/storage/state/apply-attachments.js';
import { withRecords } from '../../src/storage/state/records.js';
import { EMPTY_STATE } from '../../src/storage/state/state.js';
import { flipBit } from '../support/damage.js';
import { failureOf, openStore, partFiles, rowsOf, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const rowsIn = (count) => Array.from({ length: count }, (_, n) => ({ namespace: `n${n}`, event_id: 'a' }));

test.each([{ 'verify PARTS_PER_STATEMENT': 2 }, { 'verify STATEMENT_RAW_BYTES_MAX': 1 }])(
  'a verification in small steps finds the one damaged part, with %o',
  async (limit) => {
    const directory = tempDirectory();
    const store = await openStore(directory);
    lower(limit);
    await store.write(rowsIn(5));
    await store.compact();
    for (const event_id of 'bcd') await store.write('n0', [{ event_id }]);
    expect(await store.verify()).toMatchObject({ parts: 5, rows: 8, problems: [] });
    const last = partFiles(directory).at(-1);
    flipBit(join(directory, 'parts', last));
    expect((await store.verify()).problems).toMatchObject([{ file: `parts/${last}` }]);
  },
);

test('a damaged part of many namespaces names the first three', async () => {
  // Crosses 'verify SECTIONS_NAMED_MAX'.
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write(rowsIn(5));
  await store.flush();
  flipBit(join(directory, 'parts', partFiles(directory)[0]));
  expect((await store.verify()).problems[0].message).toMatch(/"n2" on 2026-03-10, and of 2 more\.$/);
});

test('a checkpoint of more records than one page is loaded whole', async () => {
  // Crosses 'checkpoint-worker PAGE_RECORDS'.
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write(rowsIn(1100));
  await store.flush();
  const namespaces = await store.namespaces();
  await store.close();
  expect(await (await openStore(directory)).namespaces()).toEqual(namespaces);
});

test('a long target and long details are cut in _audit, and the details stay JSON', async () => {
  // Crosses 'audit TARGET_LENGTH_MAX', 'audit DETAILS_LENGTH_MAX'.
  const store = await openStore();
  await store.createToken({ read: Array.from({ length: 256 }, (_, n) => `${'a'.repeat(40)}${n}`) });
  await failureOf(store.repair(join(tempDirectory(), ...Array(600).fill('a'))));
  const [[, details], [target]] = await rowsOf(store, 'SELECT target, details FROM _audit ORDER BY _seq');
  expect([JSON.parse(details).cut.length, target.length]).toEqual([8000, 1024]);
});

test('a large buffer is freed at once, and a small one is left alone', () => {
  // Crosses 'memory FREED_BYTES_MIN'.
  const buffers = [Buffer.allocUnsafeSlow(16 * 1024), Buffer.allocUnsafeSlow(16 * 1024 - 1)];
  free(buffers);
  expect(buffers.map(({ length }) => length)).toEqual([0, 16 * 1024 - 1]);
});

test('a meter may have eight groups, and no more', async () => {
  // Crosses 'system-namespaces GROUPS_MAX'.
  const store = await openStore();
  await store.write('api', [{ blob8: 'last' }]);
  const meterWith = (groups) => ({
    namespace: 'api',
    aggregation: 'count',
    groupBy: Array.from({ length: groups }, (_, n) => `blob${n + 1}`),
  });
  expect((await failureOf(store.setMeter('calls', meterWith(9)))).message).toContain('at most 8');
  await store.setMeter('calls', meterWith(8));
  await store.runBilling();
  expect((await store.usage('calls', { groupBy: ['blob8'] })).data).toMatchObject([
    { groups: { blob8: 'last' } },
  ]);
});

test('past the limit, a backfill counts no further partition of the old table, and goes on with those that it has', () => {
  lower({ 'attachments COUNTED_PARTITIONS_MAX': 2 });
  const attachment = { id: 'old', serial: 1, cutoverMs: 9, backfilledRows: 0, settledRows: [['a', 1]] };
  const state = withRecords(EMPTY_STATE, { put: { attachments: [attachment] } });
  const settledRows = [
    ['b', 2],
    ['c', 3],
    ['a', 4],
  ];
  const entry = {
    attachment: 'old',
    serial: 1,
    fromMs: 5,
    toMs: 9,
    rows: 9,
    copied: [],
    parts: [],
    settledRows,
  };
  expect(applyBackfill(state, entry).attachments.get('old').settledRows).toEqual([
    ['a', 5],
    ['b', 2],
  ]);
});
