/** The demo's meters, plans and made-up customers, with some months of statements and a few things to look into. */

import type { Configuration, CustomerDefinition, PlanDefinition, Tallyhouse } from '../../api/index.js';
import { DAY_MS, dateOf, dayOf } from '../../base/model/time.js';
import { customerName, generateEvents } from './traffic.js';

const PLACES = ['Harbor', 'Summit', 'Meadow', 'Canyon', 'Lakeside', 'Orchard'];
const TRADES = ['Books', 'Bikes', 'Coffee', 'Travel'];
const ZONES = ['UTC', 'America/New_York', 'Europe/Berlin', 'Asia/Tokyo'];
/** So many days before a date is the same day of the month. */
const FOUR_YEARS_DAYS = 1461;
const EARLIER_MONTHS = 5;
/** Of the months before the demo's history, one day in so many has traffic. */
const EARLIER_STEP_DAYS = 15;
/** None has just before it, where a chart of the last 30 days would show a lone spike. */
const QUIET_DAYS = 17;

const perMegabyte = (price: number): PlanDefinition['charges'][number] => ({
  name: 'Bandwidth',
  meter: 'bandwidth',
  model: 'perUnit',
  price,
  per: 1_000_000,
});

const starter = (currency: string): PlanDefinition => ({
  currency,
  charges: [
    { name: 'Base fee', model: 'flat', price: 19 },
    { name: 'API calls', meter: 'api_calls', model: 'perUnit', price: 0.02, freeUnits: 100 },
    perMegabyte(0.09),
  ],
});

const PLANS: Configuration['plans'] = {
  starter: starter('USD'),
  starter_eur: starter('EUR'),
  scale: {
    currency: 'USD',
    charges: [
      { name: 'Base fee', model: 'flat', price: 99 },
      {
        name: 'API calls',
        meter: 'api_calls',
        model: 'graduated',
        tiers: [{ upTo: 1000, price: 0.015 }, { price: 0.008 }],
      },
      perMegabyte(0.05),
    ],
  },
  pay_as_you_go: {
    currency: 'USD',
    charges: [{ name: 'API calls', meter: 'api_calls', model: 'perUnit', price: 0.03 }, perMegabyte(0.12)],
  },
  // It has no price for /original, so its statements are held.
  images: {
    currency: 'USD',
    charges: [
      {
        name: 'Bandwidth',
        meter: 'bandwidth',
        prices: [{ when: { path: ['/thumbnail', '/resize'] }, model: 'perUnit', price: 0.2, per: 1_000_000 }],
      },
    ],
  },
};

/** The customers' periods end on each of six recent days, so that the demo has fresh statements whatever the date. */
function makeCustomer(position: number, nowMs: number): CustomerDefinition {
  const timeZone = ZONES[position % ZONES.length] as string;
  const endDay = dayOf(nowMs) - 2 - (position % 6);
  const start = new Date(endDay * DAY_MS);
  // The later ones came later, so revenue grows.
  start.setUTCMonth(start.getUTCMonth() - EARLIER_MONTHS + Math.floor(position / PLACES.length));
  return {
    name: `${PLACES[position % PLACES.length]} ${TRADES[Math.floor(position / PLACES.length)]}`,
    plan: position < 4 ? 'scale' : timeZone === 'Europe/Berlin' ? 'starter_eur' : 'starter',
    timeZone,
    anchor: dateOf(endDay - FOUR_YEARS_DAYS),
    start: dateOf(dayOf(start.getTime())),
  };
}

export function demoBilling(nowMs: number): Configuration {
  const customers = Array.from({ length: PLACES.length * TRADES.length }, (_, position) => [
    customerName(position),
    makeCustomer(position, nowMs),
  ]);
  return {
    meters: {
      api_calls: { namespace: 'payments_api', aggregation: 'count', filter: 'status < 500' },
      bandwidth: { namespace: 'image_cdn', aggregation: 'sum', value: 'bytes', groupBy: ['path'] },
    },
    plans: PLANS,
    customers: Object.fromEntries(customers),
    billing: { default: { plan: 'pay_as_you_go' } },
  };
}

/** Call it at the start of the history. It closes the periods that had ended by then. */
export async function billEarlierMonths(store: Tallyhouse, nowMs: number): Promise<void> {
  const customers = await store.customers();
  const starts = new Map(customers.map(({ subject, start }) => [subject, Date.parse(start ?? '')]));
  const firstMs = Math.min(...starts.values());
  const events = [];
  for (let timeMs = firstMs; timeMs < nowMs - QUIET_DAYS * DAY_MS; timeMs += EARLIER_STEP_DAYS * DAY_MS)
    events.push(...generateEvents(timeMs, timeMs + DAY_MS));
  await store
    .asServerAdmin()
    .write(
      events.filter(
        ({ namespace, customer, timestamp }) =>
          namespace === 'payments_api' && timestamp >= (starts.get(customer) ?? nowMs),
      ),
    );
  await store.setGrant(customerName(1), 'welcome', { amount: 1000, from: dateOf(dayOf(firstMs)) });
  await store.closePeriods();
  await store.changeCustomer(customerName(0), { discountPercent: 10, spendLimit: 500 });
  await store.changeCustomer(customerName(4), { plan: 'scale' });
  await store.changeCustomer(customerName(5), { plan: 'images' });
  await store.changeCustomer(customerName(23), { end: dateOf(dayOf(nowMs) + 10) });
}

/** Call it at the end of the history. It gives a draft an adjustment. */
export async function sendLateEvents(store: Tallyhouse, nowMs: number): Promise<void> {
  const late = generateEvents(nowMs - 11 * DAY_MS, nowMs - 10.5 * DAY_MS);
  await store
    .asServerAdmin()
    .write(
      late.filter(({ namespace, customer }) => namespace === 'payments_api' && customer === customerName(0)),
    );
}
