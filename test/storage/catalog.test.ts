import { expect, test } from 'vitest';
import { atOnce } from '../../src/base/jobs/slices.js';
import { OWNER } from '../../src/db/access/actor.js';
import { UNBOUNDED } from '../../src/db/query/bounds.js';
import { prune } from '../../src/db/query/prune.js';
import { VisibleNamespaces } from '../../src/db/query/visible.js';
import { applyEntry } from '../../src/storage/state/apply.js';
import { changesBetween } from '../../src/storage/state/checkpoint.js';
import { EMPTY_STATE } from '../../src/storage/state/state.js';
import { DAY } from '../support/store.js';

const part = (key, namespaceId, day) => ({
  key,
  bytes: 1,
  crc32: 0,
  rawBytes: 1,
  isShared: false,
  writtenAt: 0,
  sections: [
    {
      namespaceId,
      timeMin: day * DAY,
      timeMax: day * DAY,
      indexMin: '',
      indexMax: '',
      slices: [{ day, rows: 1, rawBytes: 1, slots: 0, seqMin: 1, seqMax: 1 }],
    },
  ],
});
const merge = (removed, parts) => ({ kind: 'merge', time: 0, removed, parts });

/** 100 namespaces of 200 days, a part for each. */
function largeState() {
  const ids = Array.from({ length: 100 }, (_, n) => n + 1);
  const definitions = ids.map((id) => ({ id, name: `n${id}`, columns: [] }));
  const parts = ids.flatMap((id) => Array.from({ length: 200 }, (_, day) => part(`${id}/${day}`, id, day)));
  return [{ kind: 'rows', time: 0, definitions, blocks: [] }, merge([], parts)].reduce(
    applyEntry,
    EMPTY_STATE,
  );
}

test('an edit leaves the old state as it was, and its checkpoint holds only what changed', () => {
  const before = largeState();
  const after = applyEntry(before, merge([['7/3', 7]], [part('new', 7, 3)]));
  expect(before.catalog.holdings.get(7).days.get(3)[0].file.key).toBe('7/3');
  expect(after.catalog.holdings.get(7).days.get(3)[0].file.key).toBe('new');
  expect(after.catalog.holdings.get(8)).toBe(before.catalog.holdings.get(8));
  const changes = atOnce(changesBetween({ state: before }, { state: after }, 'id')).map(
    ([kind, key, json]) => [kind, key, json === null],
  );
  expect(changes.sort()).toEqual([
    ['part', '7/3', true],
    ['part', 'new', false],
    ['progress', '', false],
  ]);
});

test.each([
  [
    'a merge of a part that is gone',
    merge(
      [
        ['1/0', 1],
        ['gone', 1],
      ],
      [part('new', 1, 0)],
    ),
  ],
  ['a merge of a section that is not there', merge([['1/0', 2]], [part('new', 2, 0)])],
  ['a part that is there already', merge([['1/0', 1]], [part('1/1', 1, 0)])],
  [
    'a flush of rows that were flushed',
    { kind: 'flush', time: 0, after: 0, through: 1, parts: [part('new', 1, 0)] },
  ],
])('%s does nothing', (_, entry) => {
  const before = largeState();
  const after = applyEntry(before, entry);
  expect(after.catalog).toBe(before.catalog);
  expect(after.appliedIndex).toBe(before.appliedIndex + 1);
});

test('pruning touches only the sections that it returns, however many are stored', () => {
  const state = largeState();
  const touched = new Set();
  for (const { file, sections } of state.catalog.parts.values()) {
    const { timeMin } = sections[0];
    Object.defineProperty(sections[0], 'timeMin', { get: () => touched.add(file.key) && timeMin });
  }
  const bounds = {
    ...UNBOUNDED,
    namespace: [
      ['n17', 'n17\0'],
      ['n5', 'n5\0'],
    ],
    time: [[50 * DAY, 51 * DAY]],
  };
  const { sections } = prune(
    { state, head: { blocksOf: () => [] } },
    new VisibleNamespaces(state, OWNER).within(bounds.namespace),
    bounds,
  );
  expect(sections.map(({ file }) => file.key)).toEqual(['17/50', '5/50']);
  expect([...touched]).toEqual(['17/50', '5/50']);
});
