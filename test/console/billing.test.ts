import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { describeCharge } from '../../console/src/pages/billing/price-wording.js';
import { at, perUnit, UNITS } from '../features/billing/support.js';
import { expectTexts, figureOf, load, serveBilling } from './billing-support.js';
import {
  expectPlotted,
  expectRefusals,
  expectRows,
  go,
  POLL,
  plotted,
  press,
  rowsOf,
  seriousFindings,
  sharedConsole,
  shows,
} from './support.js';

const consoles = sharedConsole();
const START = '2026-03-01';
const MARCH = '2026-03-01 to 2026-03-31';
const APRIL = '2026-04-01 to 2026-04-30';
const NOW = '2026-04-02T12:00Z';

/** On 2 April, with March still open. */
async function serveUsed(customers = {}) {
  const world = await serveBilling(consoles, '2026-03-05', {
    meters: { units: UNITS },
    plans: { usd: perUnit(1), half: perUnit(0.5), eur: perUnit(2, { currency: 'EUR' }) },
    customers: {
      'a/ü 1': { plan: 'usd', name: 'Harbor Books', start: START },
      tk: { plan: 'usd', name: 'Tokyo Trading', start: START, timeZone: 'Asia/Tokyo' },
      ...customers,
    },
  });
  world.turnTo(NOW);
  await world.use(
    ['a/ü 1', '2026-03-02', 9],
    ['tk', '2026-03-10', 100],
    ['tk', '2026-03-31T20:00Z', 7000],
    ['tk', '2026-04-02T03:00Z', 120],
  );
  return world;
}

const search = (page, text) => page.getByRole('searchbox', { name: 'Search by name or subject' }).fill(text);
const openTab = (page, name) => page.getByRole('radio', { name, exact: true }).check();
const totalOf = (page, title) => page.getByRole('region', { name: title }).locator('.total b');
const days = (month, length) =>
  Array.from({ length }, (_, day) => new Date(Date.UTC(2026, month - 1, day + 1)).toISOString());

describe.runIf(consoles.isThere)('billing in the console', () => {
  test('finds a customer by its name in every tab, with both of its drafts and the usage of its own period', async () => {
    const { store, visit } = await serveUsed();
    const page = await visit('billing');
    await page.clock.setFixedTime(at(NOW));
    await search(page, 'yo tRAD');
    await expectRows(page, 'Customers', [['Tokyo Trading tk', 'usd', APRIL, 'Asia/Tokyo']]);
    await openTab(page, 'Drafts');
    await expectRows(page, 'Drafts', [
      ['Tokyo Trading tk', '100.00 USD', MARCH, 'usd'],
      ['Tokyo Trading tk', '7,120.00 USD', APRIL, 'usd'],
    ]);
    await openTab(page, 'Usage');
    await page.getByLabel('Period').selectOption('This UTC month');
    await expectRows(page, 'Customers', [
      ['Tokyo Trading tk', '120', '7,120', `${APRIL}, Asia/Tokyo`, 'Chart'],
    ]);
    // A chart of two days has those two, and its axis has dates.
    await expectPlotted(page, 'units by day', { x: days(4, 2), series: { units: [0, 120] } });
    const ticks = await page
      .getByRole('img', { name: 'units by day' })
      .evaluate(({ plot }) => plot.axes[0]._splits);
    expect(ticks.map((tick) => new Date(1000 * tick).toISOString())).toEqual(days(4, 2));

    await page.getByRole('link', { name: 'Tokyo Trading' }).click();
    await expectTexts(page.locator('.total b'), ['100.00 USD', '7,120.00 USD']);
    await expectPlotted(page, 'units by day', {
      x: days(4, 30),
      series: { units: [7000, 120, ...Array(28).fill(null)] },
    });
    await expectTexts(figureOf(page, 'Spent').first(), ['7,120.00 USD']);
    await page.getByLabel('Period').selectOption(MARCH);
    await expectPlotted(page, 'units by day', {
      x: days(3, 31),
      series: { units: days(3, 31).map((_, day) => (day === 9 ? 100 : 0)) },
    });

    await store.runBilling();
    await load(page, 'tab=statements');
    await search(page, 'books');
    await expectRows(page, 'Statements', [
      ['1', 'Harbor Books a/ü 1', '9.00 USD', MARCH, 'usd', 'nothing waits'],
    ]);
    await load(page, 'tab=plans&plan=half');
    await expectRows(page, 'Charges', [['units', '0.5 each', 'units']]);
    await page.getByRole('link', { name: 'units' }).click();
    await expect.poll(() => rowsOf(page, 'Definition'), POLL).toContainEqual(['Measures', 'sum of double1']);
  });

  test('sorts all statements by total within each currency, and keeps the place over a reload and Back', async () => {
    const numbers = Array.from({ length: 130 }, (_, number) => number + 100);
    const planOf = (number) => (number % 10 === 0 ? 'eur' : 'usd');
    const { store, visit, use } = await serveUsed(
      Object.fromEntries(numbers.map((number) => [`n${number}`, { plan: planOf(number), start: START }])),
    );
    // The largest have the first numbers, which are not on the first page.
    await use(...numbers.map((number) => [`n${number}`, '2026-03-10', 500 - number]));
    await store.runBilling();
    const totalsIn = (plan, text) =>
      numbers.filter((number) => planOf(number) === plan).map((number) => text(500 - number));
    const expected = [
      ...totalsIn('eur', (units) => `${2 * units}.00 EUR`),
      ...totalsIn('usd', (units) => `${units}.00 USD`),
      '100.00 USD',
      '9.00 USD',
    ];
    const page = await visit('billing?tab=statements');
    const expectTotals = (totals) =>
      expect.poll(async () => (await rowsOf(page, 'Statements')).map((row) => row[2]), POLL).toEqual(totals);
    await press(page, 'Total');
    await expectTotals(expected.slice(0, 100));
    await press(page, 'Next');
    await expectTotals(expected.slice(100));
    await page.reload();
    await expectTotals(expected.slice(100));
    await page.getByRole('link', { name: '1', exact: true }).click();
    await shows(page, 'Statement 1');
    await page.goBack();
    await expectTotals(expected.slice(100));
    await shows(page, '101 to 132 of 132 statements');
    await page.getByLabel('Currency').selectOption('EUR');
    await expectTotals(expected.slice(0, 13));
  });

  test('changes a plan, grants credit, voids usage and reprices, each only after a preview of the amount', async () => {
    const { store, visit, use } = await serveUsed();
    await store.runBilling();
    const page = await visit('billing?customer=tk');
    const total = totalOf(page, `Draft: ${APRIL}`);
    const value = (label) => figureOf(page, label).first();
    const expectUnchanged = async (amount) => expect((await store.draft('tk')).total).toBe(amount);

    await press(page, 'Change the plan');
    await page.getByLabel('Plan', { exact: true }).selectOption('half');
    await page.getByLabel('From').fill('2026-04-02');
    await press(page, 'Preview');
    await expectTexts(value('Change before credit'), ['-60.00 USD']);
    expect(await seriousFindings(page)).toEqual([]);
    await expectUnchanged('7120.00');
    await press(page, 'Change to half');
    await expectTexts(total, ['7,060.00 USD']);
    await expectRows(page, 'Terms', [
      ['2026-04-02', 'half', 'as the plan changes', ''],
      ['2026-03-01', 'usd', 'as the plan changes', ''],
    ]);

    // A refused preview leads back to the form, and the next is of what the form then holds.
    await press(page, 'Grant credit');
    await page.getByLabel('Name', { exact: true }).fill('pay-1');
    await page.getByLabel('Amount').fill('ten');
    await press(page, 'Preview');
    await shows(page, 'Amount: expected a decimal');
    expectRefusals(page, ['400']);
    await page.keyboard.press('Escape');
    await page.getByLabel('Amount').fill('60');
    await press(page, 'Preview');
    await expectTexts(value('After this change'), ['7,000.00 USD']);
    await expectUnchanged('7060.00');
    await press(page, 'Grant 60');
    await expectTexts(total, ['7,000.00 USD']);
    await expectRows(page, 'Grants', [
      ['pay-1', '60.00 USD', '0.00', '0.00', '60.00', '', '2026-04-02 21:00', 'for ever'],
    ]);

    // An event that comes after the preview is not voided unseen.
    await press(page, 'Void usage');
    await page.getByLabel('From', { exact: true }).fill('2026-04-01T00:00');
    await page.getByLabel('Before').fill('2026-04-02T00:00');
    await page.getByLabel('Reason').fill('A load test');
    await press(page, 'Preview');
    await expectTexts(value('Change before credit'), ['-7,000.00 USD']);
    await use(['tk', '2026-04-01T02:00Z', 5]);
    await press(page, 'Void 1 event');
    await expectTexts(value('Change before credit'), ['-7,005.00 USD']);
    await expectUnchanged('7005.00');
    await press(page, 'Void 2 events');
    await expectTexts(total, ['0.00 USD']);

    await store.setPlan('usd', { ...perUnit(1.25), effectiveFrom: START });
    await press(page, 'Reprice statement 2');
    await expectTexts(value('Change before credit'), ['+25.00 USD']);
    await expectUnchanged('0.00');
    await press(page, 'Reprice by +25.00 USD');
    await expectTexts(total, ['25.00 USD']);
  });

  test('saves a draft as it is on the screen, under the name of its customer', async () => {
    const { visit, use } = await serveUsed();
    const page = await visit(`billing?customer=${encodeURIComponent('a/ü 1')}`);
    await expectTexts(totalOf(page, `Draft: ${MARCH}`), ['9.00 USD']);
    await use(['a/ü 1', '2026-03-03', 50]);
    for (const [button, ending, text] of [
      ['CSV', 'csv', ',9,9.00,USD,'],
      ['Printable page', 'html', '>9.00<'],
    ]) {
      const [saved] = await Promise.all([page.waitForEvent('download'), press(page, button)]);
      expect(saved.suggestedFilename()).toBe(`draft-a-ü-1-2026-03-01.${ending}`);
      expect(readFileSync(await saved.path(), 'utf8')).toContain(text);
    }
  });

  test("shows a customer's token its usage, balance and statements, and nothing of any other", async () => {
    const { store, visit } = await serveUsed();
    await store.runBilling();
    const { token } = await store.createToken({ billing: true, index: 'tk' });
    const page = await visit('billing', token);
    const bodies = [];
    page.on(
      'response',
      (response) => response.url().includes('/v1/') && bodies.push(response.text().catch(() => '')),
    );
    for (const options of ['', `customer=${encodeURIComponent('a/ü 1')}`, 'tab=revenue', 'tab=usage']) {
      await load(page, options);
      await expectTexts(figureOf(page, 'Spent').first(), ['7,120.00 USD']);
      await expectRows(page, 'Statements', [['2', '100.00 USD', MARCH, 'usd', '–']]);
      expect((await plotted(page, 'units by day')).series.units.slice(0, 2)).toEqual([7000, 120]);
      expect(await page.getByRole('main').innerText()).not.toMatch(
        /Harbor|Void|Reprice|Grant|Change the plan/,
      );
    }
    await page.getByRole('link', { name: '2', exact: true }).click();
    await expectRows(page, `Lines of ${MARCH}`, [['units 100 × 1', '100', '100.00']]);
    await go(page, 'billing?statement=1');
    await shows(page, 'There is no statement 1.');
    expectRefusals(page, ['404']);
    const everything = (await Promise.all(bodies)).join();
    expect([everything.includes('Tokyo Trading'), /Harbor|a\/ü/.test(everything)]).toEqual([true, false]);

    const ofProgram = await visit('', (await store.createToken({ billing: true })).token);
    await shows(ofProgram, 'This token is for programs that check balances');
  });

  test("shows the whole text of an alert on a phone, and finds it by its customer's name", async () => {
    const { store, visit } = await serveUsed();
    await store.setAlert('heavy-use-of-the-api', {
      kind: 'sql',
      sql: `SELECT index1 AS key, '${'word '.repeat(30)}' AS note FROM api`,
    });
    await store.checkAlerts();
    const page = await visit('billing?tab=alerts', undefined, { viewport: { width: 375, height: 800 } });
    await shows(page, /key = tk, note = (word ){29}/);
    const overflows = await page
      .locator('.table')
      .evaluateAll((tables) => tables.map((table) => table.scrollWidth - table.clientWidth));
    expect(overflows).toEqual([0, 0, 0]);

    await shows(page, 'key = a/ü 1');
    await page.getByLabel('Search open alerts').fill('yo tRAD');
    await expectRows(page, 'Open alerts', [[expect.stringContaining('key = tk')]]);

    for (let n = 0; n < 101; n++) await store.setCustomer(`c${n}`, { plan: 'usd', name: `Alike ${n}` });
    await page.getByLabel('Search open alerts').fill('alike');
    await shows(page, 'of 101 customers with such a name, the first 100 were searched');
  });
});

test.each([
  [{ model: 'flat', price: '1000' }, '1,000 a period'],
  [
    { model: 'perUnit', price: '15', per: '1000000', freeUnits: '5000', when: { size: ['s', 'm'] } },
    'size: s or m: 5,000 free, then 15 per 1,000,000',
  ],
  [{ model: 'package', price: '5', per: '100' }, '5 for each package of 100 that is begun'],
  [{ model: 'percentage', percent: '2' }, '2%'],
  [
    {
      model: 'graduated',
      tiers: [
        { upTo: '100', price: '1' },
        { price: '0.5', flatFee: '2' },
      ],
    },
    '1 each up to 100, then 0.5 each + 2',
  ],
  [
    { model: 'volume', tiers: [{ upTo: '5', price: '7' }, { price: '6' }] },
    "all units at one tier's price: 7 each up to 5, then 6 each",
  ],
  [
    { model: 'graduatedPercentage', tiers: [{ upTo: '1000', percent: '1' }, { percent: '2' }] },
    '1% up to 1,000, then 2%',
  ],
])('a price is put into words: %#', (price, words) => {
  expect(describeCharge({ name: 'c', prices: [price], minimumSpend: '20' })).toEqual([
    words,
    'at least 20 a period',
  ]);
});
