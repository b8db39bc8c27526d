import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { sharedServer } from '../support/http.js';

const ROWS = '{"double1":1}\n'.repeat(20);
const shared = sharedServer();

async function post(encoding, body) {
  const answer = await shared.send('POST', '/v1/namespaces/web/events', body, {
    'content-encoding': encoding,
  });
  const { accepted, detail } = await answer.json();
  return accepted ?? `${answer.status} ${detail}`;
}

test.each([
  ['gzip', gzipSync(ROWS)],
  ['deflate', deflateSync(ROWS)],
  ['br', brotliCompressSync(ROWS)],
])('a body in %s is refused if it is cut short, or if rows follow its end', async (encoding, body) => {
  const refusal = `400 The body is not valid ${encoding}`;
  expect(await post(encoding, body)).toBe(20);
  for (let length = 1; length < body.length; length++)
    expect(await post(encoding, body.subarray(0, length)), `${length} bytes`).toContain(refusal);
  for (const rest of [ROWS, `\0${ROWS}`])
    expect(await post(encoding, Buffer.concat([body, Buffer.from(rest)]))).toContain(refusal);
});

test('gzip may have several members, and padding', async () => {
  expect(await post('gzip', Buffer.concat([gzipSync(ROWS), gzipSync(ROWS), Buffer.alloc(9)]))).toBe(40);
});
