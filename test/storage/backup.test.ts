import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { open, restore, verifyBackup } from '../../src/index.js';
import { flipBit } from '../support/damage.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  rowsOf,
  tempDirectory,
} from '../support/store.js';

const ALL_ROWS = 'SELECT namespace, event_id, path, _seq, _received FROM _all ORDER BY ALL';
const rowsFor = (batch) =>
  ['a', 'b'].map((namespace) => ({ namespace, event_id: `id-${batch}`, path: `/${batch}` }));

/** With rows in parts of their own, in a shared part, and in the head. */
async function filledStore(options) {
  const directory = tempDirectory();
  const store = await openStore(directory, options);
  for (const [batch, step] of ['compact', 'flush', 'stats'].entries()) {
    await store.write(rowsFor(batch), { columns: 'auto', idempotencyKey: `key-${batch}` });
    await store[step]();
  }
  return { directory, store };
}

async function restored(backup) {
  const directory = join(tempDirectory(), 'new', 'data');
  await restore(backup, directory);
  return openStore(directory, { create: false });
}

test('a restored store has the rows, the names, the ids and the keys of the backup, and no later ones', async () => {
  const { store, directory } = await filledStore();
  const backup = tempDirectory();
  const rows = await rowsOf(store, ALL_ROWS);
  const namespaces = await store.namespaces();
  expect(await store.backup(backup)).toMatchObject({
    rows: 6,
    parts: 3,
    createdAt: new Date(NOW).toISOString(),
  });
  await store.write(rowsFor(3));
  await store.compact();
  await store.close();
  rmSync(directory, { recursive: true });

  const copy = await restored(backup);
  expect([await rowsOf(copy, ALL_ROWS), await copy.namespaces()]).toEqual([rows, namespaces]);
  expect((await copy.verify()).problems).toEqual([]);
  expect(await copy.write([0, 1, 2, 3].flatMap(rowsFor))).toEqual({ accepted: 2, duplicates: 6 });
  expect((await failureOf(copy.write(rowsFor(9), { idempotencyKey: 'key-0' }))).type).toBe('conflict');
});

test('an empty store can be backed up and restored', async () => {
  const backup = tempDirectory();
  await (await openStore()).backup(backup);
  expect(await (await restored(backup)).write('web', [{}])).toMatchObject({ accepted: 1 });
});

const otherDisk = { link: () => Promise.reject(Object.assign(new Error('EXDEV'), { code: 'EXDEV' })) };

test.each([
  ['copied by default', {}, {}, 1],
  ['copied on request', {}, { copy: true }, 1],
  ['hard-linked on request', {}, { link: true }, 2],
  ['copied where no link can be made', otherDisk, { link: true }, 1],
])('parts are %s', async (_, disk, options, names) => {
  const { store, directory } = await filledStore({ host: hostAt(NOW, disk) });
  const backup = tempDirectory();
  await store.backup(backup, options);
  expect(partFiles(backup)).toEqual(partFiles(directory));
  expect(partFiles(backup).map((name) => statSync(join(backup, 'parts', name)).nlink)).toEqual(
    Array(3).fill(names),
  );
  expect(await countOf(await restored(backup))).toBe(6);
});

test('a backup of links gets real copies when it is brought up to date, and then mends a damaged part', async () => {
  const { store, directory } = await filledStore();
  const backup = tempDirectory();
  const linkedFiles = () =>
    readdirSync(backup, { recursive: true }).filter((name) => {
      const found = statSync(join(backup, name));
      return found.isFile() && found.nlink > 1;
    });
  await store.backup(backup, { link: true });
  expect(linkedFiles().join()).toMatch(/\.sst.*\.parquet/);
  await store.backup(backup);
  expect(linkedFiles()).toEqual([]);
  flipBit(join(directory, 'parts', partFiles(directory)[0]));
  expect(await store.repair(backup)).toEqual({ repaired: [expect.any(String)], unrepaired: [] });
});

test('a backup replaces the files of an earlier one that have rotted', async () => {
  const { store } = await filledStore();
  const backup = tempDirectory();
  await store.backup(backup);
  const table = readdirSync(join(backup, 'files')).find((name) => name.endsWith('.sst'));
  flipBit(join(backup, 'files', table));
  flipBit(join(backup, 'parts', partFiles(backup)[0]));
  await store.backup(backup);
  expect((await verifyBackup(backup)).problems).toEqual([]);
});

test('a backup has all records and bytes, however many chunks they fill', async () => {
  const store = await openStore();
  const backup = tempDirectory();
  // Crosses 'backup-directory RECORDS_PER_CHUNK', 'system-host CHUNK_BYTES', 'copy-files FILES_AT_ONCE'.
  const noise = () => randomBytes(1024).toString('hex');
  await store.write(Array.from({ length: 300 }, (_, n) => ({ namespace: `n${n}`, blob1: noise() })));
  await store.flush();
  await store.write(
    'n0',
    Array.from({ length: 300 }, () => ({ blob1: noise() })),
  );
  await store.backup(backup);
  const sql = 'SELECT namespace, blob1 FROM _all ORDER BY ALL';
  expect(await rowsOf(await restored(backup), sql)).toEqual(await rowsOf(store, sql));
});

test('a second backup adds what is new, keeps what is there, and removes what is not needed', async () => {
  const { store, directory } = await filledStore();
  const backup = tempDirectory();
  await store.backup(backup, { copy: true });
  const inodes = () => partFiles(backup).map((name) => statSync(join(backup, 'parts', name)).ino);
  const first = inodes();
  await store.flush();
  expect((await store.backup(backup, { copy: true })).kept).toBeGreaterThanOrEqual(3);
  // One has the head's rows, and one the first backup's row of _audit.
  expect(inodes().filter((inode) => !first.includes(inode))).toHaveLength(2);
  await store.compact();
  await store.backup(backup, { copy: true });
  expect(partFiles(backup)).toEqual(partFiles(directory));
  expect(await rowsOf(await restored(backup), ALL_ROWS)).toEqual(await rowsOf(store, ALL_ROWS));
});

test('writes, flushes, merges and checkpoints all go on while a backup is stuck, and it keeps its cut', async () => {
  const backup = tempDirectory();
  const gate = {};
  const [isStuck, mayGoOn] = ['stuck', 'goOn'].map(
    (name) => new Promise((resolve) => Object.assign(gate, { [name]: resolve })),
  );
  const link = async (from, to) => {
    if (to.startsWith(join(backup, 'parts'))) await (gate.stuck() ?? mayGoOn);
    return systemHost.disk.link(from, to);
  };
  const { store } = await filledStore({ host: hostAt(NOW, { link }) });
  const rows = await rowsOf(store, ALL_ROWS);
  const running = store.backup(backup, { link: true });
  await isStuck;
  await store.write(rowsFor(3));
  await store.compact();
  expect(await store.stats()).toMatchObject({ rows: 8, parts: 2 });
  gate.goOn();
  await running;
  expect(await rowsOf(await restored(backup), ALL_ROWS)).toEqual(rows);
});

test('backups under load are each cut at one index', async () => {
  const settings = { flushBytes: 20_000, mergeIntervalMs: 10, sharedPartsMax: 1, checkpointIntervalMs: 10 };
  const store = await openStore(tempDirectory(), { settings });
  const batchOf = (batch) => rowsFor(batch).map((row) => ({ ...row, timestamp: NOW - (batch % 3) * DAY }));
  let batches = 0;
  let isDone = false;
  const writing = (async () => {
    for (; !isDone; batches++) await store.write(batchOf(batches), { columns: 'auto' });
  })();
  const backup = tempDirectory();
  for (let round = 1; round <= 3; round++) {
    await expect.poll(() => batches, { timeout: 60_000 }).toBeGreaterThan(batches + 100);
    const acknowledged = batches;
    const { index, rows } = await store.backup(backup);
    const copy = await restored(backup);
    const before = await rowsOf(store, ALL_ROWS.replace('ORDER', `WHERE _seq <= ${index} ORDER`));
    expect(await rowsOf(copy, ALL_ROWS)).toEqual(before);
    expect(rows).toBe(before.length);
    expect(rows).toBeGreaterThanOrEqual(2 * acknowledged);
    const resent = Array.from({ length: batches }, (_, batch) => batchOf(batch)).flat();
    expect((await copy.write(resent)).duplicates).toBe(Math.min(rows, resent.length));
    await copy.close();
  }
  isDone = true;
  await writing;
});

test('a restore notices a flipped bit in any file of the backup, and leaves no store', async () => {
  const { store } = await filledStore();
  const backup = tempDirectory();
  await store.backup(backup, { copy: true });
  const keys = ['parts', 'files'].flatMap((folder) =>
    readdirSync(join(backup, folder)).map((name) => `${folder}/${name}`),
  );
  expect(keys.length).toBeGreaterThanOrEqual(8);
  const target = tempDirectory();
  for (const key of [...keys, 'backup.json']) {
    flipBit(join(backup, key));
    expect((await failureOf(restore(backup, target))).message).toContain(join(backup, key));
    await failureOf(open(target, { create: false }));
    const found = await verifyBackup(backup).then(
      ({ problems }) => problems[0],
      (error) => error,
    );
    expect(found.message).toContain(key);
    flipBit(join(backup, key));
  }
  await restore(backup, target);
  expect(await countOf(await openStore(target))).toBe(6);
});

test('neither a backup nor a restore touches what is not its own', async () => {
  const { store, directory } = await filledStore();
  const backup = tempDirectory();
  const other = tempDirectory();
  mkdirSync(join(other, 'parts'));
  writeFileSync(join(other, 'parts/thesis.txt'), 'x');
  await store.backup(backup);
  const manifest = readFileSync(join(backup, 'backup.json'), 'utf8');
  for (const [attempt, message] of [
    [() => store.backup(other), 'is not empty'],
    [() => store.backup(backup, { link: true, copy: true }), 'either links or copies'],
    [() => store.backup(join(directory, 'inside')), 'inside the data directory'],
    [async () => (await openStore()).backup(backup), 'another store'],
    [() => restore(backup, other), 'is not empty'],
    [() => restore(backup, directory), 'is not empty'],
    [() => restore(other, tempDirectory()), 'no finished backup'],
    [() => open(backup), 'tallyhouse restore'],
  ]) {
    expect((await failureOf(attempt())).message).toContain(message);
  }
  expect(readdirSync(other, { recursive: true }).sort()).toEqual(['parts', 'parts/thesis.txt']);
  expect(readFileSync(join(backup, 'backup.json'), 'utf8')).toBe(manifest);
});

test('a store that was restored from an old backup does not replace a newer one', async () => {
  const { store } = await filledStore();
  const older = tempDirectory();
  const newer = tempDirectory();
  await store.backup(older);
  await store.write(rowsFor(3));
  await store.backup(newer);
  expect((await failureOf((await restored(older)).backup(newer))).type).toBe('conflict');
});
