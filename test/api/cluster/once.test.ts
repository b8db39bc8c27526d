import { describe, expect, test } from 'vitest';
import { canRunCluster, newCluster, sharedServers } from './support.js';

describe.skipIf(!canRunCluster('billing once in a cluster'))('a follower that takes over', () => {
  const servers = sharedServers({ natsServers: 1 });

  test('knows which events of a deleted namespace were billed, and which have come back', async () => {
    const cluster = await newCluster(servers, 2);
    await cluster.start();
    const leader = await cluster.leader();
    const follower = cluster.nodes.find((node) => node !== leader);
    const send = (node, length) => {
      const rows = Array.from({ length }, (_, n) => ({ event_id: `id-${n}`, index1: 'acme' }));
      return node.json('POST', '/v1/namespaces/api/events', JSON.stringify(rows));
    };
    await send(leader, 10);
    await leader.json('PUT', '/v1/meters/calls', '{"namespace": "api", "aggregation": "count"}');
    await leader.json('DELETE', '/v1/namespaces/api');
    expect(await send(leader, 4)).toEqual({ accepted: 4, duplicates: 0 });
    expect(await follower.sql('SELECT count() FROM api')).toEqual([['4']]);

    await leader.stop();
    await cluster.leader([follower]);
    expect(await send(follower, 11)).toEqual({ accepted: 7, duplicates: 4 });
    expect(await follower.json('POST', '/v1/meters/calls/usage', '{}')).toMatchObject({
      data: [{ quantity: '11' }],
    });
  });
});
