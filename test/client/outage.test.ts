import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { clientOf, numbered, summary } from './support.js';

const MINUTE = 60_000;
const stored = () => Response.json({ accepted: 1 });
const down = () => Promise.reject(new TypeError('fetch failed'));

let warnings = [];
beforeEach(() => {
  vi.useFakeTimers();
  warnings = vi.spyOn(console, 'warn').mockImplementation(() => {}).mock.calls;
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

/** The test changes `server.answer`. `server.rows` has what was stored. */
function simulated(answer, options = {}) {
  const server = { answer, rows: [], keys: new Set() };
  const fetch = async (url, { body, headers, signal }) => {
    server.keys.add(headers['idempotency-key']);
    const response = await server.answer(url.split('/')[5], signal);
    if (response.ok) for (const line of body.trim().split('\n')) server.rows.push(JSON.parse(line).double1);
    return response;
  };
  return { server, ...clientOf('http://127.0.0.1', { fetch, flushIntervalMs: 1000, ...options }) };
}

test.each([
  ['is down', down],
  ['is behind a proxy that finds none', () => new Response('404 page not found', { status: 404 })],
  [
    'asks for a year of rest',
    () => new Response('', { status: 503, headers: { 'retry-after': '31536000' } }),
  ],
])('while the server %s for hours, rows wait, and so do flush and close', async (_, answer) => {
  const { client, server, drops } = simulated(answer);
  client.write('a', numbered(2));
  const results = [];
  for (const waiting of [client.flush(), client.close()]) waiting.then((result) => results.push(result));
  await vi.advanceTimersByTimeAsync(130 * MINUTE);
  expect(results).toEqual([]);
  expect(warnings).toEqual([[expect.stringContaining('keeps trying')]]);
  server.answer = stored;
  await vi.runAllTimersAsync();
  expect(results).toEqual([{ dropped: 0 }, { dropped: 0 }]);
  expect([server.rows, server.keys.size, drops]).toEqual([[1, 2], 1, []]);
});

test('in an outage, a full buffer keeps its rows and drops the new ones', async () => {
  const { client, server, drops } = simulated(down, { bufferRowsMax: 3 });
  client.write('a', numbered(2));
  client.write('b', numbered(1, 3));
  await vi.advanceTimersByTimeAsync(5 * MINUTE);
  client.write('a', numbered(1, 4));
  client.write('b', numbered(1, 5));
  server.answer = stored;
  await vi.runAllTimersAsync();
  expect(server.rows.sort()).toEqual([1, 2, 3]);
  expect(summary(drops)).toEqual([
    ['buffer-full', 4],
    ['buffer-full', 5],
  ]);
});

test('a namespace that is refused for good does not crowd out another', async () => {
  const overShare = () => Response.json({ type: 'over-share', detail: 'No room.' }, { status: 429 });
  const answer = (namespace) => (namespace === 'stuck' ? overShare() : stored());
  const { client, server, drops } = simulated(answer, { bufferRowsMax: 4 });
  client.write('stuck', numbered(4));
  await vi.advanceTimersByTimeAsync(2 * MINUTE);
  client.write('fine', numbered(1, 5));
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect(summary(drops)).toEqual([['over-share', 1, 2]]);
  server.answer = stored;
  await vi.runAllTimersAsync();
  expect(server.rows).toEqual([5, 3, 4]);
});

test.each([
  ['a pause', down],
  ['an attempt', (_, signal) => new Promise((_, reject) => signal.addEventListener('abort', reject))],
])('a signal ends close during %s, reports the rows, and leaves no timer', async (_, answer) => {
  const { client, drops } = simulated(answer);
  const patience = new AbortController();
  client.write('a', numbered(1001));
  const closed = client.close({ signal: patience.signal });
  await vi.advanceTimersByTimeAsync(20_000);
  patience.abort();
  expect(await closed).toEqual({ dropped: 1001 });
  expect(drops).toMatchObject([
    { error: { type: 'abandoned' }, mayBeStored: true },
    { error: { type: 'abandoned' }, mayBeStored: false },
  ]);
  await vi.advanceTimersByTimeAsync(0);
  expect(vi.getTimerCount()).toBe(0);
});

test('in a Worker, close reports the rows before the runtime stops it', async () => {
  vi.stubGlobal('navigator', { userAgent: 'Cloudflare-Workers' });
  const { client, drops } = simulated(down);
  client.write('a', numbered(1));
  const closed = client.close();
  await vi.advanceTimersByTimeAsync(29_000);
  expect(summary(drops)).toEqual([['abandoned', 1]]);
  expect(await closed).toEqual({ dropped: 1 });
});
