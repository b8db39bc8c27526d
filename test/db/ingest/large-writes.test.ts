import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { atOnce } from '../../../src/base/jobs/slices.js';
import { Claims } from '../../../src/db/ingest/claims.js';
import { applyEntry } from '../../../src/storage/state/apply.js';
import { listRecords } from '../../../src/storage/state/checkpoint.js';
import { decodeEntry } from '../../../src/storage/state/entry-codec.js';
import { EMPTY_STATE } from '../../../src/storage/state/state.js';
import { Random, seedFor } from '../../support/random.js';
import {
  countOf,
  DAY,
  failureOf,
  NOW,
  openStore,
  rowsOf,
  storageOf,
  tempDirectory,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { stepsOf, tickingHost } from '../../support/turns.js';

const list = (length, itemAt) => Array.from({ length }, (_, at) => itemAt(at));
const ndjson = (rows) => Buffer.from(rows.map((row) => JSON.stringify(row)).join('\n'));

test('a write to thousands of new namespaces is made in slices, and is whole or absent all along', async () => {
  const host = tickingHost();
  const store = await openStore(undefined, { host });
  const sizes = new Set();
  let isDone = false;
  const write = () => store.write(ndjson(list(5000, (at) => ({ namespace: `n${at}`, event_id: 'e' }))));
  const writing = stepsOf(host, write).finally(() => {
    isDone = true;
  });
  while (!isDone) {
    await nextTurn();
    sizes.add(storageOf(store).metastore.decided.namespaces.size);
  }
  const { result, steps, mostInATurn } = await writing;
  expect([result.accepted, [...sizes]]).toEqual([5000, [0, 5000]]);
  expect([steps > 20_000, mostInATurn < 2500]).toEqual([true, true]);
  expect(await write()).toEqual({ accepted: 0, duplicates: 5000 });
});

test.each([
  ['blocks', { 'large-write TICK_BLOCKS_MAX': 3, 'committer TICK_BLOCKS_MAX': 3 }],
  ['ids', { 'large-write TICK_IDS_MAX': 3, 'claims LISTED_IDS_MAX': 6, 'claims IDS_PER_STEP': 2 }],
  ['bytes', { 'large-write TICK_BYTES_MAX': 100, 'entry-codec COPIED_BYTES_MAX': 7 }],
  ['blocks, that are often overtaken', { 'large-write TICK_BLOCKS_MAX': 3, 'admission PREPARATIONS_MAX': 1 }],
])('writes of many %s, among other changes, leave the state that a replay finds', async (name, values) => {
  lower({
    ...values,
    'folded-rows FOLDED_AT_ONCE': 2,
    'block-ids ROWS_PER_STEP': 2,
    'ttl-hash LOOKS_PER_TURN': 5,
  });
  const random = new Random(seedFor(`large writes of ${name}`));
  const directory = tempDirectory();
  const store = await openStore(directory, { host: tickingHost(1000) });
  const writers = [store];
  for (const pattern of ['n*', '*'])
    writers.push(store.withToken((await store.createToken({ write: [pattern] })).token));
  const sent = new Set();
  let accepted = 0;
  for (let round = 1; round <= 12; round++) {
    const namespace = () => `n${random.int(0, 8 * round)}`;
    const rowOf = () => {
      const row = {
        namespace: namespace(),
        event_id: `${random.int(0, 2)}`,
        timestamp: NOW - random.int(0, 3) * DAY,
      };
      sent.add(`${row.namespace} ${row.event_id}`);
      return { ...row, [`double${random.int(1, 5)}`]: 1 };
    };
    const results = await Promise.all([
      ...writers.flatMap((writer) => [writer.write(random.times(1, 20, rowOf)), writer.write([rowOf()])]),
      nextTurn().then(() => store.configure(namespace(), { weight: round })),
    ]);
    for (const result of results) accepted += result.accepted ?? 0;
  }
  expect([accepted, await countOf(store)]).toEqual([sent.size, sent.size]);
  const stateOf = (applied) => ({
    namespaces: [...applied.namespaces.entries()],
    ids: [...applied.namespaceIds.entries()],
    tokens: [...applied.tokens.entries()],
    progress: [applied.appliedIndex, applied.lastRowsIndex, applied.nextNamespaceId],
  });
  const { log } = storageOf(store);
  let replayed = EMPTY_STATE;
  for await (const [, bytes] of log.read(1, store.replica.applied.appliedIndex))
    replayed = applyEntry(replayed, decodeEntry(bytes));
  expect(stateOf(store.replica.applied)).toEqual(stateOf(replayed));
  expect(new Set((await rowsOf(store, "SELECT concat(namespace, ' ', event_id) FROM _all")).flat())).toEqual(
    sent,
  );
});

test("a tenant's very large write that has no preparations left is refused whole, and an admin's is not", async () => {
  lower({
    'admission PREPARATIONS_MAX': 0,
    'large-write TICK_BLOCKS_MAX': 1,
    'large-write UNPREPARED_TICKS_MAX': 3,
  });
  const store = await openStore();
  const tenant = store.withToken((await store.createToken({ write: ['n*'] })).token);
  const rows = list(4, (at) => ({ namespace: `n${at}`, event_id: 'e' }));
  expect(await failureOf(tenant.write(rows))).toMatchObject({ type: 'overloaded' });
  expect(await tenant.write(rows.slice(1))).toEqual({ accepted: 3, duplicates: 0 });
  expect(await store.write(rows)).toEqual({ accepted: 1, duplicates: 3 });
});

test('a flush of very many slices takes several parts, in slices, and its checkpoint is whole', async () => {
  lower({
    'layout SHARED_SLICES_MAX': 1000,
    'large-flush TICK_SLICES_MAX': 1000,
    'sqlite-checkpoints STAGED_CHANGES_MAX': 700,
  });
  const directory = tempDirectory();
  const host = tickingHost();
  const store = await openStore(directory, { host });
  await store.write(
    ndjson(
      list(3500, (at) => ({ namespace: `n${at % 1750}`, timestamp: NOW - Math.floor(at / 1750) * DAY })),
    ),
  );
  const { steps, mostInATurn } = await stepsOf(host, () =>
    Promise.all([store.flush(), store.write('n0', [{}])]),
  );
  expect([steps > 10_000, mostInATurn < 2500]).toEqual([true, true]);
  const stats = await store.stats();
  expect(stats).toMatchObject({ namespaces: 1750, partitions: 3500, parts: 4, rows: 3501 });
  expect((await store.verify()).problems).toEqual([]);
  await store.close();
  const reopened = await openStore(directory);
  expect([await reopened.stats(), await countOf(reopened)]).toEqual([stats, 3501]);
});

test("a follower takes large entries in slices, in their order, and ends with its leader's state", async () => {
  lower({ 'replay-entry FOLDED_BLOCKS_MAX': 1000, 'block-ids ROWS_PER_STEP': 1 });
  const leader = await openStore();
  const writer = leader.withToken((await leader.createToken({ write: ['n*'] })).token);
  await leader.write(ndjson(list(5000, (at) => ({ namespace: `n${at}`, event_id: 'e', double1: at }))));
  await writer.write('new', [{ blob1: 'small' }]);
  await writer.write('new', ndjson(list(5000, (at) => ({ event_id: `${at}` }))));
  const { log } = storageOf(leader);
  const entries = [];
  for await (const entry of log.read(1, leader.replica.applied.appliedIndex)) entries.push(entry);
  const host = tickingHost();
  const follower = await openStore(undefined, { host });
  const { steps, mostInATurn } = await stepsOf(host, () =>
    Promise.all(entries.map(([index, bytes]) => follower.replica.follow(index, bytes))),
  );
  expect([steps > 20_000, mostInATurn < 2500]).toEqual([true, true]);
  const recordsIn = ({ replica }) => [...listRecords({ state: replica.applied, marks: {} }, '')];
  expect(recordsIn(follower)).toEqual(recordsIn(leader));
  const resent = [
    { namespace: 'n7', event_id: 'e' },
    { namespace: 'new', event_id: '4999' },
  ];
  expect(await follower.write(resent)).toEqual({ accepted: 0, duplicates: 2 });
  await expect(follower.replica.follow(...entries[0])).rejects.toThrow('is next, not 1');
});

test('a large flush that has no preparations left is committed in one tick', async () => {
  lower({ 'large-flush TICK_SLICES_MAX': 1, 'metastore FLUSH_PREPARATIONS_MAX': 0 });
  const store = await openStore();
  await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
  await store.flush();
  expect(await store.stats()).toMatchObject({ parts: 1, rows: 2 });
});

test('a claim waits for each earlier one that shares an id, be they large or small, and for no other', async () => {
  lower({ 'claims LISTED_IDS_MAX': 2 });
  const claims = new Claims(1);
  const ends = {};
  const claim = async (name, ids) => {
    const blocks = [...ids].map((id) => ({ ids: Int32Array.of(id.charCodeAt(0), 0, 0, 0, 0, 0) }));
    void claims
      .claim([{ name: 'scope', blocks }], async (work) => atOnce(work))
      .then((end) => Object.assign(ends, { [name]: end }));
    await nextTurn();
  };
  for (const [name, ids] of Object.entries({
    small: 'a',
    large: 'abc',
    apart: 'xyz',
    later: 'cde',
    last: 'e',
  }))
    await claim(name, ids);
  const order = [];
  for (const name of ['small', 'large', 'later']) {
    order.push(Object.keys(ends).join());
    ends[name]();
    await nextTurn();
  }
  expect(order).toEqual(['small,apart', 'small,apart,large', 'small,apart,large,later']);
  expect(ends.last).toBeDefined();
});
