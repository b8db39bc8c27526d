import assert from 'node:assert/strict';
import { fromClients, isQuick, race } from './measure.js';
import { unseen } from './server.js';

/** The median times of one question, ours and then each peer's, once all their answers are seen to agree. */
export async function compare(rounds, servers, ourSql, peers) {
  const expected = await servers[0].sql(ourSql);
  assert.notEqual(expected.length, 0);
  for (const server of servers) assert.deepEqual(await server.sql(ourSql), expected);
  const rivals = servers.map((server) => () => server.sql(ourSql));
  for (const [peer, sql] of peers) {
    assert.deepEqual((await peer.run(sql)).data, expected);
    const run = await peer.tunedFor(sql, Math.min(rounds, 5));
    rivals.push(() => run(sql));
  }
  return Object.values(await race(rounds, { ...rivals })).map(({ p50 }) => p50);
}

/** A server that has been up for a while: Node takes a few thousand queries to compile their path. */
export function warmUp(server, sqlOf) {
  return fromClients(4, isQuick ? 100 : 3000, (round) => server.sql(sqlOf(1e6 + round)));
}

/** The median times of a new question in each round, ours and then the peer's. All their answers must agree. */
export async function compareNew(rounds, server, ourSqlOf, peer, peerSqlOf) {
  const run = await peer.tunedFor(peerSqlOf(0));
  const answers = { ours: [], peer: [] };
  const timings = await race(rounds, {
    ours: async (round) => answers.ours.push(await server.sql(ourSqlOf(round))),
    async peer(round) {
      const result = await run(unseen(peerSqlOf(round)));
      answers.peer.push(result.data);
      return result;
    },
  });
  assert.deepEqual(answers.ours, answers.peer);
  assert.notEqual(answers.ours[0].length, 0);
  return [timings.ours.p50, timings.peer.p50];
}
