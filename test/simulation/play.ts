import { BillingScenario } from './billing/scenario.js';
import { DeletionScenario } from './deletion-scenario.js';
import { playLog } from './log-scenario.js';
import { Machine } from './machine.js';
import { playMarks } from './marks-scenario.js';
import { playKilledSalvage } from './salvage-scenario.js';
import { Scenario } from './scenario.js';

/** How many seeds the tests play. */
export const STORE_SEEDS = 300;
export const LOG_SEEDS = 3000;
export const MARKS_SEEDS = 80;

const naming = (seed) => (error) => {
  error.message = `TEST_SEED=${seed}: ${error.message}`;
  throw error;
};

export async function playStoreSeed(seed, chdb, options) {
  const machine = new Machine(seed, chdb, options);
  const rows = await new Scenario(machine).play().catch(naming(seed));
  return { rows, crashes: machine.crashes };
}

export function playDeletionSeed(seed, chdb) {
  return new DeletionScenario(new Machine(seed, chdb)).play().catch(naming(seed));
}

export function playBillingSeed(seed, chdb) {
  return new BillingScenario(new Machine(seed, chdb)).play().catch(naming(seed));
}

export function playMarksSeed(seed, options) {
  return playMarks(new Machine(seed, undefined, options)).catch(naming(seed));
}

/** Kills a salvage at each of its syncs in turn, and returns how many there are. */
export async function playSalvageSeed(seed, chdb, options) {
  let syncs = 0;
  while (await playKilledSalvage(new Machine(seed, chdb, options), syncs + 1).catch(naming(seed))) syncs++;
  return syncs;
}

export function playLogSeed(seed, options) {
  return playLog(new Machine(seed, undefined, options)).catch(naming(seed));
}
