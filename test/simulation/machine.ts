import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Session } from 'chdb';
import { afterAll } from 'vitest';
import { Random } from '../support/random.js';
import { SimulatedDisk } from './disk.js';
import { BrokenPromise } from './ledger.js';
import { SimulatedProcess } from './process.js';
import { Scheduler } from './scheduler.js';

/** The real engine, in this process and without threads, for a whole file of tests. */
export function sharedChdb() {
  const directory = mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
  const connectionArgs = ['--session_timezone=UTC', '--max_threads=1', '--use_hive_partitioning=0'];
  const session = new Session(join(directory, 'engine'), { connectionArgs });
  let folders = 0;
  afterAll(() => {
    session.close();
    rmSync(directory, { recursive: true, force: true });
  });
  return { session, newFolder: () => join(directory, String(folders++)) };
}

/** A computer on which processes run one after another, and meet faults. */
export class Machine {
  scheduler = new Scheduler();
  disk = new SimulatedDisk();
  crashes = 0;

  /** The sync at `skippedSite`, such as `src/storage/log/file-log.ts:39`, does nothing. `trace` gets each call on the disk. */
  constructor(seed, chdb, { skippedSite, trace } = {}) {
    Object.assign(this, { random: new Random(seed), chdb, skippedSite, trace });
  }

  /** Lets a process die, or a call of it fail, or both, within about so many calls. */
  arm(process, calls) {
    const { random } = this;
    process.countsOnlySyncs = random.chance(0.4);
    const soon = () => random.int(1, Math.ceil(calls / (process.countsOnlySyncs ? 4 : 1)));
    if (random.chance(0.4)) process.failsIn = soon();
    if (random.chance(0.75))
      process.diesIn = soon() + (process.failsIn < calls ? process.failsIn * random.int(0, 1) : 0);
  }

  /** Runs a program until it ends or dies, and says whether it succeeded. It may fail only after a fault. */
  async run(program) {
    const process = new SimulatedProcess(this);
    let hasSucceeded = false;
    const running = program(process).then(
      () => {
        hasSucceeded = true;
      },
      (error) => this.tolerate(process, error),
    );
    await this.scheduler.drive(Promise.race([running, process.death]));
    if (!process.isAlive) this.crashes++;
    process.die();
    this.disk.leaveFree(Number.POSITIVE_INFINITY);
    return hasSucceeded;
  }

  tolerate(process, error) {
    const isOfTheWorld =
      error.code !== undefined || ['unavailable', 'disk-full', 'overloaded'].includes(error.type);
    const isShortFile = error.name === 'EngineError' || /does not hold the rows/.test(error.message);
    if (error instanceof BrokenPromise || !process.hasFailed || !(isOfTheWorld || isShortFile)) throw error;
  }

  cutPower() {
    const share = this.random.pick([0, 0, 0.5, 0.5, 0.9]);
    this.disk.cutPower(() => this.random.chance(share));
  }

  /** Tries a short program under faults until it succeeds. Then the power goes, and must undo nothing. */
  async runUntilDone(calls, program) {
    for (let attempts = 0; ; attempts++) {
      const isDone = await this.run((process) => {
        if (attempts < 3) this.arm(process, calls);
        return program(process);
      });
      if (isDone || this.random.chance(0.5)) this.cutPower();
      if (isDone) return;
    }
  }
}
