/** What the cells of a file mean as numbers and times. Files are allowed more spellings than requests. */
import { shown } from '../errors/wording.js';
import { FieldError } from '../events/field-error.js';
import { checkTime, fractionMs, parseTimestamp, utcTime, zoneOffsetMs } from '../events/time.js';
import type { Cell } from './source.js';

const CLOCK = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AaPp][Mm])? ?(Z|z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?`;
const YEAR_FIRST = new RegExp(String.raw`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[Tt ]${CLOCK})?$`);
const MONTH_NAMED = new RegExp(String.raw`^\[?(\d\d?)[-/ ]([A-Za-z]{3})[-/ ](\d{4})(?:[: ]${CLOCK})?\]?$`);
const YEAR_LAST = /^\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b/;
/** Twelve digits are an epoch time only before September 2001, and far more often a date and minute. */
const PACKED_MINUTE = /^(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d$/;
const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');

export function isEmpty(cell: Cell): cell is null | undefined | '' {
  return cell === null || cell === undefined || cell === '';
}

export function isBlank(cell: Cell): boolean {
  return isEmpty(cell) || (typeof cell === 'string' && cell.trim() === '');
}

/** Reads a date that is written out, as UTC unless it has a zone. Undefined if it is not one. */
export function writtenTime(text: string): number | undefined {
  const yearFirst = YEAR_FIRST.exec(text);
  const match = yearFirst ?? MONTH_NAMED.exec(text);
  if (match === null) return undefined;
  const [, first, second = '', third, hourText = '0', minute = '0', seconds = '0', fraction, half, zone] =
    match;
  const [year, day] = yearFirst ? [first, third] : [third, first];
  const month = yearFirst ? Number(second) : MONTHS.indexOf(second.toLowerCase()) + 1;
  let hour = Number(hourText);
  if (half !== undefined) hour = hour > 12 ? 24 : (hour % 12) + (/p/i.test(half) ? 12 : 0);
  const time = utcTime(Number(year), month, Number(day), hour, Number(minute), Number(seconds));
  return time + fractionMs(fraction) - zoneOffsetMs(zone);
}

export function timeOfCell(field: string, cell: Cell, nowMs: number): number {
  if (isBlank(cell)) throw new FieldError(field, 'the time is empty.');
  const text = String(cell).trim();
  const time = typeof cell === 'string' ? writtenTime(text) : undefined;
  if (time !== undefined) return checkTime(field, cell, time, nowMs);
  if (YEAR_LAST.test(text)) {
    throw new FieldError(
      field,
      `${shown(cell)} may have its day or its month first. Write it as 2026-03-10.`,
    );
  }
  if (PACKED_MINUTE.test(text) && typeof cell === 'string') {
    throw new FieldError(
      field,
      `${shown(cell)} may be a date or an epoch time. Write it as 2026-03-10 11:00.`,
    );
  }
  if (typeof cell === 'number' || /^\d+(\.\d+)?$/.test(text))
    return parseTimestamp(field, Number(text), nowMs);
  const examples = '2026-03-10T11:00:00Z, 2026/03/10 11:00, 10/Mar/2026:11:00:00 +0000 or an epoch number';
  throw new FieldError(field, `${shown(cell)} is not a time such as ${examples}.`);
}

/** Rows next to each other often have the same time, which then is read once. */
export function timeReader(field: string, nowMs: number): (cell: Cell) => number {
  let last: { readonly cell: Cell; readonly time: number } | undefined;
  return (cell) => {
    if (last === undefined || last.cell !== cell) last = { cell, time: timeOfCell(field, cell, nowMs) };
    return last.time;
  };
}
