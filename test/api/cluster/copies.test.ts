import { cpSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { open, salvage, takeOver } from '../../../src/index.js';
import { cli, serve } from '../../support/processes.js';
import {
  countOf,
  failureOf,
  hostAt,
  NOW,
  openStore,
  recordingLogger,
  tempDirectory,
} from '../../support/store.js';
import { canRunS3, keysIn, newPrefix, sharedServers } from './support.js';

const newPath = () => join(tempDirectory(), 'data');

function copyOf(directory) {
  const copy = newPath();
  cpSync(directory, copy, { recursive: true });
  return copy;
}

async function addPart(store) {
  await store.write('web', [{}]);
  await store.flush();
}

/** A host that sees `directory` with these changes to its identity. */
function hostSeeing(directory, changes) {
  const identify = async (path) => {
    const identity = await systemHost.disk.identify(path);
    return path.startsWith(directory) ? { ...identity, ...changes } : identity;
  };
  return hostAt(NOW, { identify });
}

/** Another machine with a snapshot of the disk, where the files have the inodes of the original's. */
async function hostWithSnapshotOf(directory) {
  const identity = await systemHost.disk.identify(join(directory, 'log'));
  return hostAt(NOW, { identify: async () => ({ ...identity, machine: 'elsewhere' }) });
}

describe.skipIf(!canRunS3('copies of a directory'))('a directory whose parts are in a bucket', () => {
  const servers = sharedServers();

  async function filled() {
    const directory = newPath();
    const parts = newPrefix();
    const store = await openStore(directory, { parts, logger: recordingLogger() });
    await addPart(store);
    return { directory, parts, store };
  }

  async function expectRefused(copy, words, options = {}) {
    const before = servers.gate.requests.length;
    for (const attempt of [open, salvage]) {
      const { type, message } = await failureOf(attempt(copy, options));
      expect(type).toBe('invalid-argument');
      expect(message).toContain(words);
      expect(message).toContain(`"tallyhouse take-over --data ${copy}"`);
    }
    expect(servers.gate.requests.slice(before).filter((line) => !line.startsWith('GET'))).toEqual([]);
  }

  test('has every copy refused: stale or fresh, made running or stopped, opened before or after it', async () => {
    const { directory, store } = await filled();
    const ofRunning = copyOf(directory);
    await expectRefused(ofRunning, `is a copy of the store that was at ${directory}`);
    await addPart(store);
    await store.close();
    const ofStopped = copyOf(directory);
    for (const copy of [ofRunning, ofStopped]) await expectRefused(copy, 'is a copy');
    const again = await openStore(directory);
    await expectRefused(ofStopped, 'is a copy');
    expect(await again.verify()).toMatchObject({ rows: 2, problems: [] });
  });

  test('has a copy refused on another disk or machine, as a snapshot beside it, and with the bucket down', async () => {
    const { directory, store } = await filled();
    await store.close();
    const copy = copyOf(directory);
    const { inode } = await systemHost.disk.identify(join(directory, 'log'));
    servers.failWith(() => 'down');
    await expectRefused(copy, 'is a copy', { host: hostSeeing(copy, { device: 'other' }) });
    await expectRefused(copy, 'is a copy', { host: hostSeeing(copy, { device: 'other', inode }) });
    renameSync(directory, newPath());
    await expectRefused(copy, 'is a copy');
    await expectRefused(copy, 'is a copy', { host: hostSeeing(copy, { device: 'other', machine: 'other' }) });
  });

  test.each([
    ['flushed', addPart],
    ['stopped', (store) => store.close()],
  ])("has a disk's snapshot refused once it has %s since", async (_, goOn) => {
    const { directory, store } = await filled();
    const snapshot = copyOf(directory);
    await goOn(store);
    await expectRefused(snapshot, 'is an older copy', { host: await hostWithSnapshotOf(directory) });
  });

  test('and a snapshot that nothing can tell from it stop each other, and neither deletes', async () => {
    const { directory, parts, store } = await filled();
    const options = { host: await hostWithSnapshotOf(directory), logger: recordingLogger() };
    const twin = await openStore(copyOf(directory), options);
    const keys = await keysIn(parts);
    for (const each of [store, twin]) {
      expect((await failureOf(addPart(each))).message).toContain('have been open at once');
      expect((await failureOf(each.write('web', [{}]))).type).toBe('unavailable');
      await each.close();
    }
    expect(await keysIn(parts)).toEqual(keys);
    await takeOver(directory);
    expect(await countOf(await openStore(directory))).toBe(2);
  });

  test('opens after it is renamed, has its contents moved, or is moved to another disk', async () => {
    const { directory, store } = await filled();
    await store.close();
    const reopen = async (path, options) => {
      const again = await openStore(path, options);
      await addPart(again);
      await again.close();
    };
    const renamed = newPath();
    renameSync(directory, renamed);
    await reopen(renamed);
    mkdirSync(directory);
    for (const name of readdirSync(renamed)) renameSync(join(renamed, name), join(directory, name));
    await reopen(directory);
    const moved = copyOf(directory);
    rmSync(directory, { recursive: true });
    await reopen(moved, { host: hostSeeing(moved, { device: 'other' }) });
    expect(await countOf(await openStore(moved))).toBe(4);
  });

  test('opens on a new disk that has taken the place of the old one, or that a link leads to', async () => {
    const { directory, store } = await filled();
    await store.close();
    const onNewDisk = copyOf(directory);
    const oldDisk = newPath();
    renameSync(directory, oldDisk);
    renameSync(onNewDisk, directory);
    await (await openStore(directory)).close();
    await expectRefused(oldDisk, 'copy');
    const linked = copyOf(directory);
    rmSync(directory, { recursive: true });
    symlinkSync(linked, directory);
    expect(await countOf(await openStore(directory))).toBe(1);
  });

  test('opens under a new host name and device number, and after a move out of a path that it may not read', async () => {
    const { directory, store } = await filled();
    await store.close();
    const host = hostSeeing(directory, { machine: 'new-container', device: 'renumbered' });
    await (await openStore(directory, { host })).close();
    const moved = newPath();
    renameSync(directory, moved);
    const identify = async (path) => {
      if (path.startsWith(directory)) throw Object.assign(new Error('permission denied'), { code: 'EACCES' });
      return systemHost.disk.identify(path);
    };
    expect(await countOf(await openStore(moved, { host: hostAt(NOW, { identify }) }))).toBe(1);
  });

  test('opens after runs in which its writes to the bucket failed', async () => {
    const { directory, store } = await filled();
    servers.failWith(({ method }) => method === 'PUT' && 'unsupported');
    await store.close();
    for (let run = 0; run < 3; run++) await (await openStore(directory)).close();
    servers.failWith(undefined);
    await addPart(await openStore(directory));
  });

  test('opens after a crash, and gives way to a copy that is told to take over', async () => {
    const directory = newPath();
    const server = await serve(directory, ['--parts', newPrefix()]);
    await server.send('POST', '/v1/namespaces/web/events', '{}');
    await server.stop('SIGKILL');
    const count = (data) => cli(['query', 'SELECT count() FROM web', '--format', 'CSV', '--data', data]);
    const copy = copyOf(directory);
    expect(await count(copy)).toMatchObject({ code: 1, stderr: expect.stringContaining('is a copy') });
    expect(await count(directory)).toMatchObject({ code: 0, stdout: '1\n' });
    expect((await cli(['take-over', '--data', copy])).stderr).toContain('Add --yes');
    expect((await cli(['take-over', '--data', copy, '--yes'])).code).toBe(0);
    expect(await countOf(await openStore(copy), 'web')).toBe(1);
    await expectRefused(directory, 'is an older copy');
  });
});
