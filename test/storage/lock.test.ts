import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { open, restore, salvage } from '../../src/index.js';
import { countOf, failureOf, hostAt, NOW, openStore, tempDirectory } from '../support/store.js';

/** A host that waits in its first read of a part, until `resume()`. */
function pausingHost() {
  let notePaused = () => {};
  let resume = () => {};
  const paused = new Promise((resolve) => {
    notePaused = resolve;
  });
  const resumed = new Promise((resolve) => {
    resume = resolve;
  });
  async function* readChunks(path) {
    notePaused();
    await resumed;
    yield* systemHost.disk.readChunks(path);
  }
  return { host: hostAt(NOW, { readChunks }), paused, resume };
}

async function storeWithAPart() {
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write('web', [{}]);
  await store.flush();
  return { directory, store };
}

/** It has the same id, so it may back up into the same directories. */
async function restoredTwinOf(store) {
  const backup = tempDirectory();
  const directory = tempDirectory();
  await store.backup(backup);
  await restore(backup, directory);
  return openStore(directory);
}

describe('with its lock file removed', () => {
  test('a store, new or opened again, still keeps out a second one and a salvage, and loses no row', async () => {
    const directory = tempDirectory();
    for (let round = 0; round < 2; round++) {
      const store = await openStore(directory);
      await store.write('web', [{}]);
      for (const intrude of [open, salvage]) {
        rmSync(join(directory, 'lock'));
        expect((await failureOf(intrude(directory))).type).toBe('locked');
      }
      await store.write('web', [{}]);
      await store.close();
    }
    expect(await countOf(await openStore(directory))).toBe(4);
  });

  test('a salvage still keeps out a store', async () => {
    const { directory, store } = await storeWithAPart();
    await store.close();
    const { host, paused, resume } = pausingHost();
    const salvaging = salvage(directory, { host });
    await paused;
    rmSync(join(directory, 'lock'));
    expect((await failureOf(open(directory))).type).toBe('locked');
    resume();
    await salvaging;
  });

  test.each([
    ['first', false],
    ['later', true],
  ])('a %s backup still keeps out a second one', async (_, hasEarlier) => {
    const { directory, store } = await storeWithAPart();
    const backup = tempDirectory();
    if (hasEarlier) await store.backup(backup);
    const twin = await restoredTwinOf(store);
    await store.close();
    const { host, paused, resume } = pausingHost();
    const again = await openStore(directory, { host });
    const backingUp = again.backup(backup);
    await paused;
    rmSync(join(backup, 'lock'));
    expect((await failureOf(twin.backup(backup))).message).toContain('Another backup is writing');
    resume();
    expect(await backingUp).toMatchObject({ rows: 1 });
  });

  test('a restore still keeps out a second one', async () => {
    const { store } = await storeWithAPart();
    const backup = tempDirectory();
    const target = tempDirectory();
    await store.backup(backup);
    const { host, paused, resume } = pausingHost();
    const restoring = restore(backup, target, { host });
    await paused;
    rmSync(join(target, 'lock'));
    expect((await failureOf(restore(backup, target))).type).toBe('locked');
    resume();
    await restoring;
    expect(await countOf(await openStore(target))).toBe(1);
  });
});
