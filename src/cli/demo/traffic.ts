/** Generated web traffic for a few made-up tenants, and what their dashboards ask. */

import { DAY_MS } from '../../base/model/time.js';

export const COLUMNS = {
  customer: 'index1',
  method: 'blob1',
  path: 'blob2',
  country: 'blob3',
  status: 'double1',
  duration_ms: 'double2',
  bytes: 'double3',
};

export const TENANTS = [
  {
    name: 'storefront',
    perDay: 6000,
    customers: 400,
    paths: ['/', '/search', '/product', '/cart', '/checkout'],
  },
  {
    name: 'payments_api',
    perDay: 3000,
    customers: 60,
    paths: ['/v1/charges', '/v1/customers', '/v1/refunds'],
  },
  { name: 'image_cdn', perDay: 4000, customers: 120, paths: ['/thumbnail', '/resize', '/original'] },
  {
    name: 'docs_site',
    perDay: 500,
    customers: 30,
    paths: ['/guide', '/reference', '/pricing', '/changelog'],
  },
];

const COUNTRIES = ['US', 'DE', 'GB', 'IN', 'JP', 'BR', 'FR', 'AU'];

/** A position from 0 to `size`, where the first ones are the most likely. */
function skewed(size: number): number {
  return Math.floor(size * Math.random() ** 2.5);
}

export const customerName = (position: number): string => `customer-${String(position + 1).padStart(3, '0')}`;

interface DemoEvent {
  readonly namespace: string;
  readonly timestamp: number;
  readonly customer: string;
}

export function generateEvents(fromMs: number, toMs: number): DemoEvent[] {
  return TENANTS.flatMap(({ name, perDay, customers, paths }) => {
    const tries = Math.floor((2 * perDay * (toMs - fromMs)) / DAY_MS + Math.random());
    const times = Array.from({ length: tries }, () => Math.floor(fromMs + Math.random() * (toMs - fromMs)));
    // Busy in the afternoon, quiet at night.
    const kept = times.filter(
      (time) => Math.random() < 0.5 - 0.35 * Math.cos((2 * Math.PI * time) / DAY_MS - 0.8),
    );
    return kept.map((timestamp) => ({
      namespace: name,
      timestamp,
      customer: customerName(skewed(customers)),
      method: Math.random() < 0.8 ? 'GET' : 'POST',
      path: paths[skewed(paths.length)],
      country: COUNTRIES[skewed(COUNTRIES.length)],
      status: Math.random() < 0.96 ? 200 : [404, 429, 500][skewed(3)],
      duration_ms: Math.round(50 - 400 * Math.log(1 - Math.random())) / 10,
      bytes: 300 + skewed(200_000),
    }));
  });
}

const QUESTIONS = [
  'SELECT path, count() AS requests FROM {} WHERE timestamp > now() - INTERVAL 1 DAY GROUP BY path ORDER BY requests DESC',
  'SELECT toStartOfMinute(timestamp) AS minute, quantile(0.99)(duration_ms) FROM {} WHERE timestamp > now() - INTERVAL 1 HOUR GROUP BY minute',
  `SELECT toDate(timestamp) AS day, sum(bytes) FROM {} WHERE customer = '${customerName(0)}' AND timestamp > now() - INTERVAL 7 DAY GROUP BY day`,
];

export const randomQuery = (): string =>
  (QUESTIONS[skewed(QUESTIONS.length)] as string).replace(
    '{}',
    TENANTS[skewed(TENANTS.length)]?.name as string,
  );

export const DEMO_QUERY =
  'SELECT namespace, count() AS requests, uniq(customer) AS customers, round(avg(duration_ms)) AS mean_ms ' +
  'FROM _all WHERE timestamp > now() - INTERVAL 1 DAY AND namespace IN ' +
  `(${TENANTS.map(({ name }) => `'${name}'`).join(', ')}) GROUP BY namespace ORDER BY requests DESC FORMAT JSONEachRow`;
