import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { checkTime, type FromLocal, parseDateTime, parseEpoch } from '../../base/model/time.js';
import { sureTimeToIso, type ToIso, tidy, writtenTimes } from '../../base/model/written-time.js';
import { type Cell, isBlank, type ReadOptions } from '../reader.js';
import { compileDateFormat } from './date-format.js';
import { DAY_FIRST_TO_ISO, SHORT_YEAR } from './time-shapes.js';
import { TimeZone } from './time-zone.js';

/** Where a date that ends in its year has its day. */
export type DayOrder = 'dmy' | 'mdy';

const TO_ISO = {
  dmy: DAY_FIRST_TO_ISO,
  mdy: writtenTimes('M-d-yyyy'),
};
const YEAR_LAST = /^\s*\[?\d\d?[-/.] ?\d\d?[-/.] ?\d{4}(?!\d)/;
/** Twelve digits are an epoch time only before September 2001, and far more often a date and minute. */
const PACKED_MINUTE = /^(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d$/;
/** A spreadsheet's day numbers from 1970 to 2100 or so. */
const SERIAL = /^(2[5-9]|[3-7]\d)\d{3}([.,]\d+)?$/;
/** Unlike 8 or 14 digits, which may be a packed date. */
const PLAIN_EPOCH = /^\d{10}(\d{3})*(\.\d+)?$/;
const EXAMPLES = '2026-03-10T11:00:00Z, 10 Mar 2026 11:00 or an epoch number';

/** So programs write local time, and its zone is anyone's guess. */
export const LOCAL_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+$/;

export const asUtc: FromLocal = (localMs) => localMs;
export const looksLikeSerial = (cell: Cell): boolean => SERIAL.test(String(cell));

/** Whether it is a date that ends in its year. */
export function dependsOnOrder(text: string): boolean {
  const first = text.charCodeAt(0);
  // Every cell of a file is asked about, and most are short or start with a letter.
  if (text.length < '1/1/2000'.length || (first > 0x39 && first !== 0x5b && first < 0xa0)) return false;
  return YEAR_LAST.test(first >= 0xff10 && first <= 0xff19 ? tidy(text) : text);
}

/** Reads the cells of a time column. It throws a FieldError for a bad one. */
export class TimeReader {
  readonly zone: TimeZone;
  readonly hasZone: boolean;
  readonly hasFormat: boolean;
  readonly nowMs: number;
  readonly #dateFormat: string | undefined;
  readonly #toIso: ToIso | undefined;

  constructor({ timezone, dateFormat }: ReadOptions, nowMs: number) {
    this.zone = new TimeZone(timezone);
    this.hasZone = timezone !== undefined;
    this.hasFormat = dateFormat !== undefined;
    this.#dateFormat = dateFormat;
    this.#toIso = dateFormat === undefined ? undefined : compileDateFormat(dateFormat);
    this.nowMs = nowMs;
  }

  /** Whether it is a date in the user's format. */
  fitsFormat(cell: Cell): boolean {
    return this.hasFormat && Number.isFinite(this.parseWritten(String(cell), 'dmy', asUtc));
  }

  /** Undefined if the text is no written time; NaN if the calendar has no such moment. */
  parseWritten(text: string, order: DayOrder, fromLocal: FromLocal): number | undefined {
    if (this.#toIso !== undefined) return parseDateTime(this.#toIso(text) ?? '', fromLocal);
    const time = parseDateTime(text, fromLocal);
    return time !== undefined || PLAIN_EPOCH.test(text)
      ? time
      : parseDateTime(TO_ISO[order](text) ?? '', fromLocal);
  }

  /** For a column beside the event's time, which need not be in the user's format. NaN if it is no written time. */
  parseAnyTime(text: string, order: DayOrder): number {
    const { fromLocal } = this.zone;
    const time = parseDateTime(text, fromLocal) ?? this.parseWritten(text, order, fromLocal);
    return time ?? parseDateTime(sureTimeToIso(text) ?? '', fromLocal) ?? Number.NaN;
  }

  /** The instant, which may be one that no row can have. NaN if there is no such moment. */
  uncheckedTime(field: string, cell: Cell, order: DayOrder, fromLocal = this.zone.fromLocal): number {
    const isoTime = typeof cell === 'string' && !this.hasFormat ? parseDateTime(cell, fromLocal) : undefined;
    return isoTime ?? this.#readOtherTime(field, cell, order, fromLocal);
  }

  #readOtherTime(field: string, cell: Cell, order: DayOrder, fromLocal: FromLocal): number {
    if (cell instanceof Date) return cell.getTime();
    if (isBlank(cell)) throw new FieldError(field, 'the time is empty.');
    const text = String(cell).trim();
    const refuse = (reason: string): never => {
      throw new FieldError(field, `${shown(cell)} ${reason}`);
    };
    const time = this.parseWritten(text, order, fromLocal);
    if (time !== undefined) return time;
    if (this.hasFormat) refuse(`does not fit --date-format ${shown(this.#dateFormat)}.`);
    if (looksLikeSerial(text)) refuse("may be a spreadsheet's day number. If so, say --date-format excel.");
    if (PACKED_MINUTE.test(text))
      refuse('may be a date or an epoch time. For a date, say --date-format YYYYMMDDHHmm.');
    const epoch = parseEpoch(field, typeof cell === 'string' ? text : cell);
    if (epoch !== undefined) return epoch;
    if (SHORT_YEAR.test(tidy(text)))
      refuse('may have its day, its month or its year first. Say --date-format dmy, mdy or ymd.');
    if (/\d [A-Z]{3,4}\b/.test(text) && /\d:\d\d/.test(text))
      refuse('has a zone that may mean several offsets, or an unknown form. Write the offset, as in -05:00.');
    return refuse(`is not a time such as ${EXAMPLES}. --date-format describes other forms.`);
  }

  /** An event's time. */
  time(field: string, cell: Cell, order: DayOrder): number {
    const time = this.uncheckedTime(field, cell, order);
    if (Number.isNaN(time) && !Number.isNaN(this.uncheckedTime(field, cell, order, asUtc)))
      throw new FieldError(field, `${shown(cell)} is a time that the clocks skip in ${this.zone.name}.`);
    return checkTime(field, cell, time, this.nowMs);
  }
}
