import { expect, test } from 'vitest';
import { eventually } from '../../support/processes.js';
import { failureOf, recordingLogger } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { meteredAt, perUnit, receiver, UNITS } from './support.js';

const NOW = '2026-03-10T12:00Z';
const spend = (rule) => ({ kind: 'spend', ...rule });

async function watched(configuration) {
  const options = { logger: recordingLogger(), settings: { balanceIntervalMs: 10 } };
  const world = await meteredAt(NOW, { plans: { p: perUnit(1), q: perUnit(2) }, ...configuration }, options);
  // A server does this by itself, soon after it starts.
  await world.store.checkAlerts();
  const history = async () =>
    (await world.store.alertHistory()).reverse().filter(({ alert }) => !alert.startsWith('_'));
  return Object.assign(world, {
    history,
    logger: options.logger,
    events: async () => (await history()).map(({ state, alert }) => `${state} ${alert}`),
    /** Waits until so many things fire, without a check. */
    firingAre: (length) => eventually(async () => (await world.store.firing()).length === length),
  });
}

test('shares of a spend limit fire as they are reached, once in a period, through voids and restarts', async () => {
  const hook = await receiver();
  const world = await watched({
    customers: { acme: { plan: 'p', spendLimit: 100 }, unlimited: { plan: 'p' } },
    alerts: { near: spend({ percentOfLimit: 80 }), over: spend({ percentOfLimit: 100 }) },
  });
  await world.store.setWebhook('ops', { url: hook.url, feeds: ['alerts'] });
  await world.use(NOW, 1000, 'unlimited');
  await world.use(NOW, 79.99);
  expect(await world.store.checkAlerts()).toEqual([]);
  await world.use(NOW, 0.01, 'acme', { event_id: 'last' });
  await world.firingAre(1);
  await world.store.deliver();
  expect(hook.requests).toMatchObject([
    {
      type: 'alert.firing',
      data: {
        summary: 'acme has spent 80.00 USD in this period, which reaches 80% of its limit of 100.00.',
        details: { customer: 'acme', spent: '80.00', limit: '100.00', remaining: '20.00', allowed: true },
      },
    },
  ]);

  await world.store.voidEvents('api', { eventIds: ['last'], reason: 'a mistake' });
  await world.store.checkAlerts();
  await world.restart();
  await world.store.checkAlerts();
  await world.use(NOW, 30);
  await world.firingAre(2);
  expect(await world.events()).toEqual(['firing near', 'firing over']);

  await world.store.changeCustomer('acme', { spendLimit: 120 });
  await world.firingAre(3);
  world.turnTo('2026-04-02');
  await world.use('2026-04-02', 100);
  await world.firingAre(4);
  expect((await world.store.checkAlerts()).filter(({ alert }) => alert !== '_billing_late')).toMatchObject([
    { key: '2026-04-01T00:00:00.000Z acme 120.00' },
  ]);
});

test('credit that runs out fires once, and again after more was bought', async () => {
  const world = await watched({
    customers: { acme: { plan: 'p', grants: { first: { amount: 50 } } }, postpaid: { plan: 'p' } },
    alerts: { low: spend({ creditLeft: 10 }) },
  });
  await world.use(NOW, 5, 'postpaid');
  await world.use(NOW, 40);
  await world.firingAre(1);
  await world.use(NOW, 15);
  await world.store.setGrant('acme', 'second', { amount: 50 });
  await world.store.checkAlerts();
  await world.use(NOW, 45);
  await world.firingAre(2);
  expect((await world.history()).map(({ summary }) => summary)).toEqual([
    'acme has 10.00 USD of credit left, and the threshold is 10.',
    'acme has 0.00 USD of credit left, and the threshold is 10.',
  ]);
  world.turnTo('2026-04-01');
  expect(await world.store.checkAlerts()).not.toContainEqual(expect.objectContaining({ alert: 'low' }));
});

test('a threshold sees new customers and the subjects under the default, however many, and keeps to its plan', async () => {
  lower({ 'alert-watch FINDINGS_MAX': 2, 'alert-watch EVENTS_PER_ENTRY': 2 });
  const world = await watched({
    billing: { default: { plan: 'p' } },
    alerts: { big: spend({ threshold: 10, plan: 'p' }), one: spend({ threshold: 1, customer: 'other' }) },
  });
  await world.store.apply({ customers: { listed: { plan: 'p' }, other: { plan: 'q' } } });
  for (const subject of ['a', 'b', 'c', 'listed', 'other']) await world.use(NOW, 10, subject);
  await world.firingAre(5);
  await world.restart();
  const firing = await world.store.checkAlerts();
  expect(firing.map(({ alert, key }) => `${alert} ${key.split(' ')[1]}`)).toEqual([
    ...['a', 'b', 'c', 'listed'].map((subject) => `big ${subject}`),
    'one other',
  ]);

  await world.store.setAlert('big', spend({ threshold: 20, plan: 'p' }));
  await world.store.deleteAlert('one');
  expect(await world.store.checkAlerts()).toEqual([]);
  await world.use(NOW, 10, 'a');
  await world.firingAre(1);
});

/** Runs `act` before each query that reads a tally from the disk. */
function beforeLoads({ store }, act) {
  const { queries } = store.context();
  const stream = queries.stream.bind(queries);
  queries.stream = async (actor, sql, options) => {
    if (actor.tenant.startsWith('tallies')) await act();
    return stream(actor, sql, options);
  };
}

test('an alert fires though the first reading of the balance failed, and no event follows', async () => {
  const world = await watched({ alerts: { over: spend({ percentOfLimit: 100 }) } });
  let isDown = true;
  beforeLoads(world, () => {
    if (isDown) throw new Error('The engine is down');
  });
  await world.use(NOW, 10);
  await world.store.setCustomer('acme', { plan: 'p', spendLimit: 10, start: '2026-03-01' });
  await eventually(() => world.logger.lines.some(({ message }) => message.includes('could not be read')));
  await world.store.context().balances.catchUp();
  isDown = false;
  // The clock must keep running: a load that is still failing now puts off the retry.
  await eventually(async () => {
    world.host.timeMs += 500;
    return (await world.store.firing()).length === 1;
  });
});

test('an alert fires for late usage that came while the balance was being read', async () => {
  const world = await watched({
    customers: {
      acme: { plan: 'p', start: '2026-02-01', grants: { g: { amount: 50, from: '2026-02-01' } } },
    },
    alerts: { low: spend({ creditLeft: 10 }) },
  });
  let isSent = false;
  beforeLoads(world, async () => {
    if (isSent) return;
    isSent = true;
    await world.use('2026-02-20', 45);
    await world.store.context().balances.catchUp();
  });
  await world.store.changeCustomer('acme', { prepaid: true });
  await world.firingAre(1);
});

test("a new alert fires for the others though one customer's meter fails", async () => {
  lower({ 'bad-rows BAD_INPUTS_MAX': 1 });
  const world = await watched({
    meters: { risky: { ...UNITS, value: 'factorial(toUInt8OrZero(blob1))', filter: "index1 = 'bolt'" } },
    plans: {
      p: perUnit(1),
      q: { currency: 'USD', charges: [{ name: 'x', meter: 'risky', model: 'perUnit', price: 1 }] },
    },
    customers: { acme: { plan: 'p' }, bolt: { plan: 'q' } },
  });
  for (const blob1 of ['97', '98', '99']) await world.use(NOW, 1, 'bolt', { blob1 });
  await world.use(NOW, 10);
  await world.store.balance('acme');
  await world.store.setAlert('big', spend({ threshold: 10 }));
  expect((await world.store.checkAlerts()).map(({ alert }) => alert)).toEqual(['_check_failed', 'big']);
});

test('a spend alert needs exactly one threshold', async () => {
  const { store } = await meteredAt(NOW);
  for (const rule of [{}, { threshold: 1, creditLeft: 1 }])
    expect((await failureOf(store.setAlert('a', spend(rule)))).message).toContain(
      'needs exactly one of threshold, percentOfLimit, creditLeft.',
    );
  expect((await failureOf(store.setAlert('a', spend({ percentOfLimit: '80%' })))).message).toContain(
    'expected a percentage',
  );
});
