import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { open } from '../../src/index.js';
import { FileLog } from '../../src/storage/log/file-log.js';
import { readLog } from '../../src/storage/log/log-reader.js';
import {
  countOf,
  failureOf,
  hostAt,
  NOW,
  OWN_ENGINES,
  openStore,
  partFiles,
  rowsOf,
  storageOf,
  tempDirectory,
  turnedHost,
} from '../support/store.js';

const NEVER = Number.POSITIVE_INFINITY;

/** The directory as `kill -9` would leave it now. */
function crashCopy(directory) {
  const copy = tempDirectory();
  cpSync(directory, copy, { recursive: true, filter: (path) => !path.includes('scratch') });
  return copy;
}

async function closedStore() {
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write('web', [{ blob1: 'flushed' }]);
  await store.flush();
  await store.write('web', [{ blob1: 'logged' }]);
  await store.close();
  return directory;
}

test('replay counts each row once, whether the checkpoint is behind a flush or ahead of the head', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, { settings: { checkpointIntervalMs: NEVER, flushBytes: 2000 } });
  const copies = [];
  for (let rows = 1; rows <= 20; rows++) {
    await store.write(`n${rows % 3}`, [{ [`key${rows % 5}`]: 'x' }], { columns: 'auto' });
    if (rows === 10) await store.compact();
  }
  await expect.poll(async () => (await store.stats()).parts, { timeout: 20_000 }).toBeGreaterThan(3);
  await store.write('n0', [{}]);
  copies.push(crashCopy(directory));
  const namespaces = await store.namespaces();
  await store.close();
  for (const copy of [...copies, directory]) {
    const reopened = await openStore(copy);
    expect(await countOf(reopened)).toBe(21);
    expect(await reopened.namespaces()).toEqual(namespaces);
  }
});

test('the log is trimmed once its rows are in parts', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write('web', Array(5000).fill({ blob1: 'some text' }));
  await store.flush();
  expect(
    readdirSync(join(directory, 'log')).map((name) => statSync(join(directory, 'log', name)).size),
  ).toEqual([48]);
});

test('writes that arrive together share a sync', async () => {
  let syncs = 0;
  const counting = async (path, mode) => {
    const file = await systemHost.disk.open(path, mode);
    return { ...file, sync: () => file.sync().then(() => void syncs++) };
  };
  // On a real clock, a busy machine would spread the writes over several turns of the event loop.
  const store = await openStore(tempDirectory(), { host: turnedHost(NOW, { open: counting }) });
  await store.write('web', [{}]);
  syncs = 0;
  await Promise.all(Array.from({ length: 200 }, () => store.write('web', [{}])));
  expect(syncs).toBe(2);
  expect(await countOf(store)).toBe(201);
});

test('small bodies, which are paced over many turns, go on during a sync and share the next', async () => {
  let syncs = 0;
  let isSlow = () => false;
  const slow = async (path, mode) => {
    const file = await systemHost.disk.open(path, mode);
    const sync = async () => {
      while (isSlow()) await setImmediate();
      syncs++;
      await file.sync();
    };
    return { ...file, sync };
  };
  const store = await openStore(tempDirectory(), { host: hostAt(NOW, { open: slow }) });
  await store.write('web', '{}');
  const { metastore } = storageOf(store);
  const lastIndex = metastore.decided.appliedIndex + 200;
  syncs = 0;
  isSlow = () => metastore.decided.appliedIndex < lastIndex;
  await Promise.all(Array.from({ length: 200 }, () => store.write('web', '{}')));
  expect(syncs).toBe(2);
});

test('orphans and scratch files go, and strangers stay', async () => {
  const directory = await closedStore();
  const live = partFiles(directory);
  for (const path of [`parts/${'a'.repeat(24)}-0.parquet`, 'parts/notes.txt', 'scratch/left'])
    writeFileSync(join(directory, path), 'x');
  await (await openStore(directory)).close();
  expect(partFiles(directory)).toEqual([...live, 'notes.txt']);
  expect(readdirSync(join(directory, 'scratch'))).toEqual([]);
});

test('a directory has one owner at a time', async () => {
  const directory = tempDirectory();
  const first = await openStore(directory);
  expect((await failureOf(open(directory))).type).toBe('locked');
  await first.close();
  expect(await countOf(await openStore(directory))).toBe(0);
});

test('a directory with odd characters works, and one that the engine would take for a pattern is refused', async () => {
  const store = await openStore(join(tempDirectory(), "it's [a] dätä=1 %20 \\ x.zip :: y"), OWN_ENGINES);
  await store.write('web', [{ blob1: 'a' }]);
  await store.flush();
  await store.write('web', [{ blob1: 'b' }]);
  expect(await rowsOf(store, 'SELECT blob1 FROM web ORDER BY 1')).toEqual([['a'], ['b']]);
  expect((await failureOf(open(join(tempDirectory(), 'a{b,c}')))).type).toBe('invalid-argument');
});

test("somebody else's folders are left alone", async () => {
  const directory = tempDirectory();
  mkdirSync(join(directory, 'scratch'));
  writeFileSync(join(directory, 'scratch/thesis.txt'), 'x');
  expect((await failureOf(open(directory))).message).toContain('choose an empty directory');
  expect(readdirSync(join(directory, 'scratch'))).toEqual(['thesis.txt']);
});

function edit(path, change) {
  writeFileSync(path, change(readFileSync(path, 'latin1')), 'latin1');
}

async function appendEntry(directory, bytes) {
  const place = {
    directory: join(directory, 'log'),
    storeId: JSON.parse(readFileSync(join(directory, 'store.json'))).id,
  };
  const end = await readLog(
    systemHost.disk,
    place,
    Number.parseInt(readdirSync(place.directory)[0], 10),
    () => {},
  );
  const log = await FileLog.resume(systemHost, { ...place, segmentBytesMax: 2 ** 20 }, end);
  await log.append(end.nextIndex, [Buffer.from(bytes)]);
  await log.close();
}

test.each([
  [
    'a newer format',
    'unsupported-format',
    (at) => edit(join(at, 'store.json'), (text) => text.replace('"format":2', '"format":3')),
  ],
  [
    'a newer checkpoint',
    'unsupported-format',
    (at) => edit(join(at, 'state.sqlite'), (text) => `${text.slice(0, 63)}\x02${text.slice(64)}`),
  ],
  ['an entry of an unknown kind', 'unsupported-format', (at) => appendEntry(at, [200, 1])],
  ['an entry of a newer version', 'unsupported-format', (at) => appendEntry(at, [1, 9])],
  [
    "another store's files",
    'damaged',
    (at) => edit(join(at, 'store.json'), (text) => text.replace(/[\da-f]{32}/, '0'.repeat(32))),
  ],
  [
    'a changed checkpoint',
    'damaged',
    (at) => edit(join(at, 'state.sqlite'), (text) => text.replaceAll('"rows":1', '"rows":2')),
  ],
  [
    'a checkpoint that is no database',
    'damaged',
    (at) => writeFileSync(join(at, 'state.sqlite'), 'x'.repeat(5000)),
  ],
  ['a missing checkpoint', 'damaged', (at) => rmSync(join(at, 'state.sqlite'))],
  ['a missing log', 'damaged', (at) => rmSync(join(at, 'log'), { recursive: true })],
])('%s refuses to open, and no part is collected', async (_, type, spoil) => {
  const directory = await closedStore();
  const parts = partFiles(directory);
  await spoil(directory);
  // Twice, since a refusal must not keep the lock.
  for (const _attempt of [1, 2]) expect((await failureOf(open(directory))).type).toBe(type);
  expect(partFiles(directory)).toEqual(parts);
});
