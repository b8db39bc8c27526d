import assert from 'node:assert/strict';
import { race } from './measure.js';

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
