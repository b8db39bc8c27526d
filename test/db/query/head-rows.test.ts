import { expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { failureOf, hostAt, NOW, openStore, rowsOf } from '../../support/store.js';

async function storeCountingFiles() {
  const files = [];
  const write = (path, data) => {
    if (path.endsWith('.blocks')) files.push(path);
    return systemHost.disk.write(path, data);
  };
  return { files, store: await openStore(undefined, { host: hostAt(NOW, { write }) }) };
}

test('a few head rows reach the engine without a file', async () => {
  // Crosses 'head-source INLINE_BYTES_MAX'.
  const { store, files } = await storeCountingFiles();
  for (const [bytes, filesWritten] of [
    [10_000, 0],
    [20_000, 1],
  ]) {
    await store.write('web', [{ blob1: 'x'.repeat(10_000) }]);
    expect(await rowsOf(store, 'SELECT sum(length(blob1)) FROM web')).toEqual([[`${bytes}`]]);
    expect(files).toHaveLength(filesWritten);
  }
});

test('rows that a token may not see are not put into its statement', async () => {
  const { store, files } = await storeCountingFiles();
  await store.write('web', [{ index1: 'own' }, { index1: 'other' }]);
  const tenant = store.withToken((await store.createToken({ read: ['web'], index: 'own' })).token);
  expect(await rowsOf(tenant, 'SELECT index1 FROM web')).toEqual([['own']]);
  expect(files).toHaveLength(1);
});

test.each(['blob1', '_seq', 'size'])(
  'an error that quotes a statement of %s leaves its rows out',
  async (column) => {
    const store = await openStore();
    await store.write('web', [{ blob1: 'x'.repeat(300), size: true }], { columns: 'auto' });
    const { cause } = await failureOf(store.query(`SELECT toStartOfDay([${column}]) FROM web`));
    expect(cause.message).toContain("base64Decode('…'");
  },
);
