/** A salvage that is killed at one sync and run again. A random seed seldom dies at the last ones. */
import { join } from 'node:path';
import { open, salvage } from '../../src/index.js';
import { check } from './ledger.js';
import { DATA, QUIET } from './scenario.js';

const IDS = ['first-row', 'lost-row', 'last-row'];

/** Returns whether the salvage has so many syncs. */
export async function playKilledSalvage(machine, syncs) {
  const { disk } = machine;
  const send = async ({ world }) => {
    const store = await open(DATA, { ...world, settings: QUIET });
    const accepted = [];
    for (const id of IDS) accepted.push((await store.write('a', [{ event_id: id }])).accepted);
    await store.close();
    return accepted.join();
  };
  await machine.run(send);
  const path = join(DATA, 'log', disk.list(join(DATA, 'log')).at(-1));
  disk.rot(path, disk.get(path).visible.indexOf('lost-row'));
  const hasEnded = await machine.run((process) => {
    Object.assign(process, { countsOnlySyncs: true, diesIn: syncs });
    return salvage(DATA, process.world);
  });
  await machine.run(({ world }) => salvage(DATA, world));
  disk.cutPower(() => false);
  await machine.run(async (process) => check((await send(process)) === '0,1,0', 'the wrong rows came back'));
  return !hasEnded;
}
