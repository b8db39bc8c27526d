import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/host/loggers.js';
import { startServer } from '../../src/server/server.js';
import { at, meteredAt, perUnit, UNITS } from '../features/billing/support.js';
import { eventually, TOKEN } from '../support/processes.js';
import { ENDLESS_QUERY } from '../support/store.js';

const READS = [
  ['POST', '/v1/profile', {}],
  ['GET', '/v1/billing/drafts'],
  ['GET', '/v1/billing/statements'],
  ['GET', '/v1/billing/attention'],
  ['GET', '/v1/billing/revenue'],
  ['GET', '/v1/customers/acme/usage'],
  ['POST', '/v1/customers/acme/preview', { changes: { discountPercent: 5 } }],
  ['POST', '/v1/statements/1/reprice?dry_run=true'],
];

test("a read's queries stop when its client goes away, and a change is still made", async () => {
  const { store, turnTo } = await meteredAt(
    '2026-03-05',
    {
      meters: { units: UNITS },
      plans: { usd: perUnit(1) },
      customers: { acme: { plan: 'usd', start: '2026-03-01' } },
    },
    { settings: { queriesAtOnce: 1, monitorIntervalMs: 10_000 } },
  );
  await store.write('api', [{ index1: 'acme', timestamp: at('2026-03-04'), double1: 10 }]);
  turnTo('2026-04-02');
  await store.runBilling();
  await store.setPlan('usd', { ...perUnit(2), effectiveFrom: '2026-03-01' });
  const server = await startServer(store, {
    host: '127.0.0.1',
    port: 0,
    adminToken: TOKEN,
    logger: silentLogger,
  });
  onTestFinished(() => server.close());

  // It takes the only place, so every other query waits until it is stopped.
  const blocker = new AbortController();
  const blocking = store.query(ENDLESS_QUERY, { signal: blocker.signal }).catch(() => {});
  const countWaiting = async () => (await store.queries()).length - 1;
  async function askAndLeave(method, path, body) {
    const client = new AbortController();
    const headers = { authorization: `Bearer ${TOKEN}` };
    const asked = fetch(server.url + path, {
      method,
      headers,
      body: JSON.stringify(body),
      signal: client.signal,
    });
    asked.catch(() => {});
    await eventually(async () => (await countWaiting()) > 0);
    client.abort();
  }
  for (const [method, path, body] of READS) {
    await askAndLeave(method, path, body);
    await expect.poll(countWaiting, { message: path, timeout: 10_000 }).toBe(0);
  }

  await askAndLeave('POST', '/v1/statements/1/reprice');
  blocker.abort();
  await blocking;
  await expect.poll(async () => (await store.draft('acme')).total, { timeout: 10_000 }).toBe('10.00');
});
