import { expect, test } from 'vitest';
import { judge, SENSITIVITIES } from '../../../src/features/alerts/anomaly.js';
import { isOverThreeSigma, scoreOf, spikeCases } from '../../support/planted-spikes.js';
import { Random, scaled, seedFor } from '../../support/random.js';

const usage = (events, unit = 1) => ({ value: events * unit, events });
const daysOf = (length, eventsOn, unit = 1) => Array.from({ length }, (_, day) => usage(eventsOn(day), unit));

test.each([
  ['a steady subject', daysOf(56, () => 1000), 1300, 2000],
  ['its weekly peak', daysOf(56, (day) => (day % 7 === 0 ? 9000 : 1000)), 10_000, 20_000],
  ['its quiet weekday', daysOf(56, (day) => (day % 7 === 0 ? 100 : 9000)), 130, 1000],
  ['growth of 5% a day', daysOf(56, (day) => 1000 * 1.05 ** (day - 56)), 1200, 2500],
  ['three earlier spikes', daysOf(56, (day) => ([20, 49, 55].includes(day) ? 1e6 : 1000)), 1300, 2000],
  ['a new level', daysOf(56, (day) => (day < 50 ? 1000 : 5000)), 5500, 50_000],
  ['a return from a holiday', daysOf(56, (day) => (day < 46 ? 1000 : 0)), 1100, 1e7],
  ['a batch every fifth day', daysOf(56, (day) => (day % 5 === 0 ? 9000 : 1000)), 9500, 1e6],
  ['an event now and then', daysOf(56, (day) => (day % 5 === 0 ? 1 : 0)), 12, 60],
  ['a dormant subject', daysOf(56, () => 0), 12, 60],
  ['two weeks of history', daysOf(14, () => 1000), 1300, 2000],
])('%s, in any unit', (_, history, normal, spike) => {
  for (const unit of [1, 1e-6, 1e9]) {
    const inUnit = history.map(({ events }) => usage(events, unit));
    const flags = [0, normal, spike].map((events) => judge(inUnit, usage(events, unit)).isAnomalous);
    expect(flags).toEqual([false, false, true]);
  }
});

test('a usual number of huge events is flagged, and the verdict is in their unit', () => {
  const history = daysOf(56, () => 1000, 50);
  const verdict = judge(history, { value: 500_000, events: 1000 });
  expect(verdict).toMatchObject({ isAnomalous: true, expected: expect.closeTo(50_000) });
  const limits = SENSITIVITIES.map((sensitivity) => judge(history, usage(0), { sensitivity }).limit);
  expect([limits[0] > limits[1], limits[1], limits[1] > limits[2]]).toEqual([true, verdict.limit, true]);
});

test('a new subject is not judged, and what is no number is refused', () => {
  for (const length of [0, 13])
    expect(
      judge(
        daysOf(length, () => 5),
        usage(1e9),
      ),
    ).toEqual({ isAnomalous: false, expected: length && 5, limit: Number.POSITIVE_INFINITY });
  expect(() => judge([usage(Number.NaN)], usage(1))).toThrow('finite');
});

test('precision and recall on generated traffic', () => {
  const random = new Random(seedFor('spikes'));
  const cases = [...spikeCases(() => random.next(), scaled(3000))];
  const ours = scoreOf(cases, (history, current) => judge(history, current).isAnomalous);
  expect(ours.precision).toBeGreaterThan(0.6);
  expect(ours.precision).toBeGreaterThan(3 * scoreOf(cases, isOverThreeSigma).precision);
  expect(ours.recall).toBeGreaterThan(0.48);
  expect(ours.recalls.at(-1)).toBeGreaterThan(0.9);
});
