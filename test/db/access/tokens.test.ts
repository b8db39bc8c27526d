import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { matchesAny } from '../../../src/base/model/globs.js';
import { encodeBinaryBatch, restore } from '../../../src/index.js';
import { eventually } from '../../support/processes.js';
import {
  countOf,
  DAY,
  ENDLESS_QUERY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';

const holder = async (store, request) => store.withToken((await store.createToken(request)).token);
const typeOf = async (work) => (await failureOf(Promise.resolve().then(work))).type;

test('a pattern matches whole names, in linear time, and none of the product', () => {
  const names = ['a', 'ab', 'a-b', 'ba', 'Ab', '_audit'];
  const matched = (glob) => names.filter((name) => matchesAny([glob], name)).join(' ');
  expect(['a', 'a*', '*a', 'a?', '*b*', '*', 'a**b'].map(matched)).toEqual([
    'a',
    'a ab a-b',
    'a ba',
    'ab',
    'ab a-b ba Ab',
    'a ab a-b ba Ab',
    'ab a-b',
  ]);
  expect(matchesAny([`${'*a'.repeat(60)}b`], 'a'.repeat(128))).toBe(false);
});

test('a token reads and writes what its patterns match, and administers nothing', async () => {
  const store = await openStore();
  await store.write(['shop', 'shop-eu', 'bank'].map((namespace) => ({ namespace })));
  const tenant = await holder(store, { read: ['shop*'], write: ['shop', 'drop-box'] });
  await tenant.write([{ namespace: 'shop' }, { namespace: 'drop-box' }]);
  expect(await rowsOf(tenant, 'SELECT namespace, count() FROM _all GROUP BY 1 ORDER BY 1')).toEqual([
    ['shop', '2'],
    ['shop-eu', '1'],
  ]);
  expect((await tenant.namespaces()).map(({ name }) => name)).toEqual(['shop', 'shop-eu']);
  expect(await tenant.stats()).toMatchObject({ namespaces: 2, rows: 3 });

  const forbidden = [
    () => tenant.write('shop-eu', [{}]),
    () => tenant.write([{ namespace: 'shop' }, { namespace: 'bank' }], { onError: 'skip' }),
    ...['bank', 'nowhere', '"drop-box"', '_audit', '_queries', '_metrics'].map(
      (table) => () => countOf(tenant, table),
    ),
    () => tenant.namespace('bank'),
    () => tenant.configure('shop', { dedupWindow: '1d' }),
    () => tenant.createToken({ read: ['shop'] }),
    ...['tokens', 'flush', 'compact', 'verify', 'metrics', 'marksStats'].map(
      (method) => () => tenant[method](),
    ),
    ...['backup', 'repair', 'revokeToken', 'changeToken'].map((method) => () => tenant[method]('x', {})),
  ];
  for (const attempt of forbidden)
    expect([String(attempt), await typeOf(attempt)]).toEqual([String(attempt), 'forbidden']);
  expect((await failureOf(tenant.query('SELECT _seq FROM shop'))).message).toContain(
    'Only an admin may read _seq',
  );
  expect(await countOf(store)).toBe(5);
});

test('only its hash is stored, and it outlives a restart and a restore until it is revoked', async () => {
  const directory = tempDirectory();
  const backup = tempDirectory();
  const restored = tempDirectory();
  let store = await openStore(directory);
  const kept = await store.createToken({ name: 'kept', read: ['a'] });
  const revoked = await store.createToken({ admin: true });
  await store.withToken(revoked.token).flush();
  const session = store.withToken(revoked.token);
  await store.revokeToken(revoked.id);
  expect(await typeOf(() => session.stats())).toBe('unauthorized');
  await store.backup(backup);
  await store.close();
  const files = readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path).isFile());
  expect(files.filter((path) => readFileSync(path).includes(kept.token.slice(-20)))).toEqual([]);

  await restore(backup, restored);
  for (const path of [directory, restored]) {
    store = await openStore(path);
    if (path === restored) await store.resumeTokens();
    const { token: _, ...listed } = kept;
    expect(await store.tokens()).toEqual([listed]);
    expect(await store.withToken(kept.token).stats()).toMatchObject({ rows: 0 });
    const lastChanged = kept.token.slice(0, -1) + (kept.token.endsWith('A') ? 'B' : 'A');
    for (const token of [revoked.token, lastChanged, kept.id, '', undefined])
      expect(await typeOf(() => store.withToken(token))).toBe('unauthorized');
    expect((await store.verify()).problems).toEqual([]);
  }
});

test('it expires, says so for a day, and is then removed', async () => {
  const directory = tempDirectory();
  const host = hostAt(NOW);
  let store = await openStore(directory, { host });
  const { token, expiresAt } = await store.createToken({ read: ['a'], expiresIn: '15m' });
  const session = store.withToken(token);
  host.timeMs += 15 * 60_000 - 1;
  await session.stats();
  host.timeMs += 1;
  expect((await failureOf(session.stats())).message).toBe(`The token expired at ${expiresAt}.`);
  await store.close();

  host.timeMs += DAY + 1;
  const { after } = host.clock;
  host.clock.after = (delayMs, action) => after(delayMs === 3_600_000 ? 10 : delayMs, action);
  store = await openStore(directory, { host });
  await eventually(async () => (await store.tokens()).length === 0);
  expect(await rowsOf(store, "SELECT token FROM _audit WHERE action = 'token.expire'")).toEqual([['system']]);
});

test('revoking a token stops its queries, and each token lists and cancels only its own', async () => {
  const store = await openStore();
  const one = await store.createToken({ read: ['a'] });
  const two = await store.createToken({ read: ['b'] });
  const sessions = [one, two].map(({ token }) => store.withToken(token));
  const [first, second] = sessions.map((session) =>
    failureOf(session.query(`${ENDLESS_QUERY} WHERE 'private' != ''`)),
  );
  await eventually(async () => (await store.queries()).length === 2);
  const [listed, ...others] = await sessions[1].queries();
  expect([listed.token, listed.sql.endsWith('WHERE ? != ?'), others]).toEqual([two.id, true, []]);
  expect(await typeOf(() => sessions[0].cancelQuery(listed.id))).toBe('not-found');
  await store.revokeToken(one.id);
  await sessions[1].cancelQuery(listed.id);
  expect([(await first).type, (await second).type]).toEqual(['unauthorized', 'cancelled']);
});

test.each([
  [{}, 'Say what the token may read or write'],
  [{ read: 'a*' }, 'Field "read": expected a list'],
  [{ read: ['_audit'] }, 'Field "read.0": expected a namespace'],
  [{ read: ['a'], index: '' }, 'Field "index"'],
  [{ read: ['a'], idnex: 'x' }, 'Did you mean "index"?'],
  [{ admin: true, index: 'x' }, 'takes no read, write, manage, index or billing'],
  [{ read: ['a'], expiresIn: '30' }, 'with its unit'],
  [{ read: ['a'], expiresAt: '2020-01-01T00:00:00Z' }, 'in the future'],
  [{ read: ['a'], limits: { rowsPerSecond: 0 } }, 'Field "limits.rowsPerSecond"'],
  [{ read: ['a'], limits: { rowPerSecond: 1 } }, 'Did you mean "rowsPerSecond"?'],
  [{ read: ['a'], limits: { rowsBurst: 1 } }, 'needs rowsPerSecond'],
])('%j makes no token', async (request, words) => {
  const store = await openStore();
  expect(await failureOf(store.createToken(request))).toMatchObject({
    type: 'invalid-argument',
    message: expect.stringContaining(words),
  });
  expect(await store.tokens()).toEqual([]);
});

test('_audit has each administrative act, by whom, and no secret', async () => {
  const store = await openStore();
  const backup = tempDirectory();
  const made = await store.createToken({ admin: true, name: 'ops' });
  const admin = store.withToken(made.token);
  await admin.configure('web', { dedupWindow: '1d' });
  await admin.configure('web', { limits: { rowsPerSecond: 5 } });
  await failureOf(admin.configure('web', { dedupWindow: 'never' }));
  await admin.changeToken(made.id, { name: 'on call' });
  for (const method of ['flush', 'compact', 'verify']) await admin[method]();
  await admin.backup(backup);
  await admin.repair(backup);
  await admin.revokeToken(made.id);
  expect(await rowsOf(store, 'SELECT token, action, target, details FROM _audit ORDER BY _seq')).toEqual([
    ['', 'token.create', made.id, '{"admin":true,"name":"ops"}'],
    [made.id, 'namespace.create', 'web', '{"dedupWindow":"1d"}'],
    [made.id, 'namespace.change', 'web', '{"limits":{"rowsPerSecond":5}}'],
    [made.id, 'token.change', made.id, '{"name":"on call"}'],
    ...['flush', 'compact', 'verify'].map((action) => [made.id, action, '', '{}']),
    ...['backup', 'repair'].map((action) => [made.id, action, backup, '{}']),
    [made.id, 'token.revoke', made.id, '{"name":"on call"}'],
  ]);
  expect(await typeOf(() => store.write('_audit', [{}]))).toBe('invalid-argument');
  expect([await store.stats(), await countOf(store)]).toMatchObject([
    { namespaces: 1, rows: 0, parts: 0 },
    0,
  ]);
});

describe('a token for one index1', () => {
  const forIndex = (store, index) => holder(store, { read: ['app'], write: ['app'], index });

  test('writes only that value, in any format, and fills it in', async () => {
    const store = await openStore();
    await store.configure('app', { columns: { path: 'blob1' } });
    const ada = await forIndex(store, 'ada');
    await ada.write('app', '{"blob1":"a"}\n{"blob1":"b"}\n{"blob1":"c","index1":"ada"}');
    for (const [body, options] of [
      ['{"index1":"ada"}\n{"index1":"ada"}\n{"index1":"bob"}'],
      ['{"indexes":["bob"]}', { onError: 'skip' }],
      ['index1\nbob', { format: 'csv' }],
      [encodeBinaryBatch([{ index1: 'ada' }, { index1: 'ada' }, { index1: 'bob' }])],
      ['{"fresh":1}', { columns: 'auto' }],
    ])
      expect(await typeOf(() => ada.write('app', body, options))).toBe('forbidden');
    expect(await rowsOf(store, 'SELECT index1, count() FROM app GROUP BY 1')).toEqual([['ada', '3']]);
  });

  test('dedups only within it, also after a restart', async () => {
    const directory = tempDirectory();
    let store = await openStore(directory);
    const tokens = {};
    for (const index of ['ada', 'bob'])
      tokens[index] = (await store.createToken({ write: ['app'], index })).token;
    const accepted = async (who, event_id, index1) =>
      (await (tokens[who] ? store.withToken(tokens[who]) : store).write('app', [{ event_id, index1 }]))
        .accepted;
    const writes = [
      ['ada', '1', 'ada', 1],
      ['bob', '1', 'bob', 1],
      // A customer cannot claim an id ahead of another's usage.
      ['server', '1', 'eve', 1],
      ['server', '2', 'ada', 1],
      ['ada', '2', 'ada', 0],
      ['bob', '2', 'bob', 1],
      ['ada', '3', 'ada', 1],
      ['server', '3', 'ada', 0],
    ];
    for (const [who, id, index, expected] of writes)
      expect([who, id, await accepted(who, id, index)]).toEqual([who, id, expected]);
    await store.close();
    store = await openStore(directory);
    for (const [who, id, index] of writes) expect(await accepted(who, id, index)).toBe(0);
    expect([await accepted('bob', '3', 'bob'), (await store.verify()).problems]).toEqual([1, []]);
  });
});

test("a customer's id keeps out the backend's copy of that row, and no other row", async () => {
  const directory = tempDirectory();
  const first = await openStore(directory);
  await first.write('app', [{ index1: 'bob', double1: 1 }]);
  const rows = (prefix, double1) =>
    [undefined, NOW - 1000, NOW - 2000].map((timestamp, n) => ({
      event_id: prefix + n,
      index1: 'ada',
      timestamp,
      double1,
    }));
  const ada = await holder(first, { write: ['app'], index: 'ada' });
  await ada.write('app', [...rows('same', 5), ...rows('cheap', 1)]);
  expect((await ada.write('app', rows('cheap', 2))).accepted).toBe(0);
  await (await holder(first, { write: ['app'], index: 'ada', trusted: true })).write(
    'app',
    rows('trusted', 1),
  );
  const replayed = tempDirectory();
  for (const name of ['store.json', 'log'])
    cpSync(join(directory, name), join(replayed, name), { recursive: true });
  for (const store of [first, await openStore(replayed, { host: hostAt(NOW + 5000) })]) {
    const accepted = async (prefix) => (await store.write('app', rows(prefix, 5))).accepted;
    expect([await accepted('same'), await accepted('trusted'), await accepted('cheap')]).toEqual([0, 0, 3]);
    expect(await accepted('cheap')).toBe(0);
  }
});

test('a resend under a token with another write list counts once, and tells nothing of other keys', async () => {
  const store = await openStore();
  const send = async (write, rows) => (await holder(store, { write })).write(rows, { idempotencyKey: 'key' });
  const rows = [{ namespace: 'a' }, { namespace: 'b' }];
  const results = await Promise.all([send(['a', 'b'], rows), send(['a', 'b', 'c'], rows), send(['*'], rows)]);
  expect(results.map(({ accepted }) => accepted).sort()).toEqual([0, 0, 2]);
  expect(await store.write(rows, { idempotencyKey: 'key' })).toEqual({ accepted: 0, duplicates: 2 });
  expect(await typeOf(() => send(['z'], rows))).toBe('forbidden');
  expect(await send(['a'], [{ namespace: 'a' }])).toEqual({ accepted: 1, duplicates: 0 });

  // A writer chooses this checksum itself.
  const cover = async (namespace) =>
    (await holder(store, { write: [namespace] })).write([{ namespace }], {
      idempotencyKey: 'file',
      covers: { length: 1, checksum: 1 },
    });
  expect([(await cover('x')).accepted, (await cover('y')).accepted]).toEqual([1, 1]);
});

test('tenants do not share idempotency keys, and a new token of the same scope does', async () => {
  const store = await openStore();
  const accepted = async (request, namespace, isInUrl) => {
    const session = await holder(store, request);
    const options = { idempotencyKey: 'batch-1' };
    return (
      await (isInUrl ? session.write(namespace, [{}], options) : session.write([{ namespace }], options))
    ).accepted;
  };
  for (const expected of [1, 0]) {
    expect(await accepted({ write: ['a'] }, 'a', false)).toBe(expected);
    expect(await accepted({ write: ['b'] }, 'b', false)).toBe(expected);
    for (const index of ['ada', 'bob', undefined])
      expect(await accepted({ write: ['c'], index }, 'c', true)).toBe(expected);
  }
});
