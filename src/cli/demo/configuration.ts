import type { Configuration, CustomerDefinition } from '../../api/index.js';
import { dateOf, dayOf } from '../../base/model/time.js';
import { COLUMNS, customerName } from './traffic.js';

const CUSTOMERS = 24;
/** So many days before a date is the same day of the month. */
const FOUR_YEARS_DAYS = 1461;

/** The customers' periods end on each of the last six days, so that the demo has statements whatever the date. */
function customersAt(nowMs: number): Record<string, CustomerDefinition> {
  const entries = Array.from({ length: CUSTOMERS }, (_, at): [string, CustomerDefinition] => [
    customerName(at),
    { plan: at < 4 ? 'scale' : 'starter', anchor: dateOf(dayOf(nowMs) - 1 - (at % 6) - FOUR_YEARS_DAYS) },
  ]);
  return Object.fromEntries(entries);
}

export const demoConfiguration = (nowMs: number): Configuration => ({
  namespaces: {
    storefront: { columns: COLUMNS, retention: '90d' },
    payments_api: { columns: COLUMNS, retention: '7y', minRetention: '1y', weight: 2 },
    image_cdn: { columns: COLUMNS, retention: '30d' },
    docs_site: { columns: COLUMNS },
  },
  meters: {
    api_calls: { namespace: 'payments_api', aggregation: 'count', filter: 'status < 500' },
    bandwidth: { namespace: 'image_cdn', aggregation: 'sum', value: 'bytes' },
  },
  plans: {
    starter: {
      currency: 'USD',
      charges: [
        { name: 'Base fee', model: 'flat', price: 19 },
        { name: 'API calls', meter: 'api_calls', model: 'perUnit', price: 0.02, freeUnits: 100 },
        { name: 'Bandwidth', meter: 'bandwidth', model: 'perUnit', price: 0.09, per: 1_000_000 },
      ],
    },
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
        { name: 'Bandwidth', meter: 'bandwidth', model: 'perUnit', price: 0.05, per: 1_000_000 },
      ],
    },
  },
  customers: customersAt(nowMs),
  alerts: {
    'server-errors': {
      kind: 'sql',
      sql: 'SELECT path AS key, count() AS errors FROM payments_api WHERE status >= 500 AND timestamp > now() - INTERVAL 2 DAY GROUP BY key HAVING errors >= 5',
    },
  },
});
