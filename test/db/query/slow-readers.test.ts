import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { eventually } from '../../support/processes.js';
import { failureOf, NOW, openStore, repeated, resultText, turnedHost } from '../../support/store.js';

const holder = async (store, request) => store.withToken((await store.createToken(request)).token);
/** 8 MB, which is more than the pipe and the stream hold. */
const LARGE = `SELECT 1234567 FROM (SELECT 1) ${repeated(3)} FORMAT CSV`;
/** Its 1.2 MB are too many for the shared process. */
const MIDDLING = `${LARGE.replace(' FORMAT', ' LIMIT 150000 FORMAT')}`;

test('readers that stop give their places to others, and still get all of their results', async () => {
  const store = await openStore(undefined, { settings: { queriesAtOnce: 2 } });
  const stopped = [];
  for (const name of 'abc') stopped.push(await (await holder(store, { read: [name] })).stream(LARGE));
  expect(await resultText(await holder(store, { read: ['quiet'] }), MIDDLING)).toHaveLength(1_200_000);
  expect(await store.queries()).toHaveLength(3);
  for (const { body } of stopped) expect((await text(body)).length).toBe(8e6);
});

test("a reader that stops does not keep its namespace's place from the other customers", async () => {
  const store = await openStore();
  await store.configure('api', { limits: { queriesAtOnce: 1 } });
  await store.write('api', [{ index1: 'a' }, { index1: 'b' }]);
  const stopped = await holder(store, { read: ['api'], index: 'a' });
  const { body } = await stopped.stream(LARGE.replace('(SELECT 1)', 'api'));
  const other = await holder(store, { read: ['api'], index: 'b' });
  expect((await other.query('SELECT index1 FROM api')).data).toEqual([{ index1: 'b' }]);
  expect((await text(body)).length).toBe(8e6);
});

test('past the limit on slow readers, the tenant with the most loses its oldest', async () => {
  // Crosses 'query-executor SLOW_READERS_PER_PLACE'.
  const host = turnedHost(NOW);
  const store = await openStore(undefined, { host, settings: { queriesAtOnce: 2 } });
  const bodies = [];
  for (const name of 'abbcc') {
    bodies.push((await (await holder(store, { read: [name] })).stream(LARGE)).body);
    host.timeMs += 1000;
  }
  await eventually(() => bodies.some((body) => body.destroyed));
  const [lost] = bodies.splice(1, 1);
  expect(await failureOf(text(lost))).toMatchObject({ type: 'overloaded', message: /read slowly/ });
  for (const body of bodies) expect((await text(body)).length).toBe(8e6);
});

test('past that limit, readers that keep reading lose nothing', async () => {
  // Its time stands still, so that a pause of this test does not look like a reader that has stopped.
  const host = turnedHost(NOW);
  const store = await openStore(undefined, { host, settings: { queriesAtOnce: 1 } });
  const bodies = [];
  for (const name of 'abc') bodies.push((await (await holder(store, { read: [name] })).stream(LARGE)).body);
  const readSlowly = async (body) => {
    let bytes = 0;
    for await (const piece of body) {
      bytes += piece.length;
      await sleep(150);
    }
    return bytes;
  };
  expect(await Promise.all(bodies.map(readSlowly))).toEqual([8e6, 8e6, 8e6]);
});

test('past that limit, a reader that stops still gives its place to others', async () => {
  const store = await openStore(undefined, { settings: { queriesAtOnce: 1 } });
  for (const name of 'abc') await (await holder(store, { read: [name] })).stream(LARGE);
  expect(await resultText(await holder(store, { read: ['quiet'] }), MIDDLING)).toHaveLength(1_200_000);
});
