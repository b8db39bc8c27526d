// The decoder hashes ids from the body's bytes, and a replay from the log's. Both must give SHA-256.
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { Arena } from '../../../src/base/host/arena.js';
import { atOnce } from '../../../src/base/jobs/slices.js';
import { hashIdsIn } from '../../../src/base/model/block-ids.js';
import { ID_WORDS, readWords } from '../../../src/base/model/id-hash.js';
import { EMPTY_SCHEMA } from '../../../src/base/model/schema.js';
import { decodeBatch } from '../../../src/formats/decode-batch.js';
import { NOW } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const sha256 = (text, bytes) => createHash('sha256').update(text).digest().toString('latin1', 0, bytes);

test('ids of every length, under any index1, have the same hashes on each path', () => {
  // Crosses 'sha256 ONE_BLOCK_BYTES'.
  lower({ 'batch-ids NAMED_TAGS_MAX': 3 });
  const indexes = ['acme', '', 'Zoë', 'ZoÃ«', 'b', 'c', 'd'];
  const rows = Array.from({ length: 140 }, (_, at) => ({
    event_id: (at % 2 === 0 ? 'a' : 'é') + 'z0123456789'.repeat(7).slice(0, at >> 1),
    index1: indexes[at % indexes.length],
  }));
  const expected = rows.map(({ event_id: id, index1 }) => sha256(id, 16) + sha256(index1, 8)).join('');
  const twice = [...rows, ...rows];
  const body = { bytes: Buffer.from(twice.map((row) => JSON.stringify(row)).join('\n')), format: 'json' };
  for (const source of [body, twice]) {
    const { namespaces, duplicates } = decodeBatch(
      source,
      { namespace: 'web', nowMs: NOW },
      () => EMPTY_SCHEMA,
    );
    const [block] = namespaces[0].blocks;
    expect(duplicates).toBe(rows.length);
    for (const ids of [block.ids, atOnce(hashIdsIn(block))])
      expect(readWords(ids, 0, rows.length * ID_WORDS)).toBe(expected);
  }
});

test("an arena's buffers do not overlap, whatever their sizes", () => {
  lower({ 'arena CHUNK_BYTES_MAX': 16 });
  const arena = new Arena();
  const sizes = [3, 0, 3, 3, 1, 40, 9, 7, 1];
  const buffers = sizes.map((bytes, at) => arena.allocate(bytes).fill(at));
  expect(buffers).toEqual(sizes.map((bytes, at) => Buffer.alloc(bytes, at)));
});
