/** NATS loses acknowledged messages: its files are put back as they were earlier, or are damaged. */
import { randomBytes } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { readObject } from '../../../src/storage/bucket/object-store.js';
import { SILENCE_MS } from '../../../src/storage/log/term.js';
import { failureOf, tempDirectory } from '../../support/store.js';
import {
  canRunReplicas,
  keysIn,
  newCluster,
  objectsAt,
  ownNats,
  sharedServers,
  streamsOf,
  until,
} from './support.js';

const WAITS = 'waits for the last leader';

async function write(node, text) {
  const row = JSON.stringify({ blob1: text });
  expect(await node.json('POST', '/v1/namespaces/api/events', row)).toMatchObject({ accepted: 1 });
}

const textsOn = async (node) => (await node.sql('SELECT blob1 FROM api ORDER BY _seq')).flat();
const stopAll = (programs) => Promise.all(programs.map((program) => program.stop()));

async function startAll(servers) {
  for (const server of servers) await server.restart();
}

/** Notes what the servers have on their disks. The result cuts their power, as if nothing had been synced since. */
function lastSync({ servers }) {
  const synced = tempDirectory();
  for (const server of servers) server.pause();
  for (const { directory, name } of servers) cpSync(directory, join(synced, name), { recursive: true });
  for (const server of servers) server.resume();
  return async () => {
    await stopAll(servers);
    for (const { directory, name } of servers) {
      rmSync(directory, { recursive: true });
      cpSync(join(synced, name), directory, { recursive: true });
    }
    await startAll(servers);
  };
}

/** The files with a server's messages: those of the stream, and of its own log of replication. */
const blocksOf = ({ directory }) =>
  readdirSync(directory, { recursive: true })
    .filter((name) => name.endsWith('.blk') && !name.includes('_meta_'))
    .map((name) => join(directory, name));

/** Starts a node that must not come to serve, and waits until it has said why. */
async function startWaiting(node, words) {
  node.output = '';
  await node.start((said) => said.includes(words) || said.includes('is listening'));
  expect(node.output).not.toMatch(/is listening|This node leads/);
}

describe.skipIf(!canRunReplicas('a stream that loses messages'))('a stream that loses messages', () => {
  const shared = sharedServers();

  /** The first node leads. */
  async function twoNodes(natsServers) {
    const nats = await ownNats(natsServers);
    const cluster = await newCluster({ s3: shared.s3, nats }, 2);
    await startAll(cluster.nodes);
    await write(cluster.nodes[1], 'early');
    expect(await textsOn(cluster.nodes[1])).toEqual(['early']);
    return { ...cluster, nats, streams: await streamsOf(nats) };
  }

  test('after a power cut of all machines, a node that was behind takes no write, and every row is kept', async () => {
    const { name, nodes, nats, streams } = await twoNodes(3);
    const [leader, behind] = nodes;
    await behind.stop();
    const cutPower = lastSync(nats);
    await write(leader, 'acknowledged');
    await leader.stop();
    await cutPower();

    await startWaiting(behind, `${WAITS}, ${leader.url}`);
    expect((await failureOf(leader.restart())).message).toMatch(/the stream lacks some of them.*--reseed/);
    expect(behind.output).not.toContain('This node leads');

    await behind.stop();
    await until(() => streams.delete(name).catch(() => false));
    await leader.restart(['--reseed']);
    await behind.restart();
    await write(behind, 'after');
    expect(await textsOn(behind)).toEqual(['early', 'acknowledged', 'after']);
  });

  test('a leader whose successor’s whole term is lost takes no write, whether it wakes or starts', async () => {
    const { nodes, nats } = await twoNodes(1);
    const [deposed, successor] = nodes;
    deposed.pause();
    const cutPower = lastSync(nats);
    await write(successor, 'acknowledged');
    await successor.stop();
    await cutPower();

    deposed.output = '';
    deposed.resume();
    const answer = deposed.send('POST', '/v1/namespaces/api/events', '{}').catch(() => undefined);
    await until(() => deposed.output.includes(`${WAITS}, ${successor.url}`));
    await deposed.stop();
    expect((await answer)?.status).not.toBe(200);
    await startWaiting(deposed, `${WAITS}, ${successor.url}`);
  });

  test('when one server’s files are cut short, only the last leader goes on', async () => {
    const { nodes, nats } = await twoNodes(3);
    const [leader, behind] = nodes;
    const [damaged, sound, absent] = nats.servers;
    await Promise.all([behind.stop(), absent.stop()]);
    const sizes = blocksOf(damaged).map((path) => [path, statSync(path).size]);
    await until(
      async () =>
        (
          await leader.send('POST', '/v1/namespaces/api/events', '{"blob1":"late"}', {
            'idempotency-key': 'late',
          })
        ).ok,
    );
    await stopAll([leader, damaged, sound]);
    for (const [path, size] of sizes) truncateSync(path, size);
    // These two are a majority, and neither has the write.
    await startAll([absent, damaged]);

    await startWaiting(behind, WAITS);
    expect((await failureOf(leader.restart())).message).toContain('the stream lacks some of them');
  });

  test('a hole in the middle stops a node that needs it, until one that has its entries backs them up', async () => {
    const { name, nodes, nats, streams } = await twoNodes(1);
    const [leader, behind] = nodes;
    await behind.stop();
    await write(leader, 'in-the-hole');
    // NATS gives up the rest of a damaged file, which has up to 8 MB, and keeps the next.
    const filler = JSON.stringify(
      Array.from({ length: 900 }, () => ({ blob1: randomBytes(7500).toString('base64') })),
    );
    expect(await leader.json('POST', '/v1/namespaces/other/events', filler)).toMatchObject({ accepted: 900 });
    await write(leader, 'later');
    await stopAll([leader, ...nats.servers]);
    for (const path of blocksOf(nats.servers[0]))
      writeFileSync(path, readFileSync(path, 'latin1').replace('in-the-hole', 'in-the-HOLE'), 'latin1');
    await startAll(nats.servers);

    await startWaiting(behind, 'NATS has lost message');
    await leader.restart();
    expect(leader.output).toMatch(/backs up its own copy.*This node leads/s);
    const { state } = await streams.info(name);
    expect(state.messages).toBe(state.last_seq - state.first_seq + 1);
    await until(() => behind.output.includes('is listening'));
    expect(await textsOn(behind)).toEqual(['early', 'in-the-hole', 'later']);
  });

  test('a leader backs up at once when the stream loses its start', async () => {
    const { name, nodes, parts, streams } = await twoNodes(1);
    const [leader, wiped] = nodes;
    await wiped.stop();
    rmSync(wiped.directory, { recursive: true, maxRetries: 10 });
    await streams.purge(name, { keep: 1 });
    await until(() => leader.output.includes('backs up its own copy'));
    await until(async () => (await keysIn(parts, 'backups')).some((key) => key.endsWith('.json')));
    await wiped.restart();
    expect(await textsOn(wiped)).toEqual(['early']);
  });

  test('a leader that was silent goes on without the bucket, if NATS has not restarted', async () => {
    const [node] = (await newCluster({ s3: shared.s3, nats: await ownNats(1) }, 1)).nodes;
    node.env = { ...node.env, AWS_ENDPOINT_URL_S3: shared.gate.url };
    await node.restart();
    shared.failWith(() => 'down');
    node.pause();
    await sleep(SILENCE_MS);
    node.resume();
    await write(node, 'after a silence');
    expect(node.output).not.toContain('lost the lead');
  });

  test('a restart of NATS that lost nothing needs no operator, and stops no later failover', async () => {
    const { nodes, nats, parts } = await twoNodes(1);
    const [first, second] = nodes;
    await stopAll([...nodes, ...nats.servers]);
    await startAll(nats.servers);
    await startWaiting(second, WAITS);
    await first.restart();
    await until(() => second.output.includes('is listening'));

    const objects = await objectsAt(parts);
    const record = async () => String(await readObject(objects, (await keysIn(parts, 'terms')).at(-1)));
    const before = await record();
    await stopAll(nats.servers);
    await startAll(nats.servers);
    await until(async () => (await record()) !== before);
    await first.stop();
    await write(second, 'after a failover');

    // A leader that is stopped in good order marks the stream's end.
    await second.stop('SIGTERM');
    await stopAll(nats.servers);
    await startAll(nats.servers);
    await first.restart();
    expect(await textsOn(first)).toEqual(['early', 'after a failover']);
    expect(await keysIn(parts, 'terms')).toHaveLength(1);
  });
});
