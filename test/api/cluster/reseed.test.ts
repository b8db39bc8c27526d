import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { canRunCluster, newCluster, sharedServers, streamsOf } from './support.js';

const PLAN = JSON.stringify({ currency: 'USD', charges: [{ name: 'Base', model: 'flat', price: 5 }] });

describe.skipIf(!canRunCluster('a reseed'))('a reseed', () => {
  const servers = sharedServers({ natsServers: 1 });

  test('from the backup makes tokens and billing wait; one from the last leader, or a join, does not', async () => {
    const cluster = await newCluster(servers, 2);
    const [first, second] = cluster.nodes;
    const streams = await streamsOf(servers.nats);
    await first.restart();
    await first.send('PUT', '/v1/plans/p', PLAN);
    const { id, token } = await first.json('POST', '/v1/tokens', '{"read": ["web"]}');
    const statusesOn = async (node) => [
      (await node.send('GET', '/v1/whoami', undefined, { authorization: `Bearer ${token}` })).status,
      (await node.send('POST', '/v1/billing/run')).status,
    ];
    async function reseed(node) {
      await streams.delete(cluster.name);
      await node.restart(['--reseed']);
    }

    await first.stop();
    await reseed(first);
    await second.restart();
    expect(await statusesOn(second)).toEqual([200, 200]);

    await second.stop();
    await first.send('DELETE', `/v1/tokens/${id}`);
    await first.stop();
    for (const { directory } of cluster.nodes) rmSync(directory, { recursive: true });
    await reseed(second);
    await first.restart();
    expect((await first.json('GET', '/v1/tokens')).tokens).toMatchObject([{ id, suspended: true }]);
    expect(await statusesOn(first)).toEqual([401, 409]);
    await first.send('POST', '/v1/admin/resume-tokens', '{}');
    await first.send('POST', '/v1/billing/resume', '{"statements": []}');
    expect(await statusesOn(first)).toEqual([200, 200]);
  });
});
