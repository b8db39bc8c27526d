/** Each row is stored once, through reruns, failures, rejects and tokens. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { RemoteServer } from '../../../src/api/remote/remote-server.js';
import { remoteStore } from '../../../src/api/remote/remote-store.js';
import { TallyhouseError } from '../../../src/index.js';
import { sharedServer } from '../../support/http.js';
import { TOKEN } from '../../support/processes.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { fileWith, importerFor, importFiles, newNamespace } from './support.js';

const shared = sharedServer();
const importText = importerFor(shared);
const remote = (token = TOKEN) => remoteStore(new RemoteServer(shared.url, token));
const repeating = (rows) => `day,n\n${'2015-05-17,1\n'.repeat(rows)}`;
const rejectsIn = (path) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('lines that repeat are all kept, and a second run stores none, even from a zipped copy', async () => {
  const namespace = newNamespace();
  expect(await importText(repeating(20_000), { namespace })).toMatchObject({
    accepted: 20_000,
    duplicates: 0,
  });
  expect(await importText(gzipSync(repeating(20_000)), { namespace }, 'other.gz')).toMatchObject({
    accepted: 0,
    duplicates: 20_000,
  });
  expect(await importText(repeating(5), { namespace, importId: 'more' })).toMatchObject({ accepted: 5 });
  expect(await countOf(shared.store, namespace)).toBe(20_005);
});

test('a file that has grown gives only its new rows', async () => {
  const namespace = newNamespace();
  let stored = 0;
  for (const rows of [3, 4, 4, 8192, 9000, 9001]) {
    const result = await importFiles(remote(), [fileWith(repeating(rows))], { namespace });
    expect(result).toMatchObject({ accepted: rows - stored, duplicates: stored });
    stored = rows;
  }
  expect(await countOf(shared.store, namespace)).toBe(9001);
});

test.each(['n\n1\n9\n3\n', 'n\n1\n9\n3\n4\n', 'n\n1\n2\n'])(
  'the edited file %j is refused, and stores nothing',
  async (edited) => {
    const namespace = newNamespace();
    await importText('n\n1\n2\n3\n', { namespace });
    expect((await failureOf(importText(edited, { namespace }))).message).toMatch(
      /differs from it after line 2.*--import-id/,
    );
    expect(await countOf(shared.store, namespace)).toBe(3);
  },
);

test('an import whose answer was lost in mid-file goes on after a restart, a year later', async () => {
  // Crosses 'batches BATCH_ROWS'.
  lower({ 'batches BATCHES_PER_GROUP': 2 });
  const directory = tempDirectory();
  const path = fileWith(`ns,n\n${'a,1\nb,1\n'.repeat(20_000)}`);
  const first = await openStore(directory);
  let writes = 0;
  const failing = {
    namespace: first.namespace,
    async write(...request) {
      const result = await first.write(...request);
      if (result.accepted > 0 && ++writes === 2) throw new TallyhouseError('internal', 'The line broke.');
      return result;
    },
  };
  const options = { namespaceFrom: 'ns' };
  expect((await failureOf(importFiles(failing, [path], options))).message).toContain(
    'stopped after storing 16,384 rows',
  );
  await first.close();
  const second = await openStore(directory, { host: hostAt(NOW + 365 * DAY) });
  expect(await importFiles(second, [path], options)).toMatchObject({ duplicates: 4 * 8192 });
  expect(await rowsOf(second, 'SELECT ns, sum(n) FROM _all GROUP BY ns ORDER BY ns')).toEqual([
    ['a', 20_000],
    ['b', 20_000],
  ]);
});

test('a growing file counts once, however earlier imports joined its batches and wherever they stopped', async () => {
  const random = new Random(seedFor('import in groups'));
  lower({ 'batches BATCH_ROWS': 4 });
  for (let run = 0; run < scaled(8); run++) {
    const namespace = newNamespace();
    const options = random.pick([{ namespace }, { namespaceFrom: 'ns' }]);
    const upgradedAt = random.int(1, 6);
    let rows = 0;
    for (let left = 5; left >= 0; left--) {
      rows += random.pick([1, 4, random.int(1, 30)]);
      const path = fileWith(
        `ns,n\n${Array.from({ length: rows }, (_, n) => `${namespace},${n}\n`).join('')}`,
      );
      // Release 0.1 sent each batch by itself, as a group of 1 does. So does a group whose body is too large.
      lower({
        'batches BATCHES_PER_GROUP': left >= upgradedAt ? 1 : 3,
        'batch-writer JOINED_BYTES_MAX': random.pick([200, 1e6]),
      });
      let writesLeft = left === 0 ? Infinity : random.int(1, 20);
      async function write(...request) {
        const result = await shared.store.write(...request);
        if (--writesLeft === 0) throw new TallyhouseError('internal', 'The line broke.');
        return result;
      }
      await importFiles({ namespace: shared.store.namespace, write }, [path], options).catch((error) =>
        expect(error.message).toContain('The line broke.'),
      );
    }
    expect(await rowsOf(shared.store, `SELECT count(), uniqExact(n) FROM ${namespace}`)).toEqual([
      [`${rows}`, `${rows}`],
    ]);
  }
});

test('--id leaves out the rows that another file has brought', async () => {
  const namespace = newNamespace();
  await importText('key,n\n01,1\n2,1\n', { namespace, id: 'key' });
  const second = await importText('key,n\n2,5\n1,5\n', { namespace, id: 'key' });
  expect(second).toMatchObject({ accepted: 1, duplicates: 1 });
  expect(await second.select('event_id, key, n')).toEqual([
    ['01', '01', 1],
    ['1', '1', 5],
    ['2', '2', 1],
  ]);
});

test('bad rows go to the rejects with their place, cause and text, and change no type', async () => {
  const namespace = newNamespace();
  const rejects = join(tempDirectory(), 'bad.ndjson');
  const file = 'day,n\n2015-05-17,1\nTotal,lots\n2015-05-18,"2\n2015-05-19,3,4\n2015-05-20,5\n';
  for (const accepted of [2, 0]) {
    const result = await importText(file, { namespace, rejects });
    expect(result).toMatchObject({ rows: 5, accepted, duplicates: 2 - accepted, rejected: 3 });
    expect(await result.select('n')).toEqual([[1], [5]]);
    expect(rejectsIn(rejects)).toMatchObject([
      { file: expect.stringMatching(/data$/), line: 3, field: 'day', text: 'Total,lots' },
      { line: 4, reason: expect.stringContaining('quote'), text: '2015-05-18,"2' },
      { line: 5, reason: expect.stringContaining('3 cells') },
    ]);
  }
});

test('the rejects never replace another file', async () => {
  const rejects = fileWith(repeating(1));
  expect((await failureOf(importText(repeating(1), { rejects }))).message).toContain('holds something else');
  expect(readFileSync(rejects, 'utf8')).toBe(repeating(1));
});

test('a row past the retention is bad, also where only the store knows the retention', async () => {
  const store = await openStore(undefined, { defaultRetention: '5y' });
  const path = fileWith('day\n2026-03-09\n2015-05-17\n2016-05-17\n');
  const rejects = join(tempDirectory(), 'bad');
  expect((await failureOf(importFiles(store, [path], { namespace: 'a' }))).message).toMatch(
    /Line 3, field "day": 2015-05-17 is past/,
  );
  expect(await importFiles(store, [path], { namespace: 'a', rejects })).toMatchObject({
    accepted: 1,
    rejected: 2,
  });
  expect(rejectsIn(rejects)[1].reason).toMatch(/^2016-05-17 is past/);
  expect((await failureOf(importFiles(store, [path], { namespace: 'a', dryRun: true }))).message).toContain(
    'Line 3',
  );
});

test("a tenant's token names columns in its own namespaces, and no others", async () => {
  const tenant = remote((await shared.store.createToken({ read: ['team*'], write: ['team*'] })).token);
  const path = fileWith('day,who,path,n\n2015-05-17,ada,/日本,3\n');
  await importFiles(tenant, [path], { namespace: 'team1', index: 'who' });
  expect(await rowsOf(shared.store, 'SELECT day, who, index1, path, n FROM team1')).toEqual([
    ['2015-05-17 00:00:00', 'ada', 'ada', '/日本', 3],
  ]);
  expect(await failureOf(importFiles(tenant, [path], { namespace: 'other' }))).toMatchObject({
    type: 'forbidden',
  });
  expect(await shared.store.namespace('other')).toBeUndefined();
});

test('names in a write never move, and a tenant cannot name data that is there or add to what it shares', async () => {
  await shared.store.write('named', [{ path: 'a', blob2: 'old' }], { names: { path: 'blob1' } });
  const as = async (request) =>
    shared.store.withToken((await shared.store.createToken({ write: ['named'], ...request })).token);
  const write = (session, names) => session.write('named', [{}], { names });
  expect((await failureOf(write(shared.store, { path: 'blob3' }))).message).toContain('it is blob1');
  expect((await failureOf(write(await as({}), { mine: 'blob2' }))).message).toContain('holds other data');
  expect(await failureOf(write(await as({ index: 'acme' }), { mine: 'blob3' }))).toMatchObject({
    type: 'forbidden',
  });
  expect(await write(await as({ index: 'acme' }), { path: 'blob1' })).toMatchObject({ accepted: 1 });
  for (const option of ['names=[1]', 'names={', 'names={"a":"blob21"}', 'covers=1:2', 'covers=x'])
    expect((await shared.send('POST', `/v1/namespaces/named/events?${option}`, '{}')).status, option).toBe(
      400,
    );
  expect((await shared.store.namespace('named')).columns).toEqual({ path: 'blob1' });
});

test('an edit right where an earlier import ended, or where a batch starts, is refused too', async () => {
  const numbered = (rows, edited) =>
    `n\n${Array.from({ length: rows }, (_, n) => (n === edited ? -1 : n)).join('\n')}\n`;
  for (const [sizes, edited] of [
    [[2, 5], 2],
    [[8200], 8192],
  ]) {
    const namespace = newNamespace();
    for (const rows of sizes) await importText(numbered(rows), { namespace });
    expect((await failureOf(importText(numbered(sizes.at(-1), edited), { namespace }))).type).toBe(
      'conflict',
    );
    expect(await countOf(shared.store, namespace)).toBe(sizes.at(-1));
  }
});

test('a second run with other flags stores nothing twice, and passes no reject off as stored', async () => {
  const namespace = newNamespace();
  const again = async (text, options) => {
    await importText(text, { namespace });
    return importText(text, { namespace, ...options });
  };
  expect(await again('{"user": {"id": 1}, "v": 5}\n', { text: ['user'] })).toMatchObject({ accepted: 0 });
  expect(await again('a,b\n1,2\n', { headerLine: 1, header: ['c', 'd'] })).toMatchObject({ accepted: 0 });
  expect(await importText('e,f\n1,2\n', { namespace })).toMatchObject({ accepted: 1 });

  const options = {
    namespace: newNamespace(),
    timestamp: 'day',
    rejects: join(tempDirectory(), 'bad.ndjson'),
  };
  const file = 'day,n\n2026-02-01,1\n13/02/2026,2\n2026-02-03,3\n';
  expect(await importText(file, { ...options, dateFormat: 'ymd' })).toMatchObject({
    accepted: 2,
    rejected: 1,
  });
  expect((await failureOf(importText(file, { ...options, dateFormat: 'dmy' }))).message).toContain(
    'other bad rows',
  );
  expect(rejectsIn(options.rejects)).toMatchObject([{ text: '13/02/2026,2' }]);
});

test('a log whose last line was half written goes on once it is whole', async () => {
  const options = { namespace: newNamespace(), rejects: join(tempDirectory(), 'bad.ndjson') };
  expect(await importText('{"n": 1}\n{"n": 2}\n{"n": 3', options)).toMatchObject({
    accepted: 2,
    rejected: 1,
  });
  const grown = await importText('{"n": 1}\n{"n": 2}\n{"n": 34}\n{"n": 5}\n', options);
  expect(await grown.select('n')).toEqual([[1], [2], [5], [34]]);
  expect(readFileSync(options.rejects, 'utf8')).toBe('');
});

test('what an earlier file or another file of the import would make it misread is refused', async () => {
  const namespace = newNamespace();
  const refusalOf = async (...call) => (await failureOf(importText(...call))).message;
  await importText('order\n17\n', { namespace });
  for (const ids of ['00123', '1234567890123456789\n0.5'])
    expect(await refusalOf(`order\n${ids}\n`, { namespace })).toMatch(/looks like an id.*--number/);
  expect(
    await (await importText('order\n00123\n', { namespace, number: ['order'] })).select('`order`'),
  ).toEqual([[17], [123]]);
  expect(await refusalOf(['k\tamount\na\t1.234,50\n', 'k\tamount\nb\t1.234\n'])).toContain('--decimal');
  expect(await refusalOf('{"timestamp": 202603101100, "v": 1}\n')).toContain('YYYYMMDDHHmm');
  expect(await refusalOf('Report,Sales\nOwner,Ann\nitem,amount\nx,1\ny,2\nz,3\n')).toContain(
    '--header-line 3',
  );
  const order = await importText('{"order": 1, "items": [{"sku": "a"}, {"sku": "b"}]}', {}, 'one.ndjson');
  expect(await order.select('`order`')).toEqual([[1]]);
});
