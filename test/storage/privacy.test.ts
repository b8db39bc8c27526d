import { chmodSync, cpSync, lstatSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { restore, salvage } from '../../src/index.js';
import { FIXTURE, OPENED_AT } from '../api/interface/format-1.js';
import { flipBit } from '../support/damage.js';
import { hostAt, OWN_ENGINES, openStore, partFiles, tempDirectory } from '../support/store.js';

const USUAL_UMASK = 0o022;

beforeAll(() => {
  const before = process.umask(USUAL_UMASK);
  return () => process.umask(before);
});

const namesUnder = (directory) => ['.', ...readdirSync(directory, { recursive: true })];

/** The entries that a group or others may use. An engine's own files come and go meanwhile. */
const exposedIn = (directory) =>
  namesUnder(directory).filter(
    (name) => lstatSync(join(directory, name), { throwIfNoEntry: false })?.mode & 0o077,
  );

/** As release 0.1 left them. */
function exposeAll(directory) {
  for (const name of namesUnder(directory)) {
    const path = join(directory, name);
    chmodSync(path, lstatSync(path).isDirectory() ? 0o755 : 0o644);
  }
}

async function fill(store) {
  await store.write('web', [{ event_id: 'a' }]);
  await store.compact();
  await store.write('web', [{ event_id: 'b' }]);
  await store.query('SELECT event_id FROM web');
}

test.each([{}, { link: true }])(
  'a store, its backup %o, a restore and a salvage are for their owner alone',
  async (options) => {
    const [data, backup, restored] = ['data', 'backup', 'restored'].map((name) =>
      join(tempDirectory(), name),
    );
    const store = await openStore(data, OWN_ENGINES);
    await fill(store);
    await store.backup(backup, options);
    expect(namesUnder(data).join()).toMatch(/marks\/\d+\.sst/);
    expect(exposedIn(data)).toEqual([]);
    await store.close();
    await restore(backup, restored);
    expect([data, backup, restored].flatMap(exposedIn)).toEqual([]);

    flipBit(join(restored, 'parts', partFiles(restored)[0]));
    expect((await salvage(restored)).keptIn).toContain('lost');
    expect(exposedIn(restored)).toEqual([]);
    expect(process.umask(USUAL_UMASK)).toBe(USUAL_UMASK);
  },
);

test('a store and a backup that release 0.1 made become private when they are next used', async () => {
  const data = tempDirectory();
  const backup = tempDirectory();
  const restored = tempDirectory();
  cpSync(join(FIXTURE, 'data'), data, { recursive: true });
  cpSync(join(FIXTURE, 'backup'), backup, { recursive: true });
  for (const directory of [data, backup, restored]) exposeAll(directory);
  await restore(backup, restored);
  const store = await openStore(data, { ...OWN_ENGINES, host: hostAt(OPENED_AT) });
  await store.backup(backup);
  await store.close();
  expect([data, backup, restored].flatMap(exposedIn)).toEqual([]);
});

test('a directory that also holds other things keeps its permissions, and so do they', async () => {
  const shared = tempDirectory();
  writeFileSync(join(shared, 'notes.txt'), '');
  exposeAll(shared);
  const store = await openStore(shared, OWN_ENGINES);
  await fill(store);
  await store.close();
  expect(exposedIn(shared)).toEqual(['.', 'notes.txt']);
});
