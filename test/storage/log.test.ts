import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { FileLog } from '../../src/storage/log/file-log.js';
import { readLog } from '../../src/storage/log/log-reader.js';
import { failureOf, tempDirectory } from '../support/store.js';

const storeId = '0123456789abcdef0123456789abcdef';
const entry = (text) => Buffer.from(text);

async function openLog(directory, { from = 1, segmentBytesMax = 2 ** 30 } = {}) {
  const entries = [];
  const end = await readLog(systemHost.disk, { directory, storeId }, from, (_, bytes) =>
    entries.push(bytes.toString()),
  );
  return {
    entries,
    end,
    log: await FileLog.resume(systemHost, { directory, storeId, segmentBytesMax }, end),
  };
}

async function reread(directory, options) {
  const { entries, log } = await openLog(directory, options);
  await log.close();
  return entries;
}

/** A log of three groups, as a crash leaves it, and where each group ends. */
async function threeGroups() {
  const directory = tempDirectory();
  const { log } = await openLog(directory);
  const path = join(directory, '0000000000000001.log');
  const ends = [];
  for (const [index, texts] of [
    [1, ['one']],
    [2, ['two']],
    [3, ['three', 'four']],
  ]) {
    await log.append(index, texts.map(entry));
    ends.push(readFileSync(path).length);
  }
  const bytes = readFileSync(path);
  await log.close();
  return { directory, path, bytes, ends };
}

const flipped = (bytes, at) => Buffer.from(bytes).fill(bytes[at] ^ 4, at, at + 1);

test('entries come back whole across frames and files', async () => {
  const directory = tempDirectory();
  const texts = ['a', 'b'.repeat(512 * 1024), 'c'.repeat(3_000_000), 'd'];
  const { log } = await openLog(directory, { segmentBytesMax: 1000 });
  for (const [position, text] of texts.entries()) await log.append(position + 1, [entry(text)]);
  await log.close();
  expect(readdirSync(directory)).toHaveLength(3);
  expect(await reread(directory)).toEqual(texts);
  expect(await reread(directory, { from: 4 })).toEqual(['d']);
});

test('a log cut at any byte keeps its whole entries, and takes more', async () => {
  const { directory, path, bytes, ends } = await threeGroups();
  const afterThree = ends[2] - (33 + 'four'.length);
  for (let length = 0; length <= bytes.length; length++) {
    writeFileSync(path, bytes.subarray(0, length));
    const kept = ['one', 'two', 'three', 'four'].slice(
      0,
      [ends[0], ends[1], afterThree, ends[2]].filter((end) => end <= length).length,
    );
    const { entries, log } = await openLog(directory);
    expect(entries).toEqual(kept);
    await log.append(kept.length + 1, [entry('next')]);
    await log.close();
    expect(await reread(directory)).toEqual([...kept, 'next']);
  }
});

test('a bad byte before the last group is damage, and changes nothing', async () => {
  const { directory, path, bytes, ends } = await threeGroups();
  for (let at = 0; at < ends[1]; at++) {
    writeFileSync(path, flipped(bytes, at));
    expect((await failureOf(openLog(directory))).type).toBe('damaged');
    expect(readFileSync(path)).toEqual(flipped(bytes, at));
  }
});

test('a hole in the last group is a torn write, unless a clean close vouches for that group', async () => {
  const { directory, path, bytes, ends } = await threeGroups();
  writeFileSync(path, flipped(readFileSync(path), ends[1] + 34));
  expect((await failureOf(openLog(directory))).type).toBe('damaged');
  writeFileSync(path, flipped(bytes, ends[1] + 34));
  expect(await reread(directory)).toEqual(['one', 'two']);
});

test('a trim removes whole files and keeps every later entry; a missing file is damage', async () => {
  const directory = tempDirectory();
  const { log } = await openLog(directory, { segmentBytesMax: 100 });
  for (let index = 1; index <= 8; index++) await log.append(index, [entry(`entry ${index}`)]);
  await log.trim(3);
  await log.close();
  expect(readdirSync(directory).map((name) => Number.parseInt(name, 10))).toEqual([3, 5, 7]);
  expect(await reread(directory, { from: 4 })).toHaveLength(5);
  expect((await failureOf(openLog(directory, { from: 2 }))).message).toContain('a file is missing');
  rmSync(join(directory, '0000000000000005.log'));
  expect((await failureOf(openLog(directory, { from: 4 }))).message).toContain('a file is missing');
});

test('a trim that a crash cut short, as it made the next file, is finished without another entry', async () => {
  const place = { directory: tempDirectory(), storeId: 'ab'.repeat(16), segmentBytesMax: 1000 };
  const resume = async (from) =>
    FileLog.resume(systemHost, place, await readLog(systemHost.disk, place, from, () => {}));
  const first = await resume(1);
  await first.append(1, [Buffer.from('erased')]);
  await first.close();
  writeFileSync(join(place.directory, '0000000000000002.log'), '');
  const second = await resume(2);
  await second.trim(1);
  await second.close();
  expect([second.firstIndex, readdirSync(place.directory)]).toEqual([2, ['0000000000000002.log']]);
});
