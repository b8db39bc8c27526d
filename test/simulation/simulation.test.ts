import { expect, test } from 'vitest';
import { scaled, seedFor } from '../support/random.js';
import { lower } from '../support/thresholds.js';
import { sharedChdb } from './machine.js';
import {
  LOG_SEEDS,
  MARKS_SEEDS,
  playLogSeed,
  playMarksSeed,
  playSalvageSeed,
  playStoreSeed,
} from './play.js';

const chdb = sharedChdb();
const firstSeed = seedFor('simulation');
const SEEDS_PER_TEST = 50;

test.each(Array.from({ length: scaled(1) }, (_, n) => firstSeed + n * SEEDS_PER_TEST))(
  'from seed %i: every acknowledged row is there once, each request whole or absent, and nothing invented',
  async (first) => {
    let rows = 0;
    let crashes = 0;
    for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
      // So the marks of ids are written in the middle of an entry, and merged all the time.
      if (seed === first + SEEDS_PER_TEST / 2)
        lower({ 'fresh-marks FRESH_MARKS_MAX': 2, 'plan-merge MERGE_FAN_IN': 2 });
      const outcome = await playStoreSeed(seed, chdb);
      rows += outcome.rows.length;
      crashes += outcome.crashes;
    }
    expect(rows).toBeGreaterThan(5 * SEEDS_PER_TEST);
    expect(crashes).toBeGreaterThan(2 * SEEDS_PER_TEST);
  },
);

test('after a failed call and a power cut, the log has what it acknowledged and nothing that it refused', async () => {
  let faults = 0;
  for (let seed = firstSeed; seed < firstSeed + scaled(LOG_SEEDS); seed++)
    if (await playLogSeed(seed)) faults++;
  expect(faults).toBeGreaterThan(scaled(LOG_SEEDS) / 2);
});

test('after faults and power cuts, the marks have all that they say, and all that was flushed', async () => {
  lower({ 'fresh-marks FRESH_MARKS_MAX': 4, 'plan-merge MERGE_FAN_IN': 2 });
  let flushed = 0;
  for (let seed = firstSeed; seed < firstSeed + scaled(MARKS_SEEDS); seed++)
    flushed += await playMarksSeed(seed);
  expect(flushed).toBeGreaterThan(scaled(MARKS_SEEDS));
});

test('a salvage that is killed at any sync, and run again, outlasts a power cut', async () => {
  expect(await playSalvageSeed(firstSeed, chdb)).toBeGreaterThan(10);
});

test('a seed always gives the same run', async () => {
  const traces = [[], []];
  for (const trace of traces)
    for (const seed of [0, 1, 2]) await playStoreSeed(firstSeed + seed, chdb, { trace });
  expect(traces[0].length).toBeGreaterThan(500);
  expect(traces[1]).toEqual(traces[0]);
});
