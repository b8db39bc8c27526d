import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { checkTime, parseTimestamp } from '../../base/model/time.js';
import { type Cell, isBlank } from '../files/source.js';
import { compileDateFormat, type DateFormat } from './date-format.js';
import { type DayOrder, type FromLocal, hasShortYear, parseWrittenTime } from './dates.js';
import { TimeZone } from './time-zone.js';

/** Twelve digits are an epoch time only before September 2001, and far more often a date and minute. */
const PACKED_MINUTE = /^(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d$/;
/** A spreadsheet's day numbers from 1970 to 2100 or so. */
const SERIAL = /^(2[5-9]|[3-7]\d)\d{3}([.,]\d+)?$/;
const EPOCH = /^\d+(\.\d+)?$/;
const EXAMPLES = '2026-03-10T11:00:00Z, 10 Mar 2026 11:00 or an epoch number';

export const looksLikeSerial = (cell: Cell): boolean => SERIAL.test(String(cell));

export interface TimeOptions {
  /** The zone of times that name none. UTC by default. */
  readonly timezone?: string;
  readonly dateFormat?: string;
}

/** Reads the cells of a time column. It throws a FieldError for a bad one. */
export class TimeReader {
  readonly zone: TimeZone;
  readonly hasFormat: boolean;
  readonly #options: TimeOptions;
  readonly #format: DateFormat | undefined;
  readonly #nowMs: number;

  constructor(options: TimeOptions, nowMs: number) {
    this.zone = new TimeZone(options.timezone);
    this.hasFormat = options.dateFormat !== undefined;
    this.#options = options;
    this.#format = options.dateFormat === undefined ? undefined : compileDateFormat(options.dateFormat);
    this.#nowMs = nowMs;
  }

  /** Whether it is a date in the user's format. */
  fitsFormat(cell: Cell): boolean {
    return Number.isFinite(this.#format?.(String(cell), (local) => local));
  }

  /** The instant, which may be one that cannot be stored. NaN if there is no such moment. */
  uncheckedTime(
    field: string,
    cell: Cell,
    order: DayOrder,
    fromLocal: FromLocal = this.zone.fromLocal,
  ): number {
    if (isBlank(cell)) throw new FieldError(field, 'the time is empty.');
    const text = String(cell).trim();
    const time =
      this.#format === undefined ? parseWrittenTime(text, order, fromLocal) : this.#format(text, fromLocal);
    if (time !== undefined) return time;
    const refuse = (reason: string): never => {
      throw new FieldError(field, `${shown(cell)} ${reason}`);
    };
    if (this.hasFormat) refuse(`does not fit --date-format ${shown(this.#options.dateFormat)}.`);
    if (looksLikeSerial(text)) refuse("may be a spreadsheet's day number. If so, say --date-format excel.");
    if (PACKED_MINUTE.test(text))
      refuse('may be a date or an epoch time. For a date, say --date-format YYYYMMDDHHmm.');
    if (typeof cell === 'number' || EPOCH.test(text)) return parseTimestamp(field, Number(text), this.#nowMs);
    if (hasShortYear(text))
      refuse('may have its day, its month or its year first. Say --date-format dmy, mdy or ymd.');
    if (/\d [A-Z]{3,4}\b/.test(text) && /\d:\d\d/.test(text))
      refuse('has a zone that may mean several offsets, or an unknown form. Write the offset, as in -05:00.');
    return refuse(`is not a time such as ${EXAMPLES}. --date-format describes other forms.`);
  }

  time(field: string, cell: Cell, order: DayOrder): number {
    const time = this.uncheckedTime(field, cell, order);
    if (Number.isNaN(time) && !Number.isNaN(this.uncheckedTime(field, cell, order, (local) => local)))
      throw new FieldError(field, `${shown(cell)} is a time that the clocks skip in ${this.zone.name}.`);
    return checkTime(field, cell, time, this.#nowMs);
  }
}
