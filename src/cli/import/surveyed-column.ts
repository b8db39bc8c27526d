import { INDEX_BYTES_MAX } from '../../base/model/row.js';
import type { Cell, TableRow } from '../../formats/reader.js';
import { ColumnSurvey } from '../../formats/values/column-survey.js';
import type { DecimalMark } from '../../formats/values/numbers.js';
import type { TimeReader } from '../../formats/values/time-reader.js';
import { TypeTally } from '../../formats/values/type-tally.js';
import type { CellCounts, UsualCells } from './threads/survey-piece.js';

const SAMPLE_INTERVAL = /^[1-9]\d{0,8}$/;

/** What one column of one file holds. */
export class SurveyedColumn {
  /** Its cells that are text. */
  readonly text: ColumnSurvey;
  /** Its values, if the format has types. */
  readonly values = new TypeTally();
  /** Whether every cell could be an `index1` or an `event_id`. */
  fitsKey = true;
  fitsSampleInterval: boolean;
  readonly #isTyped: boolean;
  readonly #mark: DecimalMark | undefined;

  constructor(name: string, isTyped: boolean, mark: DecimalMark | undefined, times: TimeReader) {
    this.text = new ColumnSurvey(mark, times);
    this.fitsSampleInterval = name.toLowerCase() === '_sample_interval';
    this.#isTyped = isTyped;
    this.#mark = mark;
  }

  get hasValues(): boolean {
    return this.text.cells > 0 || this.values.type !== undefined || this.values.hasUnstorable;
  }

  /** The cells for which `take` would change nothing but a count. */
  get usualCells(): Omit<UsualCells, 'all'> {
    const { text, values } = this;
    const { first, needs } = text;
    const type = this.fitsSampleInterval ? undefined : this.#isTyped ? values.type : 'text';
    return {
      words: type === 'text' && text.isWords,
      longWords: !this.fitsKey,
      emptyText: type === 'text',
      digits: type === 'text' && text.numbers > 0,
      negatives: first.negative !== undefined,
      decimals: this.#mark !== 'comma' && first.fraction !== undefined && needs.point !== undefined,
      versions: first.twin !== undefined,
      writtenTimes: type === 'text' && text.isTimes,
      localTimes: first.localTime !== undefined,
      wholeNumbers: type === 'number' || type === 'integer',
      fractions: type === 'number' && !values.isWhole,
      booleans: type === 'boolean',
      times: type === 'time',
    };
  }

  countUsual({ words, numbers, times }: CellCounts): void {
    this.text.cells += words + numbers + times;
    this.text.numbers += numbers;
    this.text.times += times;
  }

  take(cell: NonNullable<Cell>, row: TableRow): void {
    if (this.#isTyped) this.values.take(cell, row);
    this.fitsSampleInterval &&= SAMPLE_INTERVAL.test(String(cell));
    if (typeof cell !== 'string') {
      this.fitsKey &&= !Array.isArray(cell);
      return;
    }
    this.text.take(cell, row);
    this.fitsKey &&=
      (3 * cell.length <= INDEX_BYTES_MAX || Buffer.byteLength(cell) <= INDEX_BYTES_MAX) &&
      (!this.#isTyped || cell.isWellFormed());
  }
}
