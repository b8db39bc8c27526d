/** Generated web traffic for a few made-up tenants, so that there is something to query at once. */
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { DAY_MS } from '../events/time.js';
import type { Logger, Tallyhouse } from '../index.js';

const MARKER_FILE = 'demo';
const HISTORY_MS = 14 * DAY_MS;
const TICK_MS = 1000;

const COLUMNS = {
  customer: 'index1',
  method: 'blob1',
  path: 'blob2',
  country: 'blob3',
  status: 'double1',
  duration_ms: 'double2',
  bytes: 'double3',
};

const TENANTS = [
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

function eventsBetween(fromMs: number, toMs: number): object[] {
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
      customer: `customer-${String(skewed(customers) + 1).padStart(3, '0')}`,
      method: Math.random() < 0.8 ? 'GET' : 'POST',
      path: paths[skewed(paths.length)],
      country: COUNTRIES[skewed(COUNTRIES.length)],
      status: Math.random() < 0.96 ? 200 : [404, 429, 500][skewed(3)],
      duration_ms: Math.round(50 - 400 * Math.log(1 - Math.random())) / 10,
      bytes: 300 + skewed(200_000),
    }));
  });
}

/** Fills in the history that is missing, then writes live traffic until the result is called. */
export async function startDemo(store: Tallyhouse, directory: string, logger: Logger): Promise<() => void> {
  const marker = join(directory, MARKER_FILE);
  if (!existsSync(marker) && (await store.stats()).namespaces > 0) {
    throw new TallyhouseError(
      'conflict',
      `${directory} holds real data. Give --demo a directory of its own.`,
    );
  }
  await writeFile(marker, 'This store holds generated traffic.\n');
  for (const { name } of TENANTS) await store.configure(name, { columns: COLUMNS });
  const sql = 'SELECT toUInt32(max(timestamp)) AS newest FROM storefront';
  const newestMs = ((await store.query<{ newest: number }>(sql)).data[0]?.newest ?? 0) * 1000;

  let writtenUntil = Math.max(newestMs, Date.now() - HISTORY_MS);
  const catchUp = (): Promise<unknown> => {
    const from = Math.max(writtenUntil, Date.now() - HISTORY_MS);
    writtenUntil = Math.max(from, Date.now());
    return store.write(eventsBetween(from, writtenUntil));
  };
  await catchUp();
  await store.flush();
  const timer = setInterval(() => {
    catchUp().catch((error: unknown) => logger.warn({ err: error }, 'The demo could not write'));
  }, TICK_MS);
  return () => clearInterval(timer);
}

export const DEMO_QUERY =
  'SELECT namespace, count() AS requests, uniq(customer) AS customers, round(avg(duration_ms)) AS mean_ms ' +
  'FROM _all WHERE timestamp > now() - INTERVAL 1 DAY AND namespace IN ' +
  `(${TENANTS.map(({ name }) => `'${name}'`).join(', ')}) GROUP BY namespace ORDER BY requests DESC FORMAT JSONEachRow`;
