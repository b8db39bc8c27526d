import { EventEmitter, once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/processes.js';
import { failureOf, recordingLogger } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { at, meteredAt, perUnit, UNITS } from './support.js';

const NOW = '2026-03-10T12:00Z';
const NO_TIMER = { balanceIntervalMs: Number.POSITIVE_INFINITY };

async function worldWith(acme, more = {}, settings = NO_TIMER) {
  const configuration = {
    plans: { p: perUnit(1) },
    ...more,
    customers: { acme: { plan: 'p', ...acme }, ...more.customers },
  };
  const logger = recordingLogger();
  const world = await meteredAt(NOW, configuration, { settings, logger });
  const { queries } = world.store.context();
  const stream = queries.stream.bind(queries);
  const statements = [];
  queries.stream = async (actor, sql, options) => {
    statements.push(sql);
    await world.beforeQuery?.(sql, actor);
    return stream(actor, sql, options);
  };
  return Object.assign(world, {
    logger,
    /** The SQL that has run since the last call. */
    takeStatements: () => statements.splice(0),
    /** The answer 2 seconds from now, however old. */
    ask(customer = 'acme') {
      world.host.timeMs += 2000;
      return world.store.balance(customer);
    },
    /** The balance 2 seconds from now. On a slow machine a reader may first get an older one, which says so. */
    soon(customer = 'acme') {
      world.host.timeMs += 2000;
      return eventually(async () => {
        const balance = await world.store.balance(customer);
        return Date.parse(balance.asOf) === world.host.timeMs && balance;
      });
    },
  });
}

describe('a balance', () => {
  test('allows anything without a limit, and nothing once the limit is reached', async () => {
    const { store, use, soon } = await worldWith({});
    await use(NOW, 30);
    expect(await store.balance('acme')).toEqual({
      currency: 'USD',
      spent: '30.00',
      credit: '0.00',
      limit: null,
      remaining: null,
      allowed: true,
      asOf: '2026-03-10T12:00:00.000Z',
    });
    await store.changeCustomer('acme', { spendLimit: 50 });
    expect(await store.balance('acme')).toMatchObject({ limit: '50.00', remaining: '20.00', allowed: true });
    await use(NOW, 20);
    expect(await soon()).toMatchObject({ remaining: '0.00', allowed: false });
    await use(NOW, 0.5);
    expect(await soon()).toMatchObject({ spent: '50.50', remaining: '-0.50', allowed: false });
  });

  test('of a prepaid customer ends with its credit, and a new grant counts at once', async () => {
    const { store, use, soon } = await worldWith({ prepaid: true, spendLimit: 120 });
    expect(await store.balance('acme')).toMatchObject({ credit: '0.00', remaining: '0.00', allowed: false });
    await store.setGrant('acme', 'first', { amount: 100 });
    await use(NOW, 30);
    expect(await soon()).toMatchObject({
      spent: '30.00',
      credit: '70.00',
      remaining: '70.00',
      allowed: true,
    });
    await use(NOW, 75);
    expect(await soon()).toMatchObject({ credit: '0.00', remaining: '0.00', allowed: false });
    await store.setGrant('acme', 'second', { amount: 100 });
    expect(await store.balance('acme')).toMatchObject({ credit: '95.00', remaining: '15.00', allowed: true });
  });

  test('does not offer the credit that an ended period, or late usage, will take', async () => {
    const grants = { kept: { amount: 100 }, march: { amount: 10, until: '2026-04-01' } };
    const { store, use, turnTo, soon } = await worldWith({ prepaid: true, grants });
    await use(NOW, 40);
    expect(await soon()).toMatchObject({ spent: '40.00', credit: '70.00' });
    turnTo('2026-04-01');
    expect(await store.balance('acme')).toMatchObject({ spent: '0.00', credit: '70.00' });
    await use('2026-03-31', 5);
    await use('2026-04-01', 1);
    expect(await soon()).toMatchObject({ spent: '1.00', credit: '64.00' });
    await store.closePeriods();
    expect(await soon()).toMatchObject({ spent: '1.00', credit: '64.00' });
    await use('2026-03-30', 4);
    expect(await soon()).toMatchObject({ spent: '1.00', credit: '60.00' });
  });

  test('has the credit of every grant whose dates meet its period, as the statement will', async () => {
    const grants = {
      expired: { amount: 1, from: '2026-02-01', until: '2026-03-01' },
      ended: { amount: 10, from: '2026-02-01', until: '2026-03-05' },
      coming: { amount: 100, from: '2026-03-20', until: '2026-04-01' },
      april: { amount: 1000, from: '2026-04-01' },
    };
    const { store, turnTo } = await worldWith({ start: '2026-02-01', prepaid: true, grants });
    expect(await store.balance('acme')).toMatchObject({ credit: '110.00', remaining: '110.00' });
    turnTo('2026-04-01');
    expect(await store.balance('acme')).toMatchObject({ credit: '1000.00', remaining: '1000.00' });
  });

  test('does not offer the credit that a held statement will take', async () => {
    const prices = [{ when: { model: 'known' }, model: 'perUnit', price: 1 }];
    const { store, use, turnTo, soon } = await worldWith(
      { prepaid: true, grants: { g: { amount: 100 } } },
      {
        meters: { units: { ...UNITS, groupBy: { model: 'blob1' } } },
        plans: { p: { currency: 'USD', charges: [{ name: 'units', meter: 'units', prices }] } },
      },
    );
    await use(NOW, 40, 'acme', { blob1: 'known' });
    await use(NOW, 5, 'acme', { blob1: 'new' });
    turnTo('2026-04-02');
    await store.balance('acme');
    expect(await store.closePeriods()).toMatchObject({ statements: 0 });
    expect(await soon()).toMatchObject({ spent: '0.00', credit: '60.00' });
  });

  test('is of the new period, though its reading began in the old one', async () => {
    const world = await worldWith({ spendLimit: 10 });
    await world.use(NOW, 10);
    const asked = new Promise((resolve) => {
      world.beforeQuery = () => {
        world.beforeQuery = undefined;
        world.turnTo('2026-04-01');
        resolve(world.store.balance('acme'));
      };
    });
    await world.store.balance('acme');
    expect(await asked).toMatchObject({ spent: '0.00', allowed: true });
  });

  test('takes a limit that was planned when its time comes', async () => {
    const { store, turnTo } = await worldWith({ spendLimit: 10 });
    await store.changeCustomer('acme', { spendLimit: 0.005, from: '2026-03-10T12:15' });
    turnTo('2026-03-10T12:14:59.900Z');
    expect(await store.balance('acme')).toMatchObject({ limit: '10.00' });
    turnTo('2026-03-10T12:15Z');
    expect(await store.balance('acme')).toMatchObject({ limit: '0.005', remaining: '0.005' });
  });

  test('is not found for a subject that is not billed, or that another pays for', async () => {
    const { store, turnTo } = await worldWith({ end: '2026-03-11', subjects: ['team'] });
    expect(await failureOf(store.balance('nobody'))).toMatchObject({ type: 'not-found' });
    expect(await failureOf(store.balance(''))).toMatchObject({ type: 'invalid-argument' });
    await store.configureBilling({ default: { plan: 'p' } });
    expect(await store.balance('nobody')).toMatchObject({ spent: '0.00', allowed: true });
    expect((await failureOf(store.balance('team'))).message).toContain('one of the subjects of "acme"');
    await store.balance('acme');
    turnTo('2026-03-11');
    expect(await failureOf(store.balance('acme'))).toMatchObject({ type: 'not-found' });
  });

  test('follows a changed meter, and a name that is given to a slot', async () => {
    const meters = { units: { namespace: 'a*', aggregation: 'sum', value: 'amount' } };
    const { store, soon } = await worldWith(
      {},
      { namespaces: { api: { columns: { amount: 'double1' } }, app: {} }, meters },
    );
    await store.write('api', [{ index1: 'acme', amount: 1, double2: 100 }]);
    await store.write('app', [{ index1: 'acme', double3: 20 }]);
    expect(await soon()).toMatchObject({ spent: '1.00' });
    await store.configure('app', { columns: { amount: 'double3' } });
    expect(await store.balance('acme')).toMatchObject({ spent: (await store.draft('acme')).total });
    await store.setMeter('units', { ...UNITS, value: 'double2' });
    expect(await store.balance('acme')).toMatchObject({ spent: '100.00' });
  });
});

describe('upkeep', () => {
  test('runs no query until a balance is asked for, or while no event comes, and then reads only the new rows', async () => {
    const { store, use, soon, takeStatements } = await worldWith({ spendLimit: 5 });
    await use(NOW, 1);
    await store.checkAlerts();
    expect(takeStatements()).toEqual([]);
    await store.balance('acme');
    takeStatements();
    await store.write('other', [{ index1: 'acme' }]);
    await soon();
    expect(takeStatements()).toEqual([]);
    await use(NOW, 1);
    expect(await soon()).toMatchObject({ spent: '2.00' });
    expect(takeStatements()).toEqual([expect.not.stringContaining('_rollups')]);
  });

  test('reads no tally anew for the daily run, the close, or a grant after it', async () => {
    const world = await worldWith({ prepaid: true, grants: { g: { amount: 100 } } });
    const { store, use, turnTo, soon } = world;
    await use(NOW, 40);
    await store.runBilling();
    turnTo('2026-04-01');
    await use('2026-04-01', 1);
    expect(await soon()).toMatchObject({ spent: '1.00', credit: '59.00' });
    const loads = [];
    world.beforeQuery = (sql, { tenant }) => void (tenant.startsWith('tallies') && loads.push(sql));
    await store.runBilling();
    expect(await soon()).toMatchObject({ spent: '1.00', credit: '59.00' });
    expect(await store.closePeriods()).toMatchObject({ statements: 1 });
    await use('2026-04-01', 2);
    expect(await soon()).toMatchObject({ spent: '3.00', credit: '57.00' });
    await store.setGrant('acme', 'more', { amount: 10 });
    expect([await store.balance('acme'), loads]).toMatchObject([{ spent: '3.00', credit: '67.00' }, []]);
  });

  test('keeps the late usage that no run has seen, when a grant comes', async () => {
    const { store, use, turnTo, soon } = await worldWith({ prepaid: true, grants: { g: { amount: 100 } } });
    turnTo('2026-04-02');
    await store.closePeriods();
    await use('2026-03-31', 30);
    expect(await soon()).toMatchObject({ credit: '70.00' });
    await store.setGrant('acme', 'more', { amount: 10 });
    expect(await store.balance('acme')).toMatchObject({ credit: '80.00' });
  });

  test('goes on by itself, and ends once nobody has asked for a while', async () => {
    const { store, use, host, takeStatements } = await worldWith({}, {}, { balanceIntervalMs: 10 });
    await store.balance('acme');
    await use(NOW, 7);
    await eventually(async () => (await store.balance('acme')).spent === '7.00');
    await store.context().balances.catchUp();
    host.timeMs += 601_000;
    await store.context().balances.catchUp();
    takeStatements();
    await use(NOW, 1);
    await store.context().balances.catchUp();
    expect(takeStatements()).toEqual([]);
    expect(await store.balance('acme')).toMatchObject({ spent: '8.00' });
  });

  test('reads all customers ahead once many have been asked for', async () => {
    lower({
      'balances FEW_CUSTOMERS_MAX': 2,
      'tally-loader TALLIES_PER_LOAD': 2,
      'read-tallies LISTED_LENGTH_MAX': 1,
      'read-tallies MEASURES_AT_ONCE': 1,
      'usage-sql LISTED_SUBJECTS_MAX': 1,
    });
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const customers = Object.fromEntries(
      names.map((name) => [name, { plan: 'p', grants: { g: { amount: 10 } } }]),
    );
    const { store, use, takeStatements } = await worldWith({}, { customers });
    for (const [number, name] of names.entries()) await use(NOW, number, name);
    for (const name of names.slice(0, 3)) await store.balance(name);
    const { balances } = store.context();
    for await (const _ of balances.readAll(['f']));
    takeStatements();
    const credits = await Promise.all(names.map(async (name) => (await store.balance(name)).credit));
    expect([credits, takeStatements()]).toEqual([names.map((_, number) => `${10 - number}.00`), []]);
  });

  test('counts the events that come while a tally is being read, once', async () => {
    const world = await worldWith({});
    const { store, use, soon } = world;
    await use(NOW, 1);
    world.beforeQuery = async () => {
      world.beforeQuery = undefined;
      await use(NOW, 10);
      await store.context().balances.catchUp();
    };
    expect(await store.balance('acme')).toMatchObject({ spent: '11.00' });
    expect(await soon()).toMatchObject({ spent: '11.00' });
  });

  test('that fails leaves the old balance, with its true time, and then catches up', async () => {
    const world = await worldWith({}, { customers: { bolt: { plan: 'p' } } });
    const { store, use, soon, host } = world;
    await use(NOW, 1);
    const before = await store.balance('acme');
    await use(NOW, 2);
    await use(NOW, 5, 'bolt');
    world.beforeQuery = (sql) => {
      if (!sql.includes('_rollups')) throw new Error('The engine is down');
    };
    expect(await world.ask()).toEqual(before);
    world.beforeQuery = undefined;
    expect(await soon()).toMatchObject({ spent: '3.00', asOf: new Date(host.timeMs).toISOString() });
    expect(await soon('bolt')).toMatchObject({ spent: '5.00' });
  });

  test('that hangs holds a reader for a second at most', async () => {
    const world = await worldWith({});
    const before = await world.store.balance('acme');
    await world.use(NOW, 2);
    const engine = new EventEmitter();
    world.beforeQuery = () => once(engine, 'back');
    expect(await world.ask()).toEqual(before);
    world.beforeQuery = undefined;
    engine.emit('back');
    expect(await world.soon()).toMatchObject({ spent: '2.00' });
  });

  test('reads a tally anew after a burst that is too large to hold', async () => {
    lower({ 'new-usage NEW_PIECES_MAX': 2 });
    const { store, use, soon } = await worldWith({});
    await store.balance('acme');
    for (const day of ['2026-03-01', '2026-03-02', '2026-03-03', '2026-03-04']) await use(day, 1);
    expect(await soon()).toMatchObject({ spent: '4.00' });
  });

  test("reads only its own tally anew after one customer's burst", async () => {
    lower({ 'new-usage SUBJECT_PIECES_MAX': 2, 'new-usage NEW_PIECES_MAX': 4 });
    const { store, use, soon, takeStatements } = await worldWith({}, { customers: { bolt: { plan: 'p' } } });
    await Promise.all([store.balance('acme'), store.balance('bolt')]);
    takeStatements();
    for (const day of [1, 2, 3, 4, 5, 6]) await use(`2026-03-0${day}`, 1);
    await use(NOW, 9, 'bolt');
    expect([(await soon()).spent, (await soon('bolt')).spent]).toEqual(['6.00', '9.00']);
    expect(takeStatements().filter((sql) => sql.includes('_rollups'))).toEqual([
      expect.not.stringContaining('bolt'),
    ]);
  });

  test('prices what it had no time for when that is read', async () => {
    lower({
      'idle-pricing UNPRICED_MAX': 2,
      'idle-pricing PRICED_PER_TURN': 1,
      'idle-pricing PRICED_PER_READ': 1,
    });
    const { store, use, soon } = await worldWith({}, { billing: { default: { plan: 'p' } } });
    const names = ['a', 'b', 'c'];
    await Promise.all(names.map((name) => store.balance(name)));
    for (const name of names) await use(NOW, 2, name);
    for (const name of names) expect(await soon(name)).toMatchObject({ spent: '2.00' });
  });

  test('lets readers share the next load, unless the running one is slow', async () => {
    const world = await worldWith({}, { billing: { default: { plan: 'p' } } });
    const { store, host, takeStatements } = world;
    const { balances } = store.context();
    const engine = new EventEmitter();
    const isHeld = new Promise((resolve) => {
      world.beforeQuery = (sql) => {
        if (!sql.includes('large')) return undefined;
        resolve();
        return once(engine, 'back');
      };
    });
    const large = store.balance('large');
    await isHeld;
    takeStatements();
    const small = [];
    for (const name of ['a', 'b', 'c']) {
      small.push(store.balance(name));
      await balances.catchUp();
    }
    host.timeMs += 500;
    await balances.catchUp();
    await Promise.all(small);
    expect(takeStatements()).toHaveLength(1);
    engine.emit('back');
    await large;
  });

  test('refuses readers once too many wait', async () => {
    lower({ 'tally-loader AWAITED_MAX': 2 });
    const { store } = await worldWith({}, { billing: { default: { plan: 'p' } } });
    const outcomes = await Promise.allSettled(['a', 'b', 'c'].map((name) => store.balance(name)));
    expect(outcomes.map(({ reason }) => reason?.type)).toEqual([undefined, undefined, 'overloaded']);
  });

  test('of a meter that fails stops only the balances that need it', async () => {
    lower({ 'bad-rows BAD_INPUTS_MAX': 1, 'balances METERS_AT_ONCE': 1 });
    const { store, use, soon, host } = await worldWith(
      {},
      {
        meters: { risky: { ...UNITS, value: 'factorial(toUInt8OrZero(blob1))', filter: "index1 = 'bolt'" } },
        plans: {
          p: perUnit(1),
          q: { currency: 'USD', charges: [{ name: 'x', meter: 'risky', model: 'perUnit', price: 1 }] },
        },
        customers: { bolt: { plan: 'q' } },
      },
    );
    const bolt = store.withToken((await store.createToken({ billing: true, index: 'bolt' })).token);
    await Promise.all([store.balance('acme'), bolt.balance('bolt')]);
    await store.write(
      'api',
      ['97', '98', '99'].map((blob1) => ({ index1: 'bolt', blob1, timestamp: at(NOW) })),
    );
    await use(NOW, 3);
    expect(await soon()).toMatchObject({ spent: '3.00', asOf: new Date(host.timeMs).toISOString() });
    expect((await failureOf(store.balance('bolt'))).message).toContain('The meter risky throws');
    for (const read of [bolt.balance, bolt.draft])
      expect((await failureOf(read('bolt'))).message).toBe(
        "The request failed inside the store; the server's log says why.",
      );
  });
});
