// The marks of ids: in memory, in runs, through merges, and on the thread.
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { hashOfId, ID_WORDS, writeWords } from '../../../src/base/model/id-hash.js';
import { toMarkPage } from '../../../src/storage/dedup/id-fields.js';
import { MarkStore } from '../../../src/storage/dedup/mark-store.js';
import { RocksStore } from '../../../src/storage/dedup/rocks-store.js';
import { Random, seedFor } from '../../support/random.js';
import { DAY, failureOf, hostAt, NOW, openStore, storageOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

async function openIn(directory, host = systemHost, more = {}) {
  const openRocks = (path, mayCreate) => RocksStore.open(host.disk, path, mayCreate);
  const store = await MarkStore.open({ host, directory, openStore: openRocks, ...more }, true);
  onTestFinished(() => store.close());
  await store.upgrade();
  return store;
}

const tagOf = (text) => hashOfId(text).slice(0, 8);

function marksOf(names, fields = {}, index = 'customer') {
  const ids = new Int32Array(names.length * ID_WORDS);
  for (const [at, name] of names.entries())
    writeWords(ids, at * ID_WORDS, hashOfId(name) + tagOf(index), ID_WORDS);
  return { namespaceId: 1, isTimed: false, isIndexed: false, seq: 1, setAt: NOW, ttlMs: DAY, ids, ...fields };
}

const namesFrom = (first, count) => Array.from({ length: count }, (_, at) => `id-${first + at}`);
const runsIn = (directory) => readdirSync(directory).filter((name) => name.endsWith('.ids'));

async function countFound(store, query) {
  let found = 0;
  await store.findIds([query], () => found++);
  return found;
}

const linesOf = ([key, marks]) =>
  marks.map(({ field, value, expiresAt }) => JSON.stringify([key, field, value, expiresAt]));

test.each([
  ['here', 1e9],
  ['on the thread', 0],
])(
  'random marks, flushes, drops and restarts, with the work done %s, give what a list would',
  async (name, local) => {
    lower({
      'run-tasks LOCAL_MARKS_MAX': local,
      'fresh-marks FRESH_MARKS_MAX': 256,
      'id-store ITEMS_PER_STEP': 50,
      'id-store PAGES_PER_SCAN': 2,
      'id-search IDS_PER_ROUND': 70,
      'id-search FOUND_PER_STEP': 3,
      'id-search LOCAL_PROBES_MAX': 1,
      'mark-store MARKS_PER_PAGE': 2,
      'plan-merge MERGE_FAN_IN': 3,
      'plan-merge MERGED_MARKS_MAX': 700,
      'run-writer VALUES_MAX': 6,
      'run-set FILTER_BYTES_MAX': 150,
      'run-reader PAGES_PER_READ': 3,
      'run-writer PAGES_PER_WRITE': 2,
    });
    const random = new Random(seedFor(`runs ${name}`));
    const directory = tempDirectory();
    let store = await openIn(directory);
    let groups = [];
    const randomMarks = (seq) => {
      const names = namesFrom(random.int(0, 500), random.int(0, 150));
      const isIndexed = random.chance(0.3);
      const rowTags = isIndexed && random.chance(0.5) ? names.map((id) => tagOf(id + seq)) : undefined;
      const namespaceId = random.pick([1, 2, 900_000].filter((id) => id !== 2 || seq < 30));
      const fields = {
        namespaceId,
        isIndexed,
        rowTags,
        isTimed: random.chance(0.3),
        ttlMs: random.pick([DAY, 90 * DAY]),
      };
      const number = random.chance(0.1) ? undefined : seq * 2 ** 30;
      return marksOf(names, { ...fields, seq: number, setAt: NOW + seq }, `customer-${random.int(0, 3)}`);
    };
    for (let seq = 1; seq <= 60; seq++) {
      groups.push(randomMarks(seq));
      await store.add(groups.slice(-1), seq);
      if (seq === 30) {
        await store.erase([2]);
        groups = groups.filter(({ namespaceId }) => namespaceId !== 2);
      }
      if (seq % 25 === 0) {
        await store.flush();
        await store.close();
        store = await openIn(directory);
        expect(store.cursor).toBe(seq);
      }
      const query = { ...randomMarks(seq), namespaceId: random.pick([1, 2, 900_000]) };
      const fields = toMarkPage(query)[1].map(({ field }) => field);
      const found = [];
      await store.findIds([query], (_, at, { isTimed, value, expiresAt }) => {
        found.push(JSON.stringify([(isTimed ? 'e' : 'E') + query.namespaceId, fields[at], value, expiresAt]));
      });
      const expected = groups
        .filter(({ namespaceId }) => namespaceId === query.namespaceId)
        .map(toMarkPage)
        .flatMap(([key, marks]) => linesOf([key, marks.filter(({ field }) => fields.includes(field))]));
      expect(found.sort()).toEqual(expected.sort());
    }
    // A merge that is under way would bring expired marks back, until the next time.
    await store.flush();
    await store.compact(NOW);
    await store.expire(NOW + 3 * DAY, (key) => key === 'E1');
    await store.compact(NOW + 3 * DAY);
    await store.check();
    const kept = groups.filter(
      ({ ttlMs, namespaceId, isTimed }) => ttlMs > DAY || (namespaceId === 1 && !isTimed),
    );
    const expected = kept.map(toMarkPage).flatMap(linesOf);
    const scanned = [];
    for (const scan of store.scans()) for await (const page of scan) scanned.push(...linesOf(page));
    expect(scanned.sort()).toEqual(expected.sort());
    expect([...store.counts().values()].reduce((a, b) => a + b)).toBe(expected.length);
  },
);

test('ids whose hashes start alike are told apart, also across pages', async () => {
  const store = await openIn(tempDirectory());
  const [stored, others] = [marksOf(namesFrom(0, 300)), marksOf(namesFrom(300, 300))];
  for (const { ids } of [stored, others]) for (let at = 0; at < ids.length; at += ID_WORDS) ids[at] = 7;
  await store.add([stored], 1);
  await store.flush();
  expect([await countFound(store, stored), await countFound(store, others)]).toEqual([300, 0]);
});

test('a mark takes under 24 bytes, new ids seldom reach the disk, and expired marks give their space back', async () => {
  lower({ 'run-tasks LOCAL_MARKS_MAX': 1e9, 'id-store UNMERGED_WRITES_MAX': 0 });
  let reads = 0;
  const readRange = (...range) => {
    reads++;
    return systemHost.disk.readRange(...range);
  };
  const directory = tempDirectory();
  const store = await openIn(directory, hostAt(NOW, { readRange }));
  for (let seq = 1; seq <= 6; seq++) {
    const ofTenant = (_, at) =>
      marksOf(namesFrom(seq * 50, 50), { namespaceId: 1 + at, seq }, `customer-${at}`);
    await store.add(Array.from({ length: 100 }, ofTenant), seq);
    await store.flush();
  }
  await store.compact(NOW);
  const [run, ...others] = runsIn(directory);
  expect(others).toEqual([]);
  expect(statSync(join(directory, run)).size / 30_000).toBeLessThan(24);
  reads = 0;
  expect(await countFound(store, marksOf(namesFrom(1000, 5000)))).toBe(0);
  expect(reads).toBeLessThan(75);
  await store.expire(NOW + 3 * DAY, () => false);
  await store.compact(NOW + 3 * DAY);
  expect([runsIn(directory), store.counts().size]).toEqual([[], 0]);
});

test('an erased namespace leaves the files at once, however small its share', async () => {
  const directory = tempDirectory();
  const store = await openIn(directory);
  const [kept, erased] = [marksOf(namesFrom(0, 200)), marksOf(['secret'], { namespaceId: 2 })];
  const hasErased = () =>
    runsIn(directory).some((name) =>
      readFileSync(join(directory, name)).includes(Buffer.from(erased.ids.buffer, 8, 8)),
    );
  await store.add([kept, erased], 1);
  await store.flush();
  expect(hasErased()).toBe(true);
  await store.erase([2]);
  await store.compact(NOW);
  expect([hasErased(), await countFound(store, kept)]).toEqual([false, 200]);
});

test('runs are merged only while the disk has room to spare', async () => {
  let freeBytes = 10_000;
  const directory = tempDirectory();
  const store = await openIn(directory, hostAt(NOW, { space: async () => ({ freeBytes, totalBytes: 1e9 }) }));
  for (let seq = 1; seq <= 6; seq++) {
    await store.add([marksOf(namesFrom(seq * 10, 10))], seq);
    await store.flush();
  }
  await store.compact(NOW);
  expect(runsIn(directory)).toHaveLength(6);
  freeBytes = 1e9;
  await store.compact(NOW);
  expect(runsIn(directory)).toHaveLength(1);
});

test('expired marks give their space back, though the disk budget has none to spare', async () => {
  const store = await openIn(tempDirectory(), systemHost, { measureSpare: async () => 0 });
  await store.add([marksOf(namesFrom(0, 500)), marksOf(namesFrom(0, 500), { namespaceId: 2 })], 1);
  await store.flush();
  const before = store.runBytes;
  await store.expire(NOW + 3 * DAY, (key) => key === 'E1');
  await store.compact(NOW + 3 * DAY);
  expect(store.runBytes).toBeLessThan(0.7 * before);
});

test('a window of a second costs a flush no run for each second', async () => {
  const directory = tempDirectory();
  const store = await openIn(directory);
  const ofSecond = (_, at) => marksOf([`${at}`], { isTimed: true, setAt: NOW + 1000 * at, ttlMs: 1000 });
  await store.add(Array.from({ length: 60 }, ofSecond), 1);
  await store.flush();
  expect(runsIn(directory).length).toBeLessThanOrEqual(2);
});

test('a flipped bit anywhere in a run or the manifest, a short run and a missing file are all found', async () => {
  const directory = tempDirectory();
  const marks = marksOf(namesFrom(0, 60));
  const store = await openIn(directory);
  await store.add([marks], 1);
  await store.flush();
  await store.close();
  const expectDamage = async () => {
    const using = openIn(directory).then((damaged) =>
      countFound(damaged, marks).finally(() => damaged.close()),
    );
    expect((await failureOf(using)).type).toBe('damaged');
  };
  for (const path of [runsIn(directory)[0], 'ids-manifest'].map((name) => join(directory, name))) {
    const sound = readFileSync(path);
    for (const share of [0, 0.2, 0.5, 0.8, 0.999]) {
      const flipped = Buffer.from(sound);
      flipped[Math.floor(share * sound.length)] ^= 4;
      writeFileSync(path, flipped);
      await expectDamage();
    }
    writeFileSync(path, sound.subarray(0, sound.length / 2));
    await expectDamage();
    rmSync(path);
    await expectDamage();
    writeFileSync(path, sound);
  }
  expect(await countFound(await openIn(directory), marks)).toBe(60);
});

test('writes with ids wait while too many marks wait for a slow disk, and none is counted twice', async () => {
  lower({
    'fresh-marks FRESH_MARKS_MAX': 4,
    'dedup-index QUEUED_MARKS_MAX': 5,
    'known-ids NAMESPACES_PER_STEP': 1,
    'claims TABLE_IDS_MIN': 1,
  });
  let resume = () => {};
  const resumed = new Promise((resolve) => {
    resume = resolve;
  });
  const open = async (path, mode) => {
    if (path.includes('.ids')) await resumed;
    return systemHost.disk.open(path, mode);
  };
  const store = await openStore(tempDirectory(), { host: hostAt(NOW, { open }) });
  const write = (first) =>
    store.write(
      'web',
      namesFrom(first, 6).map((id) => ({ event_id: id })),
    );
  await write(0);
  await expect.poll(() => storageOf(store).marks.counts().size).toBe(1);
  await write(6);
  const waiting = [write(12), write(3)];
  expect((await store.query('SELECT count() AS rows FROM web')).data).toEqual([{ rows: '12' }]);
  resume();
  expect((await Promise.all(waiting)).map(({ accepted }) => accepted)).toEqual([6, 0]);
});
