/** One seed: lives of a store in which writes, holds, erasures, dropped columns, merges and sweeps race with each other and with faults. */
import { open } from '../../src/index.js';
import { DAY, rowsOf } from '../support/store.js';
import { check } from './ledger.js';

const NEVER = Number.POSITIVE_INFINITY;
const DATA = '/disk/data';
const REFUSALS = ['invalid-row', 'conflict', 'not-found', 'over-share', 'overloaded'];
const dayOf = (timeMs) => Math.floor(timeMs / DAY);
const dateOf = (day) => new Date(day * DAY).toISOString().slice(0, 10);

export class DeletionScenario {
  /** How often each thing really happened, so that a run cannot pass by doing nothing. */
  tally = { dropped: 0, erased: 0, heldPastRetention: 0, emptied: 0 };
  #machine;
  #rows = [];
  /** By namespace: the retentions that may have been in force since the last quiet look, and the hold that surely is. */
  #policies = new Map(
    ['a', 'b'].map((name) => [name, { retentions: [NEVER], hold: undefined, isBusy: false }]),
  );
  #hadBudget = false;

  constructor(machine) {
    this.#machine = machine;
  }

  async play() {
    const { random, scheduler } = this.#machine;
    for (let lives = random.int(3, 5); lives > 0; lives--) {
      await this.#machine.run((process) => this.#live(process));
      if (random.chance(0.6)) this.#machine.cutPower();
      scheduler.now += random.pick([0, 0, DAY]);
    }
    await this.#machine.run(async ({ world }) => {
      const store = await open(DATA, {
        ...world,
        settings: { sweepIntervalMs: NEVER, monitorIntervalMs: NEVER },
      });
      await store.purge();
      await this.#lookQuietly(store);
      check(
        (await store.erasures()).every(({ status }) => status === 'purged'),
        'an erasure cannot be purged',
      );
      check((await store.stats()).rows === (await this.#look(store)).size, 'a purge left hidden rows');
      const { problems } = await store.verify();
      check(problems.length === 0, problems[0]?.message);
      await store.close();
    });
    return this.tally;
  }

  /** Checks what must hold at any moment, and returns the rows that are there. */
  async #look(store) {
    const stored = this.#rows.filter((row) => row.isStored);
    const gone = this.#rows.filter((row) => row.isGone);
    const held = stored.filter((row) => row.hold !== undefined).map((row) => [row, row.hold]);
    const emptied = new Set(this.#rows.filter((row) => row.isEmptied));
    const answer = await rowsOf(store, 'SELECT double1, blob1 FROM _all');
    for (const [serial, note] of answer) {
      const row = this.#rows[serial];
      check(note === '' || !emptied.has(row), `the dropped value of row ${serial} is back`);
      check(note !== '' || row.mayBeEmptied, `row ${serial} has lost a value that nobody dropped`);
      this.tally.emptied += Number(note === '');
    }
    const serials = answer.map(([serial]) => serial);
    const found = new Set(serials.map((serial) => this.#rows[serial]));
    check(found.size === serials.length, 'a row is there twice');
    for (const row of gone) check(!found.has(row), `row ${row.double1} was deleted, and is back`);
    for (const [row, hold] of held)
      check(found.has(row) || hold.isLifted, `row ${row.double1} was held, and is gone`);
    for (const row of stored) row.isGone ||= !found.has(row);
    return found;
  }

  /** While nothing else runs: each row that went had a reason, and each day is whole or gone. */
  async #lookQuietly(store) {
    const found = await this.#look(store);
    const today = dayOf(this.#machine.scheduler.now);
    for (const row of found) row.isStored = true;
    for (const row of this.#rows.filter((each) => each.isGone && !each.isExplained)) {
      const { retentions } = this.#policies.get(row.namespace);
      const isDue = retentions.some(
        (days) => (this.#hadBudget && days !== 'forever' ? 0 : days) < today - row.day,
      );
      check(row.mayBeErased || isDue, `row ${row.double1} went for no reason`);
      const isBeside = (other) => other.namespace === row.namespace && other.day === row.day;
      check(
        row.mayBeErased || ![...found].some(isBeside),
        `only a part of the day of row ${row.double1} went`,
      );
      row.isExplained = true;
      this.tally[row.mayBeErased ? 'erased' : 'dropped']++;
    }
    for (const [name, policy] of this.#policies) {
      const retention = (await store.namespace(name))?.retention ?? null;
      const days = retention === null ? NEVER : Number.parseInt(retention, 10) || retention;
      Object.assign(policy, { retentions: [days], isBusy: false, isDropping: false });
      this.tally.heldPastRetention += [...found].filter(
        (row) => row.namespace === name && row.hold && days < today - row.day,
      ).length;
    }
    this.#hadBudget = false;
  }

  async #live(process) {
    const machine = this.#machine;
    const { random, scheduler } = machine;
    const quiet = await open(DATA, {
      ...process.world,
      settings: { sweepIntervalMs: NEVER, purgeIntervalMs: NEVER },
    });
    await this.#lookQuietly(quiet).finally(() => quiet.close());
    const settings = {
      monitorIntervalMs: NEVER,
      scrubIntervalMs: NEVER,
      sharedPartsMax: 0,
      sharedLayersMax: random.pick([0, 1, 2]),
      flushIntervalMs: random.pick([150, NEVER]),
      mergeIntervalMs: random.pick([50, NEVER]),
      sweepIntervalMs: random.pick([60, 60, NEVER]),
      purgeIntervalMs: random.pick([80, NEVER]),
      checkpointIntervalMs: random.pick([0, 100, NEVER]),
      packBytesMax: random.pick([0, 2 ** 22, 2 ** 22]),
    };
    this.#hadBudget = random.chance(0.2);
    const store = await open(DATA, {
      ...process.world,
      settings,
      diskBudget: this.#hadBudget ? '64KiB' : null,
    });
    machine.arm(process, random.pick([60, 250, 600]));
    const repeat = async (times, actions) => {
      for (let left = times; left > 0 && process.isAlive; left--) {
        const namespace = random.pick([...this.#policies.keys()]);
        await random
          .pick(actions)(namespace)
          .catch((error) => REFUSALS.includes(error.type) || machine.tolerate(process, error));
        await scheduler.sleep(random.int(0, 80));
      }
    };
    const own = (method) => (namespace) => method.call(this, store, namespace, this.#policies.get(namespace));
    await Promise.all([
      repeat(random.int(2, 5), [own(this.#write)]),
      repeat(
        random.int(1, 5),
        [this.#retain, this.#retain, this.#hold, this.#hold, this.#lift, this.#erase, this.#dropColumn].map(
          own,
        ),
      ),
      repeat(
        random.int(1, 4),
        ['sweep', 'sweep', 'flush', 'compact'].map((method) => () => store[method]()),
      ),
      repeat(random.int(0, 2), [() => this.#look(store)]),
    ]);
    if (random.chance(0.3)) await store.close();
    else process.die();
  }

  async #write(store, namespace, policy) {
    const { random, scheduler } = this.#machine;
    const rows = random.times(2, 6, () => {
      const row = {
        namespace,
        day: dayOf(scheduler.now) - random.int(0, 7),
        index1: random.pick(['ada', 'bob']),
        double1: this.#rows.length,
      };
      this.#rows.push(row);
      row.mayBeErased = policy.isBusy;
      row.mayBeEmptied = policy.isDropping;
      return row;
    });
    const { hold } = policy;
    const body = rows.map(({ day, index1, double1 }) => ({
      timestamp: day * DAY,
      index1,
      double1,
      blob1: 'note',
    }));
    const { errors } = await store.write(namespace, body, { onError: 'skip' });
    for (const [at, row] of rows.entries()) {
      if (errors.some((error) => error.row === at + 1))
        Object.assign(row, { isGone: true, isExplained: true });
      else Object.assign(row, { isStored: true, hold: hold?.covers(row) ? hold : undefined });
    }
  }

  async #retain(store, namespace, policy) {
    const days = this.#machine.random.pick([1, 2, 4, 6, 'forever']);
    policy.retentions.push(days);
    await store.configure(namespace, { retention: days === 'forever' ? days : `${days}d` });
  }

  async #hold(store, namespace, policy) {
    if (policy.hold !== undefined) return;
    const { random, scheduler } = this.#machine;
    const first = dayOf(scheduler.now) - random.int(2, 8);
    const last = first + random.int(0, 4);
    await store.placeHold(namespace, 'case', { from: dateOf(first), to: dateOf(last) });
    const hold = { covers: (row) => row.namespace === namespace && first <= row.day && row.day <= last };
    policy.hold = hold;
    // Whatever is still there once the hold is acknowledged must stay.
    for (const row of await this.#look(store))
      if (hold.covers(row)) Object.assign(row, { isStored: true, hold });
  }

  async #lift(store, namespace, policy) {
    if (policy.hold !== undefined) policy.hold.isLifted = true;
    policy.hold = undefined;
    await store.liftHold(namespace, 'case');
  }

  async #dropColumn(store, namespace, policy) {
    const rows = this.#rows.filter((row) => row.namespace === namespace);
    const stored = rows.filter((row) => row.isStored);
    for (const row of rows) row.mayBeEmptied = true;
    const wasDropping = policy.isDropping;
    policy.isDropping = true;
    await store.dropColumn(namespace, 'blob1');
    policy.isDropping = wasDropping;
    for (const row of stored) row.isEmptied = true;
  }

  async #erase(store, namespace, policy) {
    const { random, scheduler } = this.#machine;
    const kind = random.pick(['index', 'index', 'time', 'time', 'all']);
    const day = dayOf(scheduler.now) - random.int(0, 6);
    const matches = (row) =>
      row.namespace === namespace && { index: row.index1 === 'ada', time: row.day === day, all: true }[kind];
    const rows = this.#rows.filter((row) => matches(row) && !row.mayBeErased);
    const stored = this.#rows.filter((row) => matches(row) && row.isStored);
    for (const row of rows) row.mayBeErased = true;
    policy.isBusy = true;
    if (kind === 'all') policy.retentions.push(NEVER);
    const request =
      kind === 'index'
        ? { index: 'ada' }
        : { from: `${dateOf(day)}T00:00:00Z`, to: `${dateOf(day + 1)}T00:00:00Z` };
    try {
      await (kind === 'all' ? store.deleteNamespace(namespace) : store.erase(namespace, request));
      for (const row of stored) row.isGone = true;
    } catch (error) {
      if (REFUSALS.includes(error.type)) for (const row of rows) row.mayBeErased = false;
      throw error;
    } finally {
      policy.isBusy = false;
    }
  }
}
