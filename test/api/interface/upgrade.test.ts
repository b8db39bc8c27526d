// A directory of format 1 becomes one of format 2 when it is opened.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { restore, salvage } from '../../../src/index.js';
import { systemBackends } from '../../../src/storage/backends.js';
import { flipBit } from '../../support/damage.js';
import {
  DAY,
  failureOf,
  hostAt,
  openStore,
  recordingLogger,
  storageOf,
  tempDirectory,
  turnedHost,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { FIXTURE, OPENED_AT } from './format-1.js';

function copyOf(source = join(FIXTURE, 'data')) {
  const directory = tempDirectory();
  cpSync(source, directory, { recursive: true });
  return directory;
}

const formatOf = (path) => JSON.parse(readFileSync(path, 'utf8')).format;

/** No row can tell of these: `web1` has no meter, and the rows of `leaver1` are erased. */
async function expectMarksKept(store) {
  for (const [name, ids] of [
    ['web1', ['a0', 'a1', 'a5', 'b0']],
    ['api1', ['a2', 'a5']],
  ]) {
    const rows = ids.map((id) => ({ event_id: id }));
    expect(await store.write(name, rows)).toEqual({ accepted: 0, duplicates: ids.length });
  }
}

/** At once, and long after the marks of format 1 have expired and gone. */
async function expectIdsKnown(directory) {
  const host = turnedHost(OPENED_AT);
  const store = await openStore(directory, { host });
  await expectMarksKept(store);
  host.timeMs += 40 * DAY;
  // They keep their expiries: the second came under a window of 90 days.
  const late = [{ event_id: 'a1' }, { event_id: 'b1' }];
  expect(await store.write('web1', late)).toEqual({ accepted: 1, duplicates: 1 });
  host.timeMs += 60 * DAY;
  await storageOf(store).marks.reclaim();
  for (const name of ['api1', 'api2']) {
    const { data: held } = await store.query(`SELECT event_id, index1 FROM ${name} WHERE event_id != ''`);
    expect(held.length).toBeGreaterThan(2);
    expect(await store.write(name, [...held, { event_id: 'new' }])).toEqual({
      accepted: 1,
      duplicates: held.length,
    });
  }
  expect((await store.verify()).problems).toEqual([]);
}

test('it knows the ids of the rows that it holds, and reads them only once', async () => {
  const directory = copyOf();
  const upgrades = [];
  for (const _ of ['first', 'second']) {
    const logger = recordingLogger();
    await (await openStore(directory, { host: hostAt(OPENED_AT), logger })).close();
    upgrades.push(logger.lines.filter(({ message }) => message.startsWith('Reading the ids')).length);
  }
  expect(upgrades).toEqual([2, 0]);
  await expectIdsKnown(directory);
});

test('it and its backups say format 2, which release 0.1 refuses', async () => {
  const directory = copyOf();
  const backup = tempDirectory();
  await (await openStore(directory, { host: hostAt(OPENED_AT) })).backup(backup);
  expect([join(directory, 'store.json'), join(backup, 'backup.json')].map(formatOf)).toEqual([2, 2]);
});

test('a backup of format 1 is upgraded once it is restored', async () => {
  const directory = tempDirectory();
  await restore(join(FIXTURE, 'backup'), directory);
  await expectIdsKnown(directory);
});

test('an upgrade that is cut short at any write of the marks is done again', async () => {
  const directory = copyOf();
  const copies = [];
  const backends = systemBackends(systemHost, recordingLogger());
  async function openMarks(path, mayCreate) {
    const marks = await backends.openMarks(path, mayCreate);
    const write = marks.write.bind(marks);
    marks.write = (changes) => {
      copies.push(copyOf(directory));
      return write(changes);
    };
    return marks;
  }
  const rename = (from, to) => {
    if (to.endsWith('ids-manifest')) copies.push(copyOf(directory));
    return systemHost.disk.rename(from, to);
  };
  lower({ 'fresh-marks FRESH_MARKS_MAX': 32 });
  await openStore(directory, { host: hostAt(OPENED_AT, { rename }), backends: { ...backends, openMarks } });
  expect(copies.length).toBeGreaterThan(1);
  for (const copy of copies.splice(0)) await expectIdsKnown(copy);
});

test('a salvage that comes before the upgrade reads the marks', async () => {
  const directory = copyOf();
  const probe = (await openStore(copyOf(), { host: hostAt(OPENED_AT) })).replica.applied;
  const [[{ file }]] = probe.catalog.holdings.get(probe.namespaceIds.get('moved1')).days.values();
  flipBit(join(directory, file.key));
  const options = { host: hostAt(OPENED_AT), logger: recordingLogger() };
  const { keptIn, forgotMarks } = await salvage(directory, options);
  expect([typeof keptIn, forgotMarks]).toEqual(['string', undefined]);
  const rows = [{ event_id: 'a0' }, { event_id: 'b0' }];
  expect((await (await openStore(directory, options)).write('web1', rows)).duplicates).toBe(2);
});

test('a directory whose version cannot be raised does not open, and stays of format 1', async () => {
  const directory = copyOf();
  const rename = (from, to) =>
    to.endsWith('store.json') ? Promise.reject(new Error('EIO')) : systemHost.disk.rename(from, to);
  await failureOf(openStore(directory, { host: hostAt(OPENED_AT, { rename }) }));
  expect(formatOf(join(directory, 'store.json'))).toBe(1);
  await expectIdsKnown(directory);
});

test('the ids in a damaged part are read once it is sound again', async () => {
  const probe = (await openStore(copyOf(), { host: hostAt(OPENED_AT) })).replica.applied;
  const sections = [...probe.catalog.holdings.get(probe.namespaceIds.get('api1')).days.values()].flat();
  const directory = copyOf();
  const flipAll = () => {
    for (const key of new Set(sections.map(({ file }) => file.key))) flipBit(join(directory, key));
  };
  flipAll();
  await (await openStore(directory, { host: hostAt(OPENED_AT), logger: recordingLogger() })).close();
  flipAll();
  await expectIdsKnown(directory);
});
