import { afterEach, describe, expect, test, vi } from 'vitest';
import { TOKEN } from '../support/processes.js';
import { clientOf, listen, loseAnswer, numbered, problem, proxied, summary } from './support.js';

const distinct = (requests) =>
  new Set(requests.map(({ headers, body }) => headers['idempotency-key'] + body)).size;

test('after a lost answer, each row is stored once and the bad one is reported once', async () => {
  const { client, server, faults, requests, drops } = await proxied();
  let storedUnanswered = 0;
  faults.push(async (response, forward) => {
    storedUnanswered = JSON.parse((await forward()).text).accepted;
    response.destroy();
  }, loseAnswer);
  client.write('a', [...numbered(100), { double1: 101, blob1: 1 }]);
  expect(await client.flush()).toEqual({ dropped: 1 });
  expect([storedUnanswered, requests.length, distinct(requests)]).toEqual([100, 3, 1]);
  expect(summary(drops)).toEqual([['invalid-row', 101]]);
  expect(await server.sql('SELECT count(), uniqExact(double1) FROM a')).toEqual([['100', '100']]);
});

test('passing failures are retried', async () => {
  const { url, server, faults, requests } = await proxied();
  const passing = [
    ...[
      problem(408, 'slow'),
      problem(429, 'rate-limited'),
      problem(500, 'internal'),
      problem(507, 'disk-full'),
    ],
    (response) => response.writeHead(502).end('<h1>Bad gateway</h1>'),
    (response) => response.end('<h1>Log in to the network</h1>'),
    (_, forward) => forward(),
    (response) => response.writeHead(200).write('{"accep'),
  ];
  const { client } = clientOf(url, { attemptMsMax: 1000 });
  for (const fault of passing) {
    requests.length = 0;
    faults.push(fault);
    client.write('a', {});
    expect(await client.flush()).toEqual({ dropped: 0 });
    expect([requests.length > 1, distinct(requests)]).toEqual([true, 1]);
  }
  expect(await server.sql('SELECT count() FROM a')).toEqual([['8']]);
});

test('a refusal drops its batch at once, with the reason', async () => {
  const { url, client, faults, requests, drops } = await proxied();
  for (const [status, type] of [
    [400, 'invalid-argument'],
    [403, 'forbidden'],
    [409, 'conflict'],
    [413, 'too-large'],
  ]) {
    faults.push(problem(status, type));
    client.write('a', numbered(2));
    expect(await client.flush()).toEqual({ dropped: 2 });
    expect(drops.pop()).toMatchObject({
      mayBeStored: false,
      error: { status, type, message: `It is ${type}.` },
    });
  }
  const stranger = clientOf(url, { token: 'wrong' });
  stranger.client.write('a', numbered(1));
  await stranger.client.flush();
  expect(summary(stranger.drops)).toEqual([['unauthorized', 1]]);
  expect(requests).toHaveLength(5);
});

test('a drop that follows a lost answer says that the rows may be stored', async () => {
  const { client, faults, drops } = await proxied();
  faults.push(loseAnswer, problem(401, 'unauthorized'));
  client.write('a', {});
  await client.flush();
  expect(drops).toMatchObject([{ mayBeStored: true, error: { type: 'unauthorized' } }]);
});

test('a redirect is not followed', async () => {
  const elsewhere = await listen((_, response) => response.end('{"accepted":1}'));
  const { url } = await listen((_, response) => response.writeHead(307, { location: elsewhere.url }).end());
  const { client, drops } = clientOf(url);
  client.write('a', {});
  await client.flush();
  expect(drops).toMatchObject([{ error: { type: 'unexpected-response', status: 307 } }]);
  expect(elsewhere.requests).toEqual([]);
});

test('a token function is asked at each attempt, and may fail or hang', async () => {
  const answers = [() => Promise.reject(new Error('Offline')), () => new Promise(() => {}), () => 'old'];
  const token = async () => (answers.shift() ?? (() => TOKEN))();
  const { client, faults, requests } = await proxied({ token, attemptMsMax: 1000 });
  faults.push(problem(503, 'unavailable'));
  client.write('a', {});
  expect(await client.flush()).toEqual({ dropped: 0 });
  expect(requests.slice(0, 2).map(({ headers }) => headers.authorization)).toEqual([
    'Bearer old',
    `Bearer ${TOKEN}`,
  ]);
});

describe('on a simulated clock', () => {
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });

  async function simulate(answer, write) {
    vi.useFakeTimers();
    const calls = [];
    const fetch = async (url) => {
      calls.push({ namespace: url.split('/')[5], atMs: performance.now() });
      return answer(calls.length);
    };
    const { client, drops } = clientOf('http://127.0.0.1', { fetch, retryMsMax: 60_000 });
    write(client);
    const flushed = client.flush();
    await vi.runAllTimersAsync();
    return { calls, drops, ...(await flushed) };
  }

  const stored = () => Response.json({ accepted: 1 });
  const limited = (wait) =>
    Response.json(
      { type: 'rate-limited', detail: 'Wait.' },
      { status: 429, headers: { 'retry-after': wait } },
    );

  test.each([
    [0, [125, 250, 500, 1000, 2000, 4000, 5000, 5000]],
    [1, [250, 500, 1000, 2000, 4000, 8000, 10_000, 10_000]],
  ])('pauses double up to a limit, with jitter %d, until the time is up', async (random, pauses) => {
    vi.spyOn(Math, 'random').mockReturnValue(random);
    const { calls, drops } = await simulate(
      () => Promise.reject(new TypeError('fetch failed')),
      (client) => client.write('a', numbered(2)),
    );
    expect(pauses.map((_, n) => calls[n + 1].atMs - calls[n].atMs)).toEqual(pauses);
    expect(Math.ceil(calls.at(-1).atMs / 10_000)).toBe(6);
    expect(summary(drops)).toEqual([['network', 1, 2]]);
  });

  test('Retry-After holds back its namespace, and no other', async () => {
    const { calls, dropped } = await simulate(
      (call) => (call === 1 ? limited('7') : stored()),
      (client) => {
        client.write('a', numbered(1001));
        client.write('b', {});
      },
    );
    expect(calls.map(({ namespace, atMs }) => `${namespace} ${Math.floor(atMs / 1000)}`)).toEqual([
      'a 0',
      'b 0',
      'a 7',
      'a 7',
    ]);
    expect(dropped).toBe(0);
  });

  test('a Retry-After past the time for retries drops the waiting batches unsent', async () => {
    const { calls, drops, dropped } = await simulate(
      () => limited('3600'),
      (client) => client.write('a', numbered(1001)),
    );
    expect([calls.length, dropped]).toEqual([1, 1001]);
    expect(drops[1]).toMatchObject({
      mayBeStored: false,
      error: { type: 'rate-limited', details: { retryAfterMs: 3_600_000 } },
    });
  });

  test('eight requests run at once', async () => {
    // Crosses 'batch-sender ATTEMPTS_AT_ONCE'.
    const slow = () => new Promise((resolve) => setTimeout(() => resolve(stored()), 1000));
    const { calls } = await simulate(slow, (client) => {
      for (let n = 0; n < 20; n++) client.write(`n${n}`, {});
    });
    expect(calls.map(({ atMs }) => atMs / 1000).join('')).toBe('00000000111111112222');
  });
});
