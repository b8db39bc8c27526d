import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { canRun } from '../../support/outside.js';
import { failureOf } from '../../support/store.js';
import { canRunReplicas, newCluster, ownNats, sharedServers, streamsOf, until } from './support.js';

const OLD = 'old-nats-server';
const accountWith = (limits, user = '') =>
  `accounts { app { jetstream { ${limits} }, users: [{ user: app, password: app, ${user} }] } }\nno_auth_user: app`;

describe.skipIf(!canRunReplicas("NATS's set-up"))("NATS's set-up", () => {
  const shared = sharedServers();
  const nodeOn = async (nats, query) => {
    const { name, nodes } = await newCluster({ s3: shared.s3, nats, query }, 1);
    return Object.assign(nodes[0], { stream: name });
  };

  test.skipIf(!canRun('the refusal of an old NATS', [OLD, '--version']))(
    'an old server is refused where replicas depend on it, though the address names only a new one',
    async () => {
      const nats = await ownNats(3, { programs: ['nats-server', 'nats-server', OLD] });
      const node = await nodeOn({ url: `nats://127.0.0.1:${nats.servers[0].port}` });
      expect((await failureOf(node.restart())).message).toMatch(
        /needs NATS 2\.10\.27 or newer.*Upgrade these servers: nats3 runs 2\.9\.\d+\./,
      );
      const alone = await nodeOn(await ownNats(1, { programs: [OLD] }));
      await alone.restart();
      expect(await alone.json('POST', '/v1/namespaces/api/events', '{}')).toMatchObject({ accepted: 1 });
    },
  );

  test('a login that may not ask for the versions is told what to allow', async () => {
    const extra = accountWith('', 'permissions { publish { deny: "$SYS.>" } }');
    const node = await nodeOn(await ownNats(3, { extra }));
    await node.start((said) => /allow \$SYS\.REQ\.ACCOUNT\.PING\.STATZ|is listening/.test(said));
    expect(node.output).not.toContain('is listening');
  });

  test('an account that asks for a size gets one', async () => {
    // Crosses 'jet-stream REQUIRED_BYTES'.
    const nats = await ownNats(1, { extra: accountWith('max_bytes_required: true') });
    const node = await nodeOn(nats);
    await node.restart();
    const { config } = await (await streamsOf(nats)).info(node.stream);
    expect(config).toMatchObject({ max_bytes: 2 * 1024 ** 3, discard: 'new' });
  });

  test('a small account is told to give a size, and its stream is trimmed before it fills', async () => {
    // Crosses 'stream-keeper STREAM_GROWTH_BYTES'.
    const nats = await ownNats(1, { extra: accountWith('max_bytes_required: true, max_file: 20MB') });
    expect((await failureOf((await nodeOn(nats)).restart())).message).toMatch(/no room.*\?max_bytes=/);

    const node = await nodeOn(nats, `?max_bytes=${2 ** 24}`);
    await node.restart();
    const rows = Array.from({ length: 300 }, () => ({ blob1: randomBytes(5000).toString('hex') }));
    // Half as much again as the stream holds.
    for (let batch = 0; batch < 8; batch++) {
      await until(async () => (await node.info()).stream.bytes < 12_500_000);
      const answer = await node.json('POST', '/v1/namespaces/api/events', JSON.stringify(rows));
      expect(answer).toMatchObject({ accepted: 300 });
    }
    expect(node.output).not.toContain('lost the lead');
  });
});
