import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { tableFromJSON, tableToIPC } from 'apache-arrow';
import { expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { encodeBinaryBatch } from '../../../src/index.js';
import { serve } from '../../support/processes.js';
import {
  countOf,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';

/** Enough for any format to be decoded on a thread. */
const MANY = 10_000;
const rowsFor = (length, row) => Array.from({ length }, (_, n) => row(n));
const ndjson = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

test('every format, small and large, plain and in gzip, stores the same through HTTP', async () => {
  const server = await serve(tempDirectory());
  const csv = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].join('\n');
  const forms = [
    ['json', ndjson, '', {}],
    ['csv', csv, '', { 'content-type': 'text/csv; charset=utf-8' }],
    ['option', csv, '&format=csv', {}],
    ['arrow', (rows) => tableToIPC(tableFromJSON(rows)), '', {}],
    ['binary', encodeBinaryBatch, '', { 'content-type': 'application/json' }],
    ['gzip', (rows) => gzipSync(ndjson(rows)), '', { 'content-encoding': 'gzip' }],
    ['unlabelled', (rows) => gzipSync(encodeBinaryBatch(rows)), '', {}],
  ];
  for (const [name, encode, option, headers] of forms) {
    for (const [length, duplicates] of [
      [3, 0],
      [MANY, 3],
    ]) {
      const rows = rowsFor(length, (n) => ({
        event_id: `id-${n}`,
        timestamp: NOW - n * 1e5,
        path: `/é/${n}`,
        bytes: n,
      }));
      const response = await server.send(
        'POST',
        `/v1/namespaces/${name}/events?columns=auto${option}`,
        encode(rows),
        headers,
      );
      const newColumns = [
        { namespace: name, name: 'path', type: 'text' },
        { namespace: name, name: 'bytes', type: 'number' },
      ];
      expect(await response.json(), name).toEqual({
        accepted: length - duplicates,
        duplicates,
        ...(duplicates === 0 && { newColumns }),
      });
    }
  }
  const digests = await server.sql(
    'SELECT count(), sum(cityHash64(event_id, _timestamp_ms, path, bytes)) FROM _all GROUP BY namespace',
  );
  expect(digests).toEqual(forms.map(() => [String(MANY), digests[0][1]]));

  for (const [body, headers, status, words] of [
    [gzipSync(Buffer.alloc(65 * 2 ** 20, ' ')), {}, 413, '64 MiB'],
    [gzipSync('{}\n'.repeat(99)).subarray(0, -4), {}, 400, 'not valid gzip'],
    ['{}', { 'content-encoding': 'gzip' }, 400, 'not valid gzip'],
    ['{}', { 'content-encoding': 'zstd' }, 400, 'Use gzip'],
  ]) {
    const response = await server.send('POST', '/v1/namespaces/refused/events', body, headers);
    expect(await response.json()).toMatchObject({ status, detail: expect.stringContaining(words) });
  }
  expect((await server.send('GET', '/v1/namespaces/refused')).status).toBe(404);
});

test('a large body leaves the event loop free, and its errors have their place', async () => {
  const store = await openStore();
  const body = Buffer.from(`${ndjson(rowsFor(20 * MANY, (n) => ({ double1: n })))}\n{"double1": "x"}`);
  let turns = 0;
  const counting = setInterval(() => turns++, 1);
  expect((await failureOf(store.write('web', body))).details).toMatchObject({
    line: 20 * MANY + 1,
    field: 'double1',
  });
  clearInterval(counting);
  expect(turns).toBeGreaterThan(10);
  expect(await store.write('web', body, { onError: 'skip' })).toMatchObject({
    accepted: 20 * MANY,
    skipped: 1,
  });
  expect((await store.metrics()).stages.decode.count).toBe(2);
});

test('bodies on threads follow names that change meanwhile', async () => {
  const store = await openStore();
  const keys = ['k0', 'k1', 'k2', 'k3'];
  const write = (key, options) =>
    store.write('web', ndjson(rowsFor(MANY, () => ({ index1: key, [key]: key }))), options);
  await Promise.all([
    ...keys.map((key) => write(key, { columns: 'auto' })),
    store.configure('web', { columns: { late: 'blob9' } }),
  ]);
  await write('late');
  const named = [...keys, 'late'].map((key) => `${key} = index1`).join(' OR ');
  expect(await countOf(store, `web WHERE ${named}`)).toBe(5 * MANY);
});

test('closing finishes a write that is being decoded', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  const writing = store.write('web', ndjson(rowsFor(5 * MANY, (n) => ({ double1: n }))));
  await store.close();
  expect((await writing).accepted).toBe(5 * MANY);
  expect((await failureOf(store.write('web', [{}]))).type).toBe('unavailable');
  expect(await countOf(await openStore(directory))).toBe(5 * MANY);
});

test.each([0, 2])(
  'writes are refused while merges are far behind, past %i layers, and then taken again',
  async (sharedLayersMax) => {
    const settings = {
      mergeIntervalMs: 3_600_000,
      mergeDebtBytesMax: 20,
      writeWaitMsMax: 50,
      sharedLayersMax,
    };
    const store = await openStore(tempDirectory(), { settings });
    for (let flush = 0; flush <= sharedLayersMax; flush++) {
      await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
      await store.flush();
    }
    expect((await failureOf(store.write('a', [{}]))).type).toBe('overloaded');
    expect(await rowsOf(store, 'SELECT count() FROM a')).toEqual([[`${sharedLayersMax + 1}`]]);
    await store.compact();
    expect((await store.write('a', [{}])).accepted).toBe(1);
  },
);

test('a damaged shared part is no debt that holds up other writes', async () => {
  const directory = tempDirectory();
  const settings = {
    mergeIntervalMs: 3_600_000,
    mergeDebtBytesMax: 20,
    writeWaitMsMax: 50,
    sharedLayersMax: 0,
  };
  const store = await openStore(directory, { settings, logger: recordingLogger() });
  await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
  await store.flush();
  truncateSync(join(directory, 'parts', partFiles(directory)[0]), 10);
  await store.compact();
  expect((await store.write('c', [{}])).accepted).toBe(1);
});

test('the caller may change its rows as soon as the call returns', async () => {
  const store = await openStore();
  const row = { timestamp: new Date(NOW), blob1: 'kept', doubles: [1] };
  const rows = [row];
  const bytes = Buffer.from('{"blob1": "kept", "double1": 1}');
  const writes = [store.write('web', rows), store.write('web', bytes)];
  Object.assign(row, { blob1: 'changed' }).doubles[0] = 2;
  row.timestamp.setTime(0);
  rows.length = 0;
  bytes.fill(' ');
  await Promise.all(writes);
  expect(await rowsOf(store, 'SELECT timestamp, blob1, double1 FROM web')).toEqual(
    Array(2).fill(['2026-03-10 12:00:00', 'kept', 1]),
  );
});

test('the head counts rows at their decoded size, however small their body', async () => {
  const rename = (from, to) =>
    to.includes('parts') ? Promise.reject(new Error('EIO')) : systemHost.disk.rename(from, to);
  const settings = { headBytesMax: 2 ** 20, writeWaitMsMax: 20 };
  const store = await openStore(tempDirectory(), {
    host: hostAt(NOW, { rename }),
    settings,
    logger: recordingLogger(),
  });
  const body = tableToIPC(tableFromJSON(rowsFor(2000, () => ({ blob1: 'x'.repeat(1000) }))));
  const outcomes = await Promise.all(
    rowsFor(6, () =>
      store.write('web', body).then(
        () => 'stored',
        (error) => error.type,
      ),
    ),
  );
  expect(outcomes).toEqual(['stored', ...Array(5).fill('overloaded')]);
});

test('a small body neither waits for a large one, nor is refused because of it', async () => {
  const store = await openStore(tempDirectory(), { settings: { headBytesMax: 2 ** 20, writeWaitMsMax: 0 } });
  const small = () => store.write('small', `blob1\n${'a\n'.repeat(MANY)}`, { format: 'csv' });
  await small();
  const large = store.write('large', `blob1\n${'a\n'.repeat(100 * MANY)}`, { format: 'csv' });
  expect(await Promise.race([large, small()])).toEqual({ accepted: MANY, duplicates: 0 });
  expect((await large).accepted).toBe(100 * MANY);
});
