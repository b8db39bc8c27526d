// Data that a released version stored must open, whole, in this one.

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { atOnce } from '../../../src/base/jobs/slices.js';
import { restore, verifyBackup } from '../../../src/index.js';
import { readLink } from '../../../src/storage/bucket/bucket-link.js';
import { decodeFrame, FRAME_VERSION } from '../../../src/storage/log/stream-frame.js';
import { cutGroup, joinGroup } from '../../../src/storage/log/stream-group.js';
import { expectReproduced } from '../../features/billing/support.js';
import { hostAt, openStore, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { copyOfData, kindsIn, readAnswers, withoutSql } from './fixtures.js';
import { answersOf, FIXTURE, OPENED_AT } from './format-1.js';

const { token, answers } = readAnswers(FIXTURE);

test('the fixture has each of the 15 kinds of entry behind its checkpoint, and each kind of record in it', async () => {
  const { entryCodes, recordKinds } = await kindsIn(FIXTURE);
  expect(entryCodes).toEqual(Array.from({ length: 15 }, (_, at) => at + 1));
  expect(recordKinds).toHaveLength(22);
});

test('a store of format 1 gives the answers that it gave, remembers its ids, and goes on', async () => {
  const store = await openStore(copyOfData(FIXTURE), { host: hostAt(OPENED_AT) });
  const found = await answersOf(store, token);
  expect(found).toMatchObject({ ...answers, drafts: withoutSql(answers.drafts) });
  await expectReproduced(store, [...answers.drafts, ...found.drafts]);
  expect((await store.verify()).problems).toEqual([]);
  for (const n of [1, 2]) {
    const resent = ['a0', 'b1', 'new'].map((event_id) => ({ event_id }));
    expect(await store.write(`api${n}`, resent)).toEqual({ accepted: 1, duplicates: 2 });
    await expect(store.write(`api${n}`, [{}], { idempotencyKey: `key${n}` })).rejects.toMatchObject({
      type: 'conflict',
    });
  }
  await store.compact();
  await store.purge();
  expect(await store.closePeriods()).toMatchObject({ failures: [] });
  expect(await store.statements()).toMatchObject(answers.statements);
  await expectReproduced(store, answers.statements);
  expect((await store.verify()).problems).toEqual([]);
});

test('a backup of format 1 restores', async () => {
  const backup = join(FIXTURE, 'backup');
  const directory = tempDirectory();
  expect((await verifyBackup(backup)).problems).toEqual([]);
  await restore(backup, directory);
  const store = await openStore(directory, { host: hostAt(OPENED_AT) });
  await store.resumeTokens();
  const { rows, statements } = await answersOf(store, token);
  expect({ rows: { ...rows, _audit: [] }, statements }).toMatchObject({
    rows: { ...answers.rows, _audit: [] },
    statements: answers.statements,
  });
});

test.each([
  [
    1,
    '010376959bfb08001111111111111111222222222222222207000000000000000000000001000000687474703a2f2f61030000006f6e650300000074776f',
  ],
  [
    2,
    '02038146772e08001111111111111111222222222222222207000000000000000000000001000000687474703a2f2f61130000000e000000e0030000006f6e650300000074776f',
  ],
])("a stream's message of version %i reads as it was written", (version, hex) => {
  const frame = decodeFrame(Buffer.from(hex, 'hex'), 1);
  expect(frame).toMatchObject({
    kind: 'piece',
    term: '11'.repeat(8),
    priorTerm: '22'.repeat(8),
    index: 7,
    piece: 0,
    pieces: 1,
    url: 'http://a',
  });
  expect(frame.version).toBe(version);
  expect(joinGroup([frame.payload], version).map(String)).toEqual(['one', 'two']);
});

test('a group of many blocks and pieces gives its entries back', () => {
  lower({ 'stream-group BLOCK_BYTES_MAX': 50 });
  const entries = ['', 'x'.repeat(500), 'one', Array.from({ length: 200 }, (_, n) => n * n).join()];
  const payloads = atOnce(
    cutGroup(
      entries.map((entry) => Buffer.from(entry)),
      37,
    ),
  );
  expect(Math.max(...payloads.map(({ length }) => length))).toBe(37);
  expect(joinGroup(payloads, FRAME_VERSION).map(String)).toEqual(entries);
});

test('the link to a bucket reads as it was written', async () => {
  const link = { id: 'ab'.repeat(16), claim: 'c', stream: 's', url: 's3://bucket/a', isMoved: true };
  const directory = tempDirectory();
  await systemHost.disk.write(
    join(directory, 'bucket.json'),
    Buffer.from(JSON.stringify({ format: 1, ...link })),
  );
  expect(await readLink(systemHost.disk, directory)).toEqual(link);
});
