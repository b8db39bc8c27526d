import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { CREDENTIALS } from '../../../scripts/cluster/local-cluster.js';
import { open, restore, salvage } from '../../../src/index.js';
import { readMarker, replaceMarker } from '../../../src/storage/bucket/bucket-link.js';
import { flipBit } from '../../support/damage.js';
import { cli } from '../../support/processes.js';
import { unseen } from '../../support/reuse.js';
import {
  countOf,
  DAY,
  failureOf,
  NOW,
  openStore,
  partFiles,
  resultText,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';
import { startClickHouse } from './clickhouse-stand-in.js';
import { canRunS3, keysIn, newPrefix, objectsAt, sharedServers, until } from './support.js';

const OWN_PARTS = { ownPartBytesMin: 0, packBytesMax: 0 };
const SHORT_GRACE = { objectGraceMs: 0, queryMsMax: 3000 };
const TOTALS = 'SELECT namespace, count(), sum(double1), uniqExact(index1) FROM _all GROUP BY 1 ORDER BY 1';
const dayQuery = (daysAgo) => `SELECT sum(double1) FROM web WHERE toDate(timestamp) = today() - ${daysAgo}`;

/** Twenty rows for each of the last days, which add up to 190 each. */
const rowsFor = (days, extra = {}) =>
  Array.from({ length: 20 * days }, (_, n) => ({
    timestamp: NOW - Math.floor(n / 20) * DAY - n,
    index1: `c${n % 3}`,
    blob1: `/path/${n}`,
    double1: n % 20,
    ...extra,
  }));
const localBytes = (directory) =>
  partFiles(directory).reduce(
    (sum, name) => sum + (statSync(join(directory, 'parts', name), { throwIfNoEntry: false })?.size ?? 0),
    0,
  );
const liveKeys = (store) => [...store.replica.applied.catalog.parts.keys()];
const keysOfWeb = (store) =>
  [...store.replica.applied.catalog.parts.values()]
    .filter(({ sections }) => sections[0].namespaceId >= 256)
    .sort((a, b) => b.sections[0].timeMin - a.sections[0].timeMin)
    .map(({ file }) => file.key);

describe.skipIf(!canRunS3('parts in S3'))('parts in S3', () => {
  const servers = sharedServers();

  async function filled(days, settings = {}, options = {}) {
    const directory = tempDirectory();
    const parts = newPrefix();
    const store = await openStore(directory, { parts, settings: { ...OWN_PARTS, ...settings }, ...options });
    await store.write('web', rowsFor(days));
    await store.flush();
    return { directory, parts, store };
  }

  /** The requests that reach the bucket while `work` runs. */
  async function requestsOf(work) {
    const before = servers.gate.requests.length;
    await work();
    return servers.gate.requests.slice(before);
  }

  test('a bounded cache serves them, fetches only what a query reads, and nothing lists the bucket', async () => {
    const { directory, parts, store } = await filled(30, { cacheBytesMax: 12_000 });
    expect(await keysIn(parts)).toEqual(liveKeys(store));
    const requests = await requestsOf(async () => {
      for (let daysAgo = 0; daysAgo < 30; daysAgo++) {
        expect(await rowsOf(store, dayQuery(daysAgo))).toEqual([[190]]);
        await until(() => localBytes(directory) <= 12_000);
      }
    });
    expect(requests.length).toBeGreaterThan(20);
    expect(requests.length).toBeLessThanOrEqual(30);
    expect(requests.filter((line) => !/^GET \S+\.parquet/.test(line))).toEqual([]);
    expect(await requestsOf(() => rowsOf(store, unseen(dayQuery(29))))).toEqual([]);

    const cached = partFiles(directory);
    const direct = await requestsOf(async () =>
      expect(await rowsOf(store, TOTALS)).toEqual([['web', '600', 5700, '3']]),
    );
    expect(direct.filter((line) => /list-type|prefix=/.test(line))).toEqual([]);
    expect(partFiles(directory)).toEqual(cached);
  });

  test('recent days stay local, come back after the cache is lost, and outlast an outage', async () => {
    const settings = {
      ...OWN_PARTS,
      cacheBytesMax: 0,
      localDays: 3,
      objectRetryMsMax: 300,
      queriesAtOnce: 1,
    };
    const { directory, store: first } = await filled(10, settings);
    const recent = keysOfWeb(first)
      .slice(0, 3)
      .map((key) => key.slice('parts/'.length))
      .sort();
    await until(() => partFiles(directory).length === 3);
    expect(partFiles(directory)).toEqual(recent);
    await first.close();
    rmSync(join(directory, 'parts'), { recursive: true });
    const store = await openStore(directory, { settings });
    await until(() => partFiles(directory).length === 3);

    servers.failWith(() => 'down');
    const old = failureOf(rowsOf(store, dayQuery(5)));
    expect(await rowsOf(store, dayQuery(2))).toEqual([[190]]);
    expect(await old).toMatchObject({
      type: 'unavailable',
      message: expect.stringContaining('cannot be reached'),
    });
    expect((await store.metrics()).gauges.damagedParts).toBe(0);
  });

  test('throttling, cut answers and an outage lose nothing', async () => {
    const { directory, store } = await filled(6, { cacheBytesMax: 9000 });
    const attempts = new Map();
    servers.failWith(({ method, url }) => {
      const earlier = attempts.get(method + url) ?? 0;
      attempts.set(method + url, earlier + 1);
      return ['throttle', method === 'GET' ? 'cut' : 'down'][earlier];
    });
    await store.write('web', rowsFor(6));
    await store.compact();
    for (let daysAgo = 0; daysAgo < 6; daysAgo++)
      expect(await rowsOf(store, dayQuery(daysAgo))).toEqual([[380]]);

    servers.failWith(() => 'down');
    await store.close();
    const again = await openStore(directory, { settings: { ...OWN_PARTS, objectRetryMsMax: 200 } });
    await again.write('web', rowsFor(1));
    expect(await failureOf(again.flush())).toMatchObject({ type: 'unavailable' });
    servers.failWith(undefined);
    await again.flush();
    expect(await again.verify()).toMatchObject({ rows: 260, problems: [] });
  });

  test('merges, retention and erasure delete objects only after the grace, and orphans too', async () => {
    const { directory, parts, store } = await filled(6, SHORT_GRACE);
    const objects = await objectsAt(parts);
    const orphan = `parts/${'a'.repeat(24)}-0.parquet`;
    const foreign = 'parts/notes.txt';
    for (const key of [orphan, foreign]) await objects.put(key, Buffer.from('x'));
    await store.write('web', rowsFor(3, { index1: 'forget-me' }));
    await store.flush();
    const before = await keysIn(parts);
    await store.compact();
    await store.configure('web', { retention: '3d' });
    await store.sweep();
    const { id } = await store.erase('web', { index: 'forget-me', reason: 'asked' });
    await store.purge();
    expect(await keysIn(parts)).toEqual(expect.arrayContaining(before));
    expect((await store.erasure(id)).purgedAt).toBeNull();

    await until(() => store.purge().then(async () => (await store.erasure(id)).purgedAt));
    await until(async () => (await keysIn(parts)).length === liveKeys(store).length + 1);
    expect(await keysIn(parts)).toEqual([...liveKeys(store), foreign].sort());
    expect(partFiles(directory).filter((name) => !liveKeys(store).includes(`parts/${name}`))).toEqual([]);
    await store.close();
    rmSync(join(directory, 'parts'), { recursive: true });
    expect(await rowsOf(await openStore(directory), TOTALS)).toEqual([['web', '80', 760, '3']]);
  });

  test('verify finds a damaged object, a backup has them all, and repair and salvage mend them', async () => {
    const { directory, parts, store } = await filled(4, { cacheBytesMax: 5000 });
    const backup = tempDirectory();
    const restored = tempDirectory();
    await store.backup(backup);
    await store.close();
    rmSync(join(directory, 'parts'), { recursive: true });
    const again = await openStore(directory, { settings: OWN_PARTS });
    const objects = await objectsAt(parts);
    const [today, changed, missing, cached] = keysOfWeb(again);
    for (const daysAgo of [0, 3]) await rowsOf(again, dayQuery(daysAgo));
    await objects.put(changed, Buffer.alloc(await objects.sizeOf(changed)));
    await objects.remove([missing, cached]);
    flipBit(join(directory, today));

    expect(await failureOf(rowsOf(again, dayQuery(2)))).toMatchObject({ type: 'damaged' });
    // Where one of the two copies is sound, it mends the other.
    expect((await again.verify()).problems.map(({ file }) => file).sort()).toEqual([changed, missing].sort());
    expect(await objects.sizeOf(cached)).toBeGreaterThan(0);
    expect((await again.repair(backup)).repaired).toHaveLength(2);
    expect(await again.verify()).toMatchObject({ rows: 80, problems: [] });

    await again.close();
    rmSync(join(directory, 'parts'), { recursive: true });
    await objects.remove([today]);
    expect((await salvage(directory)).lostRows).toEqual([{ namespace: 'web', day: '2026-03-10', rows: 20 }]);
    expect(await countOf(await openStore(directory))).toBe(60);

    await restore(backup, restored);
    expect((await failureOf(open(restored, { parts }))).message).toContain(
      'belongs to another copy of this store',
    );
    servers.failWith(() => 'down');
    expect(await countOf(await openStore(restored))).toBe(80);
  });

  test('a local store moves there, resumably, and every command then finds its parts', async () => {
    const directory = tempDirectory();
    const parts = newPrefix();
    const local = await openStore(directory, { settings: OWN_PARTS });
    await local.write('web', rowsFor(20));
    await local.flush();
    await local.close();
    let uploads = 0;
    servers.failWith(({ method, url }) =>
      method === 'PUT' && url.includes('.parquet') && ++uploads > 9 ? 'down' : undefined,
    );
    await failureOf(open(directory, { parts, settings: { objectRetryMsMax: 0, cacheBytesMax: 0 } }));
    expect(partFiles(directory)).toHaveLength(20);
    servers.failWith(undefined);
    const rest = await requestsOf(async () =>
      (await open(directory, { parts, settings: { cacheBytesMax: 0 } })).close(),
    );
    expect(rest.filter((line) => /^PUT \S+\.parquet/.test(line))).toHaveLength(11);
    expect(partFiles(directory)).toEqual([]);
    const answer = await cli([
      'query',
      'SELECT sum(double1) FROM web',
      '--format',
      'CSV',
      '--data',
      directory,
    ]);
    expect(answer).toEqual({ code: 0, stdout: '3800\n', stderr: '' });
  });

  test('a directory whose prefix is no longer its own writes nothing there, and takes no part for lost', async () => {
    const { directory, parts, store } = await filled(2, { cacheBytesMax: 0 });
    await store.close();
    const objects = await objectsAt(parts);
    await replaceMarker(objects, { ...(await readMarker(objects)), stream: 'moved-on' });
    const before = await keysIn(parts);
    const copy = await openStore(directory);
    await objects.remove(before);
    await copy.write('web', rowsFor(1));
    for (const work of [() => copy.flush(), () => rowsOf(copy, dayQuery(1))])
      expect((await failureOf(work())).message).toContain('belongs to another copy of this store');
    expect([await keysIn(parts), (await copy.metrics()).gauges.damagedParts]).toEqual([[], 0]);
  });

  test('a prefix, a bucket or a budget that would lose data is refused', async () => {
    const { directory, parts, store } = await filled(1);
    await store.close();
    const copies = newPrefix();
    const fresh = tempDirectory();
    await (await objectsAt(copies)).put(`parts/${'a'.repeat(24)}-0.parquet`, Buffer.from('x'));
    const refusals = [
      [fresh, { parts }, 'belongs to another store'],
      [fresh, { parts: copies }, 'but no store.json'],
      [fresh, { parts: 's3://no-such-bucket' }, 'NoSuchBucket'],
      [fresh, { parts: 's3://bucket/a/../{b}' }, 'Parts go to s3://bucket'],
      [fresh, { engine: 'http://127.0.0.1:1' }, 'Give --parts too'],
      [directory, { parts: newPrefix() }, `are in ${parts}`],
      [directory, { diskBudget: '90%' }, 'a size such as 10TiB'],
    ];
    for (const [root, options, words] of refusals)
      expect((await failureOf(open(root, options))).message).toContain(words);
    expect(await countOf(await openStore(fresh))).toBe(0);
  });

  describe('another ClickHouse as the engine', () => {
    const QUERIES = [
      TOTALS,
      'SELECT * FROM web ORDER BY _timestamp_ms, blob1 FORMAT CSVWithNames',
      "SELECT toStartOfDay(timestamp) AS day, sum(double1) FROM web WHERE index1 = 'c1' GROUP BY day ORDER BY day",
      'SELECT a.index1, count() FROM web AS a JOIN api AS b ON a.blob1 = b.blob1 GROUP BY 1 ORDER BY 1 FORMAT Parquet',
      'SELECT namespace, max(_received) FROM _all GROUP BY 1 ORDER BY 1 FORMAT Native',
    ];

    test('gives the embedded engine’s answers, over own parts, shared parts, head rows and erasures', async () => {
      const { directory, store: local } = await filled(5, { ownPartBytesMin: 1000 });
      await local.write(['api', 'web', 'db'].flatMap((namespace) => rowsFor(2, { namespace }).slice(15, 25)));
      await local.flush();
      expect(local.replica.applied.catalog.sharedParts.size).toBeGreaterThan(0);
      await local.erase('web', { index: 'c2', reason: 'asked' });
      await local.write('web', rowsFor(1));
      const { token } = await local.createToken({ read: ['web', 'api'], index: 'c1' });
      const answersOf = (store) =>
        Promise.all(
          [store, store.withToken(token)].flatMap((session) =>
            QUERIES.map((sql) => resultText(session, sql)),
          ),
        );
      const expected = await answersOf(local);
      await local.close();
      rmSync(join(directory, 'parts'), { recursive: true });

      const server = await startClickHouse();
      const store = await openStore(directory, { engine: `${server.url}?cluster=scans` });
      server.statements.length = 0;
      const requests = await requestsOf(async () => expect(await answersOf(store)).toEqual(expected));
      expect(requests.filter((line) => /list-type|prefix=/.test(line))).toEqual([]);
      expect(server.statements).toHaveLength(2 * QUERIES.length);
      expect(server.statements.join()).toContain("s3Cluster('scans', 'http://127.0.0.1");
      expect(partFiles(directory)).toEqual([]);

      await rowsOf(store, dayQuery(4));
      expect(server.statements.at(-1).match(/\.parquet/g)).toHaveLength(1);
      expect(await resultText(store, `EXPLAIN ANALYZE ${dayQuery(4)}`)).not.toContain(
        CREDENTIALS.secretAccessKey,
      );
    });

    test('fails clearly, and shows no secret', async () => {
      const server = await startClickHouse();
      const { directory, parts, store } = await filled(3, { cacheBytesMax: 0 }, { engine: server.url });
      const tenant = store.withToken((await store.createToken({ read: ['web'] })).token);
      const failures = [];
      const fails = async (session, sql, type, words) => {
        failures.push(await failureOf(rowsOf(session, sql)));
        expect(failures.at(-1)).toMatchObject({ type, message: expect.stringContaining(words) });
      };
      await fails(tenant, 'SELECT toUInt8(blob1) FROM web', 'invalid-sql', 'CANNOT_PARSE_TEXT');
      await fails(tenant, 'SELECT blob1 + 1 FROM web', 'invalid-sql', 'ILLEGAL_TYPE_OF_ARGUMENT');
      await (await objectsAt(parts)).remove([keysOfWeb(store)[1]]);
      await fails(store, 'SELECT sum(double1) FROM web', 'damaged', '"web" on 2026-03-09');
      await store.close();

      const wrong = await openStore(directory, { engine: server.url.replace('reader:', 'reader:not-') });
      await fails(wrong, dayQuery(0), 'unavailable', 'AUTHENTICATION_FAILED');
      server.close();
      await fails(wrong, dayQuery(0), 'unavailable', 'The engine at http://127.0.0.1');
      await wrong.write('api', rowsFor(1));
      expect(await countOf(wrong, 'api')).toBe(20);
      expect(inspect(failures, { depth: 9 })).not.toMatch(/local-secret|p@ss|p%40ss/);
      expect(
        failures
          .slice(0, 2)
          .map(({ message }) => message)
          .join(),
      ).not.toMatch(/127\.0|s3\(|parquet/);
    });
  });
});
