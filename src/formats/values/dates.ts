/** Dates as people and programs write them. Files are allowed more spellings than requests. */
import { fractionMs, utcTime, zoneOffsetMs } from '../../base/model/time.js';

/** Where a date that ends in its year has its day. */
export type DayOrder = 'dmy' | 'mdy';
/** Turns a time on a local clock, counted as if it were UTC, into the instant. */
export type FromLocal = (localMs: number) => number;

export const ZONE = String.raw`Z|UTC?|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?`;
const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const CLOCK = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\.?)?`;
/** Its six groups end every pattern of a date. Go and JavaScript add the zone's name to its offset. */
export const OPTIONAL_CLOCK = String.raw`(?:(?:[T_:]|,? (?:at |- )?)${CLOCK}(?: ?(${ZONE})(?: [A-Z]{3,5}| \([^)]+\)|\[[\w/+-]+\])?)?)?`;
const WEEKDAY = String.raw`(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?`;
const pattern = (date: string): RegExp => new RegExp(`^${date}${OPTIONAL_CLOCK}$`, 'i');

const YEAR_FIRST = pattern(String.raw`(\d{4})[-/.年] ?(\d\d?|[a-z]{3,9})[-/.月] ?(\d\d?)日?`);
const DAY_AND_NAME = pattern(
  String.raw`${WEEKDAY}(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)`,
);
const NAME_AND_DAY = pattern(String.raw`${WEEKDAY}([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?,?[-/ ](\d{4})`);
const YEAR_LAST = pattern(String.raw`(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})`);
const SHORT_YEAR = pattern(String.raw`(\d\d?)[-/.](\d\d?)[-/.](\d\d)`);
const PACKED =
  /^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[T_ -]?(\d\d)(\d\d)(\d\d)(?:[.,](\d+))?()(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
/** As `date` and C's `ctime` print it, with the year after the clock. */
const YEAR_AFTER_CLOCK = /^(.*[a-z]{3} \d\d?) (\d\d:\d\d:\d\d(?:\.\d+)?(?: \S+)?) (\d{4})$/i;
const PLAIN_ISO = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{3,9})?Z?$/;
const CLOCK_ALONE = new RegExp(`^${CLOCK}$`, 'i');
const DATE_START = /^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ]\d\d?:|$)/;

function parseMonth(text: string): number {
  if (text.length < 3) return Number(text);
  const start = text.toLowerCase();
  return MONTHS.findIndex((month) => month.startsWith(start)) + 1;
}

function parseYear(text: string): number {
  const year = Number(text);
  return text.length > 2 ? year : year + (year < 70 ? 2000 : 1900);
}

/** `clock` is the groups of OPTIONAL_CLOCK. NaN if the calendar has no such moment. */
export function composeInstant(
  [year, month, day]: readonly [string, string, string],
  clock: readonly (string | undefined)[],
  fromLocal: FromLocal,
): number {
  const [hourText = '0', minute = '0', second = '0', fraction, half, zone] = clock;
  let hour = Number(hourText);
  if (half) hour = hour > 12 ? 24 : (hour % 12) + (/p/i.test(half) ? 12 : 0);
  const local =
    utcTime(parseYear(year), parseMonth(month), Number(day), hour, Number(minute), Number(second)) +
    fractionMs(fraction);
  if (zone === undefined) return Number.isFinite(local) ? fromLocal(local) : local;
  return zone.length === 1
    ? local
    : local - zoneOffsetMs(zone.replace(/^[a-z]+/i, '').replace(/^([+-])(\d(?::?\d\d)?)$/, '$10$2'));
}

/** Normalizes spaces and digits, and strips the brackets that logs put around a time. */
export function tidy(text: string): string {
  return text
    .normalize('NFKC')
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/^\[(.*)\]$/, '$1');
}

/** The match, and the numbers of its groups for the year, the month and the day. */
function matchDate(
  text: string,
  order: DayOrder,
): readonly [RegExpExecArray, number, number, number] | undefined {
  let match = YEAR_FIRST.exec(text) ?? PACKED.exec(text);
  if (match !== null) return [match, 1, 2, 3];
  match = YEAR_LAST.exec(text);
  if (match !== null) return order === 'dmy' ? [match, 3, 2, 1] : [match, 3, 1, 2];
  match = DAY_AND_NAME.exec(text);
  if (match !== null && parseMonth(match[2] as string) > 0) return [match, 3, 2, 1];
  match = NAME_AND_DAY.exec(text);
  return match !== null && parseMonth(match[1] as string) > 0 ? [match, 3, 1, 2] : undefined;
}

/** Most large files have this form, which is read without a string for each field. */
function parsePlainIso(text: string, fromLocal: FromLocal): number | undefined {
  if (!PLAIN_ISO.test(text)) return undefined;
  const pair = (at: number): number => 10 * text.charCodeAt(at) + text.charCodeAt(at + 1) - 11 * 0x30;
  const ms = text[19] === '.' ? 10 * pair(20) + text.charCodeAt(22) - 0x30 : 0;
  const local = utcTime(100 * pair(0) + pair(2), pair(5), pair(8), pair(11), pair(14), pair(17)) + ms;
  return text.endsWith('Z') || !Number.isFinite(local) ? local : fromLocal(local);
}

/** Undefined if it is no written date; NaN if the calendar has no such moment. */
export function parseWrittenTime(text: string, order: DayOrder, fromLocal: FromLocal): number | undefined {
  const iso = parsePlainIso(text, fromLocal);
  if (iso !== undefined) return iso;
  const found = matchDate(text, order) ?? matchDate(tidy(text).replace(YEAR_AFTER_CLOCK, '$1 $3 $2'), order);
  if (found === undefined) return undefined;
  const [match, year, month, day] = found;
  return composeInstant(
    [match[year] as string, match[month] as string, match[day] as string],
    match.slice(4),
    fromLocal,
  );
}

export const dependsOnOrder = (text: string): boolean => !/^\d{4}/.test(text) && YEAR_LAST.test(tidy(text));
export const hasShortYear = (text: string): boolean => SHORT_YEAR.test(tidy(text));
export const looksLikeClock = (text: string): boolean => CLOCK_ALONE.test(tidy(text));

/** Digits alone may be an id, and `1.2.10` a version, so neither counts. */
export function looksLikeDate(text: string): boolean {
  if (text.length > 80) return false;
  const mayBeIdOrVersion = /^[\d.]{0,9}$|^\d+$/.test(text);
  if (mayBeIdOrVersion && !/^\d\d?\.\d\d?\.\d{4}$|^\d\d\.\d\d\.\d\d$/.test(text)) return false;
  return (
    DATE_START.test(text) ||
    hasShortYear(text) ||
    parseWrittenTime(text, 'dmy', (local) => local) !== undefined
  );
}
