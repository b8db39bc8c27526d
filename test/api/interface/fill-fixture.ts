// Gives a store one of everything that format 2 can hold, under names that end in `n`.
import { READER } from '../../features/attach/old-server.js';
import { DAY, NOW, storageOf } from '../../support/store.js';

function rows(n, prefix, daysAgo) {
  return daysAgo.map((days, at) => ({
    timestamp: NOW - days * DAY - at,
    index1: ['acme', 'Zoë', 'leaver'][at % 3] + n,
    event_id: `${prefix}${at}`,
    path: `/${at}`,
    bytes: 100.5 * at,
    blob20: '日本',
    double20: -1e-7,
    _sample_interval: 1 + (at % 2),
    email: `${at}@example.com`,
    // Only some rows have these, and `cached` holds a zero.
    ...(at % 2 === 0 && { usage: { cached: at, streamed: at > 0 }, tags: ['a', 'é'], sizes: [1.5, at] }),
    ...(at % 3 === 0 && { order: 2n ** 63n + BigInt(at), seen: new Date(NOW - at) }),
  }));
}

const write = (store, namespace, some, options) =>
  store.write(namespace, some, { columns: 'auto', ...options });

async function setUpTenants(store, n) {
  await store.apply({
    namespaceDefaults: { [`team${n}-*`]: { retention: '30d', columns: { env: 'text' } } },
    views: { [`total${n}`]: { sql: `SELECT count() AS events, sum(bytes) AS total FROM api${n}` } },
  });
  await store.configure(`web${n}`, {
    retention: '5d',
    weight: 2,
    dedupWindow: '90d',
    limits: { queriesAtOnce: 4 },
  });
  await store.placeHold(`web${n}`, 'case', { reason: 'An audit', from: '2026-01-29', to: '2026-01-29' });
  const { token } = await store.createToken({
    manage: [`team${n}-*`],
    read: [`team${n}-*`],
    write: [`team${n}-*`],
    limits: { rowsPerSecond: 1000 },
  });
  const manager = store.withToken(token);
  await manager.createToken({ name: 'A producer', write: [`team${n}-a`] });
  await manager.write(`team${n}-a`, [{ env: 'test' }]);
}

async function bill(store, n, hookUrl) {
  const api = `api${n}`;
  const acme = `acme${n}`;
  await store.setWebhook(`hook${n}`, { url: hookUrl });
  await store.apply({
    meters: { [api]: { namespace: api, aggregation: 'sum', value: 'bytes', groupBy: ['path'] } },
    plans: {
      [api]: { currency: 'EUR', charges: [{ name: 'Bytes', meter: api, model: 'perUnit', price: 0.07 }] },
    },
    customers: {
      [acme]: {
        plan: api,
        start: '2026-01-01',
        timeZone: 'Europe/Berlin',
        subjects: [`leaver${n}`],
        externalId: `cus_${acme}`,
      },
    },
    billing: { grace: `${n}h` },
    alerts: { [api]: { kind: 'sql', sql: `SELECT count() FROM ${api}` } },
  });
  await store.changeCustomer(acme, { from: '2026-01-20', discountPercent: 10 });
  await store.setGrant(acme, 'welcome', { amount: 5, from: '2026-01-01' });
  await store.compact();
  await store.closePeriods();
  await store.setOneOff(acme, 'setup', { amount: 200, description: 'Setup' });
  await store.voidEvents(api, { eventIds: ['a3'], reason: 'Sent by mistake', allowResend: true });
  await store.checkAlerts();
  await store.deliver();
}

async function reshapeAndDelete(store, n) {
  await store.renameColumn(`api${n}`, 'path', { name: 'route' });
  await store.dropColumn(`api${n}`, 'email');
  await store.sweep();
  await store.erase(`api${n}`, { index: `leaver${n}`, reason: 'Asked to be forgotten' });
  await store.setMeter(`gone${n}`, { namespace: `gone${n}`, aggregation: 'count' });
  await store.runBilling();
  await store.deleteNamespace(`gone${n}`);
  await store.purge();
}

async function backfill(store, n, old) {
  const name = `moved${n}`;
  await old.sql(
    `CREATE TABLE ${name} (time DateTime, bytes UInt32) ENGINE = MergeTree PARTITION BY toDate(time) ORDER BY time`,
  );
  await old.insert(
    name,
    [3, 4].map((days) => ({ time: (NOW - days * DAY) / 1000, bytes: days })),
  );
  await store.attach(name, {
    server: old.url,
    ...READER,
    table: name,
    cutover: '2026-03-09',
    namespace: name,
  });
  await store.backfill(name);
}

/** Rows in the head, and deletions that are not purged yet. */
async function leaveUnfinished(store, n) {
  for (const name of ['api', 'web']) await write(store, name + n, rows(n, 'b', [0, 1]));
  await store.flush();
  await store.erase(`api${n}`, { index: `Zoë${n}`, reason: 'Not purged yet' });
  await store.dropColumn(`api${n}`, 'sizes');
  const withoutIds = rows(n, 'c', [0, 0]).map(({ event_id: _, ...row }) => row);
  await write(store, `api${n}`, withoutIds, { idempotencyKey: `key${n}` });
}

/** `old` is a ClickHouse server, and `hookUrl` refuses every message. */
export async function fill(store, n, { old, hookUrl }) {
  for (const name of ['api', 'web', 'gone'])
    await write(store, name + n, rows(n, 'a', [0, 1, 9, 40, 41, 42]));
  await setUpTenants(store, n);
  await bill(store, n, hookUrl);
  await reshapeAndDelete(store, n);
  await backfill(store, n, old);
  await leaveUnfinished(store, n);
}

/** Logs what only a cluster's leader, a scrub and a salvage do. The store then waits for `recover`. */
export async function suffer(store, n) {
  const { metastore } = storageOf(store);
  const [key] = metastore.applied.catalog.parts.keys();
  const leaders = [{ id: 'leader', term: `${n}`.repeat(16), url: 'http://node' }];
  await metastore.commit({ kind: 'records', time: NOW, put: { leaders } });
  await metastore.commit({ kind: 'damage', time: NOW, damaged: [key], sound: [] });
  await metastore.commit({ kind: 'loss', time: NOW, definitions: [], removed: [], opensGap: true });
}

export async function recover(store) {
  await store.asServerAdmin().verify();
  await store.resumeTokens();
  await store.resumeBilling({ statements: [], caughtUp: true });
}
