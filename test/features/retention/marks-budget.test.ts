import { expect, test } from 'vitest';
import { countOf, DAY } from '../../support/store.js';
import { counts, meteredStore, units } from '../billing/resend-support.js';

test('a budget counts on the marks that go with the old days of a metered namespace, and so leaves the later days', async () => {
  const settings = { packBytesMax: 0, sweepIntervalMs: 2 ** 31 - 1 };
  const world = await meteredStore({}, { settings });
  for (let month = 0; month < 10; month++) {
    await world.store.write('api', units(`month${month}`, 8000));
    await world.store.flush();
    world.host.timeMs += 30 * DAY;
  }
  await world.store.runBilling();
  await world.store.compact();
  const { usedBytes, use, namespaces } = await world.store.storage();
  const [{ bytes, marksBytes }] = namespaces;
  // So even evicting every part would not be enough, if the marks stayed.
  expect(marksBytes).toBeGreaterThan(0.8 * bytes);
  const budgetBytes = Math.round(usedBytes - use.reserve - 0.2 * bytes);
  await world.restart({ diskBudget: `${budgetBytes}` });
  for (const _ of ['first', 'second']) await world.store.sweep();
  expect(await countOf(world.store, 'api')).toBeGreaterThanOrEqual(4 * 8000);
  expect((await world.store.storage()).usedBytes).toBeLessThanOrEqual(budgetBytes);
  expect(await world.store.write('api', units('month6', 10))).toEqual(counts(0, 10));
});
