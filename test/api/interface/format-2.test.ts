// Data of format 2 must open, whole, in every later version.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { restore, verifyBackup } from '../../../src/index.js';
import { CODES } from '../../../src/storage/state/entry-codec.js';
import { RECORD_KINDS } from '../../../src/storage/state/record-kinds.js';
import { usageOf } from '../../features/billing/resend-support.js';
import { expectReproduced } from '../../features/billing/support.js';
import { hostAt, openStore, tempDirectory } from '../../support/store.js';
import { copyOfData, kindsIn, readAnswers, withoutSql } from './fixtures.js';
import { answersOf, FIXTURE, OPENED_AT } from './format-2.js';

const { token, answers } = readAnswers(FIXTURE);
const openAt = (directory) => openStore(directory, { host: hostAt(OPENED_AT) });

async function expectMarksKept(store) {
  for (const n of [1, 2]) {
    // A void has released `a3`.
    const resent = ['a0', 'b1', 'a3', 'new'].map((event_id) => ({ event_id }));
    expect(await store.write(`api${n}`, resent)).toEqual({ accepted: 2, duplicates: 2 });
    await expect(store.write(`api${n}`, [{}], { idempotencyKey: `key${n}` })).rejects.toMatchObject({
      type: 'conflict',
    });
  }
  // A salvage gave these up after they were counted. They come back, and do not count again.
  expect((await store.write('lost', [{ event_id: 'lost' }])).accepted).toBe(1);
  expect((await store.write('lost', [{}], { idempotencyKey: 'lost' })).accepted).toBe(1);
  expect(await usageOf(store, 'lost')).toBe(2);
}

test('the fixture has each kind of entry behind its checkpoint, and each kind of record in it', async () => {
  expect(await kindsIn(FIXTURE)).toEqual({ entryCodes: Object.values(CODES), recordKinds: RECORD_KINDS });
});

test('a store of format 2 gives the answers that it gave, remembers its ids, and goes on', async () => {
  const store = await openAt(copyOfData(FIXTURE));
  const found = await answersOf(store, token);
  expect(found).toMatchObject({ ...answers, drafts: withoutSql(answers.drafts) });
  await expectReproduced(store, [...answers.drafts, ...found.drafts]);
  expect((await store.verify()).problems).toEqual([]);
  await store.compact();
  await store.purge();
  const { rows } = await answersOf(store, token);
  // A purge first rolls up what is not billed yet.
  const added = { _audit: [], _rollups: [] };
  expect({ ...rows, ...added }).toEqual({ ...answers.rows, ...added });
  await expectMarksKept(store);
  expect(await store.closePeriods()).toMatchObject({ failures: [] });
  expect(await store.statements()).toMatchObject(answers.statements);
  expect((await store.verify()).problems).toEqual([]);
});

test('a backup of format 2 restores', async () => {
  const backup = join(FIXTURE, 'backup');
  const directory = tempDirectory();
  expect((await verifyBackup(backup)).problems).toEqual([]);
  await restore(backup, directory);
  const store = await openAt(directory);
  await store.resumeTokens();
  const { rows, statements } = await answersOf(store, token);
  expect({ rows: { ...rows, _audit: [] }, statements }).toMatchObject({
    rows: { ...answers.rows, _audit: [] },
    statements: answers.statements,
  });
  await expectMarksKept(store);
});
