import { join } from 'node:path';
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  ListObjectVersionsCommand,
  PutBucketVersioningCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readObject } from '../../../src/storage/bucket/object-store.js';
import { flipBit } from '../../support/damage.js';
import { Random } from '../../support/random.js';
import { unseen } from '../../support/reuse.js';
import { failureOf, openStore, recordingLogger, rowsOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { startClickHouse } from './clickhouse-stand-in.js';
import { canRunS3, keysIn, newName, newPrefix, objectsAt, sharedServers, until } from './support.js';

/** The condition is signed, so it must go before the request is made. */
function dropConditions() {
  const { send } = S3Client.prototype;
  const spy = vi.spyOn(S3Client.prototype, 'send').mockImplementation(function (command, ...rest) {
    command.input.IfNoneMatch = undefined;
    return send.call(this, command, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
}

describe.skipIf(!canRunS3('kinds of buckets'))('a bucket', () => {
  const servers = sharedServers();

  async function versionedBucket() {
    const Bucket = `versioned-${newName()}`;
    const { client } = servers.s3;
    await client.send(new CreateBucketCommand({ Bucket }));
    await client.send(
      new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }),
    );
    return {
      url: `s3://${Bucket}/store`,
      hide: (key) => client.send(new DeleteObjectCommand({ Bucket, Key: `store/${key}` })),
      async versionsOfParts() {
        const found = await client.send(new ListObjectVersionsCommand({ Bucket, Prefix: 'store/parts/' }));
        return (found.Versions ?? []).map(({ Key }) => Key.slice('store/'.length));
      },
    };
  }

  test('that keeps versions has none of an erased part, or of one deleted before, once it is purged', async () => {
    const { url, hide, versionsOfParts } = await versionedBucket();
    const earlier = `parts/${'a'.repeat(24)}-0.parquet`;
    const settings = { objectGraceMs: 0, queryMsMax: 1000 };
    const logger = recordingLogger();
    const store = await openStore(tempDirectory(), { parts: url, settings, logger });
    servers.failWith((request) => request.url.includes('versions') && 'unsupported');
    await (await objectsAt(url)).put(earlier, Buffer.from('x'));
    await hide(earlier);
    await store.write('web', [{ index1: 'stays' }, { index1: 'forget-me' }]);
    await store.flush();
    const { id } = await store.erase('web', { index: 'forget-me', reason: 'asked' });
    const isPurged = () => store.purge().then(async () => (await store.erasure(id)).purgedAt !== null);
    await isPurged();
    await until(() => logger.lines.some(({ err }) => err?.message.includes('allow s3:ListBucketVersions')));
    expect(await isPurged()).toBe(false);

    servers.failWith(undefined);
    await until(isPurged);
    const live = store.replica.applied.catalog.parts;
    await until(async () => (await versionsOfParts()).length === live.size);
    expect(await versionsOfParts()).toEqual([...live.keys()]);
  });

  describe.each([
    ['takes', () => {}, 4],
    ['refuses', () => servers.failWith(({ headers }) => headers['if-none-match'] && 'unsupported'), 1],
    ['ignores', dropConditions, 1],
  ])('that %s conditional writes', (_, setUp, writesOfTheKey) => {
    test('shows the same first object to all who race for a key', async () => {
      setUp();
      const url = newPrefix();
      const objects = await objectsAt(url, 60_000);
      const race = async (text) => {
        await objects.putIfAbsent('key', Buffer.from(text));
        return String(await readObject(objects, 'key'));
      };
      const before = servers.gate.requests.length;
      const seen = await Promise.all(['a', 'b', 'c', 'd'].map(race));
      const puts = servers.gate.requests.slice(before).filter((line) => /^PUT \S+\/key(\?|$)/.test(line));
      expect(new Set(seen).size).toBe(1);
      expect(puts).toHaveLength(writesOfTheKey);
      expect(await keysIn(url, 'key.offers')).toEqual([]);
    });
  });

  describe.each([
    ['a query too large for the cache', async () => ({})],
    ['another engine', async () => ({ engine: (await startClickHouse()).url })],
  ])('that is read directly, by %s,', (_, optionsFor) => {
    test.each([
      [
        'footer',
        (bytes) => bytes.indexOf('double1', bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8)),
      ],
      ['pages', (bytes) => bytes.length >> 1],
    ])('has damage in a part’s %s refused, and costs only the footer before', async (_, placeIn) => {
      const parts = newPrefix();
      const options = { parts, logger: recordingLogger(), settings: { cacheBytesMax: 0 } };
      const store = await openStore(tempDirectory(), { ...options, ...(await optionsFor()) });
      const random = new Random(1);
      await store.write(
        'web',
        Array.from({ length: 20_000 }, () => ({ double1: 1, double2: random.next() })),
      );
      await store.flush();
      const ranges = [];
      servers.failWith(({ method, url, headers }) => {
        if (method === 'GET' && url.includes('.parquet') && headers['user-agent'].includes('aws-sdk-js'))
          ranges.push(headers.range);
      });
      const sql = 'SELECT sum(double1), max(double2) < 1 FROM web';
      expect(await rowsOf(store, sql)).toEqual([[20_000, 1]]);
      const [{ file }] = store.replica.applied.catalog.parts.values();
      expect(ranges).toEqual([`bytes=${file.bytes - file.footer.bytes}-${file.bytes}`]);

      const objects = await objectsAt(parts);
      const bytes = await readObject(objects, file.key);
      bytes[placeIn(bytes)] ^= 1;
      await objects.put(file.key, bytes);
      expect((await failureOf(rowsOf(store, unseen(sql)))).type).toBe('damaged');
    });
  });

  test('is read by the embedded engine if too many head rows would travel to the other', async () => {
    lower({ 'attempt-planner TRAVELLING_BYTES_MAX': 15_000 });
    const { url, statements } = await startClickHouse();
    const store = await openStore(tempDirectory(), { parts: newPrefix(), engine: url });
    await store.write('web', [{}]);
    await store.flush();
    await store.write('web', [{ blob1: 'x'.repeat(10_000) }]);
    const sentFor = async (tables) => {
      const before = statements.length;
      const sql = Array(tables).fill('SELECT count(), sum(length(blob1)) FROM web').join(' UNION ALL ');
      expect(await rowsOf(store, sql)).toEqual(Array(tables).fill(['2', '10000']));
      return statements.length - before;
    };
    expect([await sentFor(1), await sentFor(2)]).toEqual([1, 0]);
  });

  test('mends a cached part whose footer is damaged', async () => {
    const directory = tempDirectory();
    const store = await openStore(directory, { parts: newPrefix() });
    await store.write('web', [{ double1: 7 }]);
    await store.flush();
    const [{ file }] = store.replica.applied.catalog.parts.values();
    flipBit(join(directory, file.key), file.bytes - 1);
    expect(await rowsOf(store, 'SELECT sum(double1) FROM web')).toEqual([[7]]);
  });
});
