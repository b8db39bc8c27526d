/** The log alone, for what a whole store meets too seldom: a power cut right after a call has failed. */
import { makeDirectoryDurably } from '../../src/base/host/durable-files.js';
import { FileLog } from '../../src/storage/log/file-log.js';
import { readLog } from '../../src/storage/log/log-reader.js';
import { check } from './ledger.js';

const PLACE = { directory: '/log', storeId: '0'.repeat(32) };

/** Returns whether a call failed. */
export async function playLog(machine) {
  const { random } = machine;
  const acknowledged = [];
  const run = { trimmed: 0, inDoubt: undefined, hasFailed: false };
  await machine.run(async (process) => {
    const { host } = process.world;
    await makeDirectoryDurably(host.disk, PLACE.directory);
    const end = await readLog(host.disk, PLACE, 1, () => {});
    const log = await FileLog.resume(host, { ...PLACE, segmentBytesMax: random.pick([100, 9999]) }, end);
    process.failsIn = random.int(1, 20);
    for (let step = 0, stepsAfter = random.int(0, 1); step < 8 && log.failure === undefined; step++) {
      if (run.hasFailed && stepsAfter-- === 0) return;
      if (random.chance(0.4)) {
        run.trimmed = acknowledged.length;
        await log.trim(run.trimmed).catch(() => {});
      } else {
        await log.append(acknowledged.length + 1, [Buffer.from(`step ${step}`)]).then(
          () => acknowledged.push(`step ${step}`),
          () => Object.assign(run, { inDoubt: log.failure && `step ${step}` }),
        );
      }
      run.hasFailed = process.hasFailed;
    }
  });
  machine.cutPower();
  await machine.run(async ({ world }) => {
    const found = [];
    await readLog(world.host.disk, PLACE, run.trimmed + 1, (_, entry) => found.push(String(entry)));
    const certain = found.filter((entry) => entry !== run.inDoubt).join();
    check(certain === acknowledged.slice(run.trimmed).join(), `the log has [${found}] of [${acknowledged}]`);
  });
  return run.hasFailed;
}
