import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { createClient } from '@clickhouse/client';
import { describe, expect, test } from 'vitest';
import { parseStreamAddress } from '../../../src/storage/log/stream-address.js';
import { decodeFrame } from '../../../src/storage/log/stream-frame.js';
import { joinGroup } from '../../../src/storage/log/stream-group.js';
import { cli, TOKEN } from '../../support/processes.js';
import { failureOf, openStore, tempDirectory } from '../../support/store.js';
import {
  canRunCluster,
  filesHolding,
  keysIn,
  newCluster,
  objectsAt,
  sharedServers,
  streamsOf,
  until,
} from './support.js';

const EVENTS = '/v1/namespaces/api/events';
const COUNT = 'SELECT count() FROM api';
const lines = (count, rowOf) => Array.from({ length: count }, (_, n) => JSON.stringify(rowOf(n))).join('\n');
const withIds = (prefix, count) =>
  lines(count, (n) => ({ event_id: `${prefix}${n}`, index1: prefix, double1: 1 }));

test('an address of a log is read in each usual spelling, and a wrong one is refused without its password', () => {
  // Crosses 'stream-address STREAM_BYTES_MIN'.
  expect(parseStreamAddress('nats://a:4222')).toMatchObject({
    servers: ['a:4222'],
    name: 'tallyhouse',
    needsTls: false,
  });
  expect(parseStreamAddress('tls://me:p%40ss@a:1, nats://b,[::1]:3/bills?replicas=5')).toEqual({
    servers: ['a:1', 'b', '[::1]:3'],
    name: 'bills',
    needsTls: true,
    replicas: 5,
    login: { user: 'me', pass: 'p@ss' },
  });
  expect(parseStreamAddress('nats://a/b?max_bytes=16777216&replicas=3')).toMatchObject({
    bytesMax: 2 ** 24,
    replicas: 3,
  });
  expect(() => parseStreamAddress('nats://a/b?max_bytes=16777215')).toThrow('at least 16777216');
  expect(parseStreamAddress('nats://secret@a/').login).toEqual({ token: 'secret' });
  for (const text of ['a:4222', 'nats://', 'nats://me:secret@a/x.y', 'nats://me:secret%@a', 'nats://a?x=1'])
    expect(() => parseStreamAddress(text)).toThrow(/^A log is written as (?!.*secret)/);
});

describe.skipIf(!canRunCluster('replicas'))('replicas', () => {
  const servers = sharedServers({ natsServers: 1 });

  const streams = () => streamsOf(servers.nats);

  test('a follower reads typed columns from its head and from the bucket, and goes on with them as leader', async () => {
    const cluster = await newCluster(servers, 2);
    await cluster.start();
    const leader = await cluster.leader();
    const follower = cluster.nodes.find((node) => node !== leader);
    const write = (body) => follower.json('POST', `${EVENTS}?columns=auto`, body);
    const read = () => follower.sql('SELECT usage.in, id, ok FROM api ORDER BY id');
    const rows = [
      [0, '9007199254740993', true],
      [null, '9007199254740995', null],
    ];
    const answer = await write(
      '{"usage": {"in": 0}, "id": 9007199254740993, "ok": true}\n{"id": 9007199254740995}',
    );
    expect(answer.newColumns.map(({ name }) => name)).toEqual(['usage.in', 'id', 'ok']);
    expect(await read()).toEqual(rows);
    await follower.json('POST', '/v1/admin/compact');
    expect(await read()).toEqual(rows);
    await leader.stop('SIGTERM');
    expect(await write('{"ok": false}')).toEqual({ accepted: 1, duplicates: 0 });
    expect(await read()).toEqual([...rows, [null, null, false]]);
  });

  test('any node serves any request, and sees at once what another has acknowledged', async () => {
    const cluster = await newCluster(servers, 2, { monitorIntervalMs: 200 });
    await cluster.start();
    const leader = await cluster.leader();
    const follower = cluster.nodes.find((node) => node !== leader);
    expect(await follower.info()).toMatchObject({
      role: 'follower',
      leader: leader.url,
      stream: { name: cluster.name },
    });

    for (let round = 1; round <= 20; round++) {
      const [writer, reader] = round % 2 ? [leader, follower] : [follower, leader];
      expect(await writer.json('POST', EVENTS, withIds('a', round))).toEqual({
        accepted: 1,
        duplicates: round - 1,
      });
      expect(await reader.sql(COUNT)).toEqual([[String(round)]]);
    }
    const large = gzipSync(lines(30_000, () => ({ blob1: randomBytes(100).toString('hex') })));
    expect(await follower.json('POST', EVENTS, large, { 'content-encoding': 'gzip' })).toMatchObject({
      accepted: 30_000,
    });
    expect(await follower.json('POST', EVENTS, '{"double1": "x"}')).toMatchObject({
      status: 400,
      field: 'double1',
    });

    const { id, token } = await leader.json('POST', '/v1/tokens', '{"read": ["api"], "write": ["api"]}');
    const clickhouse = createClient({ url: follower.url, password: token });
    await clickhouse.insert({ table: 'api', values: [{ index1: 'b' }], format: 'JSONEachRow' });
    expect(await (await clickhouse.query({ query: COUNT, format: 'CSV' })).text()).toBe('30021\n');
    expect((await follower.send('DELETE', `/v1/tokens/${id}`)).status).toBe(204);
    expect((await follower.send('POST', '/v1/sql', COUNT, { authorization: `Bearer ${token}` })).status).toBe(
      401,
    );
    await clickhouse.close();

    expect(await follower.json('POST', '/v1/admin/compact')).toMatchObject({ rows: 30_021 });
    expect(await follower.sql(COUNT)).toEqual([['30021']]);
    expect(await follower.json('POST', '/v1/admin/verify')).toMatchObject({ problems: [] });
    await until(
      async () => (await leader.sql(`SELECT count() FROM _queries WHERE token = '${id}'`))[0][0] === '1',
    );
    expect(await (await follower.send('GET', '/metrics')).text()).toContain('\ntallyhouse_following 1\n');

    // A leader that is stopped in good order hands over, and the marks have followed too.
    await leader.stop('SIGTERM');
    expect(await follower.json('POST', EVENTS, withIds('a', 21))).toEqual({ accepted: 1, duplicates: 20 });
    expect(
      await follower.sql("SELECT target FROM _audit WHERE action = 'cluster.lead' ORDER BY _seq"),
    ).toEqual([[leader.url], [follower.url]]);
    expect((await cli(['query', COUNT, '--data', leader.directory])).stderr).toContain(
      'belongs to a node of a cluster',
    );
    expect(cluster.nodes.map(({ output }) => output).join()).not.toMatch(/"level":[45]0|Warning/);
  });

  test('a store moves to a cluster, which trims its stream, forgets what is erased, and takes stale nodes back', async () => {
    const settings = {
      clusterBackupIntervalMs: 300,
      purgeIntervalMs: 200,
      objectGraceMs: 0,
      queryMsMax: 3000,
    };
    const cluster = await newCluster(servers, 3, settings);
    const [first, second, stale] = cluster.nodes;
    const alone = await openStore(first.directory, { host: undefined });
    await alone.write('api', withIds('flushed', 10));
    await alone.flush();
    await alone.write('api', withIds('logged', 5));
    await alone.close();
    await first.restart();
    await Promise.all([second.restart(), stale.restart()]);
    expect(await second.sql(COUNT)).toEqual([['15']]);
    await stale.stop();

    const secret = 'forget-this-customer';
    await second.send('POST', EVENTS, `${withIds(secret, 3)}\n${withIds('later', 4)}`);
    expect(
      filesHolding(second.directory, secret).length + filesHolding(first.directory, secret).length,
    ).toBeGreaterThan(0);
    const stream = await streams();
    async function streamHoldsSecret() {
      const { first_seq, last_seq } = (await stream.info(cluster.name)).state;
      for (let seq = first_seq; seq <= last_seq; seq++) {
        const message = await stream.getMessage(cluster.name, { seq });
        const frame = message && decodeFrame(Buffer.from(message.data), seq);
        if (frame && Buffer.concat(joinGroup([frame.payload], frame.version)).includes(secret)) return true;
      }
      return false;
    }
    expect(await streamHoldsSecret()).toBe(true);
    const { id } = await second.json(
      'POST',
      '/v1/namespaces/api/erasures',
      JSON.stringify({ index: secret, reason: 'asked' }),
    );
    await until(async () => (await second.json('GET', `/v1/erasures/${id}`)).purgedAt);
    const objects = await objectsAt(cluster.parts);
    const holds = async (chunks) => (await buffer(chunks)).includes(secret);
    for (const key of [...(await keysIn(cluster.parts)), ...(await keysIn(cluster.parts, 'backups'))])
      expect([key, await objects.read(key, holds)]).not.toEqual([key, true]);
    expect((await stream.info(cluster.name)).state.first_seq).toBeGreaterThan(5);
    expect(await streamHoldsSecret()).toBe(false);
    for (const { directory } of [first, second]) expect(filesHolding(directory, secret)).toEqual([]);
    await until(
      async () =>
        (await keysIn(cluster.parts, 'backups')).filter((key) => key.endsWith('.json')).length === 1,
    );

    // Its first attempts to fetch the backup fail, after it has given up its own store.
    let refusals = 0;
    servers.failWith(({ url }) => (url.includes('/files/') && refusals++ < 2 ? 'down' : undefined));
    stale.env = { ...stale.env, AWS_ENDPOINT_URL_S3: servers.gate.url };
    await stale.restart(['--set', 'objectRetryMsMax=0']);
    expect(stale.output).toMatch(/trimmed past this node.*cannot be reached/s);
    await Promise.all([first.stop(), second.stop()]);
    const resent = ['flushed', 'logged', 'later'].map((prefix) => withIds(prefix, 4)).join('\n');
    expect(await stale.json('POST', EVENTS, resent)).toEqual({ accepted: 0, duplicates: 12 });
    expect(await stale.json('POST', '/v1/admin/verify')).toMatchObject({ rows: 19, problems: [] });
  });

  test('when NATS loses the stream, no node goes on by itself, and --reseed keeps every row', async () => {
    const cluster = await newCluster(servers, 2);
    const [ahead, behind] = cluster.nodes;
    await ahead.restart();
    await behind.restart();
    await behind.send('POST', EVENTS, withIds('a', 3));
    await behind.stop();
    await ahead.send('POST', EVENTS, withIds('b', 4));
    await ahead.stop();
    await (await streams()).delete(cluster.name);

    expect((await failureOf(behind.restart())).message).toMatch(
      /is gone or empty, and this node has entries up to \d+\. Start/,
    );
    await ahead.restart(['--reseed']);
    await behind.restart();
    expect(await behind.json('POST', EVENTS, withIds('b', 5))).toEqual({ accepted: 1, duplicates: 4 });
    expect(await behind.sql(COUNT)).toEqual([['8']]);

    const serve = (flags, env = { TALLYHOUSE_ADMIN_TOKEN: TOKEN }) =>
      cli(['serve', '--data', tempDirectory(), '--port', '0', ...flags], { env });
    const log = `${servers.nats.url}/${cluster.name}`;
    const refusals = [
      [serve(['--log', log]), 'Give --parts'],
      [
        serve(['--log', log, '--parts', cluster.parts], { TALLYHOUSE_ADMIN_TOKEN: '' }),
        'the same TALLYHOUSE_ADMIN_TOKEN',
      ],
      [serve(['--log', log, '--parts', `${cluster.parts}-other`]), 'belongs to another store'],
      [serve(['--log', `${log}-other`, '--parts', cluster.parts]), `whose stream is ${cluster.name}`],
    ];
    for (const [result, words] of refusals)
      expect(await result).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  });
});
