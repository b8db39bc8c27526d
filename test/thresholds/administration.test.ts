import { expect, test } from 'vitest';
import { agesIn, auditOf, bulk, daysAgo, filesWith } from '../features/retention/support.js';
import { countOf, failureOf, openStore, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const NAMES = ['a', 'b', 'c', 'd', 'e'];
const messageOf = async (promise) => (await failureOf(promise)).message;

test('tokens have a greatest number, and their fields a greatest size', async () => {
  // Crosses 'token-request GLOBS_MAX', 'token-request NAME_LENGTH_MAX', 'limit-changes QUERY_MEMORY_BYTES_MIN'.
  lower({ 'tokens TOKENS_MAX': 1 });
  const store = await openStore();
  const largest = {
    read: Array(256).fill('a'),
    name: 'n'.repeat(256),
    limits: { queryMemoryBytesMax: 2 ** 25 },
  };
  expect(await messageOf(store.createToken({ ...largest, read: Array(257).fill('a') }))).toContain(
    '256 patterns',
  );
  expect(await messageOf(store.createToken({ ...largest, name: 'n'.repeat(257) }))).toContain('256');
  expect(
    await messageOf(store.createToken({ ...largest, limits: { queryMemoryBytesMax: 2 ** 25 - 1 } })),
  ).toContain('queryMemoryBytesMax');
  await store.createToken(largest);
  expect(await messageOf(store.createToken(largest))).toContain('may have 1 token');
});

test('a near name is suggested only among so many records', async () => {
  const store = await openStore();
  await store.configure('a', {});
  for (const name of ['calls', 'bytes']) await store.setMeter(name, { namespace: 'a', aggregation: 'count' });
  expect(await messageOf(store.meter('call'))).toContain('Did you mean "calls"');
  lower({ 'named-records SUGGESTED_AMONG_MAX': 1 });
  expect(await messageOf(store.meter('call'))).not.toContain('Did you mean');
});

test('holds and waiting erasures have a greatest number, and a purge makes room', async () => {
  lower({ 'holds HOLDS_MAX': 1, 'erasures TOMBSTONES_MAX': 1 });
  const store = await openStore();
  await store.write(NAMES.map((namespace) => ({ namespace, index1: 'x' })));
  await store.placeHold('a', 'first', { reason: 'audit' });
  expect(await messageOf(store.placeHold('a', 'second', { reason: 'audit' }))).toContain('may have 1 hold');
  await store.erase('b', { index: 'x', reason: 'asked' });
  expect(await messageOf(store.erase('b', { index: 'y', reason: 'asked' }))).toContain('still being purged');
  await store.purge();
  expect(await store.erase('b', { index: 'y', reason: 'asked' })).toMatchObject({ status: 'hidden' });
});

test('a sweep of more namespaces than fit one entry drops the days of all', async () => {
  lower({ 'drop-days NAMESPACES_PER_ENTRY': 2 });
  const store = await openStore(undefined, { settings: { packBytesMax: 0 } });
  await store.write(NAMES.flatMap((namespace) => [daysAgo(0, { namespace }), daysAgo(9, { namespace })]));
  await store.compact();
  for (const name of NAMES) await store.configure(name, { retention: '2d' });
  await store.sweep();
  for (const name of NAMES) expect(await agesIn(store, name)).toEqual([0]);
  expect(await auditOf(store, 'drop.retention')).toHaveLength(5);
});

test('a purge that takes several statements and several runs leaves nothing', async () => {
  lower({ 'purge-parts SECTIONS_PER_STATEMENT': 2, 'purger ROUNDS_MAX': 1 });
  const directory = tempDirectory();
  const store = await openStore(directory, { settings: { packBytesMax: 0 } });
  await store.write(
    'a',
    [0, 1, 2, 3, 4].flatMap((age) => [daysAgo(age, { index1: 'forget-me' }), daysAgo(age)]),
  );
  await store.compact();
  const { id } = await store.erase('a', { index: 'forget-me', reason: 'asked' });
  for (let run = 0; run < 3; run++) await store.purge();
  expect((await store.erasure(id)).status).toBe('purged');
  expect(filesWith(directory, 'forget-me')).toEqual([]);
  expect(await countOf(store)).toBe(5);
});

test('past so many writes that wait for the disk budget, the next is refused at once', async () => {
  lower({ 'budget-guard WAITING_WRITES_MAX': 0 });
  const store = await openStore(undefined, { diskBudget: '2MiB', settings: { writeWaitMsMax: 3_600_000 } });
  await store.write('a', [{}]);
  expect((await failureOf(store.write('a', bulk(2_000_000)))).type).toBe('overloaded');
  expect(await countOf(store)).toBe(1);
});

test("a namespace's marks count against it only up to their greatest size", async () => {
  const store = await openStore();
  await store.write('a', [{ event_id: 'one' }]);
  await store.flush();
  const bytes = async () => (await store.storage()).namespaces[0].bytes;
  const usual = await bytes();
  // Crosses 'disk-facts MARK_BYTES_MAX', since one mark's files take several KiB.
  expect(usual - (await store.stats()).bytes).toBe(128);
});

test('a configuration of more steps than fit one entry is applied whole', async () => {
  lower({ 'apply-steps STEPS_AT_ONCE': 2 });
  const store = await openStore();
  await store.apply({
    plans: { flat: { currency: 'USD', charges: [{ name: 'Base', model: 'flat', price: 1 }] } },
    customers: Object.fromEntries(NAMES.map((name) => [name, { plan: 'flat' }])),
  });
  expect((await store.customers()).map(({ subject }) => subject)).toEqual(NAMES);
});
