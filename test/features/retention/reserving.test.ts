import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DiskBudget } from '../../../src/storage/disk/disk-budget.js';
import { withRecords } from '../../../src/storage/state/records.js';
import { EMPTY_STATE } from '../../../src/storage/state/state.js';
import { hostAt, NOW, tempDirectory } from '../../support/store.js';

test.each([
  [500_000, ['second starts', 'first ends']],
  [950_000, ['first ends', 'second starts']],
])('with %i of 1,000,000 bytes used, two rewrites of 20,000 go in the order %j', async (usedBytes, order) => {
  const directory = tempDirectory();
  writeFileSync(join(directory, 'used'), Buffer.alloc(usedBytes));
  const applied = withRecords(EMPTY_STATE, { put: { policies: [{ id: 'storage', diskBudget: '1MB' }] } });
  const store = { metastore: { applied, headBytes: 0 }, maintenance: { checkpoint: async () => {} } };
  const budget = new DiskBudget(hostAt(NOW), directory, store, { retiredBytes: async () => 0 });
  const events = [];
  const release = await budget.reserveFor(20_000);
  const second = budget.reserveFor(20_000).then(() => events.push('second starts'));
  // Measurements take turns, so these outlast any that the second asks for.
  for (let turn = 0; turn < 3; turn++) await budget.measure();
  events.push('first ends');
  release();
  await second;
  expect(events).toEqual(order);
});
