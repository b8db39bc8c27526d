/** The marks alone, so that many crashes fall into the writing and merging of runs. */
import { ID_WORDS, writeIdHash } from '../../src/base/model/id-hash.js';
import { countMarks, MarkStore } from '../../src/storage/dedup/mark-store.js';
import { DAY, NOW } from '../support/store.js';
import { check } from './ledger.js';

/** Three ids, in one of two generations, and for some entries a request. */
function marksOfEntry(seq) {
  const ids = new Int32Array(3 * ID_WORDS);
  for (let at = 0; at < 3; at++) writeIdHash(ids, at * ID_WORDS, `${seq}.${at}`);
  const timing = { setAt: NOW, ttlMs: seq % 4 === 0 ? DAY : 30 * DAY };
  const request = { key: 'R1', fields: [`key-${seq}`], ...timing };
  return [
    { namespaceId: 1, isTimed: false, isIndexed: false, seq, ids, ...timing },
    ...(seq % 3 === 0 ? [request] : []),
  ];
}

/** Returns the last entry whose marks were durable. */
export async function playMarks(machine) {
  const { random } = machine;
  let durable = 0;
  const openChecked = async ({ host, backends }) => {
    const store = await MarkStore.open(
      { host, directory: '/marks', openStore: backends.openMarks },
      durable === 0,
    );
    check(store.cursor >= durable, `the marks end at ${store.cursor}, not at ${durable}`);
    await store.upgrade();
    const expected = Array.from({ length: store.cursor }, (_, at) => marksOfEntry(at + 1)).flat();
    check(
      (await store.findMissing(expected, NOW)).every((group) => countMarks(group) === 0),
      'a mark is missing',
    );
    return store;
  };
  for (let lives = 3; lives > 0; lives--) {
    await machine.run(async (process) => {
      if (random.chance(0.3)) machine.arm(process, 100);
      else Object.assign(process, { countsOnlySyncs: true, diesIn: random.int(3, 20) });
      const store = await openChecked(process.world);
      for (let entries = 6; entries > 0; entries--) {
        const seq = store.cursor + 1;
        await store.add(marksOfEntry(seq), seq);
        if (random.chance(0.4)) continue;
        await store.flush();
        durable = seq;
      }
    });
    if (random.chance(0.8)) machine.disk.cutPower(() => random.chance(0.5));
  }
  await machine.run(async ({ world }) => (await openChecked(world)).check());
  return durable;
}
