import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/host/loggers.js';
import { restore } from '../../src/index.js';
import { startServer } from '../../src/server/server.js';
import { eventually, TOKEN } from '../support/processes.js';
import { countOf, NOW, openStore, rowsOf, tempDirectory } from '../support/store.js';
import { clientOf, numbered, summary } from './support.js';

/** `statuses` has the status of each answer. */
async function clientFor(store, token, options = {}) {
  const server = await startServer(store, {
    host: '127.0.0.1',
    port: 0,
    adminToken: TOKEN,
    logger: silentLogger,
  });
  onTestFinished(() => server.close());
  const statuses = [];
  const recordingFetch = async (...call) => {
    const response = await fetch(...call);
    statuses.push(response.status);
    return response;
  };
  return { statuses, ...clientOf(server.url, { token, fetch: recordingFetch, ...options }) };
}

const rowsAtNow = (count) => numbered(count).map((row) => ({ ...row, timestamp: NOW }));

async function meteredStore(aggregation) {
  const store = await openStore();
  await store.configure('web', { columns: { units: 'double1', refund: 'double2' } });
  await store.setMeter('usage', { namespace: 'web', aggregation, value: 'refund' });
  const { token } = await store.createToken({ write: ['web'], index: 'acme' });
  return { store, token };
}

test('rows wait while their token is suspended after a restore', async () => {
  const original = await openStore();
  const { token } = await original.createToken({ write: ['web'] });
  const backup = tempDirectory();
  const directory = tempDirectory();
  await original.backup(backup);
  await restore(backup, directory);
  const store = await openStore(directory);
  const { client, statuses } = await clientFor(store, token);
  client.write('web', rowsAtNow(3));
  const flushed = client.flush();
  await eventually(() => statuses.includes(401));
  await store.resumeTokens();
  expect(await flushed).toEqual({ dropped: 0 });
  expect(await countOf(store)).toBe(3);
});

test.each([
  ['by itself', {}],
  ['in a Worker', { waitUntil: () => {} }],
])('a row that the token may not write costs no other row of its batch, %s', async (_, options) => {
  const { store, token } = await meteredStore('sum');
  const { client, drops } = await clientFor(store, token, { bufferRowsMax: 100, ...options });
  const rows = rowsAtNow(40);
  rows[3].index1 = 'another';
  rows[17].refund = -1;
  rows[39].blob9 = 'a free slot';
  client.write('web', rows);
  expect(await client.flush()).toEqual({ dropped: 3 });
  expect(summary(drops)).toEqual([
    ['forbidden', 4],
    ['forbidden', 18],
    ['forbidden', 40],
  ]);
  expect(await rowsOf(store, 'SELECT toUInt8(count()), toUInt8(uniqExact(units)) FROM web')).toEqual([
    [37, 37],
  ]);
  // All of the buffer is free again, and no drop is counted twice.
  client.write('web', rowsAtNow(101));
  expect(await client.flush()).toEqual({ dropped: 1 });
});

test('a refusal that holds for every row takes one request', async () => {
  const { store, token } = await meteredStore('min');
  const { client, statuses } = await clientFor(store, token);
  client.write('web', rowsAtNow(40));
  expect(await client.flush()).toEqual({ dropped: 40 });
  expect(statuses).toEqual([403]);
});
