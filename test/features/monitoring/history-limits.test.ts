import { expect, test } from 'vitest';
import { findExpiredHistory } from '../../../src/features/monitoring/history-limits.js';
import { monitorBytesMaxOf } from '../../../src/features/retention/index.js';
import { DEFAULT_SETTINGS } from '../../../src/storage/settings.js';
import { countOf, DAY, NOW, openStore, storageOf, tempDirectory } from '../../support/store.js';

test('a start without the raised limits of the history deletes none of it, until they are lowered by name', async () => {
  const directory = tempDirectory();
  const raised = { monitorDays: 365, monitorBytesMax: 2 ** 40 };
  const first = await openStore(directory, { settings: { ...raised, monitorIntervalMs: 3_600_000 } });
  await countOf(first, '_queries');
  await first.close();
  const aMonthOn = async (options) => {
    const store = await openStore(directory, options);
    await store.flush();
    const storage = storageOf(store);
    const { applied } = storage.metastore;
    const deletes = findExpiredHistory(applied, storage, NOW + 30 * DAY).length > 0;
    const bytesMax = monitorBytesMaxOf(applied, storage);
    await store.close();
    return { deletes, bytesMax };
  };
  expect(await aMonthOn({ defaultRetention: '90d' })).toEqual({ deletes: false, bytesMax: 2 ** 40 });
  const { monitorDays, monitorBytesMax } = DEFAULT_SETTINGS;
  for (const settings of [{ monitorDays, monitorBytesMax }, {}])
    expect(await aMonthOn({ settings })).toEqual({ deletes: true, bytesMax: monitorBytesMax });
});
