/** How the cells of one column of one file become values, and what was assumed for that. */
import { shown } from '../../base/errors/wording.js';
import { itemTypeOf, widenedType } from '../../base/model/column-types.js';
import { FieldError } from '../../base/model/field-error.js';
import { fitValue, needsIntegers, textOfValue } from '../../base/model/fit-value.js';
import { rowErrorIn } from '../../formats/files/refusal.js';
import type { Cell } from '../../formats/reader.js';
import { type CellReader, makeCellReader } from '../../formats/values/cell-reader.js';
import { cited, type Doubt } from '../../formats/values/cited-cell.js';
import { chooseDecimalMark, fitsEveryCell, listLosses } from '../../formats/values/column-reading.js';
import { type DecimalMark, withoutLeadingZeros } from '../../formats/values/numbers.js';
import type { DayOrder, TimeReader } from '../../formats/values/time-reader.js';
import { chooseDayOrder } from '../../formats/values/time-survey.js';
import { isEmptyValue } from '../../formats/values/type-tally.js';
import { describeType, surveyOf } from './column-type.js';
import type { MappedColumn } from './mapping.js';
import type { ImportOptions } from './options.js';
import type { Value } from './row-writer.js';
import type { ColumnRecipe } from './threads/encode-piece.js';

/** A value that an automatic column cannot hold. The store keeps it in a text column beside that one. */
export class Misfit {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export class ColumnReader {
  readonly mapped: MappedColumn;
  readonly notes: string[] = [];
  /** A format with types may have a value of another. In text that is a bad row, since it is more likely a slip. */
  readonly takesMisfits: boolean;
  /** How its text is read as its type. Undefined if it is taken as a write takes it. */
  readonly spelling: ColumnRecipe['spelling'];
  readonly #isDelimited: boolean;
  readonly #readText: CellReader | undefined;

  /** `alike` are the columns of the same name in all the files. */
  constructor(
    mapped: MappedColumn,
    alike: readonly MappedColumn[],
    options: ImportOptions,
    times: TimeReader,
  ) {
    const { survey, position, type, isAutomatic, givenType, whyText } = mapped;
    this.mapped = mapped;
    this.#isDelimited = survey.source.delimiter !== undefined;
    const isTimeAsText = survey.source.columns[position]?.type === 'time';
    this.takesMisfits =
      isAutomatic && !this.#isDelimited && givenType === undefined && !isTimeAsText && type !== 'text';
    if (whyText !== undefined) this.notes.push(whyText);
    if (this.takesMisfits) this.#noteMisfits();
    if (this.takesMisfits || type === 'text') return;
    const mark = type === 'number' || type === 'integer' ? this.#chooseMark(alike, options) : 'point';
    const order = type === 'time' ? this.#chooseOrder(alike) : 'dmy';
    this.spelling = { mark, order };
    const read = makeCellReader(type, { times, decimalMark: () => mark, dayOrder: () => order });
    this.#readText = this.#isForced ? (cell) => read(withoutLeadingZeros(cell)) : read;
    this.notes.push(...listLosses(surveyOf(mapped).text));
    const { longInteger } = surveyOf(mapped).text.first;
    if (longInteger !== undefined && this.#roundsIntegers)
      this.notes.push(`${cited(longInteger)} has more digits than a number holds, and was rounded`);
  }

  /** False if the survey proves that `read` accepts every cell. */
  get mayRefuse(): boolean {
    const { type } = this.mapped;
    const { text, values } = surveyOf(this.mapped);
    if (values.hasUnstorable) return true;
    if (type === 'text') return false;
    if (this.#isDelimited) return !fitsEveryCell(text, type);
    const hasOtherValues = text.cells > 0 || (values.misfit ?? values.clash) !== undefined;
    return hasOtherValues || !this.#startsWithItsType;
  }

  /** Whether the file's first value has the column's type, or is a whole number among integers. */
  get #startsWithItsType(): boolean {
    const { type: found, isWhole } = surveyOf(this.mapped).values;
    if (found === undefined || found === this.mapped.type) return true;
    return itemTypeOf(found) === 'number' && isWhole && widenedType(found) === this.mapped.type;
  }

  /** Throws a FieldError for a bad cell. */
  read(cell: Cell): Value | Misfit {
    if (cell === null || cell === undefined) return undefined;
    const { type, column } = this.mapped;
    if (type === 'text') {
      if (typeof cell !== 'string') return textOfValue(column, cell);
      // In a format with types, empty text is a value, and starts its column.
      return cell === '' && this.#isDelimited ? undefined : cell;
    }
    const value = typeof cell === 'string' && this.#readText !== undefined ? this.#readText(cell) : cell;
    if (value === null) return undefined;
    return fitValue(value, type, true) ?? this.#readUnfit(cell, value);
  }

  #readUnfit(cell: NonNullable<Cell>, value: Cell): Value | Misfit {
    const { type, column, slot } = this.mapped;
    if (isEmptyValue(value)) return undefined;
    const text = textOfValue(column, cell);
    const isLong = itemTypeOf(type) === 'number' && needsIntegers(value, widenedType(type));
    if (this.takesMisfits && !isLong) return new Misfit(text);
    if (typeof value === 'bigint' && this.#roundsIntegers) return Number(value);
    const place = slot ?? 'its column';
    if ((type === 'number' || type === 'integer') && (isLong || /^[+-]?\d+$/.test(text)) && !this.#isForced) {
      const advice =
        'To store it as a number anyway, say --number; as text, give the column another name with --header.';
      throw new FieldError(column, `${shown(cell)} looks like an id, which ${place} would change. ${advice}`);
    }
    throw new FieldError(column, `${shown(cell)} is not ${describeType(type)} that ${place} can hold.`);
  }

  /** Whether the user says that it holds numbers, so that `007` is 7. */
  get #isForced(): boolean {
    const { isBuiltIn, givenType, type } = this.mapped;
    return (isBuiltIn && type === 'number') || givenType === 'number';
  }

  get #roundsIntegers(): boolean {
    return this.mapped.givenType === 'number' && this.mapped.type === 'number';
  }

  #noteMisfits(): void {
    const { type } = this.mapped;
    const { values } = surveyOf(this.mapped);
    const isAlike = this.#startsWithItsType;
    if (isAlike && values.misfit === undefined) return;
    const example = isAlike && values.misfit ? `, such as ${cited(values.misfit)},` : '';
    this.notes.push(`a value that is not ${describeType(type)}${example} goes to a text column beside it`);
  }

  #chooseMark(alike: readonly MappedColumn[], options: ImportOptions): DecimalMark {
    const { survey } = this.mapped;
    const given = survey.roles.exported === undefined ? options.decimal : 'point';
    if (given !== undefined) return given;
    const choice = chooseDecimalMark(surveyOf(this.mapped).text, {
      delimiter: survey.source.delimiter,
      columns: survey.columns.map(({ text }) => text),
      hasCommaElsewhere: alike.some((column) => surveyOf(column).text.needs.comma !== undefined),
    });
    return this.#accept(choice).mark;
  }

  #chooseOrder(alike: readonly MappedColumn[]): DayOrder {
    const { dates } = surveyOf(this.mapped).text;
    const byOwnFile = chooseDayOrder(dates, this.mapped.survey.dates);
    const otherFiles = alike.map((column) => surveyOf(column).text.dates);
    return this.#accept(byOwnFile.doubt === undefined ? byOwnFile : chooseDayOrder(dates, otherFiles)).order;
  }

  #accept<Choice extends { readonly note?: string; readonly doubt?: Doubt }>(choice: Choice): Choice {
    const { survey, column } = this.mapped;
    if (choice.doubt !== undefined) throw rowErrorIn(survey.source.name, { ...choice.doubt, field: column });
    if (choice.note !== undefined) this.notes.push(choice.note);
    return choice;
  }
}
