import { test } from 'vitest';
import { Random, scaled, seedFor } from '../support/random.js';
import { killRounds } from '../support/traffic.js';

const ROUNDS_PER_STORE = 25;
const first = seedFor('kill -9');

test.each(Array.from({ length: scaled(200 / ROUNDS_PER_STORE) }, (_, store) => first + store))(
  `seed %i: ${ROUNDS_PER_STORE} rounds of kill -9 lose, double and invent nothing`,
  (seed) => killRounds(new Random(seed), ROUNDS_PER_STORE),
);
