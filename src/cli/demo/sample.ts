/** The README's sample: last month's calls to a made-up API, and a file that bills them. */

import { DAY_MS, dateOf, dayOf, timeText } from '../../base/model/time.js';

const CALLS_BY_CUSTOMER = { acme: 3000, globex: 800, initech: 200 };
const PATHS = ['/v1/search', '/v1/search', '/v1/documents', '/v1/export'];
/** Every month has these days, so the bills are the same whenever the sample is made. */
const DAYS_WITH_CALLS = 28;

export function startOfLastMonthMs(nowMs: number): number {
  const now = new Date(nowMs);
  return Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - 1);
}

/** In order of time. Nothing in them is random. */
export function sampleEvents(monthStartMs: number): object[] {
  const month = dateOf(dayOf(monthStartMs)).slice(0, 'YYYY-MM'.length);
  return Object.entries(CALLS_BY_CUSTOMER)
    .flatMap(([customer, calls]) =>
      Array.from({ length: calls }, (_, call) => ({
        event_id: `${customer}-${month}-${call + 1}`,
        timestamp: timeText(monthStartMs + Math.floor((call * DAYS_WITH_CALLS * DAY_MS) / calls)),
        customer,
        path: PATHS[call % PATHS.length],
        response:
          call % 50 === 49 ? { status: 500, bytes: 0 } : { status: 200, bytes: 250_000 * (1 + (call % 31)) },
      })),
    )
    .sort((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp));
}

export function sampleBillingFile(monthStartMs: number): string {
  const start = dateOf(dayOf(monthStartMs));
  return `# What to count. Calls that fail on our side are not billed.
meters:
  calls: {namespace: api, aggregation: count, filter: response.status < 500}
  transfer: {namespace: api, aggregation: sum, value: response.bytes}

# What it costs each month.
plans:
  starter:
    currency: USD
    charges:
      - {name: API calls, meter: calls, model: perUnit, price: 0.03, freeUnits: 500}
  pro:
    currency: USD
    charges:
      - {name: Base fee, model: flat, price: 49}
      - {name: API calls, meter: calls, model: graduated, tiers: [{upTo: 1000, price: 0.01}, {price: 0.005}]}
      - {name: Transfer, meter: transfer, model: perUnit, price: 0.09, per: 1000000000}

# Who pays, and since when. Acme has 20.00 of prepaid credit.
customers:
  acme: {plan: pro, start: ${start}, grants: {welcome: {amount: 20, from: ${start}}}}
  globex: {plan: starter, start: ${start}}
  initech: {plan: starter, start: ${start}}
`;
}
