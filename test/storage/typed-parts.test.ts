// How parts and the log keep typed columns.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { restore, salvage } from '../../src/index.js';
import { FIXTURE, OPENED_AT } from '../api/interface/format-1.js';
import { flipBit } from '../support/damage.js';
import { referenceEngine } from '../support/reference.js';
import { hostAt, NOW, openStore, partFiles, rowsOf, storageOf, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const AUTO = { columns: 'auto' };
const reference = referenceEngine();
const times = (length, make) => Array.from({ length }, (_, at) => make(at));

async function typedColumnsOfPart(directory) {
  const [name, ...others] = partFiles(directory);
  expect(others).toEqual([]);
  const { data } = await reference.result(`DESCRIBE file('${join(directory, 'parts', name)}', Parquet)`);
  return data.map(([column]) => column).filter((column) => /^_(boolean|sparse)/.test(column));
}

test('a slot has a column of its own in a part while many rows fill it, and is in a map otherwise', async () => {
  // Crosses 'fill OWN_SHARE_MIN'.
  lower({
    'fill OWN_PART_BYTES_MIN': 1000,
    'fill OWN_COLUMN_BYTES_MIN': 100,
    'block-size BLOCK_VALUES_MAX': 60,
    'block-size USUAL_BLOCK_ROWS': 40,
    'write-sql GROUP_BYTES_PER_COLUMN': 1000,
    'write-sql GROUP_BYTES_MIN': 1000,
    'write-sql GROUP_BYTES_MAX': 1500,
  });
  const directory = tempDirectory();
  const store = await openStore(directory);
  const timestamp = NOW - 5 * 86_400_000;
  await store.write('web', [{ timestamp, early: true, late: true, unused: true }], AUTO);
  await store.write(
    'web',
    times(99, (at) => ({ timestamp, early: at < 19 ? true : null })),
  );
  await store.compact();
  expect(await typedColumnsOfPart(directory)).toEqual(['_boolean1', '_sparse_boolean']);
  await store.write(
    'web',
    times(100, () => ({ timestamp, late: false })),
  );
  await store.compact();
  expect(await typedColumnsOfPart(directory)).toEqual(['_boolean2', '_sparse_boolean']);
  expect(
    await rowsOf(store, 'SELECT count(early), count(late), countIf(late), count(unused) FROM web'),
  ).toEqual([['20', '101', '1', '1']]);
});

test('a query of 1,000 sparse columns needs little memory', async () => {
  const store = await openStore(tempDirectory(), { settings: { queryMemoryBytesMax: 250 * 2 ** 20 } });
  const rows = times(30_000, (at) => `{"k${at % 1000}": ${2n ** 60n + 1n}}`);
  await store.write('wide', rows.join('\n'), AUTO);
  await store.flush();
  const columns = times(1000, (at) => `count(k${at})`);
  expect(await rowsOf(store, `SELECT ${columns} FROM wide`)).toEqual([columns.map(() => '30')]);
});

test('after a salvage that lost the making of a column, no new column shows its values', async () => {
  const directory = tempDirectory();
  const first = await openStore(directory);
  await first.write('web', [{ event_id: 'first' }]);
  await first.write('web', [{ event_id: 'second', paid: true, order: 2n ** 64n - 1n }], AUTO);
  await first.write('web', [{ event_id: 'third', paid: true, order: 2n ** 64n - 2n }]);
  await first.write('web', [{ event_id: 'fourth' }]);
  const crashed = tempDirectory();
  cpSync(directory, crashed, { recursive: true });
  const log = join(crashed, 'log', readdirSync(join(crashed, 'log'))[0]);
  flipBit(log, readFileSync(log).indexOf('second'));
  expect((await salvage(crashed, { host: hostAt(NOW) })).lostEntries).toEqual([2]);

  const store = await openStore(crashed);
  await store.write('web', [{ event_id: 'fifth', refunded: true }], AUTO);
  expect(
    await rowsOf(
      store,
      "SELECT refunded, salvaged_boolean1, salvaged_integer1 FROM web WHERE event_id = 'third'",
    ),
  ).toEqual([[null, true, '18446744073709551614']]);
});

test('in a store of format 1, old columns read 0 and new ones NULL, also after a merge, a restart and a restore', async () => {
  const directory = tempDirectory();
  cpSync(join(FIXTURE, 'data'), directory, { recursive: true });
  const reopen = (path) => openStore(path, { host: hostAt(OPENED_AT) });
  const first = await reopen(directory);
  const [[rows, bytes]] = await rowsOf(first, 'SELECT count(), sum(bytes) FROM api1');
  // So that none is under way while the directory is copied.
  await storageOf(first).maintenance.checkpoint();
  await first.write('api1', [{ seats: 0, ok: true }, { seats: 3 }], AUTO);
  const sql =
    'SELECT count(bytes), sum(bytes), count(seats), count(ok), countIf(_missing.bytes), countIf(_missing.seats) FROM api1';
  const expected = [[String(Number(rows) + 2), bytes, '2', '1', '2', '0']];
  expect(await rowsOf(first, sql)).toEqual(expected);

  const crashed = tempDirectory();
  cpSync(directory, crashed, { recursive: true });
  await first.compact();
  const backup = tempDirectory();
  const restored = tempDirectory();
  await first.backup(backup);
  await first.close();
  await restore(backup, restored);
  for (const path of [crashed, directory, restored])
    expect(await rowsOf(await reopen(path), sql)).toEqual(expected);
});
