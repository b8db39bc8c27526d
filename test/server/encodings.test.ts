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

/** Of `ROWS`, by `lz4 -BX --content-size` and by `lz4 --no-frame-crc`. */
const CHECKED_LZ4 = Buffer.from(
  '04224d187c401801000000000000c818000000ef7b22646f75626c6531223a317d0a0e00f250223a317d0a5e164402000000004133aecd',
  'hex',
);
const BARE_LZ4 = Buffer.from(
  '04224d1860408218000000ef7b22646f75626c6531223a317d0a0e00f250223a317d0a00000000',
  'hex',
);

test('lz4 is stored with or without checksums, in one frame or several', async () => {
  expect(await post('lz4', CHECKED_LZ4)).toBe(20);
  expect(await post('lz4', Buffer.concat([BARE_LZ4, CHECKED_LZ4, BARE_LZ4]))).toBe(60);
});

test('lz4 with checksums is refused whichever bit flips, wherever it is cut, and if rows follow it', async () => {
  const bodies = [Buffer.concat([CHECKED_LZ4, Buffer.from(ROWS)])];
  for (let at = 0; at < CHECKED_LZ4.length; at++) {
    if (at > 0) bodies.push(CHECKED_LZ4.subarray(0, at));
    for (let bit = 0; bit < 8; bit++) {
      const flipped = Buffer.from(CHECKED_LZ4);
      flipped[at] ^= 1 << bit;
      bodies.push(flipped);
    }
  }
  for (const body of bodies)
    expect(await post('lz4', body), body.toString('hex')).toContain('400 The body is not valid lz4');
});

test('an lz4 frame that has lost a block is refused for its size', async () => {
  const header = Buffer.from('04224d186840180100000000000055', 'hex');
  const withoutBlocks = Buffer.concat([header, Buffer.alloc(4)]);
  expect(await post('lz4', withoutBlocks)).toContain('holds 0 bytes, but its header says 280');
});

test('an lz4 block past its limit is refused', async () => {
  // Crosses 'lz4 BLOCK_BYTES_MAX'.
  const storedFrame = (bytes) => {
    const size = Buffer.alloc(4);
    size.writeUInt32LE(2 ** 31 + bytes);
    return Buffer.concat([BARE_LZ4.subarray(0, 7), size, Buffer.alloc(bytes, '\n'), Buffer.alloc(4)]);
  };
  expect(await post('lz4', Buffer.concat([storedFrame(2 ** 22), BARE_LZ4]))).toBe(20);
  expect(await post('lz4', storedFrame(2 ** 22 + 1))).toContain('a block is too large');
});

test('an lz4 block may repeat what stood 64 KiB before it', async () => {
  // Crosses 'lz4 WINDOW_BYTES'.
  const row = '{"double1":1}\n';
  const block = (bytes, flags) => {
    const size = Buffer.alloc(4);
    size.writeUInt32LE(bytes.length + flags);
    return Buffer.concat([size, bytes]);
  };
  const stored = block(Buffer.from(row.repeat(3000)), 2 ** 31);
  // Fourteen bytes from 65,534 back, and then fourteen as they are.
  const repeating = block(Buffer.concat([Buffer.of(0x0a, 0xfe, 0xff, 0xe0), Buffer.from(row)]), 0);
  const header = Buffer.from('04224d184040c0', 'hex');
  expect(await post('lz4', Buffer.concat([header, stored, stored, repeating, Buffer.alloc(4)]))).toBe(6002);
});
