import { afterAll, expect, test } from 'vitest';
import { scaled, seedFor } from '../support/random.js';
import { Machine, sharedChdb } from './machine.js';
import { Scenario } from './scenario.js';

const chdb = sharedChdb();
const firstSeed = seedFor('simulation');
const SEEDS_PER_TEST = 20;
const total = { seeds: 0, crashes: 0 };

async function play(seed) {
  const machine = new Machine(seed, chdb);
  const rows = await new Scenario(machine).play().catch((error) => {
    error.message = `TEST_SEED=${seed}: ${error.message}`;
    throw error;
  });
  return { rows, crashes: machine.crashes, endedAt: machine.scheduler.now };
}

afterAll(() => console.log(`simulation: ${total.seeds} seeds, ${total.crashes} crash points`));

test.each(Array.from({ length: scaled(15) }, (_, batch) => firstSeed + batch * SEEDS_PER_TEST))(
  'from seed %i: every acknowledged row is there once, each request whole or absent, and nothing invented',
  async (first) => {
    let [rows, crashes] = [0, 0];
    for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
      const outcome = await play(seed);
      rows += outcome.rows.length;
      crashes += outcome.crashes;
    }
    expect(rows).toBeGreaterThan(5 * SEEDS_PER_TEST);
    expect(crashes).toBeGreaterThan(2 * SEEDS_PER_TEST);
    total.seeds += SEEDS_PER_TEST;
    total.crashes += crashes;
  },
);

test('a seed always gives the same run', async () => {
  for (const seed of [firstSeed, firstSeed + 1, firstSeed + 2])
    expect(await play(seed)).toEqual(await play(seed));
});
