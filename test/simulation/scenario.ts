/** One seed: several lives of a store under load and faults, then a restore, a repair or a salvage. */
import { join } from 'node:path';
import { open, restore, salvage, verifyBackup } from '../../src/index.js';
import { rowsOf } from '../support/store.js';
import { AUDIT_SQL, check, Ledger } from './ledger.js';

const NEVER = Number.POSITIVE_INFINITY;
export const DATA = '/disk/data';
const BACKUP = '/other/backup';
const RESTORED = '/restored';
export const QUIET = {
  flushIntervalMs: NEVER,
  mergeIntervalMs: NEVER,
  scrubIntervalMs: NEVER,
  monitorIntervalMs: NEVER,
};

function randomSettings(random) {
  return {
    flushBytes: random.pick([3000, 2 ** 25, 2 ** 25]),
    flushIntervalMs: random.pick([400, NEVER]),
    headBytesMax: random.pick([6000, 2 ** 27]),
    ownPartBytesMin: random.pick([200, 2 ** 20]),
    sharedPartsMax: random.pick([0, 24]),
    sharedLayersMax: random.pick([0, 1, 2]),
    mergeIntervalMs: random.pick([200, NEVER]),
    checkpointIntervalMs: random.pick([0, 100, NEVER]),
    logSegmentBytesMax: random.pick([1, 1000, 2 ** 25]),
    scrubIntervalMs: random.pick([300, NEVER, NEVER]),
    monitorIntervalMs: random.pick([300, NEVER, NEVER]),
    monitorBytesMax: random.pick([0, 2 ** 20]),
  };
}

export class Scenario {
  #machine;
  #ledger;
  /** What the last finished backup must hold. */
  #backedUp;

  constructor(machine) {
    this.#machine = machine;
    this.#ledger = new Ledger(machine.random);
  }

  /** Returns what it found in the end. */
  async play() {
    const { random } = this.#machine;
    for (let lives = random.int(3, 5); lives > 0; lives--) {
      await this.#machine.run((process) => this.#live(process));
      if (random.chance(0.6)) this.#machine.cutPower();
    }
    const rows = await this.#inspect(DATA, this.#ledger.promises());
    if (this.#backedUp !== undefined) await this.#restore();
    await random.oneOf(
      () => this.#repair(),
      () => this.#salvage(),
      () => this.#inspect(DATA, this.#ledger.promises(), this.#resendable(['ids', 'key'])),
    );
    return rows;
  }

  #resendable(kinds) {
    return this.#ledger.requests.filter(({ kind }) => kinds.includes(kind));
  }

  async #audit(store) {
    const promises = this.#ledger.promises();
    for (const name of this.#ledger.audit(await rowsOf(store, AUDIT_SQL), promises))
      this.#ledger.shown.add(name);
  }

  async #live(process) {
    const machine = this.#machine;
    const ledger = this.#ledger;
    const { random, scheduler, disk } = machine;
    const isUnlucky = random.chance(0.25);
    if (isUnlucky) machine.arm(process, 30);
    const store = await open(DATA, { ...process.world, settings: randomSettings(random) });
    await this.#audit(store);
    if (!isUnlucky) machine.arm(process, random.pick([15, 60, 250]));

    const repeat = async (times, pauseMs, action) => {
      for (let left = times; left > 0 && process.isAlive; left--) {
        await action().catch((error) => machine.tolerate(process, error));
        await scheduler.sleep(random.int(0, pauseMs));
      }
    };
    const backUp = async () => {
      const promises = ledger.promises();
      await store.backup(BACKUP, { link: !random.chance(0.5) });
      this.#backedUp = promises;
    };
    const fillDisk = async () => {
      process.hasFailed = true;
      disk.leaveFree(random.pick([0, 300, 3000]));
      await scheduler.sleep(random.int(10, 200));
      if (process.isAlive) disk.leaveFree(NEVER);
    };
    const write = () => (process.isAlive ? ledger.send(store, ledger.pick()) : Promise.resolve());
    const administer = () =>
      random.oneOf(
        ...[backUp, backUp, fillDisk],
        () => store.flush(),
        () => store.flush(),
        () => store.compact(),
        () => store.configure(random.pick(['a', 'd']), { columns: { serial: 'double1' }, dedupWindow: '9d' }),
        () => this.#audit(store),
      );
    await Promise.all([
      ...random.times(1, 3, () => repeat(random.int(1, 6), 60, write)),
      repeat(random.int(0, 3), 60, administer),
    ]);
    if (random.chance(0.4)) await store.close();
    else process.die();
  }

  /** Opens a store without faults, audits and verifies it, and audits it again after some resends. */
  async #inspect(directory, promises, resends = []) {
    let rows = [];
    await this.#machine.run(async ({ world }) => {
      const store = await open(directory, { ...world, create: directory === DATA, settings: QUIET });
      rows = await rowsOf(store, AUDIT_SQL);
      if (promises !== undefined) this.#ledger.audit(rows, promises);
      const { problems } = await store.verify();
      check(problems.length === 0, problems[0]?.message);
      if (resends.length > 0) await this.#resend(store, resends, promises !== undefined);
      await store.close();
    });
    return rows.map(String).sort();
  }

  /** Marks that were ahead of the rows would lose some now, and marks that were behind would double some. */
  async #resend(store, requests, isWhole) {
    for (const request of requests) {
      request.openAttempts++;
      await store.write(request.rows, {
        idempotencyKey: request.kind === 'key' ? `key-${request.serial}` : undefined,
      });
    }
    const rows = await rowsOf(store, AUDIT_SQL);
    if (isWhole)
      this.#ledger.audit(rows, { accepted: new Map(requests.map((request) => [request, 0])), shown: [] });
    for (const { namespace, event_id: id } of requests.flatMap((request) => request.rows)) {
      const copies = rows.filter((row) => row[0] === namespace && row[1] === id).length;
      check(id === '' || copies === 1, `${id} is there ${copies} times after a resend`);
    }
  }

  async #restore() {
    const machine = this.#machine;
    await machine.run(async ({ world }) => {
      check((await verifyBackup(BACKUP, world)).problems.length === 0, 'the backup is damaged');
    });
    // A restore that got as far as making a store refuses to run again, and that store must be whole.
    await machine.runUntilDone(50, async ({ world }) => {
      if (machine.disk.find(join(RESTORED, 'store.json')) === undefined)
        await restore(BACKUP, RESTORED, world);
      else await (await open(RESTORED, { ...world, settings: QUIET })).close();
    });
    await this.#inspect(RESTORED, this.#backedUp, this.#resendable(['ids', 'key']));
  }

  /** Returns the path of the file that it damaged, if the folder has one. */
  #rotIn(folder) {
    const { disk, random } = this.#machine;
    const name = random.pick(disk.list(join(DATA, folder)));
    if (name === undefined) return undefined;
    const path = join(DATA, folder, name);
    disk.rot(path, random.int(0, disk.get(path).visible.length - 1));
    return path;
  }

  async #repair() {
    const machine = this.#machine;
    const withStore = async ({ world }, work) => work(await open(DATA, { ...world, settings: QUIET }));
    await machine.runUntilDone(80, (process) => withStore(process, (store) => store.backup('/copy')));
    await this.#inspect(DATA);
    if (this.#rotIn('parts') === undefined) return;
    await machine.runUntilDone(50, (process) =>
      withStore(process, async (store) =>
        check((await store.repair('/copy')).unrepaired.length === 0, 'no copy'),
      ),
    );
    await this.#inspect(DATA, this.#ledger.promises());
  }

  async #salvage() {
    const machine = this.#machine;
    const { disk, random } = machine;
    const before = await this.#inspect(DATA);
    const path = this.#rotIn(random.pick(['parts', 'log']));
    if (path === undefined) return;
    const spoilt = disk.get(path).visible;
    let keptIn = '';
    await machine.runUntilDone(70, async ({ world }) => {
      keptIn = (await salvage(DATA, world)).keptIn ?? '';
    });
    const after = await this.#inspect(DATA, undefined, this.#resendable(['ids']));
    const rowNames = (rows) => rows.map((row) => row.replace(/^[^,]+/, ''));
    check(
      rowNames(after).every((row) => rowNames(before).includes(row)),
      'a salvage invented rows',
    );
    if (keptIn === '' && after.length === before.length) return;
    const kept = disk
      .list(join(DATA, 'lost'))
      .flatMap((folder) => [...disk.get(join(DATA, 'lost', folder)).visible.values()]);
    check(
      kept.some(({ visible }) => Buffer.isBuffer(visible) && visible.equals(spoilt)),
      'a salvage kept no copy',
    );
  }
}
