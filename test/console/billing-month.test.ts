/** One store goes through a month's end on a turned clock, with its daily job running by itself. */
import { expect, test } from 'vitest';
import { receiver } from '../features/billing/support.js';
import { eventually } from '../support/processes.js';
import { startStripeStandIn } from '../support/stripe-stand-in.js';
import { lower } from '../support/thresholds.js';
import { expectTexts, figureOf, load, serveBilling } from './billing-support.js';
import { expectPlotted, expectRows, POLL, press, rowsOf, sharedConsole, shows } from './support.js';

const consoles = sharedConsole();
const START = '2026-03-01';
const MARCH = '2026-03-01 to 2026-03-31';
const APRIL = '2026-04-01 to 2026-04-30';
const CONFIGURATION = {
  meters: {
    calls: { namespace: 'api', aggregation: 'sum', value: 'double1 + 0 * factorial(toUInt8OrZero(blob1))' },
  },
  plans: {
    pro: {
      currency: 'USD',
      charges: [
        {
          name: 'Calls',
          meter: 'calls',
          model: 'graduated',
          freeUnits: 1000,
          tiers: [{ upTo: 50_000, price: 0.002 }, { price: 0.001 }],
        },
      ],
    },
  },
  customers: {
    c1: { plan: 'pro', name: 'Harbor Books', start: START, externalId: 'cus_1' },
    c2: { plan: 'pro', name: 'Summit Bikes', start: START, externalId: 'cus_2' },
  },
};

test.runIf(consoles.isThere)(
  "the pages follow a failed night, a month's end and its deliveries",
  async () => {
    // With this, one row that the meter throws on makes it fail, as a thousand would.
    lower({ 'bad-rows BAD_INPUTS_MAX': 0 });
    const stripe = await startStripeStandIn();
    const hook = Object.assign(await receiver(), { status: 500 });
    const options = { stripe: stripe.account, settings: { billingIntervalMs: 20 } };
    const { store, visit, turnTo, use } = await serveBilling(
      consoles,
      '2026-03-30T14:00Z',
      CONFIGURATION,
      options,
    );
    await store.setWebhook('finance', { url: hook.url, feeds: ['statements'] });
    const ran = (runs) => eventually(async () => (await store.billing()).runs.length === runs);
    await ran(1);
    const page = await visit('billing?tab=runs');
    const margin = figureOf(page, 'Billing margin');
    const outcomes = async () =>
      (await rowsOf(page, 'Runs')).map(([started, outcome, by]) => [started, outcome, by]);

    // A new store's first run, at 14:00, is not late.
    await expectTexts(margin, ['–', 'no run has had a deadline yet']);
    expect(await outcomes()).toEqual([['2026-03-30 14:00', 'done', 'the schedule']]);

    await use(['c1', '2026-03-20', 61_000], ['c2', '2026-03-21', 6000]);
    turnTo('2026-03-31T01:00Z');
    await ran(2);
    await load(page, 'tab=runs');
    await expectTexts(margin, ['5 h', 'before its deadline']);
    await load(page, 'tab=attention');
    await shows(page, 'Nothing needs attention');

    // The night that should close March fails on one row, and so does its retry, past the deadline.
    await use(['c2', '2026-03-31T00:30Z', 500, { blob1: '99' }]);
    turnTo('2026-04-01T01:00Z');
    await ran(3);
    turnTo('2026-04-01T09:00Z');
    await ran(4);
    await load(page, 'tab=runs');
    await expectTexts(margin, ['Failing', 'and 3 h overdue']);
    const { message } = (await store.billing()).runs[0].failures[0];
    expect((await outcomes())[0]).toEqual(['2026-04-01 09:00', `failed calls: ${message}`, 'a retry']);
    await load(page, 'tab=attention');
    await expectTexts(page.locator('.attention .badge'), ['failure', 'overdue']);
    await shows(page, 'No statement of the plan pro can close.');
    await load(page, 'tab=drafts');
    await expectRows(page, 'Drafts', [
      ['Harbor Books c1', '110.00 USD', MARCH, 'pro'],
      ['Harbor Books c1', '0.00 USD', APRIL, 'pro'],
    ]);
    const problem = await page.getByRole('alert').innerText();
    for (const part of [
      'The meter calls fails, so there is no draft for Summit Bikes (c2)',
      message,
      'or void them',
    ])
      expect(problem).toContain(part);

    // An admin voids the row, and runs the job by hand.
    await load(page, 'customer=c2');
    await shows(page, 'so there is no draft or balance for Summit Bikes');
    await press(page, 'Void usage');
    await page.getByLabel('From', { exact: true }).fill('2026-03-31T00:00');
    await page.getByLabel('Reason').fill('A bad row');
    await press(page, 'Preview');
    await press(page, 'Void 1 event');
    await page
      .getByRole('region', { name: `Draft: ${MARCH}` })
      .getByText('10.00 USD')
      .waitFor();
    await load(page, 'tab=runs');
    // The balance was refused too, unless the page had given it up by then.
    page.refusals = page.refusals.filter((status) => status !== '409');
    await press(page, 'Run the job');
    await press(page, 'Run it');
    await expectTexts(margin, ['3 h late', 'at the last daily run']);
    expect((await outcomes())[0]).toEqual(['2026-04-01 09:00', '3 h late', 'hand']);
    await expectPlotted(page, 'The end of each run', {
      x: ['03-31', '04-01'].map((day) => `2026-${day}T00:00:00.000Z`),
      series: { Ended: [1, 9], Deadline: [6, 6] },
    });

    // Stripe takes the statements, and the webhook refuses them until it is mended.
    await store.deliver();
    await load(page, 'tab=statements');
    const statementsWith = (delivery) => [
      ['2', 'Summit Bikes c2', '10.00 USD', MARCH, 'pro', delivery],
      ['1', 'Harbor Books c1', '110.00 USD', MARCH, 'pro', delivery],
    ];
    await expectRows(page, 'Statements', statementsWith('Stripe: openfinance: refused'));
    expect(stripe.finalized.map(({ total }) => total).sort()).toEqual([1000, 11_000]);
    await load(page, 'tab=attention');
    await expectTexts(page.locator('.attention .customer'), [
      expect.stringMatching(/^Harbor/),
      expect.stringMatching(/^Summit/),
    ]);
    await shows(page, /webhook:finance has refused statement 1 .* The answer was 500/);
    await page.getByRole('searchbox').fill('bikes');
    await expectTexts(page.locator('.attention .customer'), [expect.stringMatching(/^Summit/)]);
    await page.reload();
    await expectTexts(page.locator('.attention .customer'), [expect.stringMatching(/^Summit/)]);
    hook.status = 200;
    await press(page, 'Send now');
    await shows(page, 'Nothing needs attention');
    expect(
      hook.requests
        .filter(({ status }) => status === 200)
        .map(({ data }) => data.total)
        .sort(),
    ).toEqual(['10.00', '110.00']);
    await load(page, 'tab=statements');
    await expectRows(page, 'Statements', statementsWith('Stripe: open'));

    // A statement, and the adjustment for 2,000 late calls, can be checked by hand.
    await page.getByRole('link', { name: '1', exact: true }).click();
    const tiers = (last) => `1,000 free 50,000 × 0.002 (tier up to 50,000) ${last} × 0.001 (last tier)`;
    await expectRows(page, `Lines of ${MARCH}`, [[`Calls ${tiers('10,000')} Events`, '61,000', '110.00']]);
    await use(['c1', '2026-03-25', 2000]);
    await page.getByRole('link', { name: 'Harbor Books' }).click();
    await expect
      .poll(async () => (await rowsOf(page, `Lines of ${APRIL}`))[1], POLL)
      .toEqual([
        `Calls, adjusted for ${MARCH} (statement 1) 2,000 more than the 61,000 counted before ${tiers('12,000')} Less 110.00 that was billed before Statement 1 Events`,
        '63,000',
        '2.00',
      ]);

    // Once April has closed, the adjustment counts toward March.
    await use(['c2', '2026-04-01T05:00Z', 11_000]);
    turnTo('2026-05-01T01:00Z');
    await eventually(
      async () =>
        (await store.billing()).runs[0].statements === 2 && (await store.billing()).statements === 4,
    );
    await load(page, 'tab=revenue&span=all');
    await expectPlotted(page, 'Revenue by month', {
      x: ['2026-03-01T00:00:00.000Z', '2026-04-01T00:00:00.000Z'],
      series: { Revenue: [122, 20] },
    });
    await expectRows(page, 'Plans', [['pro', '142.00']]);
    await press(page, '2026-03');
    await expectRows(page, 'Charges', [['pro', 'Calls', '122.00']]);
  },
);
