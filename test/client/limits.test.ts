import { expect, onTestFinished, test, vi } from 'vitest';
import { failureOf } from '../support/store.js';
import { lower } from '../support/thresholds.js';
import { clientOf, numbered } from './support.js';

const answeredBy = (fetch, options = {}) => clientOf('http://127.0.0.1', { fetch, ...options });
const padded = (json, bytes) => JSON.stringify(json).padEnd(bytes);

test('a result past its limit is refused, and one at the limit is not', async () => {
  lower({ 'query RESULT_BYTES_MAX': 100 });
  const query = (bytes) =>
    answeredBy(async () => new Response(padded({ meta: [], data: [] }, bytes))).client.query('SELECT 1');
  expect((await query(100)).data).toEqual([]);
  expect((await failureOf(query(101))).type).toBe('too-large');
});

test('a problem past its limit is not read, and its status still counts', async () => {
  // Crosses 'answer PROBLEM_BYTES_MAX'.
  const problem = { type: 'forbidden', detail: 'No.' };
  const query = (bytes) =>
    answeredBy(async () => new Response(padded(problem, bytes), { status: 403 })).client.query('SELECT 1');
  expect(await failureOf(query(2 ** 20))).toMatchObject({ type: 'forbidden', status: 403 });
  expect(await failureOf(query(2 ** 20 + 1))).toMatchObject({ type: 'unexpected-response', status: 403 });
});

test("a write's answer past its limit counts as none, so the batch goes again", async () => {
  // Crosses 'batch-sender ANSWER_BYTES_MAX'.
  const sizes = [8 * 2 ** 20 + 1, 8 * 2 ** 20];
  const { client } = answeredBy(async () => new Response(padded({ accepted: 1 }, sizes.shift())));
  client.write('a', {});
  expect(await client.flush()).toEqual({ dropped: 0 });
  expect(sizes).toEqual([]);
});

test('a hidden page sends a batch too large for keepalive without it', async () => {
  // Crosses 'batch-sender KEEPALIVE_BYTES_MAX'.
  vi.stubGlobal('document', Object.assign(new EventTarget(), { visibilityState: 'hidden' }));
  onTestFinished(() => void vi.unstubAllGlobals());
  const keepalives = [];
  const { client } = answeredBy(async (_, { keepalive }) => {
    keepalives.push(keepalive);
    return Response.json({ accepted: 1 });
  });
  for (const length of [63 * 1024, 64 * 1024]) {
    client.write('a', { blob1: 'x'.repeat(length) });
    await client.flush();
  }
  expect(keepalives).toEqual([true, undefined]);
});

test('the default buffer takes 100,000 rows, and no more', async () => {
  const { client, drops } = answeredBy(async () => Response.json({ accepted: 1 }));
  client.write('a', numbered(100_001));
  expect(await client.flush()).toEqual({ dropped: 1 });
  expect(drops).toMatchObject([{ error: { type: 'buffer-full' }, rows: [{ double1: 100_001 }] }]);
});

test('the default buffer takes 32 MiB, and no more', async () => {
  const { client, drops } = answeredBy(async () => Response.json({ accepted: 1 }));
  client.write('a', Array(33).fill({ blob1: 'x'.repeat(2 ** 20 - 100) }));
  expect(await client.flush()).toEqual({ dropped: 1 });
  expect(drops[0].error.type).toBe('buffer-full');
});

test('a parameter that nests past its limit is refused', async () => {
  // Crosses 'parameters NESTING_MAX'.
  const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);
  const { client } = answeredBy(async () => Response.json({ meta: [], data: [] }));
  const query = (depth) => client.query('SELECT {p:Array(UInt8)}', { params: { p: nested(depth) } });
  expect((await query(199)).data).toEqual([]);
  expect((await failureOf(query(202))).type).toBe('invalid-argument');
});

test('an option that a timer could not hold is refused', () => {
  // Crosses 'options LIMIT_MAX'.
  answeredBy(fetch, { flushIntervalMs: 2 ** 31 - 1 });
  expect(() => answeredBy(fetch, { flushIntervalMs: 2 ** 31 })).toThrow('from 0 to 2147483647');
});
