import { expect, test } from 'vitest';
import {
  ANCHOR,
  localTimeMs,
  periodAt,
  TIME_ZONE,
  windowAt,
} from '../../../src/features/billing/plans/periods.js';
import { Random, scaled, seedFor } from '../../support/random.js';

const NEW_YORK = 'America/New_York';
const at = (text) => Date.parse(`${text}Z`);
const span = (start, end) => ({ startMs: at(start), endMs: at(end) });

test('monthly from the 31st does not drift', () => {
  let timeMs = at('2028-01-31T00:00');
  const ends = Array.from({ length: 4 }, () => {
    const { startMs, endMs } = periodAt({ timeZone: 'UTC', anchor: '2028-01-31' }, timeMs);
    expect(startMs).toBe(timeMs);
    timeMs = endMs;
    return new Date(endMs).toISOString().slice(0, 10);
  });
  expect(ends).toEqual(['2028-02-29', '2028-03-31', '2028-04-30', '2028-05-31']);
});

test.each([
  ['UTC', '2026-02-01T15:00', '2026-03-01T14:59:59.999', '2026-02-01T15:00', '2026-03-01T15:00'],
  ['UTC', '2026-02-01T15:00', '2026-03-01T15:00', '2026-03-01T15:00', '2026-04-01T15:00'],
  ['UTC', '2030-05-30', '2026-01-01T00:00', '2025-12-30T00:00', '2026-01-30T00:00'],
  ['Asia/Kathmandu', undefined, '2025-12-31T18:15', '2025-12-31T18:15', '2026-01-31T18:15'],
  // 02:30 is skipped on 8 March, and 01:30 comes twice on 1 November.
  [NEW_YORK, '2026-01-08T02:30', '2026-03-20T00:00', '2026-03-08T07:30', '2026-04-08T06:30'],
  [NEW_YORK, '2026-01-01T01:30', '2026-11-01T06:10', '2026-11-01T05:30', '2026-12-01T06:30'],
  ['America/Asuncion', undefined, '2023-10-01T03:59', '2023-09-01T04:00', '2023-10-01T04:00'],
])('in %s from %s, %s is in the period from %s to %s', (timeZone, anchor, time, start, end) => {
  expect(periodAt({ timeZone, anchor }, at(time))).toEqual(span(start, end));
});

test.each([
  ['day', NEW_YORK, '2025-11-02T04:00', '2025-11-02T04:00', '2025-11-03T05:00'],
  ['day', NEW_YORK, '2025-11-03T04:30', '2025-11-02T04:00', '2025-11-03T05:00'],
  ['day', NEW_YORK, '2025-11-03T05:00', '2025-11-03T05:00', '2025-11-04T05:00'],
  ['hour', NEW_YORK, '2025-11-02T05:30', '2025-11-02T05:00', '2025-11-02T06:00'],
  ['hour', NEW_YORK, '2025-11-02T06:30', '2025-11-02T06:00', '2025-11-02T07:00'],
  ['hour', 'Asia/Kolkata', '2026-01-01T00:00', '2025-12-31T23:30', '2026-01-01T00:30'],
  ['hour', 'Australia/Lord_Howe', '2026-04-04T15:10', '2026-04-04T15:00', '2026-04-04T15:30'],
  ['minute', NEW_YORK, '2025-11-02T05:59:59', '2025-11-02T05:59', '2025-11-02T06:00'],
  // Samoa had no 30 December 2011.
  ['day', 'Pacific/Apia', '2011-12-30T10:00', '2011-12-30T10:00', '2011-12-31T10:00'],
])('the %s in %s at %s is from %s to %s', (unit, timeZone, time, start, end) => {
  expect(windowAt(unit, timeZone, at(time))).toEqual(span(start, end));
});

test("windows tile time, and agree with the system's calendar", () => {
  const random = new Random(seedFor('windows'));
  const zones = [
    NEW_YORK,
    'Africa/Casablanca',
    'Africa/Cairo',
    'America/Havana',
    'America/Santiago',
    'Australia/Lord_Howe',
    'Pacific/Chatham',
  ];
  for (const timeZone of zones) {
    const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
    for (const [unit, length, steps] of [
      ['month', 7, 36],
      ['day', 10, 370],
      ['hour', 13, 50],
    ]) {
      const label = (timeMs) => format.format(timeMs).slice(0, length);
      let timeMs = windowAt(unit, timeZone, Date.UTC(random.int(2020, 2030), 0, random.int(1, 365))).startMs;
      for (let step = 0; step < scaled(steps); step++) {
        const { startMs, endMs } = windowAt(unit, timeZone, timeMs);
        expect([startMs, label(endMs - 1)]).toEqual([timeMs, label(timeMs)]);
        expect(windowAt(unit, timeZone, endMs - 1)).toEqual({ startMs, endMs });
        if (unit !== 'hour') expect(label(endMs)).not.toBe(label(startMs));
        timeMs = endMs;
      }
    }
  }
});

test.each([
  ['2026-03-01', '2026-03-01T05:00'],
  ['2026-07-01T09:30', '2026-07-01T13:30'],
  ['2026-07-01 09:30:15.25', '2026-07-01T13:30:15.250'],
  ['2026-07-01T09:30:00Z', '2026-07-01T09:30'],
  ['2026-07-01T09:30+05:45', '2026-07-01T03:45'],
])('%s in New York is %s', (text, time) => {
  expect(localTimeMs(text, NEW_YORK)).toBe(at(time));
});

test('what is no time, anchor or zone is refused', () => {
  for (const text of [
    '',
    '2026',
    '2026-02-30',
    '2026-13-01',
    '2026-03-01T24:00',
    '2026-03-01T10:00+25:00',
    '1969-12-31',
    '0001-01-01',
  ])
    expect(localTimeMs(text, NEW_YORK), text).toBeNaN();
  const passing = (schema, texts) => texts.filter((text) => schema.safeParse(text).success);
  expect(
    passing(ANCHOR, [
      '2028-02-29',
      '2026-02-29',
      '2026-01-01T09:45',
      '2026-01-01T09:10',
      '2026-01-01T09:15Z',
    ]),
  ).toEqual(['2028-02-29', '2026-01-01T09:45']);
  expect(
    passing(TIME_ZONE, ['UTC', 'Etc/GMT+5', 'Asia/Kolkata', 'Mars/Base', '+05:07', 'BST', '', 'T10']),
  ).toEqual(['UTC', 'Etc/GMT+5', 'Asia/Kolkata']);
  expect(() => periodAt({ timeZone: 'Mars/Base' }, 0)).toThrow('no time zone "Mars/Base"');
});
