// How soon each page of the console is usable, on a large store.
import { encodeBinaryBatch } from '../../dist/index.js';
import { timePages } from '../support/console-pages.js';
import { manyCustomers } from '../support/many-customers.js';
import { builtDirectory, DAY, isQuick } from '../support/measure.js';
import { whole } from '../support/report.js';
import { serve } from '../support/server.js';

const NAMESPACES = isQuick ? 500 : 10_000;
const CUSTOMERS = isQuick ? 2000 : 100_000;
const HOURS = 7 * 24;

const nameOf = (number) => `team-${String(number).padStart(5, '0')}`;

/** Each namespace has a row on each of three days, and a token. The first also has 100 customers, every hour for a week. */
async function fill(directory) {
  const server = await serve(directory);
  const names = Array.from({ length: NAMESPACES }, (_, number) => nameOf(number));
  for (let age = 2; age >= 0; age--)
    await server.write(
      encodeBinaryBatch(names.map((namespace) => ({ namespace, timestamp: Date.now() - age * DAY }))),
    );
  const hourly = Array.from({ length: 100 * HOURS }, (_, at) => ({
    namespace: names[0],
    index1: `customer-${at % 100}`,
    timestamp: Date.now() - Math.floor(at / 100) * 3_600_000,
    double1: at % 997,
  }));
  await server.write(encodeBinaryBatch(hourly));
  for (let start = 0; start < NAMESPACES; start += 100)
    await Promise.all(
      names
        .slice(start, start + 100)
        .map((name) => server.send('POST', '/v1/tokens', JSON.stringify({ read: [name] }))),
    );
  const views = names
    .slice(0, NAMESPACES / 10)
    .map((name) => [`${name}-size`, { sql: `SELECT count() FROM "${name}"` }]);
  await server.send('POST', '/v1/apply', JSON.stringify({ views: Object.fromEntries(views) }));
  await server.send('POST', '/v1/admin/compact');
  await server.stop();
}

async function timeNamespacePages() {
  const server = await serve(await builtDirectory(`console-${NAMESPACES}`, fill));
  const title = `The console with ${whole(NAMESPACES)} namespaces and tokens, and ${whole(NAMESPACES / 10)} views`;
  await timePages(title, server, {
    Overview: '',
    'Query, 10,000 rows': `query?sql=${encodeURIComponent(`SELECT * FROM "${nameOf(0)}" LIMIT 10000`)}&view=table`,
    'Explorer, 100 customers for a week': 'query?mode=explore&measure=sum&of=double1&by=index1&span=7+DAY',
    Namespaces: 'namespaces',
    'One namespace': `namespaces/${nameOf(0)}`,
    'Its tokens': `namespaces/${nameOf(0)}?tab=tokens`,
    Views: 'views',
    Storage: 'storage',
    Latency: 'latency',
    'Slow queries': 'latency?tab=slow',
    'Flame graphs': 'profiles',
  });
  await server.stop();
}

async function timeBillingPages() {
  // The daily job would roll up the last day, and so change the store.
  const server = await serve(await manyCustomers(CUSTOMERS), { billingIntervalMs: 'Infinity' });
  await timePages(`The console with ${whole(CUSTOMERS)} customers`, server, {
    Customers: 'billing',
    'Customers, searched': 'billing?search=coffee+company+19',
    'One customer': 'billing?customer=customer-1234',
    'Needs attention': 'billing?tab=attention',
    Usage: 'billing?tab=usage',
    Drafts: 'billing?tab=drafts',
    Statements: 'billing?tab=statements',
    'Statements, by total': 'billing?tab=statements&sort=total',
    'Statements, searched': 'billing?tab=statements&search=coffee+company+19',
    'One statement': 'billing?statement=1234',
    Revenue: 'billing?tab=revenue',
    Plans: 'billing?tab=plans',
    Meters: 'billing?tab=meters',
    'Job runs': 'billing?tab=runs',
    Alerts: 'billing?tab=alerts',
  });
  await server.stop();
}

await timeNamespacePages();
await timeBillingPages();
