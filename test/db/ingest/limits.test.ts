import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { WritePace } from '../../../src/db/ingest/write-pace.js';
import { countOf, failureOf, hostAt, NOW, openStore, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const outcomesOf = (writes) =>
  Promise.all(writes.map((write) => write.then(() => 'stored').catch((error) => error.type)));
const BODY = '{"blob1": "a"}\n';

test('bodies store the same at once, on the small thread and on the large ones', async () => {
  lower({
    'decoder TINY_WORK_MAX': BODY.length,
    'decoder IDLE_WORK_MAX': BODY.length,
    'decoder SMALL_WORK_MAX': 2 * BODY.length,
  });
  const store = await openStore();
  await Promise.all([1, 2, 3].map((rows) => store.write('web', BODY.repeat(rows))));
  expect(await countOf(store, "web WHERE blob1 = 'a'")).toBe(6);
});

test.each([{ 'decode-lane WAITING_BODIES_MAX': 1 }, { 'decode-lane WAITING_BYTES_MAX': 2 * BODY.length }])(
  'bodies past %j in front of a decoding thread are refused, and not stored',
  async (limit) => {
    lower({ 'decoder TINY_WORK_MAX': 0, 'decoder IDLE_WORK_MAX': 0, ...limit });
    const store = await openStore();
    const outcomes = await outcomesOf(Array.from({ length: 8 }, () => store.write('web', BODY)));
    expect(new Set(outcomes)).toEqual(new Set(['stored', 'overloaded']));
    expect(await countOf(store)).toBe(outcomes.filter((outcome) => outcome === 'stored').length);
  },
);

test('small writes past the limit in front of the main thread are refused, and not stored', async () => {
  lower({ 'write-pace WAITING_WRITES_MAX': 2 });
  const store = await openStore();
  const outcomes = await outcomesOf(Array.from({ length: 8 }, () => store.write('web', BODY)));
  expect(new Set(outcomes)).toEqual(new Set(['stored', 'overloaded']));
  expect(await countOf(store)).toBe(outcomes.filter((outcome) => outcome === 'stored').length);
});

test('a turn of the event loop takes only a few small writes, and tenants take turns', async () => {
  lower({ 'write-pace TURN_WORK_MAX': 1 });
  const pace = new WritePace();
  const events = [];
  const write = (tenant) => pace.wait({ tenant }, 1).then(() => events.push(tenant));
  const writes = ['loud', 'loud', 'loud', 'loud', 'quiet'].map(write);
  await setImmediate();
  expect(events.length).toBeLessThanOrEqual(2);
  await Promise.all(writes);
  expect(events.indexOf('quiet')).toBeLessThanOrEqual(2);
});

test.each([{ 'backpressure WAITING_WRITES_MAX': 1 }, { 'backpressure WAITING_BYTES_MAX': 1 }])(
  'a write past %j in front of a full head is refused at once, and the one that waits is stored',
  async (limit) => {
    lower(limit);
    let finishFlush = () => {};
    const flushing = new Promise((resolve) => {
      finishFlush = resolve;
    });
    async function rename(from, to) {
      if (to.includes('parts')) await flushing;
      return systemHost.disk.rename(from, to);
    }
    const settings = { headBytesMax: 1, writeWaitMsMax: 600_000 };
    const store = await openStore(tempDirectory(), { host: hostAt(NOW, { rename }), settings });
    await store.write('web', BODY);
    const waiting = store.write('web', BODY);
    const refusal = await failureOf(store.write('web', BODY)).finally(finishFlush);
    expect(refusal.type).toBe('overloaded');
    await waiting;
    expect(await countOf(store)).toBe(2);
  },
);

test('a write that keeps losing its new slot to others is refused', async () => {
  const store = await openStore();
  await store.write('web', [{ event_id: 'first' }]);
  lower({ 'admission ATTEMPTS_MAX': 1 });
  const write = (key) => store.write('web', [{ event_id: key, [key]: 'text' }], { columns: 'auto' });
  expect((await outcomesOf(['a', 'b'].map(write))).sort()).toEqual(['overloaded', 'stored']);
  expect(await countOf(store)).toBe(2);
});

test('a token, and then the store, refuse a namespace past their limits', async () => {
  lower({ 'rows-entry TOKEN_NAMESPACES_MAX': 1, 'rows-entry NAMESPACES_MAX': 2 });
  const store = await openStore();
  const tenant = store.withToken((await store.createToken({ write: ['*'] })).token);
  await tenant.write('a', [{}]);
  expect((await failureOf(tenant.write('b', [{}]))).message).toContain('may create 1 namespace');
  await store.write('b', [{}]);
  expect((await failureOf(store.configure('c', {}))).message).toContain('may have 2 namespaces');
});
