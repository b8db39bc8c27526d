// Makes the fixture of the current format anew: `npm run fixture`. That of a released format is never made again.
import { cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { salvage } from '../../../src/index.js';
import { sharedOldServer } from '../../features/attach/old-server.js';
import { flipBit } from '../../support/damage.js';
import { listenWith } from '../../support/listen.js';
import { hostAt, NOW, openStore, recordingLogger, storageOf, tempDirectory } from '../../support/store.js';
import { startStripeStandIn } from '../../support/stripe-stand-in.js';
import { fill, recover, suffer } from './fill-fixture.js';
import { answersOf, FIXTURE, OPENED_AT } from './format-2.js';

const old = sharedOldServer();

/** Only a real salvage leaves the marks of lost rows: here of an id and of a key, which a meter has counted. */
async function loseBilledRows(directory) {
  const store = await openStore(directory, { settings: { ownPartBytesMin: 1 } });
  await store.write('lost', [{ event_id: 'lost' }]);
  await store.write('lost', [{}], { idempotencyKey: 'lost' });
  await store.setMeter('lost', { namespace: 'lost', aggregation: 'count' });
  await store.runBilling();
  await store.flush();
  const { catalog, namespaceIds } = store.replica.applied;
  const [[{ file }]] = catalog.holdings.get(namespaceIds.get('lost')).days.values();
  await store.close();
  flipBit(join(directory, file.key));
  await salvage(directory, { host: hostAt(NOW), logger: recordingLogger() });
}

/** Locks, spare room and RocksDB's own log are no part of the format. */
function tidy(fixture) {
  const chatter = readdirSync(join(fixture, 'data/marks')).filter((name) => /^(LOG|LOCK)/.test(name));
  const inData = ['reserve', 'lock', 'scratch', 'lost', ...chatter.map((name) => `marks/${name}`)];
  for (const path of ['backup/lock', ...inData.map((name) => `data/${name}`)])
    rmSync(join(fixture, path), { recursive: true, force: true });
}

test('make the fixture', async () => {
  const outside = { old, hookUrl: await listenWith((_, response) => response.writeHead(500).end()) };
  const options = {
    settings: { ownPartBytesMin: 400 },
    defaultRetention: '400d',
    stripe: (await startStripeStandIn()).account,
    logger: recordingLogger(),
  };
  const directory = tempDirectory();
  const made = tempDirectory();
  await loseBilledRows(directory);

  // The first half ends up in the checkpoint, and the second in the log behind it.
  const first = await openStore(directory, options);
  await fill(first, 1, outside);
  await suffer(first, 1);
  await first.close();
  cpSync(directory, join(made, 'data'), { recursive: true });
  const second = await openStore(directory, options);
  storageOf(second).metastore.pin();
  storageOf(second).log.pin();
  await recover(second);
  await fill(second, 2, outside);
  await suffer(second, 2);
  await recover(second);
  const { token } = await second.createToken({
    read: ['api*'],
    index: 'acme2',
    billing: true,
    expiresAt: '2999-01-01T00:00:00Z',
  });
  for (const folder of ['log', 'parts'])
    cpSync(join(directory, folder), join(made, 'data', folder), { recursive: true });
  await second.close();

  const third = await openStore(directory, { host: hostAt(OPENED_AT) });
  const answers = await answersOf(third, token);
  await third.backup(join(made, 'backup'));
  writeFileSync(join(made, 'answers.json'), `${JSON.stringify({ token, answers }, undefined, 1)}\n`);
  tidy(made);
  rmSync(FIXTURE, { recursive: true, force: true });
  cpSync(made, FIXTURE, { recursive: true });
});
