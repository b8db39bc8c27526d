import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { canRunS3, keysIn, newPrefix, sharedServers, until } from '../api/cluster/support.js';
import { countOf, openStore, partFiles, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

describe.skipIf(!canRunS3('thresholds of a bucket'))('a bucket', () => {
  sharedServers();

  test('takes, gives back and deletes more parts than one step handles', async () => {
    // Crosses 'bucket-parts TRANSFERS_AT_ONCE', and the number of footers that are checked at once.
    lower({
      'object-collector REMOVALS_PER_STEP': 7,
      's3-objects REMOVALS_AT_ONCE': 3,
      'recent-parts FETCHES_PER_STEP': 7,
    });
    const directory = tempDirectory();
    const parts = newPrefix();
    const settings = { ownPartBytesMin: 0, cacheBytesMax: 0 };
    const first = await openStore(directory, { parts, settings });
    const rows = Array.from({ length: 20 }, (_, n) => ({ namespace: `n${n}` }));
    for (let round = 0; round < 2; round++) {
      await first.write(rows);
      await first.flush();
    }
    expect(await countOf(first)).toBe(40);
    await first.close();

    rmSync(join(directory, 'parts'), { recursive: true });
    const store = await openStore(directory, {
      settings: { ...settings, localDays: 1, objectGraceMs: 0, queryMsMax: 500 },
    });
    await until(() => partFiles(directory).length === 40);
    await store.compact();
    await until(async () => (await keysIn(parts)).length === 20);
    expect(await store.verify()).toMatchObject({ rows: 40, problems: [] });
  });
});
