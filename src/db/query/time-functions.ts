import { DAY_MS } from '../../base/model/time.js';

export type TimeType = 'Date' | 'DateTime' | 'DateTime64';

/** A function of a UTC time that never decreases. Times are milliseconds, whatever their type. */
export interface TimeFunction {
  readonly takes: readonly TimeType[];
  readonly gives: TimeType | 'Number';
  readonly apply: (timeMs: number) => number;
}

const ANY_TIME: readonly TimeType[] = ['Date', 'DateTime', 'DateTime64'];
const TIME_OF_DAY: readonly TimeType[] = ['DateTime', 'DateTime64'];
const MINUTE_MS = 60_000;
const WEEK_MS = 7 * DAY_MS;

/** The units whose length is fixed in UTC. */
export const UNIT_MS: ReadonlyMap<string, number> = new Map(
  Object.entries({ second: 1000, minute: MINUTE_MS, hour: 60 * MINUTE_MS, day: DAY_MS, week: WEEK_MS }),
);

export function floorTo(stepMs: number, takes = TIME_OF_DAY, gives: TimeType = 'DateTime'): TimeFunction {
  return { takes, gives, apply: (timeMs) => Math.floor(timeMs / stepMs) * stepMs };
}

function ofCalendar(
  gives: TimeFunction['gives'],
  value: (year: number, month: number, day: number) => number,
): TimeFunction {
  const apply = (timeMs: number): number => {
    const date = new Date(timeMs);
    return value(date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate());
  };
  return { takes: ANY_TIME, gives, apply };
}

/** `firstDay` is the first such day of the week in 1970, counted from 0. */
function startOfWeek(firstDay: number): TimeFunction {
  const firstMs = firstDay * DAY_MS;
  const { apply } = floorTo(WEEK_MS);
  return { takes: ANY_TIME, gives: 'Date', apply: (timeMs) => firstMs + apply(timeMs - firstMs) };
}

const seconds = (timeMs: number): number => Math.floor(timeMs / 1000);

/** The planner computes these itself, on constants and on the timestamp. Tests hold them to the engine. */
export const TIME_FUNCTIONS: ReadonlyMap<string, TimeFunction> = new Map(
  Object.entries({
    toDateTime: floorTo(1000, ANY_TIME),
    toStartOfMinute: floorTo(MINUTE_MS),
    toStartOfFiveMinutes: floorTo(5 * MINUTE_MS),
    toStartOfTenMinutes: floorTo(10 * MINUTE_MS),
    toStartOfFifteenMinutes: floorTo(15 * MINUTE_MS),
    toStartOfHour: floorTo(60 * MINUTE_MS),
    toStartOfDay: floorTo(DAY_MS, ANY_TIME),
    toDate: floorTo(DAY_MS, ANY_TIME, 'Date'),
    DATE: floorTo(DAY_MS, ANY_TIME, 'Date'),
    toStartOfWeek: startOfWeek(3),
    toMonday: startOfWeek(4),
    toStartOfMonth: ofCalendar('Date', (year, month) => Date.UTC(year, month)),
    toStartOfQuarter: ofCalendar('Date', (year, month) => Date.UTC(year, month - (month % 3))),
    toStartOfYear: ofCalendar('Date', (year) => Date.UTC(year, 0)),
    toYear: ofCalendar('Number', (year) => year),
    toYYYYMM: ofCalendar('Number', (year, month) => year * 100 + month + 1),
    toYYYYMMDD: ofCalendar('Number', (year, month, day) => year * 10_000 + (month + 1) * 100 + day),
    toUnixTimestamp: { takes: TIME_OF_DAY, gives: 'Number', apply: seconds },
    toUInt32: { takes: ['DateTime'], gives: 'Number', apply: seconds },
    toUInt64: { takes: ['DateTime'], gives: 'Number', apply: seconds },
    toInt64: { takes: ['DateTime'], gives: 'Number', apply: seconds },
    toUnixTimestamp64Milli: { takes: ['DateTime64'], gives: 'Number', apply: Math.floor },
  } satisfies Record<string, TimeFunction>),
);
