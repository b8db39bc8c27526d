import { readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { ZEROS_SET } from '../../src/base/model/slot-set.js';
import { PartReads } from '../../src/storage/parts/part-reads.js';
import { orNull } from '../../src/storage/parts/stored-columns.js';
import { eventually } from '../support/processes.js';
import { referenceEngine } from '../support/reference.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  repeated,
  rowsOf,
  tempDirectory,
} from '../support/store.js';

const reference = referenceEngine();
const rows = (count, row) => Array.from({ length: count }, (_, n) => row(n));
const inFile = async (directory, name, columns, rest = '') =>
  (await reference.result(`SELECT ${columns} FROM file('${join(directory, 'parts', name)}') ${rest}`)).data;

test('a flush gives a large slice its own part, packs the rest, and a compaction unshares them', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write(
    'big',
    rows(60_000, (n) => ({ index1: `customer-${n % 7}` })),
  );
  await store.write(
    rows(300, (n) => ({ namespace: `small-${n % 100}`, timestamp: NOW - Math.floor(n / 100) * DAY })),
  );
  await store.flush();
  // Today, yesterday and the cold day each have a shared part.
  expect(await store.stats()).toMatchObject({ namespaces: 101, partitions: 301, parts: 4, rows: 60_300 });

  await store.compact();
  expect(await store.stats()).toMatchObject({ partitions: 301, parts: 301, rows: 60_300 });
  const owners = await inFile(directory, '*.parquet', 'uniqExact(_namespace_id)', 'GROUP BY _file');
  expect(owners).toEqual(Array(301).fill(['1']));
});

test('a part is sorted, compressed with zstd, and has no column that is empty throughout', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  await store.write(
    'a',
    rows(50, (n) => ({ index1: `c${n % 3}`, timestamp: NOW - n, blob3: 'x', blob4: '', double1: 0 })),
  );
  await store.write('b', [{ double2: 1 }]);
  await store.compact();
  const described = await Promise.all(
    partFiles(directory).map(async (name) => {
      const sql = `SELECT columns.name, arrayDistinct(columns.compression) FROM file('${join(directory, 'parts', name)}', ParquetMetadata)`;
      const [[columns, codecs]] = (await reference.result(sql)).data;
      expect(codecs).toEqual(['ZSTD']);
      if (columns.includes('index1')) {
        expect(
          await inFile(
            directory,
            name,
            'groupArray((index1, _timestamp_ms)) AS keys, keys = arraySort(keys)',
          ),
        ).toEqual([[expect.anything(), 1]]);
      }
      return columns.join();
    }),
  );
  const always = '_namespace_id,_timestamp_ms,_sample_interval,_seq,_received';
  expect(described.sort()).toEqual([`${always},blob3,index1,_zeros`, `${always},double2`]);
});

test('zeros are told from missing numbers, whichever parts hold them', async () => {
  const store = await openStore();
  const counts = () => rowsOf(store, 'SELECT count(a)::Int8, count(b)::Int8, count(c)::Int8 FROM t');
  for (const row of [{ a: 0, c: 1 }, { b: 0 }, { a: 1 }]) {
    await store.write('t', [row], { columns: 'auto' });
    await store.flush();
  }
  expect(await counts()).toEqual([[2, 1, 1]]);
  await store.compact();
  expect(await counts()).toEqual([[2, 1, 1]]);
});

test('only a double that has held a zero needs the column of zeros', () => {
  const usedFor = (slot, zeros) => {
    const reads = new PartReads([{ slots: ZEROS_SET, zeros }]);
    reads.read(orNull(slot));
    return [...reads.used];
  };
  expect(usedFor('double1', 0b10)).toEqual(['double1']);
  expect(usedFor('double2', 0b10)).toEqual(['double2', '_zeros']);
  expect(usedFor('double1', undefined)).toEqual(['double1', '_zeros']);
});

test("a namespace's small cold days are packed, and its hot days are not", async () => {
  const store = await openStore();
  for (let day = 0; day < 40; day++) {
    await store.write(['a', 'b'].map((namespace) => ({ namespace, timestamp: NOW - day * DAY })));
    if (day % 5 === 4) await store.compact();
  }
  expect(await store.namespace('a')).toMatchObject({ partitions: 40, parts: 3, rows: 40 });
  expect(await countOf(store, 'a WHERE toDate(timestamp) = today() - 17')).toBe(1);
});

test('merges come by themselves: shared parts of cold days split with age, and days are packed as they turn cold', async () => {
  const host = hostAt(NOW);
  const store = await openStore(undefined, { host, settings: { flushIntervalMs: 10, mergeIntervalMs: 10 } });
  const hasParts = (parts) => eventually(async () => (await store.stats()).parts === parts);
  await store.write(rows(4, (n) => ({ namespace: `n${n % 2}`, timestamp: NOW - (n >> 1) * 2 * DAY })));
  await hasParts(2);
  host.timeMs += 300_000;
  await hasParts(3);
  host.timeMs += 2 * DAY;
  await hasParts(2);
  expect((await store.metrics()).gauges.sharedParts).toBe(0);
  expect(await countOf(store)).toBe(4);
});

test.each([
  ['today', NOW],
  ['a cold day', NOW - 30 * DAY],
])('late rows for %s leave few parts, and never rewrite the big one', async (_, timestamp) => {
  const directory = tempDirectory();
  const store = await openStore(directory, { settings: { mergeIntervalMs: 20 } });
  await store.write(
    'web',
    rows(100_000, (n) => ({ timestamp, index1: `c${n}` })),
  );
  await store.flush();
  const [big] = partFiles(directory);
  for (let late = 1; late <= 50; late++) {
    await store.write('web', [{ timestamp }]);
    await (late % 25 === 12 ? store.compact() : store.flush());
  }
  await eventually(async () => (await store.stats()).parts <= 4);
  expect(partFiles(directory)).toContain(big);
  expect(await countOf(store)).toBe(100_050);
});

test('a half-split shared part is read only for the namespaces that are still in it', async () => {
  let renames = 0;
  const rename = (from, to) =>
    to.includes('parts') && ++renames === 1 + 128 + 5
      ? Promise.reject(new Error('EIO'))
      : systemHost.disk.rename(from, to);
  const directory = tempDirectory();
  const store = await openStore(directory, { host: hostAt(NOW, { rename }), settings: { mergesAtOnce: 1 } });
  await store.write(rows(300, (n) => ({ namespace: `n${n}`, double1: n })));
  await failureOf(store.compact());
  expect((await store.stats()).parts).toBe(129);
  expect(await rowsOf(store, 'SELECT count(), uniqExact(namespace), sum(double1) FROM _all')).toEqual([
    ['300', '300', 44_850],
  ]);
  await store.compact();
  expect(partFiles(directory)).toHaveLength(300);
});

test('a query keeps its snapshot and its files through flushes and merges', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, { settings: { checkpointIntervalMs: 0 } });
  await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
  await store.flush();
  await store.write('a', [{}]);
  const [shared] = partFiles(directory);
  const { body } = await store.stream(`SELECT 1 FROM _all ${repeated(3)}`, { format: 'CSV' });
  await store.write('a', [{}]);
  await store.compact();
  expect(partFiles(directory)).toContain(shared);
  expect((await text(body)).length).toBe(3 * 100 ** 3 * '1\n'.length);
  await eventually(() => !partFiles(directory).includes(shared));
});

test('a full head makes writes wait, then refuses them, and takes them again after a flush', async () => {
  let release = () => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  const rename = async (from, to) => {
    if (to.includes('parts')) await held;
    return systemHost.disk.rename(from, to);
  };
  const host = { ...hostAt(NOW, { rename }), clock: systemHost.clock };
  const store = await openStore(undefined, { host, settings: { headBytesMax: 1000, writeWaitMsMax: 2000 } });
  await store.write(
    'web',
    rows(100, () => ({})),
  );
  expect((await failureOf(store.write('web', [{}]))).type).toBe('overloaded');
  expect(await countOf(store)).toBe(100);
  const waiting = store.write('web', [{}]);
  release();
  await waiting;
  expect(await countOf(store)).toBe(101);
});

test('a part that comes out short is never published', async () => {
  const directory = tempDirectory();
  let isShort = true;
  // The engine reads fewer blocks than were planned, and reports success.
  const write = async (path, data) => {
    await systemHost.disk.write(path, data);
    if (isShort && path.endsWith('/blocks')) truncateSync(path, Buffer.concat(data).length / 2);
  };
  const store = await openStore(directory, { host: hostAt(NOW, { write }) });
  await store.write('web', [{}]);
  await store.write('web', [{}]);
  expect((await failureOf(store.flush())).message).toContain('does not hold the rows');
  expect(partFiles(directory)).toEqual([]);
  isShort = false;
  await store.flush();
  expect(await countOf(store)).toBe(2);
});

test('a merge leaves a damaged part alone, and a missing part fails its queries and no others', async () => {
  const directory = tempDirectory();
  const logger = recordingLogger();
  const store = await openStore(directory, { logger });
  await store.write('hurt', [{}]);
  await store.flush();
  const path = join(directory, 'parts', partFiles(directory)[0]);
  for (const namespace of ['hurt', 'hurt', 'fine', 'fine'])
    await store.write(namespace, [{}]).then(() => store.flush());
  writeFileSync(path, readFileSync(path).fill(1, 10, 11));
  await store.compact();
  expect((await store.namespaces()).map(({ parts }) => parts)).toEqual([1, 2]);
  expect(logger.lines).toMatchObject([{ level: 'error', message: expect.stringContaining('checksum') }]);

  rmSync(path);
  expect((await failureOf(countOf(store, 'hurt'))).message).not.toContain(directory);
  expect(await countOf(store, 'fine')).toBe(2);
});

test('a flush that is due starts, though the time of day was set ahead since the last was planned', async () => {
  const host = hostAt(NOW);
  const store = await openStore(tempDirectory(), {
    host,
    settings: { flushIntervalMs: DAY, flushBytes: 10_000 },
  });
  await store.write('api', [{}]);
  host.timeMs += 2 * DAY;
  await store.write(
    'api',
    rows(1000, () => ({ blob1: 'enough for a flush' })),
  );
  await eventually(async () => (await store.stats()).parts > 0);
  expect(await countOf(store)).toBe(1001);
});

test('a split sorts the rows of each namespace', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  for (const flush of [0, 1]) {
    await store.write(
      rows(300, (n) => ({
        namespace: `n${n % 3}`,
        index1: `c${(n * 7) % 10}`,
        timestamp: NOW - 2 * n - flush,
      })),
    );
    await store.flush();
  }
  await store.compact();
  expect(partFiles(directory)).toHaveLength(3);
  for (const name of partFiles(directory)) {
    const stored = await inFile(directory, name, 'index1, _timestamp_ms');
    expect(stored).toEqual(await inFile(directory, name, 'index1, _timestamp_ms', 'ORDER BY ALL'));
    expect(stored).toHaveLength(200);
  }
});
