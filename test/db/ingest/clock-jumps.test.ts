import { describe, expect, test } from 'vitest';
import { counts, units } from '../../features/billing/resend-support.js';
import { UNITS } from '../../features/billing/support.js';
import { DAY, hostAt, NOW, openStore, storageOf, tempDirectory } from '../../support/store.js';

/** A store with one id and one key, on a clock that jumps when `timeMs` is set, and runs with `pass`. */
async function storeWithMarks(configuration) {
  const host = hostAt(NOW);
  const directory = tempDirectory();
  let passedMs = 0;
  host.clock.micros = () => passedMs * 1000;
  const world = {
    host,
    store: await openStore(directory, { host }),
    pass(ms) {
      passedMs += ms;
      host.timeMs += ms;
    },
    async send(name = 'first') {
      await storageOf(world.store).marks.reclaim();
      return [
        await world.store.write('api', units(name, 1)),
        await world.store.write('api', units('', 1), { idempotencyKey: name }),
        await world.store.write(units('', 1, { namespace: 'api' }), { idempotencyKey: name }),
      ];
    },
    async restartAt(timeMs) {
      await world.store.close();
      host.timeMs = timeMs;
      world.store = await openStore(directory, { host });
    },
  };
  await world.store.apply({ namespaces: { api: {} }, ...configuration });
  await world.send();
  return world;
}

const DUPLICATES = Array(3).fill(counts(0, 1));
const NEW = Array(3).fill(counts(1, 0));

describe.each([
  ['a metered namespace', { meters: { units: UNITS } }],
  ['one without a meter', {}],
  ['one with a window', { namespaces: { api: { dedupWindow: '2d' } }, meters: { units: UNITS } }],
])('in %s, a resend is a duplicate', (_, configuration) => {
  test('while the clock is 400 days ahead, and after it has returned', async () => {
    const world = await storeWithMarks(configuration);
    world.host.timeMs += 400 * DAY;
    world.pass(70_000);
    expect(await world.send()).toEqual(DUPLICATES);
    world.host.timeMs -= 400 * DAY;
    expect(await world.send()).toEqual(DUPLICATES);
  });

  test('when the clock is wrong across restarts', async () => {
    const world = await storeWithMarks(configuration);
    for (const days of [400, 400, 0]) {
      await world.restartAt(NOW + days * DAY);
      expect(await world.send()).toEqual(DUPLICATES);
      expect(await world.send(`at ${world.store.replica.applied.appliedIndex}`)).toEqual(NEW);
    }
  });

  test('if its first copy came while the clock was 400 days behind', async () => {
    const world = await storeWithMarks(configuration);
    world.host.timeMs -= 400 * DAY;
    expect(await world.send('behind')).toEqual(NEW);
    await world.restartAt(NOW);
    expect(await world.send('behind')).toEqual(DUPLICATES);
  });
});

test.each([
  ['it has stayed there for a week', (world) => world.pass(7 * DAY)],
  ['an admin sweeps', (world) => world.store.sweep()],
])('a clock that has jumped is believed once %s', async (_, convince) => {
  const world = await storeWithMarks({});
  world.host.timeMs += 400 * DAY;
  expect(await world.send()).toEqual(DUPLICATES);
  await convince(world);
  expect(await world.send()).toEqual(NEW);
});
