import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { statementsCsv, statementsHtml } from '../../src/api/index.js';
import { formatStatements } from '../../src/cli/output/statement-formats.js';
import { meteredAt, perUnit } from '../features/billing/support.js';

const WHOLE = { json: (all) => `${JSON.stringify(all)}\n`, csv: statementsCsv, html: statementsHtml };

test('a list is printed as its pages come, and is the same file as one made at once', async () => {
  const customers = Object.fromEntries(['a', 'b', 'c'].map((name) => [name, { plan: 'p' }]));
  const { store } = await meteredAt('2026-01-20', { plans: { p: perUnit(1) }, customers });
  const [a, b, c] = await store.drafts();
  for (const [format, whole] of Object.entries(WHOLE)) {
    for (const pages of [[], [[a]], [[a, b], [c]]])
      expect(await text(formatStatements(pages, format))).toBe(whole(pages.flat()));

    const pages = [[a, b], [c]].values();
    await formatStatements(pages, format)[Symbol.asyncIterator]().next();
    expect([...pages]).toEqual([[c]]);
  }
});
