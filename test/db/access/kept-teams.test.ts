// Views, defaults, managers and ceilings outlast a restore and a salvage.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { restore, salvage } from '../../../src/index.js';
import { flipBit } from '../../support/damage.js';
import { failureOf, hostAt, NOW, openStore, tempDirectory } from '../../support/store.js';
import { expectTeamKept, setUpTeam } from '../../support/team.js';

const NO_CHECKPOINTS = { settings: { checkpointIntervalMs: Number.POSITIVE_INFINITY } };
const sessionsOf = (store) => (token) => store.withToken(token);

/** The store as a crash would leave it, with the log entry that has this text damaged, and then salvaged. */
async function salvagedWithout(directory, text) {
  const crashed = tempDirectory();
  cpSync(directory, crashed, { recursive: true, filter: (path) => !path.includes('scratch') });
  const log = join(crashed, 'log', readdirSync(join(crashed, 'log'))[0]);
  flipBit(log, readFileSync(log).indexOf(text));
  expect((await salvage(crashed, { host: hostAt(NOW) })).lostEntries).toHaveLength(1);
  return openStore(crashed);
}

test('after a restore, a token works once it and its maker are resumed', async () => {
  const store = await openStore();
  const tokens = await setUpTeam(store, sessionsOf(store));
  const backup = tempDirectory();
  const directory = tempDirectory();
  await store.backup(backup);
  await restore(backup, directory);
  const copy = await openStore(directory);
  await copy.resumeTokens(tokens.reader.id);
  expect(() => copy.withToken(tokens.reader.token)).toThrow('suspended');
  await copy.resumeTokens(tokens.manager.id);
  await expectTeamKept(copy, sessionsOf(copy), tokens);
});

test('a salvage keeps them, and one that loses a record leaves nothing open that rested on it', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, NO_CHECKPOINTS);
  const tokens = await setUpTeam(store, sessionsOf(store));
  await store.write('other', [{ blob1: 'damaged' }]);
  await store.write('other', [{}]);
  const whole = await salvagedWithout(directory, 'damaged');
  await whole.resumeTokens();
  await expectTeamKept(whole, sessionsOf(whole), tokens);

  const withoutManager = await salvagedWithout(directory, 'token.create');
  await withoutManager.resumeTokens();
  expect(() => withoutManager.withToken(tokens.reader.token)).toThrow('not valid');

  const withoutView = await salvagedWithout(directory, 'view.create');
  const failure = await failureOf(withoutView.query('SELECT * FROM "team-a-some"(most = 5)'));
  expect(failure.message).toContain('Unknown namespace "everything"');
});
