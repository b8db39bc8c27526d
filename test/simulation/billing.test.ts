import { expect, test } from 'vitest';
import { scaled, seedFor } from '../support/random.js';
import { HAPPENINGS } from './billing-scenario.js';
import { sharedChdb } from './machine.js';
import { playBillingSeed } from './play.js';

const chdb = sharedChdb();
const firstSeed = seedFor('billing');
const SEEDS_PER_TEST = 5;

test.each(Array.from({ length: scaled(1) }, (_, n) => firstSeed + n * SEEDS_PER_TEST))(
  'from seed %i: with resends, late rows, retention, crashes and disasters, every period is billed once and to the cent',
  async (first) => {
    const tallies = [];
    for (let seed = first; seed < first + SEEDS_PER_TEST; seed++)
      tallies.push(await playBillingSeed(seed, chdb));
    for (const what of HAPPENINGS)
      expect([what, tallies.some((tally) => tally[what] > 0)]).toEqual([what, true]);
  },
);
