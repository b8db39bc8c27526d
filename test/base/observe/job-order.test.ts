import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Job } from '../../../src/base/jobs/job.js';
import { DAY, NOW, openStore, tempDirectory, turnedHost } from '../../support/store.js';

/** Records, for each job, the jobs whose turns are asked for from within its own. */
function recordNestedTurns() {
  const turns = new AsyncLocalStorage();
  const inner = new Map();
  const { inTurn, schedule } = Job.prototype;
  const spies = [
    vi.spyOn(Job.prototype, 'inTurn').mockImplementation(function (work) {
      const outer = turns.getStore();
      if (outer !== undefined) inner.set(outer, new Set(inner.get(outer)).add(this));
      return inTurn.call(this, () => turns.run(this, work));
    }),
    // Nobody waits for a run that is only scheduled.
    vi.spyOn(Job.prototype, 'schedule').mockImplementation(function (delayMs) {
      turns.run(undefined, () => schedule.call(this, delayMs));
    }),
  ];
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
    turns.disable();
  });
  return inner;
}

function hasCycle(inner) {
  const reachesOwnPath = (job, path) =>
    path.includes(job) || [...(inner.get(job) ?? [])].some((next) => reachesOwnPath(next, [...path, job]));
  return [...inner.keys()].some((job) => reachesOwnPath(job, []));
}

test('jobs take each other’s turns in one order, so none can come to wait for itself', async () => {
  const inner = recordNestedTurns();
  const host = turnedHost();
  const store = await openStore(undefined, { host, diskBudget: '1GiB' });
  const backup = join(tempDirectory(), 'backup');
  const rows = ['a', 'b', 'c'].flatMap((namespace) =>
    [0, 1, 9].map((days) => ({
      namespace,
      index1: 'acme',
      event_id: `${days}`,
      timestamp: NOW - days * DAY,
    })),
  );
  await store.write(rows);
  await store.apply({
    meters: { calls: { namespace: 'a', aggregation: 'count' } },
    plans: {
      pro: { currency: 'USD', charges: [{ name: 'Calls', meter: 'calls', model: 'perUnit', price: 1 }] },
    },
    customers: { acme: { plan: 'pro' } },
    alerts: { spend: { kind: 'spend', threshold: 1 } },
  });
  await store.flush();
  await store.configure('b', { retention: '2d' });
  await store.erase('a', { index: 'acme', reason: 'asked' });
  await store.deleteNamespace('c', { reason: 'gone' });
  await store.sweep();
  await store.purge();
  await store.setMeter('calls', { namespace: 'a', aggregation: 'count', filter: 'double1 = 0' });
  await store.runBilling();
  await store.closePeriods({});
  await store.checkAlerts();
  await store.deliver();
  await store.compact();
  await store.backup(backup);
  await store.verify();
  await store.repair(backup);
  await store.doctor();

  expect(inner.size).toBeGreaterThanOrEqual(3);
  expect(hasCycle(inner)).toBe(false);
});

test('that check finds two jobs that could wait for each other', async () => {
  const inner = recordNestedTurns();
  const [first, second] = ['first', 'second'].map(
    (name) => new Job(name, { host: turnedHost() }, async () => {}),
  );
  await first.inTurn(() => second.run());
  expect(hasCycle(inner)).toBe(false);
  await second.inTurn(() => first.run());
  expect(hasCycle(inner)).toBe(true);
});
