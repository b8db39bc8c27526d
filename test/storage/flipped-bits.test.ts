import { readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { WHOLE_CHECK_BYTES_MAX } from '../../src/storage/parts/footer.js';
import { flipBit } from '../support/damage.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { unseen } from '../support/reuse.js';
import {
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  recordingLogger,
  rowsOf,
  storageOf,
  tempDirectory,
} from '../support/store.js';

const SMALL_ROWS = 50;
const LARGE_ROWS = 20_000;
const SUM = 'SELECT sum(double1) FROM web';
/** The second skips pages by the part's indexes. */
const QUERIES = [
  'SELECT count(), sum(double1), sum(cityHash64(index1, blob1, timestamp)) FROM web',
  "SELECT count(), sum(double1) FROM web WHERE index1 = 'c3'",
];

/** A kept answer would read no file. */
const readRows = (store, sql) => rowsOf(store, unseen(sql));
const partsOf = (store) => [...store.replica.applied.catalog.parts.values()];
const fileOfWeb = (store) => partsOf(store).find(({ sections }) => sections[0].namespaceId >= 256).file;

async function storeWithPart(rows, disk = {}) {
  const directory = tempDirectory();
  const options = { host: hostAt(NOW, disk), logger: recordingLogger() };
  const store = await openStore(directory, options);
  const random = new Random(1);
  const row = (_, n) => ({
    timestamp: NOW - 2 * DAY - n,
    index1: `c${n % 7}`,
    blob1: String(random.next()),
    double1: 1,
  });
  await store.write('web', Array.from({ length: rows }, row));
  await store.flush();
  return { store, directory, options, path: join(directory, fileOfWeb(store).key) };
}

/** Leaves the part's record as release 0.1 wrote it. */
async function forgetFooter(store) {
  const { env, metastore } = storageOf(store);
  const { file, sections } = partsOf(store).find((part) => part.file === fileOfWeb(store));
  const key = file.key.replace('-0.', '-1.');
  await systemHost.disk.link(join(env.root, file.key), join(env.root, key));
  await metastore.commitEdit({
    kind: 'merge',
    time: NOW,
    removed: [[file.key, sections[0].namespaceId]],
    parts: [{ ...file, key, footer: undefined, sections: sections.map(({ file: _, ...rest }) => rest) }],
  });
  return join(env.root, key);
}

/** A disk's decay leaves the file's time as it was. */
function renameColumn(path) {
  const { atime, mtime } = statSync(path);
  const bytes = readFileSync(path);
  const metadataStart = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);
  flipBit(path, bytes.indexOf('double1', metadataStart));
  utimesSync(path, atime, mtime);
}

test.each([
  ['a small part', SMALL_ROWS, false],
  ['a large part', LARGE_ROWS, false],
  ['a large part without a checksum of its footer', LARGE_ROWS, true],
])('whichever bit of %s flips, an answer is right or refused as damaged', async (name, rows, isOld) => {
  const random = new Random(seedFor(`flipped bits in ${name}`));
  const { store, path: written } = await storeWithPart(rows);
  const path = isOld ? await forgetFooter(store) : written;
  const sound = readFileSync(path);
  // Crosses 'footer WHOLE_CHECK_BYTES_MAX'.
  expect(sound.length > WHOLE_CHECK_BYTES_MAX).toBe(rows === LARGE_ROWS);
  const answers = () => Promise.all(QUERIES.map((sql) => readRows(store, sql).catch(({ type }) => type)));
  const right = await answers();
  const metadataStart = sound.length - 8 - sound.readUInt32LE(sound.length - 8);
  let refusals = 0;
  for (let round = 0; round < scaled(60); round++) {
    const spoilt = Buffer.from(sound);
    const at = random.oneOf(
      () => random.int(0, sound.length - 1),
      () => random.int(metadataStart, sound.length - 1),
      // The page indexes.
      () => random.int(metadataStart - 500, metadataStart),
    );
    spoilt[at] ^= 1 << random.int(0, 7);
    writeFileSync(path, spoilt);
    // So that the engine forgets the metadata that it has seen.
    utimesSync(path, round, round);
    for (const [position, answer] of (await answers()).entries()) {
      expect([right[position], 'damaged'], `byte ${at} of ${sound.length}`).toContainEqual(answer);
      if (answer === 'damaged') refusals++;
    }
    writeFileSync(path, sound);
    await storageOf(store).metastore.commitEdit({
      kind: 'damage',
      time: NOW,
      damaged: [],
      sound: [fileOfWeb(store).key],
    });
  }
  expect(refusals).toBeGreaterThan(scaled(60));
  expect(await answers()).toEqual(right);
});

test("a large part's footer takes in its page indexes, and none of its pages", async () => {
  const { store, path } = await storeWithPart(LARGE_ROWS);
  const { bytes, footer } = fileOfWeb(store);
  const connection = await (await DuckDBInstance.create()).connect();
  const sql = `SELECT max(dictionary_page_offset + total_compressed_size) FROM parquet_metadata('${path}')`;
  const [[pagesEnd]] = (await connection.runAndReadAll(sql)).getRows();
  connection.closeSync();
  // Between them lies a copy of the last column's metadata, which no reader uses.
  const gap = bytes - footer.bytes - Number(pagesEnd);
  expect(gap).toBeGreaterThanOrEqual(0);
  expect(gap).toBeLessThan(120);
});

test('a query reads only the footer of a large part, and all of one from release 0.1 once', async () => {
  const wholeReads = [];
  const readChunks = (path) => {
    wholeReads.push(path);
    return systemHost.disk.readChunks(path);
  };
  const { store, directory, options } = await storeWithPart(LARGE_ROWS, { readChunks });
  wholeReads.length = 0;
  await readRows(store, SUM);
  expect(wholeReads).toEqual([]);

  const path = await forgetFooter(store);
  await Promise.all([readRows(store, SUM), readRows(store, SUM)]);
  await store.close();
  const again = await openStore(directory, options);
  expect(await readRows(again, SUM)).toEqual([[LARGE_ROWS]]);
  expect(wholeReads).toEqual([path]);
  renameColumn(path);
  expect((await failureOf(readRows(again, SUM))).type).toBe('damaged');
});

test('a part from release 0.1 that is damaged before its first read is not believed', async () => {
  const { store } = await storeWithPart(LARGE_ROWS);
  renameColumn(await forgetFooter(store));
  expect((await failureOf(readRows(store, SUM))).type).toBe('damaged');
});

test('no statement closes over a damaged footer, and the right one does after a repair', async () => {
  const { store, path, options } = await storeWithPart(LARGE_ROWS);
  const backup = tempDirectory();
  await store.backup(backup, { copy: true });
  await store.apply({
    meters: { used: { namespace: 'web', aggregation: 'sum', value: 'double1' } },
    plans: {
      metered: { currency: 'USD', charges: [{ name: 'used', meter: 'used', model: 'perUnit', price: '1' }] },
    },
    customers: { c3: { plan: 'metered', start: '2026-03-01' } },
  });
  renameColumn(path);
  options.host.timeMs += 30 * DAY;
  expect(JSON.stringify(await store.runBilling().catch(String))).toContain('damaged part');
  expect(await store.statements()).toEqual([]);
  await store.repair(backup);
  await store.runBilling();
  expect(await store.statements()).toMatchObject([{ customer: 'c3', total: '2857.00' }]);
});

test('a purge gives the rows behind a damaged footer no fresh checksum', async () => {
  const { store, path } = await storeWithPart(LARGE_ROWS);
  await store.erase('web', { index: 'c1', reason: 'asked' });
  renameColumn(path);
  expect((await failureOf(store.purge())).type).toBe('damaged');
  expect((await failureOf(readRows(store, SUM))).type).toBe('damaged');
});
