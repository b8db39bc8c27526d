/** Bounds that come from around a table must change no answer. Plain ClickHouse, which reads every row, is the judge. */
import { beforeAll, expect, test } from 'vitest';
import { generateRows, NAMES, NAMESPACES, withClockAt } from '../../support/generate.js';
import { SHAPES } from '../../support/generate-nested.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { comparable, referenceEngine } from '../../support/reference.js';
import { NOW, resultText, sharedStore } from '../../support/store.js';

const reference = referenceEngine();
const seed = seedFor('pushdown');
const shared = sharedStore(undefined, { ownPartBytesMin: 0, packBytesMax: 0 });
const namespaces = NAMESPACES.slice(0, 3);

beforeAll(async () => {
  const random = new Random(seed);
  await reference.reset(namespaces, NAMES);
  for (const name of namespaces) await shared.store.configure(name, { columns: NAMES });
  for (const count of [150, 20]) {
    const rows = generateRows(random, count, namespaces);
    await Promise.all([shared.store.write(rows), reference.insert(rows)]);
    if (count > 20) await shared.store.flush();
  }
});

test.each(Object.keys(SHAPES))('%s', { timeout: scaled(120_000) }, async (shape) => {
  const random = new Random(seed);
  const runs = scaled(42);
  let answered = 0;
  let pruned = 0;
  for (let run = 0; run < runs; run++) {
    const sql = SHAPES[shape](random, namespaces, run);
    // Where plain ClickHouse refuses a query, pruning may spare us the rows that fail.
    const expected = await reference.result(withClockAt(sql, NOW)).catch(() => undefined);
    if (expected === undefined) continue;
    const text = await resultText(shared.store, sql, { format: 'JSONCompact' }).catch((error) => {
      throw new Error(`${sql}\n${error.message}\n${error.cause?.message}`);
    });
    const { data, totals } = comparable(text);
    expect({ data, totals }, sql).toEqual({ data: expected.data, totals: expected.totals });
    answered++;
    const scans = (await shared.store.query(`EXPLAIN ${sql}`)).data;
    const isBounded = ({ table, namespace, time, index1 }) =>
      time !== 'any' || index1 !== 'any' || (table === '_all' && namespace !== 'any');
    if (scans.some(isBounded)) pruned++;
  }
  expect(answered).toBeGreaterThan(runs * 0.5);
  expect(pruned).toBeGreaterThan(runs * 0.1);
});
