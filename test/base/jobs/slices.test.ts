import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  atOnce,
  inOneStep,
  inSlices,
  slicedCopy,
  slicedMap,
  slicedSort,
} from '../../../src/base/jobs/slices.js';
import { failureOf } from '../../support/store.js';
import { stepsOf, tickingHost } from '../../support/turns.js';

const numbers = (length) => Array.from({ length }, (_, n) => n);

test('however many pieces of work a tenant has, they share one slice of each turn', async () => {
  const host = tickingHost(100);
  const all = () => Promise.all(numbers(50).map(() => inSlices(host.clock, slicedMap(numbers(70), String))));
  const { result, steps, mostInATurn } = await stepsOf(host, all);
  expect(result).toEqual(numbers(50).map(() => numbers(70).map(String)));
  expect(steps).toBeGreaterThan(3500);
  expect(mostInATurn).toBeLessThan(200);
});

test("a tenant's work does not wait behind all of another's", async () => {
  const { clock } = tickingHost(100);
  const finished = [];
  const run = (tenant) =>
    inSlices(clock, slicedMap(numbers(300), String), { tenant }).then(() => finished.push(tenant));
  await Promise.all([...numbers(20).map(() => run('loud')), run('quiet')]);
  expect(finished[0]).toBe('quiet');
});

test('a signal ends work at its next pause', async () => {
  const { clock } = tickingHost(100);
  const controller = new AbortController();
  let steps = 0;
  const work = inSlices(
    clock,
    slicedMap(numbers(10_000), () => steps++),
    { signal: controller.signal },
  );
  controller.abort(new Error('enough'));
  expect((await failureOf(work)).message).toBe('enough');
  expect(steps).toBeLessThan(100);
});

test('a sliced sort of many items is stable', () => {
  // Crosses 'slices SORTED_AT_ONCE'.
  const items = numbers(20_001).map((n) => ({ n, key: (n * 7919) % 101 }));
  const byKey = (a, b) => a.key - b.key;
  expect(atOnce(slicedSort(items, byKey)).map(({ n }) => n)).toEqual(items.toSorted(byKey).map(({ n }) => n));
});

test('a copy of many megabytes pauses on the way', () => {
  // Crosses 'slices COPIED_BYTES_MAX'.
  const pieces = [Buffer.alloc(9e6, 'abcdefg'), Buffer.alloc(0), Buffer.from('end')];
  const target = Buffer.alloc(9e6 + 3);
  expect([...slicedCopy(pieces, target)]).toHaveLength(4);
  expect(target.equals(Buffer.concat(pieces))).toBe(true);
});

test('short work that a long step has held up goes on together, a bounded amount in each turn', async () => {
  const host = tickingHost(10);
  const stall = () => numbers(1000).map(host.clock.micros);
  let turns = 0;
  const turnsOfWork = [];
  await inSlices(host.clock, inOneStep(stall));
  const short = () => inSlices(host.clock, slicedMap([], String)).then(() => turnsOfWork.push(turns));
  const all = Promise.all(numbers(200).map(short));
  for (; turnsOfWork.length < 200; turns++) await setImmediate();
  await all;
  expect(new Set(turnsOfWork).size).toBeGreaterThan(1);
  expect(new Set(turnsOfWork).size).toBeLessThan(6);
});
