import type { TableRow } from '../reader.js';
import { type CitedCell, citeCell } from './cited-cell.js';
import {
  currencySignIn,
  type DecimalMark,
  decimalIn,
  isPlainDecimal,
  meansMissing,
  plainInteger,
} from './numbers.js';
import { isOutOfRange, isRounded, parseDecimal } from './rounding.js';
import { type DayOrder, LOCAL_TIME, type TimeReader } from './time-reader.js';
import { TimeSurvey } from './time-survey.js';

/** After so many words and no number, a column's cells are no longer tried as numbers. */
const WORDS_TRIED_MAX = 1000;

export const BOOLEAN_TEXT = /^(true|false)$/i;
const LEADING_ZERO = /^[+-]?0\d+$/;
const TELEPHONE = /^\+[\d ]{7,}$/;
/** Programs write an exponent with its sign, or after one digit. `12e4` is rather a piece of a hash. */
const HASH = /^\d\d+[eE]\d+$/;
/** They read as numbers, but a column of nothing else holds addresses or telephone numbers. */
const ADDRESS = /^(\d{1,3}(\.\d{3}){3}|\d{3} \d{3} \d{3})$/;
/** As numbers, the versions 3.1 and 3.10 are one. */
const MINOR_VERSION = /^\d{1,3}\.[1-9]0?$/;
/** A column of times keeps milliseconds. */
const FINER_THAN_MS = /:\d\d[.,]\d{3}\d*[1-9]/;
const CLOCK = /\d:\d\d/;
const PERCENTAGE = /^[+-]?[\d.,]+\s?%$/;

/** What a cell may show about its column. */
type Sign =
  /** Any cell that is not empty. */
  | 'value'
  | 'word'
  | 'boolean'
  | 'notTime'
  | 'localTime'
  | 'missing'
  | 'fraction'
  | 'negative'
  | 'longInteger'
  | 'rounded'
  /** Digits that a number would change, such as `007`. */
  | 'code'
  | 'hash'
  | 'telephone'
  /** The later of two cells such as `3.1` and `3.10`. */
  | 'twin'
  | 'currency'
  | 'otherCurrency'
  | 'looseAccent';

/** What the cells of one column hold, where they come as text. */
export class ColumnSurvey {
  /** Cells that are not empty. */
  cells = 0;
  numbers = 0;
  percentages = 0;
  /** Cells with a date and a time of day. They are counted until there is another word. */
  times = 0;
  /** The first cell that showed each sign. */
  readonly first: Partial<Record<Sign, CitedCell>> = {};
  /** For each decimal mark, the first number that can only be read with it, such as `1,5`. */
  readonly needs: Partial<Record<DecimalMark, CitedCell>> = {};
  /** For each mark, the first number in which it could also separate thousands, such as `1,500`. */
  readonly unsure: Partial<Record<DecimalMark, CitedCell>> = {};
  readonly dates: TimeSurvey;
  readonly #times: TimeReader;
  readonly #mark: DecimalMark | undefined;
  readonly #versions = new Set<string>();
  #currencySign: string | undefined;
  #words = 0;

  /** `mark` is the decimal mark, if the user gave it. */
  constructor(mark: DecimalMark | undefined, times: TimeReader) {
    this.dates = new TimeSurvey(times);
    this.#times = times;
    this.#mark = mark;
  }

  /** Whether it has had so many words or times, and no number, that further cells are not tried as numbers. */
  get isWords(): boolean {
    const hasMany = this.#words + this.times > WORDS_TRIED_MAX;
    return hasMany && this.numbers === 0 && this.first.notTime !== undefined;
  }

  /** Whether it has had only times, and so many that one cell of another kind makes it `isWords`. */
  get isTimes(): boolean {
    return this.times > WORDS_TRIED_MAX && this.first.notTime === undefined;
  }

  take(cell: string, row: TableRow): void {
    if (cell === '') return;
    if (this.cells++ === 0) this.#see('value', cell, row);
    this.dates.take(cell, row);
    if (this.first.notTime === undefined && this.#takeTime(cell, row)) return;
    if (this.isWords) return;
    if (cell[0] === '-' && cell.length > 1) this.first.negative ??= citeCell(cell, row);
    if (!Number.isNaN(plainInteger(cell))) this.numbers++;
    else if (this.#mark !== 'comma' && isPlainDecimal(cell)) this.#takePlainDecimal(cell, row);
    else this.#takeOther(cell, row);
  }

  #see(sign: Sign, cell: string, row: TableRow): void {
    this.first[sign] ??= citeCell(cell, row);
  }

  #takeTime(cell: string, row: TableRow): boolean {
    const isTime = (order: DayOrder): boolean => Number.isFinite(this.#times.parseAnyTime(cell, order));
    if (CLOCK.test(cell) && !FINER_THAN_MS.test(cell) && (isTime('dmy') || isTime('mdy'))) {
      this.times++;
      if (LOCAL_TIME.test(cell) && !this.#times.hasZone) this.#see('localTime', cell, row);
      this.#see('word', cell, row);
      return true;
    }
    if (cell.trim() !== '' && !meansMissing(cell)) this.#see('notTime', cell, row);
    return false;
  }

  #takePlainDecimal(cell: string, row: TableRow): void {
    this.numbers++;
    this.first.fraction ??= citeCell(cell, row);
    this.needs.point ??= citeCell(cell, row);
    if (this.first.twin !== undefined || !MINOR_VERSION.test(cell)) return;
    this.#versions.add(cell);
    if (this.#versions.has(cell.endsWith('0') ? cell.slice(0, -1) : `${cell}0`)) this.#see('twin', cell, row);
  }

  #takeOther(cell: string, row: TableRow): void {
    const hasDigit = /\p{Nd}/u.test(cell);
    const point = hasDigit && this.#mark !== 'comma' ? decimalIn(cell, 'point') : undefined;
    const isSettled = this.#mark === 'point' || (this.needs.point !== undefined && point !== undefined);
    const comma = hasDigit && !isSettled ? decimalIn(cell, 'comma') : undefined;
    const decimal = point ?? comma;
    if (decimal === undefined) {
      this.#takeWord(cell, row);
      return;
    }
    if (!ADDRESS.test(cell)) this.numbers++;
    if (comma === undefined) this.needs.point ??= citeCell(cell, row);
    else if (point === undefined) this.needs.comma ??= citeCell(cell, row);
    else if (point !== comma) this.unsure[cell.includes(',') ? 'comma' : 'point'] ??= citeCell(cell, row);

    const value = parseDecimal(decimal);
    if (typeof value === 'bigint')
      this.#see(
        BigInt.asIntN(64, value) === value || BigInt.asUintN(64, value) === value ? 'longInteger' : 'code',
        cell,
        row,
      );
    else if (isOutOfRange(decimal, value)) this.#see('code', cell, row);
    else if (HASH.test(cell)) this.#see('hash', cell, row);
    else if (isRounded(decimal, value)) this.#see('rounded', cell, row);
    if (typeof value === 'number' && !Number.isSafeInteger(value)) this.#see('fraction', cell, row);
    if (TELEPHONE.test(cell)) this.#see('telephone', cell, row);

    const currencySign = decimal === cell ? undefined : currencySignIn(cell);
    if (currencySign === undefined) return;
    this.#currencySign ??= currencySign;
    this.#see(currencySign === this.#currencySign ? 'currency' : 'otherCurrency', cell, row);
  }

  #takeWord(cell: string, row: TableRow): void {
    if (cell.trim() === '') this.cells--;
    else if (meansMissing(cell)) this.#see('missing', cell, row);
    else if (BOOLEAN_TEXT.test(cell)) this.#see('boolean', cell, row);
    else {
      this.#words++;
      this.#see(LEADING_ZERO.test(cell) ? 'code' : 'word', cell, row);
      if (PERCENTAGE.test(cell)) this.percentages++;
      if (/[\u0300-\u036f]/.test(cell)) this.#see('looseAccent', cell, row);
    }
  }
}
