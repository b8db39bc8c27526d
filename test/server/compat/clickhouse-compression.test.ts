// The engine stores a column in the same blocks that `compress` and `decompress` ask for, so its files are the reference.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Session } from 'chdb';
import { expect, onTestFinished, test } from 'vitest';
import { atOnce } from '../../../src/base/jobs/slices.js';
import { cityHash128 } from '../../../src/server/compat/clickhouse/city-hash.js';
import { packBlocks, unpackBlocks } from '../../../src/server/compat/clickhouse/compressed-blocks.js';
import { sharedServer } from '../../support/http.js';
import { countOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const shared = sharedServer();
const inSlices = async (work) => atOnce(work);
const pack = (content) => buffer(packBlocks([Buffer.from(content)], inSlices));
const unpack = (blocks) => buffer(unpackBlocks(blocks, inSlices));

test("the engine's own blocks are read, at every length that the checksum treats in its own way", async () => {
  // Crosses 'city-hash BYTES_PER_STEP'.
  const session = new Session(tempDirectory());
  onTestFinished(() => session.close());
  session.query('CREATE TABLE t (plain String CODEC(NONE), packed String CODEC(LZ4)) ENGINE = Log');
  const lengths = [0, 5, 6, 7, 9, 10, 14, 15, 22, 23, 40, 132, 133, 134, 165, 166, 260, 261, 1000, 20_000];
  const texts = lengths.map((length) => randomBytes(length).toString('hex').slice(0, length));
  for (const text of texts) session.query(`INSERT INTO t VALUES ('${text}', '${text}${text}')`);
  const directory = session
    .query("SELECT data_paths[1] FROM system.tables WHERE name = 't'", 'TSVRaw')
    .trim();
  for (const column of ['plain', 'packed']) {
    const expected = texts.map((text) => (column === 'plain' ? text : text + text));
    const content = (await unpack(readFileSync(join(directory, `${column}.bin`)))).toString('latin1');
    for (const text of expected) expect(content).toContain(text);
  }
});

test('compress=1 gives the result in blocks, and an error as plain text', async () => {
  // Crosses 'compressed-blocks WRITTEN_BYTES', 'compressed-blocks CHECKSUM_BYTES', 'compressed-blocks HEADER_BYTES'.
  for (const count of [0, 1, 300_000]) {
    const sql = `SELECT number FROM numbers(${count}) FORMAT RowBinary`;
    const [plain, packed] = await Promise.all(
      ['/', '/?compress=1'].map(async (path) =>
        Buffer.from(await (await shared.send('POST', path, sql)).arrayBuffer()),
      ),
    );
    expect([plain.length, (await unpack(packed)).equals(plain)]).toEqual([8 * count, true]);
  }
  expect(await (await shared.send('POST', '/?compress=1', 'SELECT nothing')).text()).toMatch(/^Code: 47/);
});

test('decompress=1 reads a statement or rows, and refuses a body that is damaged', async () => {
  const send = async (body, query = '') =>
    (await shared.send('POST', `/?decompress=1&query=${query}`, body)).text();
  expect(await send(await pack('SELECT 42'))).toBe('42\n');
  const insert = 'INSERT INTO web FORMAT JSONEachRow';
  const rows = await pack('{"index1": "a"}\n'.repeat(10_000));
  expect(await send(rows, insert)).toBe('');
  const flipped = Buffer.from(rows);
  flipped[rows.length - 3] ^= 1;
  expect(await send(flipped, insert)).toContain('fails its checksum');
  expect(await send(rows.subarray(0, -1), insert)).toContain('cut short');
  const changed = async (at, byte) => {
    const block = (await pack('SELECT 42')).subarray(16);
    block[at] = byte;
    return Buffer.concat([atOnce(cityHash128(block)), block]);
  };
  expect(await send(await changed(0, 0x90))).toContain('another method than LZ4');
  for (const size of [8, 10]) expect(await send(await changed(5, size))).toContain('a block is broken');
  lower({ 'compressed-blocks CONTENT_BYTES_MAX': 1024 });
  expect(await send(rows, insert)).toContain('holds more than 1 KiB');
  expect(await countOf(shared.store, 'web')).toBe(10_000);
});

test('a checksum that starts as gzip does is not taken for it', async () => {
  const blocks = await pack('SELECT 21795');
  expect(blocks.subarray(0, 2)).toEqual(Buffer.of(0x1f, 0x8b));
  expect(await (await shared.send('POST', '/?decompress=1', blocks)).text()).toBe('21795\n');
});
