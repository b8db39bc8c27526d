import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { enginesIn } from '../../support/processes.js';
import { countOf, OWN_ENGINES, openStore, tempDirectory } from '../../support/store.js';
import { canRunS3, newPrefix, sharedServers } from './support.js';

describe.runIf(canRunS3("the engine's requests to S3"))('the engine', () => {
  const servers = sharedServers();

  test("signs for the store's region, also when it starts with the store", async () => {
    vi.stubEnv('AWS_REGION', 'eu-west-1');
    const store = await openStore(undefined, {
      parts: newPrefix(),
      warm: true,
      settings: { cacheBytesMax: 0 },
    });
    await store.write('web', [{ blob1: 'a' }, { blob1: 'b' }]);
    await store.flush();
    const regions = new Set();
    servers.failWith(({ headers }) => {
      if (headers['user-agent'].includes('ClickHouse')) regions.add(headers.authorization.split('/')[2]);
    });
    // A plain count reads no part.
    expect(await countOf(store, "web WHERE blob1 = 'a'")).toBe(1);
    expect([...regions]).toEqual(['eu-west-1']);
  });
});

test.runIf(process.platform === 'linux')('an engine never asks the instance metadata service', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  await store.ready();
  const variables = readFileSync(`/proc/${enginesIn(directory)[0].pid}/environ`, 'utf8').split('\0');
  expect(variables.filter((variable) => variable.startsWith('AWS_'))).toEqual([
    'AWS_EC2_METADATA_DISABLED=true',
  ]);
});
