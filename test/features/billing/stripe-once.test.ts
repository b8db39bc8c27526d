/** A statement is charged once, whatever changes between two attempts. */
import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { restore } from '../../../src/index.js';
import { eventually } from '../../support/processes.js';
import { openStore, recordingLogger, tempDirectory } from '../../support/store.js';
import { ACME, connected, statusesOf, totalsOf } from './stripe-support.js';

/** Two lists, the invoice, its item, a list, a check and the finalizing. */
const STEPS = 7;

test('a waiting statement is charged once if the server stops, and its customer then gets another id', async () => {
  const { stripe, world, bill } = await connected({ customers: { acme: { plan: 'p' }, zed: { plan: 'p' } } });
  await bill({ acme: 3, zed: 5 });
  await world.store.deliver();
  const serve = stripe.serve.bind(stripe);
  // The round cannot end, and so cannot record the invoice that it has made.
  stripe.serve = async (request, response) => request.url.includes('cus_slow') || serve(request, response);
  const customers = { acme: ACME, zed: { externalId: 'cus_slow' } };
  await world.store.apply({ customers });
  const round = world.store.deliver().catch(() => {});
  await eventually(() => stripe.finalized.length === 1);
  await world.restart({ stripe: undefined });
  await round;
  await world.store.changeCustomer('acme', { externalId: 'cus_other' });
  stripe.serve = serve;
  await world.restart();
  await world.store.deliver();
  expect([totalsOf(stripe), await statusesOf(world.store)]).toEqual([
    [300, 500],
    ['open', 'open'],
  ]);
});

test("an older copy of the store finds the invoice that went to the customer's new id", async () => {
  const customers = { acme: { ...ACME, collection: 'invoice' } };
  const { stripe, world, bill } = await connected({ customers });
  stripe.customers.cus_acme = { email: null };
  await bill({ acme: 3 });
  await world.store.changeCustomer('acme', { externalId: 'cus_new' });
  await world.store.close();
  const copy = tempDirectory();
  cpSync(world.directory, copy, { recursive: true });
  await world.restart();
  await world.store.deliver();
  stripe.customers.cus_acme = {};
  const older = await openStore(copy, {
    host: world.host,
    logger: recordingLogger(),
    stripe: stripe.account,
  });
  await older.deliver();
  expect(stripe.finalized).toMatchObject([{ customer: 'cus_new' }]);
  expect(await older.invoices()).toEqual(await world.store.invoices());
});

test('a store that takes over from a lost one does not charge its statements again', async () => {
  const { stripe, world, bill } = await connected({});
  await bill({ acme: 3 });
  await world.store.deliver();
  const { world: heir } = await connected({}, { stripe: stripe.account });
  heir.turnTo('2026-02-10');
  await heir.store.resumeBilling({ statements: await world.store.statements() });
  await heir.use('2026-02-05', 5);
  heir.turnTo('2026-03-10');
  await heir.store.closePeriods();
  await heir.store.deliver();
  expect([totalsOf(stripe), await statusesOf(heir.store)]).toEqual([
    [300, 500],
    ['backlog', 'open'],
  ]);
});

test.each([
  ['as they are now', true, 'skipped'],
  ['as they closed', false, 'backlog'],
])(
  'what was skipped after a backup is not charged after the restore, with the statements %s',
  async (_, isFresh, status) => {
    const { stripe, world, bill } = await connected({ customers: { acme: { plan: 'p' } } });
    const backup = tempDirectory();
    const directory = tempDirectory();
    await bill({ acme: 3 });
    await world.store.deliver();
    await world.store.backup(backup);
    await bill({ acme: 5 });
    await world.store.deliver();
    await world.store.skipInvoices({ status: 'waiting' });
    const all = await world.store.statements();
    await world.store.close();
    await restore(backup, directory);
    const store = await openStore(directory, {
      host: world.host,
      logger: recordingLogger(),
      stripe: stripe.account,
    });
    await store.resumeBilling({ statements: isFresh ? all : all.map(({ invoice: _, ...closed }) => closed) });
    await store.changeCustomer('acme', { externalId: 'cus_acme' });
    await store.deliver();
    expect([totalsOf(stripe), await statusesOf(store)]).toEqual([[], [status, status]]);
    await store.approveInvoices({ status, from: 2 });
    await store.deliver();
    expect(totalsOf(stripe)).toEqual([500]);
  },
);

test('a statement that closed with the collection "none" is not charged unasked', async () => {
  const { stripe, world, bill } = await connected({ customers: { acme: { ...ACME, collection: 'none' } } });
  await bill({ acme: 3 });
  await world.store.changeCustomer('acme', { collection: 'charge' });
  await world.store.deliver();
  expect([totalsOf(stripe), await statusesOf(world.store)]).toEqual([[], ['skipped']]);
  await world.store.approveInvoices({ status: 'skipped' });
  await world.store.deliver();
  expect(totalsOf(stripe)).toEqual([300]);
});

test.each([
  ['lose-answer', 'open'],
  ['lose-request', 'skipped'],
])('after %s in finalizing, the collection "none" leaves a statement %s', async (fault, status) => {
  const { stripe, world, bill } = await connected({});
  await bill({ acme: 3 });
  stripe.failAt(STEPS, fault);
  await world.store.deliver();
  await world.store.changeCustomer('acme', { collection: 'none' });
  expect(await world.store.deliver()).toMatchObject([{ refused: [] }]);
  expect(await statusesOf(world.store)).toEqual([status]);
});

test("a credit follows its invoice to the customer's new id", async () => {
  const { stripe, world, bill } = await connected({
    customers: { acme: { ...ACME, collection: 'invoice' } },
  });
  stripe.customers.cus_acme = { email: null };
  await bill({ acme: 100 });
  await world.use('2026-01-06', -70);
  await world.store.closePeriods({ corrections: true });
  await world.store.deliver();
  await world.store.changeCustomer('acme', { externalId: 'cus_new' });
  expect(await world.store.deliver()).toMatchObject([{ refused: [] }]);
  expect(stripe.finalized).toMatchObject([{ customer: 'cus_new', total: 10_000, amount_remaining: 3000 }]);
});
