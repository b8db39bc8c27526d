import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { countOf, failureOf, openStore } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { fileWith, importFiles } from './support.js';

test("a sound file that needs more than the memory of a transfer's engine is not called damaged", async () => {
  const store = await openStore();
  const sql =
    "SELECT concat(repeat('x', 2000), toString(n)) AS note FROM (SELECT arrayJoin(range(5000)) AS n)";
  const path = fileWith(await buffer((await store.stream(sql, { format: 'Parquet' })).body));
  lower({ 'scratch ENGINE_MEMORY_BYTES_MAX': 1024 * 1024 });
  const failure = await failureOf(importFiles(store, [path], { namespace: 'web' }));
  expect(failure.message).toContain('needs too much memory');
  expect(await countOf(store)).toBe(0);
});
