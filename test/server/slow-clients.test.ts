import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ClientMemory } from '../../src/server/client-memory.js';
import { bearer, sharedServer } from '../support/http.js';
import { eventually } from '../support/processes.js';
import { repeated } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const MIB = 2 ** 20;
/** 800 MB, which no buffers on the way hold. */
const LARGE = `SELECT 1234567 FROM (SELECT 1) ${repeated(4)} FORMAT CSV`;

const tokenFor = async ({ store }, name) => (await store.createToken({ read: [name], write: [name] })).token;

/** Sends the start of a request, or all of it, and reads nothing. */
function begin({ url }, token, path, body, length = body.length) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  socket.write(
    `POST ${path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${length}\r\n\r\n${body}`,
  );
  onTestFinished(() => socket.destroy());
  return socket;
}

describe('with the usual patience', () => {
  const shared = sharedServer();
  const noQueries = () => eventually(async () => (await shared.store.queries()).length === 0);

  test("ten sockets from six tokens that stop reading do not keep another tenant's answer waiting", async () => {
    const tokens = await Promise.all([...'abcdef'].map((name) => tokenFor(shared, name)));
    const sockets = Array.from({ length: 10 }, (_, n) => begin(shared, tokens[n % 6], '/v1/sql', LARGE));
    const running = async () => (await shared.store.queries()).filter(({ state }) => state === 'running');
    // Until its answer begins, a query may still move to its tenant's own engine, and wait meanwhile.
    await Promise.all(sockets.map((socket) => once(socket, 'readable')));
    expect(await running()).toHaveLength(10);
    const sql = LARGE.replace(' FORMAT', ' LIMIT 150000 FORMAT');
    const response = await shared.send('POST', '/v1/sql', sql, bearer(await tokenFor(shared, 'quiet')));
    expect((await response.text()).length).toBe(1_200_000);
    expect(await running()).toHaveLength(10);
    for (const socket of sockets) socket.destroy();
    await noQueries();
  });

  test("an answer that is not read is broken off if its tenant's share of memory is taken", async () => {
    // Crosses 'dispatcher UNREAD_BYTES'.
    lower({ 'client-memory HELD_BYTES_MAX': MIB });
    await once(begin(shared, await tokenFor(shared, 'a'), '/v1/sql', LARGE), 'readable');
    await noQueries();
  });

  test('senders that stop lose their memory to a tenant that has none', async () => {
    lower({ 'client-memory HELD_BYTES_MAX': 4000 });
    const stopped = [];
    for (const [name, bytes] of Object.entries({ a: 1990, b: 1000, c: 500, d: 250 })) {
      stopped.push(begin(shared, await tokenFor(shared, name), '/v1/events', ' '.repeat(bytes), 3000));
      await shared.send('GET', '/healthz');
    }
    const row = JSON.stringify({ namespace: 'quiet', blob1: 'x'.repeat(300) });
    const quiet = bearer(await tokenFor(shared, 'quiet'));
    expect((await shared.send('POST', '/v1/events', row, quiet)).status).toBe(200);
    expect(String(await once(stopped[0], 'data'))).toMatch(/^HTTP\/1.1 429/);
  });
});

describe('past the time that a client may be idle', () => {
  const shared = sharedServer(undefined, undefined, { clientIdleMsMax: 500 });

  test('a sender is cut off', async () => {
    await once(begin(shared, await tokenFor(shared, 'a'), '/v1/events', '{', 100).resume(), 'close');
  });

  test('a reader is cut off, and its query ends', async () => {
    await once(begin(shared, await tokenFor(shared, 'a'), '/v1/sql', LARGE), 'readable');
    await eventually(async () => (await shared.store.queries()).length === 0);
  });

  test('one that waits for the server is not', async () => {
    expect((await shared.send('POST', '/v1/admin/cpu-profile', '{"seconds":1.2}')).status).toBe(200);
  });
});

test('memory is taken from nobody who holds about as little, nor from a body that has arrived', () => {
  lower({ 'client-memory HELD_BYTES_MAX': 100 });
  const memory = new ClientMemory();
  const dropped = [];
  const open = (tenant, admin = false) => memory.open({ tenant, admin }, () => dropped.push(tenant));
  const arrived = open('', true);
  expect([arrived.take(70), open('b').take(20)]).toEqual([true, true]);
  arrived.markArrived();
  expect([open('c').take(15), dropped]).toEqual([false, []]);
  arrived.release();
  expect(open('c').take(15)).toBe(true);
});
