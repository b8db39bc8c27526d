import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { storagePolicyOf } from '../../src/storage/state/records.js';
import { serve, TOKEN } from '../support/processes.js';
import { openStore, tempDirectory } from '../support/store.js';

const POLICIES = { defaultRetention: '90d', diskBudget: '10GiB' };

/** Starts and stops a server, and gives the policies that it leaves in the store. */
async function policiesAfter(directory, flags, variables = {}) {
  const server = await serve(directory, flags, { TALLYHOUSE_ADMIN_TOKEN: TOKEN, ...variables });
  await server.stop('SIGTERM');
  const store = await openStore(directory);
  const { defaultRetention, diskBudget } = storagePolicyOf(store.replica.applied);
  await store.close();
  return { defaultRetention, diskBudget };
}

test('the default retention and the disk budget stay until a flag, a variable or the file says none', async () => {
  const directory = tempDirectory();
  const flags = ['--default-retention', '90d', '--disk-budget', '10GiB'];
  expect(await policiesAfter(directory, flags)).toEqual(POLICIES);
  expect(await policiesAfter(directory, [], { TALLYHOUSE_DISK_BUDGET: '' })).toEqual(POLICIES);
  expect(await policiesAfter(directory, ['--disk-budget', 'none'])).toEqual({ defaultRetention: '90d' });

  await (await openStore(directory, POLICIES)).close();
  const config = join(tempDirectory(), 'tallyhouse.yaml');
  writeFileSync(config, 'disk-budget: none');
  expect(
    await policiesAfter(directory, ['--config', config], { TALLYHOUSE_DEFAULT_RETENTION: 'none' }),
  ).toEqual({});
});

test('a start without the Stripe key says that statements wait', async () => {
  const directory = tempDirectory();
  const stripe = { key: 'sk_test_unused', url: 'http://127.0.0.1:9' };
  await (await openStore(directory, { stripe })).close();
  const server = await serve(directory, [], { TALLYHOUSE_ADMIN_TOKEN: TOKEN, TALLYHOUSE_STRIPE_KEY: '' });
  await server.stop('SIGTERM');
  expect(server.stderr).toContain('TALLYHOUSE_STRIPE_KEY is not set');
});
