/** Runs with `npm run test:ibis`. With Arrow, ibis takes a gigabyte, so `npm test` only replays its requests. */
import { expect, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { fillForBi, STAR, totalsSince } from './bi-data.js';
import { runScript } from './python-scripts.js';

const shared = sharedServer(fillForBi);

test('ibis lists, previews, groups, joins and samples, also with a token that may write', async () => {
  expect(await runScript(shared, 'ibis_check.py', { write: ['ev'] })).toEqual({
    tables: ['ev', 'orders'],
    columns: STAR,
    byCountry: totalsSince('2026-03-09T00:00:00Z'),
    arrow: [0, 1],
    joined: 30,
    bySql: [120],
    sampled: expect.toSatisfy((rows) => rows > 20 && rows < 100),
  });
});
