/** What `--date-format` takes. */
import { shown } from '../../base/errors/wording.js';
import { DAY_MS } from '../../base/model/time.js';
import { refusal } from '../files/refusal.js';
import { composeInstant, type FromLocal, OPTIONAL_CLOCK, parseWrittenTime, tidy, ZONE } from './dates.js';
import { parseKnownNumber } from './numbers.js';

/** Undefined if the text is not in the format; NaN if the calendar has no such moment. */
export type DateFormat = (text: string, fromLocal: FromLocal) => number | undefined;

/** A spreadsheet's day number for 1970-01-01. */
const SERIAL_EPOCH_DAY = 25_569;
const CLOCK_PARTS = ['hour', 'minute', 'second', 'fraction', 'half', 'zone'];

/** The longer of two tokens that start alike comes first. */
const TOKENS: readonly (readonly [spellings: string, part: string, pattern: string])[] = [
  ['YYYY yyyy %Y', 'year', String.raw`\d{4}`],
  ['YY yy %y', 'year', String.raw`\d\d`],
  ['MMMM MMM %B %b', 'month', '[a-z]{3,9}'],
  ['MM M %m', 'month', String.raw`\d\d?`],
  ['dddd ddd EEEE EEE %A %a', 'weekday', '[a-z]{3,9}'],
  ['DD dd D d %d %e', 'day', String.raw`\d\d?`],
  ['HH H %H', 'hour', String.raw`\d\d?`],
  ['hh h %I', 'hour', String.raw`\d\d?`],
  ['mm %M', 'minute', String.raw`\d\d`],
  ['ss %S', 'second', String.raw`\d\d`],
  ['SSSSSS SSS %f', 'fraction', String.raw`\d+`],
  ['A a %p', 'half', '[ap]m'],
  ['XXX ZZ Z %z', 'zone', ZONE],
];

const inOrder =
  (order: 'dmy' | 'mdy' | 'ymd'): DateFormat =>
  (text, fromLocal) => {
    const century = (year: string): string => (year < '70' ? '20' : '19') + year;
    const long =
      order === 'ymd'
        ? text.replace(/^\d\d(?=[-/.]\d\d?[-/.]\d\d?(?!\d))/, century)
        : text.replace(/(?<=^\d\d?[-/.]\d\d?[-/.])\d\d(?!\d)/, century);
    if (order === 'ymd' && !/^\d{4}/.test(long)) return undefined;
    return parseWrittenTime(long, order === 'mdy' ? 'mdy' : 'dmy', fromLocal);
  };

const asSerial: DateFormat = (text, fromLocal) => {
  const days = parseKnownNumber(text, text.includes(',') ? 'comma' : 'point');
  // A spreadsheet saves about ten decimals of a day, which is too few for milliseconds.
  return days < 1e6 ? fromLocal(Math.round(((days - SERIAL_EPOCH_DAY) * DAY_MS) / 1000) * 1000) : undefined;
};

export function compileDateFormat(given: string): DateFormat {
  const word = given.toLowerCase();
  if (word === 'dmy' || word === 'mdy' || word === 'ymd') return inOrder(word);
  if (word === 'excel') return asSerial;
  // Those who write a whole pattern in one case mean the month beside the day, and the minute after the hour.
  const spelled = given
    .replace(/(?<=[Hh]:)MM/, 'mm')
    .replace(/(?<=mm:)SS(?!S)/, 'ss')
    .replace(/(?<![Hh]:?)mm(?!:?ss)/, 'MM');
  // In a pattern of strftime's, plain letters stand for themselves.
  const tokens = TOKENS.flatMap(([spellings, ...rest]) =>
    spellings.split(' ').map((token) => [token, ...rest] as const),
  ).filter(([token]) => token.startsWith('%') === given.includes('%'));
  const parts: string[] = [];
  let source = '';
  for (let at = 0; at < spelled.length; ) {
    const found = tokens.find(([token]) => spelled.startsWith(token, at));
    if (found !== undefined) parts.push(found[1]);
    source += found === undefined ? (spelled[at] as string).replace(/[^\p{L}\d]/u, '\\$&') : `(${found[2]})`;
    at += found?.[0].length ?? 1;
  }
  if (['year', 'month', 'day'].some((part) => !parts.includes(part)) || new Set(parts).size < parts.length) {
    const forms =
      'dmy, mdy, ymd, excel, or a pattern with one year, month and day such as "DD/MM/YYYY HH:mm" or "%d.%m.%y"';
    throw refusal(`--date-format takes ${forms}, not ${shown(given)}.`);
  }
  const hasClock = parts.includes('hour');
  const pattern = new RegExp(`^${source}${hasClock ? '' : OPTIONAL_CLOCK}$`, 'i');
  const groups = hasClock ? parts : [...parts, ...CLOCK_PARTS];
  return (text, fromLocal) => {
    const match = pattern.exec(tidy(text));
    if (match === null) return undefined;
    const part = (name: string): string | undefined =>
      groups.includes(name) ? match[groups.lastIndexOf(name) + 1] : undefined;
    return composeInstant(
      [part('year') as string, part('month') as string, part('day') as string],
      CLOCK_PARTS.map(part),
      fromLocal,
    );
  };
}
