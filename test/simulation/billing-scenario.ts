/**
 * One seed: months of usage with resends, late rows, retention, erasures and faults, against a model in whole numbers.
 * Each life ends in a disaster: a restore, a salvage, a deleted namespace or a jump of the clock.
 */
import { join } from 'node:path';
import { open, restore, salvage } from '../../src/index.js';
import { ROLLUPS_NAMESPACE } from '../../src/storage/state/system-namespaces.js';
import { DAY, NOW, rowsOf } from '../support/store.js';
import { CONFIGURATION, CYCLES, compareWithModel } from './billing-model.js';
import { check } from './ledger.js';

const NEVER = Number.POSITIVE_INFINITY;
const BACKUP = '/other/backup';
const QUIET = {
  monitorIntervalMs: NEVER,
  scrubIntervalMs: NEVER,
  sweepIntervalMs: NEVER,
  billingIntervalMs: NEVER,
  purgeIntervalMs: NEVER,
};

/** What a seed counts, so that a test can tell that each really happened. */
export const HAPPENINGS = [
  'dropped days',
  'adjustments',
  'events lost by a restore',
  'statements given back',
  'entries lost by a salvage',
  'rows lost by a salvage',
  'rollups lost by a salvage',
  'deleted rows sent again',
  'pauses by the clock',
  'replays after 33 days',
];

export class BillingScenario {
  #machine;
  #data = '/disk/data';
  /** Each has its `row`, when it was first sent, and whether it is known to be stored, or may have been removed. */
  #events = [];
  /** Statements as they were first seen, which must never change. They are what a webhook would have got. */
  #seen = [];
  /** How many events there were at the time of the backup. */
  #backedUp = 0;
  #tally = Object.fromEntries(HAPPENINGS.map((what) => [what, 0]));

  constructor(machine) {
    this.#machine = machine;
  }

  async play() {
    const { random, scheduler } = this.#machine;
    await this.#calmly(async (store) => {
      await store.apply(CONFIGURATION);
      await store.backup(BACKUP);
    });
    const disasters = [
      () => this.#restore(),
      () => this.#salvageLog(),
      () => this.#salvageParts('api'),
      () => this.#salvageParts('_rollups'),
      () => this.#deleteNamespace(),
      () => this.#jumpClock(),
    ];
    while (disasters.length > 0) {
      await this.#machine.run((process) => this.#live(process));
      if (random.chance(0.6)) this.#machine.cutPower();
      // What may or may not be stored is sent again, before its id is forgotten or its day goes.
      await this.#calmly((store) =>
        this.#send(
          store,
          this.#events.filter(({ isStored }) => !isStored),
        ),
      );
      const [disaster] = disasters.splice(random.int(0, disasters.length - 1), 1);
      await disaster();
      await this.#calmly(async (store) => {
        await this.#replay(store);
        if (random.chance(0.4)) await this.#backUp(store);
      });
      scheduler.now += random.int(3, 25) * DAY;
    }
    await this.#calmly(async (store) => {
      await this.#send(store, this.#newEvents());
      const drops = await rowsOf(store, "SELECT 1 FROM _audit WHERE action = 'drop.retention'");
      this.#tally['dropped days'] = drops.length;
      check((await store.closePeriods()).failures.length === 0, 'the job fails');
    });
    scheduler.now += 34 * DAY;
    await this.#calmly(async (store) => {
      await this.#replay(store);
      await store.runBilling();
    });
    await this.#adjustTwice();
    scheduler.now += 62 * DAY;
    await this.#calmly(async (store) => {
      await store.runBilling();
      await this.#look(store);
      check((await store.verify()).problems.length === 0, 'the store is damaged');
    });
    compareWithModel(
      this.#issued(),
      this.#events.map(({ row }) => row),
    );
    this.#tally.adjustments = this.#seen.filter((text) => text.includes('"adjustment"')).length;
    return this.#tally;
  }

  /** One moment gets usage on time, after its statement, and again after its adjustment. */
  async #adjustTwice() {
    const { scheduler } = this.#machine;
    const timestamp = scheduler.now;
    for (const days of [0, 32, 32]) {
      scheduler.now += days * DAY;
      await this.#calmly(async (store) => {
        await store.configure('api', { retention: 'forever' });
        await store.runBilling();
        const events = this.#newEvents();
        for (const { row } of events) row.timestamp = timestamp;
        await this.#send(store, events);
        await store.runBilling();
      });
    }
  }

  /** Runs a program without faults, and gives its result. */
  async #run(program) {
    const results = [];
    await this.#machine.run(async ({ world }) => results.push(await program(world)));
    return results[0];
  }

  #calmly(work) {
    return this.#run(async (world) => {
      const store = await open(this.#data, { ...world, settings: QUIET });
      const result = await work(store);
      await store.close();
      return result;
    });
  }

  #newEvents() {
    const { random, scheduler } = this.#machine;
    const events = random.times(1, 5, (at) => ({
      sentAt: scheduler.now,
      row: {
        index1: random.pick(Object.keys(CYCLES)),
        timestamp: Math.max(NOW - 40 * DAY, scheduler.now - random.int(0, random.pick([1, 40]) * DAY)),
        double1: random.int(1, 9999) / 1000,
        _sample_interval: random.pick([1, 1, 3]),
        blob1: random.pick([...'abcd']),
        event_id: `${this.#events.length + at}`,
      },
    }));
    this.#events.push(...events);
    return events;
  }

  async #send(store, events) {
    const result = await store.write(
      'api',
      events.map(({ row }) => row),
    );
    for (const event of events) event.isStored = true;
    return result;
  }

  /**
   * Sends every event again whose id the store promises to know: for as long as it keeps the row, and for 32 days.
   * Gives how many removed rows it has stored again, which it must not bill.
   */
  async #replay(store) {
    const { now } = this.#machine.scheduler;
    const retained = this.#events.filter(({ row }) => row.timestamp > now - 44 * DAY);
    const kept = retained.filter(({ mayBeRemoved }) => !mayBeRemoved);
    const removed = retained.filter(({ mayBeRemoved, sentAt }) => mayBeRemoved && sentAt > now - 31 * DAY);
    const { accepted } = await this.#send(store, kept);
    check(accepted === 0, `a replay stored ${accepted} events again`);
    this.#tally['replays after 33 days'] += kept.filter(({ sentAt }) => sentAt < now - 33 * DAY).length;
    return (await this.#send(store, removed)).accepted;
  }

  #issued() {
    return this.#seen.map((text) => JSON.parse(text));
  }

  async #look(store) {
    const statements = (await store.statements()).map((statement) => JSON.stringify(statement));
    check(
      this.#seen.every((text, at) => statements[at] === text),
      'a statement has changed, or is gone',
    );
    this.#seen = statements;
  }

  async #live(process) {
    const machine = this.#machine;
    const { random, scheduler } = machine;
    const settings = {
      ...QUIET,
      billingIntervalMs: random.pick([50, NEVER]),
      purgeIntervalMs: random.pick([80, NEVER]),
      mergeIntervalMs: random.pick([90, NEVER]),
    };
    const store = await open(this.#data, { ...process.world, settings });
    await this.#look(store);
    machine.arm(process, random.pick([40, 150, 500]));
    const recent = this.#events.length;
    const write = () => {
      const again = this.#events.slice(recent).filter(() => random.chance(0.3));
      return this.#send(store, [...this.#newEvents(), ...again]);
    };
    let hasErased = false;
    const erase = () => {
      hasErased = true;
      return store.erase('api', { index: 'utc' });
    };
    const repeat = async (times, actions) => {
      for (let left = times; left > 0 && process.isAlive; left--) {
        await random
          .pick(actions)()
          .catch((error) => machine.tolerate(process, error));
        await scheduler.sleep(random.int(0, 80));
      }
    };
    void process.death.then(() => {
      for (const event of this.#events) event.mayBeRemoved ||= hasErased && event.row.index1 === 'utc';
    });
    await Promise.all([
      repeat(random.int(2, 5), [write]),
      repeat(random.int(1, 2), [() => store.runBilling(), () => store.closePeriods()]),
      repeat(random.int(1, 3), [() => store.sweep(), () => store.sweep(), () => store.flush(), erase]),
    ]);
    process.die();
  }

  async #backUp(store) {
    await store.backup(BACKUP);
    this.#backedUp = this.#events.length;
  }

  /** What an operator does after a restore or a salvage. Billing runs before and between the resends, and must not mind. */
  async #recover(lostEvents) {
    const machine = this.#machine;
    await machine.runUntilDone(150, async ({ world }) => {
      const store = await open(this.#data, { ...world, settings: QUIET });
      if ((await store.billing()).needsStatementsAfter !== null) {
        await store.resumeBilling({ statements: this.#issued() });
      }
    });
    await this.#calmly(async (store) => {
      await this.#look(store);
      // Some of the lost events are past the retention by now.
      await store.configure('api', { retention: 'forever' });
      await this.#send(
        store,
        lostEvents.filter(() => machine.random.chance(0.5)),
      );
      await store.closePeriods();
      await this.#look(store);
      await this.#send(store, lostEvents);
      await store.configure('api', CONFIGURATION.namespaces.api);
    });
  }

  async #restore() {
    await this.#calmly(async (store) => {
      await this.#send(store, this.#newEvents());
      await store.closePeriods();
      await this.#look(store);
    });
    this.#data = '/disk/restored';
    await this.#run((world) => restore(BACKUP, this.#data, world));
    await this.#calmly(async (store) => {
      this.#tally['statements given back'] += this.#seen.length - (await store.billing()).statements;
      const refusal = await store.closePeriods().catch((error) => error);
      check(refusal.type === 'conflict', 'a restored store bills without being resumed');
    });
    const lost = this.#events.slice(this.#backedUp);
    this.#tally['events lost by a restore'] += lost.length;
    await this.#recover(lost);
    await this.#calmly((store) => this.#backUp(store));
  }

  #salvage() {
    return this.#run((world) => salvage(this.#data, world));
  }

  /** A run writes and bills, and dies before a checkpoint. Then one of its entries rots. */
  async #salvageLog() {
    const { disk, random } = this.#machine;
    const first = this.#events.length;
    const lastFile = () => join(this.#data, 'log', disk.list(join(this.#data, 'log')).at(-1));
    const { path, at } = await this.#run(async (world) => {
      const store = await open(this.#data, { ...world, settings: { ...QUIET, checkpointIntervalMs: NEVER } });
      const start = { path: lastFile(), at: disk.sizeOf(lastFile()) };
      await this.#send(store, this.#newEvents());
      await store.closePeriods();
      await this.#send(store, this.#newEvents());
      await this.#look(store);
      const from = start.path === lastFile() ? start.at : 0;
      const spot = { path: lastFile(), at: random.int(from, disk.sizeOf(lastFile()) - 1) };
      // Damage in the last group would pass for a torn write.
      await store.configure('api', { weight: 2 });
      return spot;
    });
    disk.rot(path, at);
    this.#tally['entries lost by a salvage'] += (await this.#salvage()).lostEntries.length;
    await this.#recover(this.#events.slice(first));
  }

  /** For `api`, any parts of events or statements. For `_rollups`, those whose days still have all their rows. */
  async #salvageParts(namespace) {
    const { disk, random } = this.#machine;
    const { stored, parts, isWhole } = await this.#calmly(async (store) => {
      await store.closePeriods();
      await this.#look(store);
      await this.#send(store, this.#newEvents());
      await store.flush();
      const stored = (await rowsOf(store, 'SELECT event_id FROM api')).map(([id]) => this.#events[id]);
      const gone = this.#events.filter((event) => event.mayBeRemoved || !stored.includes(event));
      return {
        stored,
        parts: [...store.replica.applied.catalog.parts.values()],
        isWhole: (day) => gone.every(({ row }) => Math.floor(row.timestamp / DAY) !== day),
      };
    });
    const isOfRollups = ({ namespaceId }) => namespaceId === ROLLUPS_NAMESPACE.id;
    const mayBeLost = ({ sections }) =>
      namespace === '_rollups'
        ? sections.every((section) => isOfRollups(section) && section.slices.every(({ day }) => isWhole(day)))
        : !sections.some(isOfRollups);
    for (const { file } of parts.filter((part) => mayBeLost(part) && random.chance(0.6)))
      disk.rot(join(this.#data, file.key), random.int(0, file.bytes - 1));
    const { lostRows } = await this.#salvage();
    const what = namespace === '_rollups' ? 'rollups' : 'rows';
    this.#tally[`${what} lost by a salvage`] += lostRows.filter(
      (lost) => lost.namespace === namespace,
    ).length;
    await this.#recover(stored);
  }

  async #deleteNamespace() {
    await this.#calmly(async (store) => {
      await this.#send(store, this.#newEvents());
      await store.deleteNamespace('api');
      if (this.#machine.random.chance(0.5)) await store.purge();
      await store.configure('api', CONFIGURATION.namespaces.api);
      for (const event of this.#events) event.mayBeRemoved = true;
      this.#tally['deleted rows sent again'] += await this.#replay(store);
    });
  }

  /** The clock is 400 days ahead for 70 seconds, with every job at work. */
  async #jumpClock() {
    const { scheduler } = this.#machine;
    await this.#run(async (world) => {
      let aheadMs = 0;
      const host = { ...world.host, clock: { ...world.host.clock, now: () => scheduler.now + aheadMs } };
      const settings = {
        ...QUIET,
        billingIntervalMs: 20_000,
        sweepIntervalMs: 20_000,
        purgeIntervalMs: 20_000,
      };
      const store = await open(this.#data, { ...world, host, settings });
      await this.#send(store, this.#newEvents());
      await store.runBilling();
      await store.sweep();
      aheadMs = 400 * DAY;
      await scheduler.sleep(70_000);
      aheadMs = 0;
      this.#tally['pauses by the clock'] += Number((await store.billing()).pausedBecause !== null);
      await this.#replay(store);
      await store.close();
    });
  }
}
