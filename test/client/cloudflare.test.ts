import { afterEach, expect, test, vi } from 'vitest';
import { eventually, TOKEN } from '../support/processes.js';
import { failureOf } from '../support/store.js';
import { clientOf, listen, proxied } from './support.js';

afterEach(() => vi.unstubAllGlobals());

const bytes = (text) => new TextEncoder().encode(text);

test('a data point takes text, bytes and null, and coerces as the binding does', async () => {
  const { client, server } = await proxied();
  const view = bytes('[view]');
  const result = client.dataset('web').writeDataPoint({
    indexes: [bytes('é').buffer],
    blobs: ['a', null, new DataView(view.buffer, 1, 4), 42, bytes('\ufeffb')],
    doubles: [1.5, '3'],
  });
  view.fill(0);
  client.dataset('web').writeDataPoint();
  expect([result, await client.flush()]).toEqual([undefined, { dropped: 0 }]);
  expect(
    await server.sql(
      'SELECT index1, blob1, blob2, blob3, blob4, blob5, double1, double2 FROM web ORDER BY 1',
    ),
  ).toEqual([
    ['', '', '', '', '', '', 0, 0],
    ['é', 'a', '', 'view', '42', '\ufeffb', 1.5, 3],
  ]);
});

test('values that the store cannot hold lose no other field, at the largest sizes too', async () => {
  const { client, server } = await proxied();
  client.dataset('web').writeDataPoint({
    indexes: [new Uint8Array(96).fill(0xff)],
    blobs: ['a\ud800😀', new Uint8Array(15_990).fill(0xfe), 'ok'],
    doubles: [Number.NaN, -1 / 0, 7],
  });
  expect(await client.flush()).toEqual({ dropped: 0 });
  expect(await server.sql('SELECT index1, blob1, blob2, blob3, double1, double2, double3 FROM web')).toEqual([
    ['ff'.repeat(96), 'a\ufffd😀', 'fe'.repeat(15_990), 'ok', 0, 0, 7],
  ]);
});

test.each([
  ['writeDataPoint(): Maximum of 1 indexes supported.', { indexes: ['a', 'b'] }],
  ['writeDataPoint(): Maximum of 20 blobs supported.', { blobs: Array(21).fill(null) }],
  ['writeDataPoint(): Maximum of 20 doubles supported.', { doubles: Array(21).fill(0) }],
  // Crosses 'data-point INDEX_BYTES_MAX', 'data-point BLOB_BYTES_MAX'.
  ['writeDataPoint(): Size of indexes[0] exceeds 96 bytes).', { indexes: ['€'.repeat(33)] }],
  [
    'writeDataPoint(): Cumulative size of blobs exceeds 16000 bytes).',
    { blobs: ['a', new Uint8Array(16_000)] },
  ],
  [
    "Incorrect type for the 'blobs' field on 'AnalyticsEngineEvent': the provided value is not of type 'Array'.",
    { blobs: 'a' },
  ],
  [
    "Failed to execute 'writeDataPoint' on 'AnalyticsEngine': parameter 1 is not of type 'AnalyticsEngineEvent'.",
    'a',
  ],
])('a data point throws: %s', async (message, point) => {
  const { url, requests } = await listen((_, response) => response.end('{"accepted":1}'));
  const { client } = clientOf(url);
  expect(() => client.dataset('web').writeDataPoint(point)).toThrow(new TypeError(message));
  await client.flush();
  expect(requests).toEqual([]);
});

const PATH = '/client/v4/accounts/abc123/analytics_engine/sql';
const SQL_URL = `https://api.cloudflare.com${PATH}`;

/** Its fetch reaches the test's own server alone, and records what was meant for anywhere else. */
async function wrapped(handle = (_, response) => response.writeHead(422).end('Input was invalid')) {
  const { url, requests } = await listen(handle);
  const passed = [];
  const real = fetch;
  vi.stubGlobal('fetch', async (...given) => {
    if (String(given[0]).startsWith(`${url}/`)) return real(...given);
    passed.push(given);
    return new Response('passed');
  });
  const { client } = clientOf(`${url}/base/`);
  globalThis.fetch = client.wrapFetch();
  return { requests, passed };
}

test("Cloudflare's SQL URL goes to Tallyhouse with its token alone", async () => {
  const { requests, passed } = await wrapped();
  const headers = { Authorization: 'Bearer secret', 'X-Auth-Key': 'secret', Cookie: 'a=secret' };
  const post = { method: 'POST', headers, body: 'SELECT 1' };
  const answer = await fetch(SQL_URL, post);
  expect([answer.status, await answer.text()]).toEqual([422, 'Input was invalid']);
  await fetch(new URL(SQL_URL), post);
  await fetch(new Request(SQL_URL, post));
  await fetch(new Request(SQL_URL, post), { body: 'SELECT 2' });
  await fetch(`${SQL_URL}/?query=SELECT%203`, { headers });
  await fetch(SQL_URL.replace('abc123', ''), post);
  expect(requests.map(({ method, url, body }) => [method, url, body])).toEqual([
    ...Array(3).fill(['POST', `/base${PATH}`, 'SELECT 1']),
    ['POST', `/base${PATH}`, 'SELECT 2'],
    ['GET', `/base${PATH}?query=SELECT%203`, ''],
    ['POST', `/base${PATH.replace('abc123', 'default')}`, 'SELECT 1'],
  ]);
  expect(requests.map((request) => request.headers.authorization)).toEqual(Array(6).fill(`Bearer ${TOKEN}`));
  expect(JSON.stringify(requests)).not.toContain('secret');
  expect([passed, headers.Authorization]).toEqual([[], 'Bearer secret']);
});

test('every other request passes through untouched', async () => {
  const { requests, passed } = await wrapped();
  const request = new Request('https://api.cloudflare.com/client/v4/zones', { method: 'POST', body: 'x' });
  const others = [
    request,
    `${SQL_URL}/more`,
    `https://api.cloudflare.com.invalid${PATH}`,
    `https://other.invalid/?to=${SQL_URL}`,
    PATH,
  ];
  const init = Object.freeze({ headers: Object.freeze({ authorization: 'Bearer theirs' }) });
  for (const input of others) {
    expect(await (await fetch(input, init)).text()).toBe('passed');
    const [givenInput, givenInit] = passed.pop();
    expect(givenInput).toBe(input);
    expect(givenInit).toBe(init);
  }
  expect([requests, request.bodyUsed]).toEqual([[], false]);
});

test("a redirected request follows its caller's signal", async () => {
  const { requests } = await wrapped(() => {});
  const stop = new AbortController();
  const request = new Request(SQL_URL, { signal: stop.signal });
  const failures = [fetch(request), fetch(SQL_URL, { signal: stop.signal })].map(failureOf);
  await eventually(() => requests.length === 2);
  stop.abort();
  expect(await Promise.all(failures)).toEqual([request.signal.reason, stop.signal.reason]);
});
