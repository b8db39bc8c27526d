/** Code past a size that no test reaches can hang or misread unseen. So each size in the source must be crossed by a test. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { DEFAULT_SETTINGS } from '../../src/storage/settings.js';
import { failureOf, openStore } from '../support/store.js';
import { lower } from '../support/thresholds.js';
import { findThresholds } from './find.js';

/** Named like sizes, but no code goes another way past them. */
const NO_THRESHOLDS = {
  'the width of a field': [
    'block-writer PREFIX_BYTES',
    'block-writer VARINT_BYTES_MAX',
    'entry-codec BLOCK_HEADER_BYTES',
    'entry-codec HEADER_BYTES',
    'footer TRAILER_BYTES',
    'id-hash HASH_BYTES',
    'id-hash TAG_BYTES',
    'jet-stream HEADERS_BYTES',
    'line-maker AFTER_VALUE_LENGTH',
    'logged-block PREFIX_BYTES_MAX',
    'format-table MAGIC_BYTES',
    'records NUMBER_BYTES',
    'row-block ROWS_LENGTH_BYTES',
    'row-writer NAMESPACE_BYTES',
    'run-format KEY_BYTES',
    'run-format PAGE_HEADER_BYTES',
    'segment FRAME_HEADER_BYTES',
    'segment MARKER_BYTES',
    'segment SEGMENT_HEADER_BYTES',
    'stream-frame HEADER_BYTES',
    'stream-frame TERM_BYTES',
    'term FRAME_BYTES',
    'thread-recorder PADDING_BYTES',
    'tokens ID_BYTES',
  ],
  'a weight in an estimate': [
    'answer-cache ENTRY_BYTES',
    'answer-cache SECTION_BYTES',
    'attached-source FETCHED_ROW_BYTES',
    'budget STEPS_PER_BYTE',
    'cell-size SCALAR_BYTES',
    'copy-rows ROW_OVERHEAD_BYTES',
    'draft PRINTED_BYTES_PER_STEP',
    'generation FIELDS_LEARNT_PER_LOOKUP',
    'head BLOCK_OVERHEAD_BYTES',
    'planner TABLE_BYTES_PER_STEP',
    'quantities RANGE_SQL_BYTES',
    'rebuild-marks RECORD_BYTES',
    'rewriter FILE_BYTES_MIN',
    'rollup-spool ROW_OVERHEAD_BYTES',
    'state-cache FILE_BYTES',
    'state-cache PIECE_BYTES',
    'state-cache SHAPE_BYTES',
    'statement-cache DRAFT_BYTES_PER_CHARACTER',
    'statement-cache TREE_BYTES_PER_CHARACTER',
    'unbilled-usage SPAN_SQL_BYTES',
    'write-pace WORK_PER_WRITE',
  ],
  'the shape of a structure': [
    'buckets PER_OCTAVE',
    'field-filter FIELDS_PER_BLOCK',
    'field-filter WORDS_PER_BLOCK',
    'packed-batch NUMBERS_PER_BLOCK',
    'run-filter BITS_PER_MARK',
    'run-format PAGE_BYTES',
  ],
  'no size': [
    'thread-recorder MAX',
    'anomaly SPREAD_MIN',
    'diagnosis-commands SHOWN_SHARE_MIN',
    'jet-stream MAX_BYTES_REQUIRED',
    'priority NICENESS_MAX',
    'maintenance SYSTEM_ROWS_INTERVALS',
  ],
};

function filesIn(folder) {
  const root = fileURLToPath(new URL(`../../${folder}`, import.meta.url));
  return readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => ({ name, text: readFileSync(join(root, name), 'utf8') }));
}

const thresholds = [...filesIn('src'), ...filesIn('client/src')].flatMap(({ name, text }) =>
  findThresholds(name, text),
);
const tests = filesIn('test')
  .map(({ text }) => text)
  .join('\n');

test('each size threshold is lowered by a test, or named in one that crosses it at full size', () => {
  expect(thresholds.length).toBeGreaterThan(300);
  expect(thresholds.filter((id) => !tests.includes(`'${id}'`))).toEqual([]);
});

test('no test names a threshold that has gone', () => {
  const comments = tests.match(/\/\/ Crosses '.*(\n *\/\/ '.*)*/g).join();
  const named = [...comments.matchAll(/'([\w-]+ [A-Z\d_]+)'/g)].map((match) => match[1]);
  expect([...named, ...Object.values(NO_THRESHOLDS).flat()].filter((id) => !thresholds.includes(id))).toEqual(
    [],
  );
});

test('each setting that is a size is set by a test', () => {
  const sizes = Object.keys(DEFAULT_SETTINGS).filter(
    (name) => /(Bytes|Max|Min|AtOnce)$/.test(name) && !/Ms/.test(name),
  );
  expect(sizes.filter((name) => !new RegExp(`\\b${name}[:=]`).test(tests))).toEqual([]);
});

test('a threshold can be lowered, and only one that exists', async () => {
  const store = await openStore();
  lower({ 'batch-builder ROWS_MAX': 2 });
  expect((await failureOf(store.write('web', [{}, {}, {}]))).message).toContain('at most 2 rows');
  expect(() => lower({ 'batch-builder NO_SUCH_MAX': 1 })).toThrow('NO_SUCH_MAX');
});
