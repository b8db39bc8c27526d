import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRange } from '../../src/base/host/read-range.js';
import { journalRoomOf, parseBudget } from '../../src/storage/disk/disk-budget.js';
import { DiskRoom } from '../../src/storage/disk/disk-room.js';
import { hostAt, NOW, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const MIB = 1024 * 1024;
const IDLE = { headBytes: 0, mergeBytes: 0, hasMarks: false };

async function roomWith(freeBytes, totalBytes) {
  const directory = tempDirectory();
  const host = hostAt(NOW, { space: async () => ({ freeBytes, totalBytes }) });
  const room = new DiskRoom(host, directory, { bytes: Number.POSITIVE_INFINITY });
  await room.measure();
  return { room, reserveBytes: statSync(join(directory, 'reserve')).size };
}

test('the reserve grows with the disk, up to its limit', async () => {
  // Crosses 'disk-room RESERVE_BYTES_MAX'.
  expect((await roomWith(64 * MIB, 64 * MIB)).reserveBytes).toBe(2 * MIB);
  expect((await roomWith(64 * MIB, 1024 * MIB)).reserveBytes).toBe(4 * MIB);
});

test('rows with ids need more room than others, though less on a small disk', async () => {
  // Crosses 'disk-room MARKS_BYTES'.
  const withIds = { ...IDLE, hasMarks: true };
  const { room } = await roomWith(22 * MIB, 1024 * MIB);
  expect(() => room.take(1, withIds)).toThrow('nearly full');
  room.take(1, IDLE);
  (await roomWith(22 * MIB + 1, 1024 * MIB)).room.take(1, withIds);
  (await roomWith(10 * MIB, 32 * MIB)).room.take(1, withIds);
});

test('the disk is measured again after enough is written, however little time has passed', async () => {
  // Crosses 'disk-room MEASURE_AFTER_BYTES'.
  const { room } = await roomWith(1024 * MIB, 1024 * MIB);
  room.take(8 * MIB - 1, IDLE);
  expect(room.measure()).toBeUndefined();
  room.take(1, IDLE);
  await expect(room.measure()).resolves.toBeUndefined();
});

test('a budget has a least size, and keeps room for only so much of a journal', () => {
  // Crosses 'disk-budget BUDGET_BYTES_MIN', 'disk-budget JOURNAL_BYTES_MAX'.
  expect([parseBudget('65535', 0), parseBudget('64KiB', 0)]).toEqual([Number.NaN, 65_536]);
  const rooms = [256, 512, 4096].map((kib) => journalRoomOf(MIB, kib * 1024) / 1024);
  expect(rooms).toEqual([224, 480, 480]);
});

test('a range is read anew each time, whether or not it is remembered as cached', async () => {
  lower({ 'read-range REMEMBERED_RANGES_MAX': 2 });
  const path = join(tempDirectory(), 'file');
  for (const text of ['abcd', 'efgh']) {
    writeFileSync(path, text);
    for (const start of [0, 0, 1, 2, 3, 0])
      expect(String(await readRange(path, start, 9))).toBe(text.slice(start));
  }
});
