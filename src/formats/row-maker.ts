/**
 * Makes the row objects of a table in a write. A cell of text is read as its column's type. What one cell does not
 * settle, such as a new column's type or a decimal mark, is judged by all the cells of its column, just as `import` does.
 */
import { shown } from '../base/errors/wording.js';
import type { ColumnType } from '../base/model/column-types.js';
import { isSlot, NAMESPACE_KEYS } from '../base/model/columns.js';
import { FieldError, invalidRowError } from '../base/model/field-error.js';
import { type JsonObject, newRowObject, type RowReader } from '../base/model/row-reader.js';
import { slotSetFrom } from '../base/model/slot-set.js';
import { BUILT_IN_TARGETS } from '../base/model/target.js';
import { listTimeKeys } from '../base/model/time-key.js';
import type { BatchBuilder } from './batch-builder.js';
import { MILLISECONDS_KEY } from './clickhouse/coerce.js';
import type { ReadOptions, Table, TableRow } from './reader.js';
import { type CellReader, type Conventions, makeCellReader } from './values/cell-reader.js';
import { chooseDecimalMark, chooseType, listLosses, type MarkChoice } from './values/column-reading.js';
import { ColumnSurvey } from './values/column-survey.js';
import { respellNames } from './values/names.js';
import { isPlainDecimal } from './values/numbers.js';
import { holdsTimes, sampleColumn } from './values/time-column.js';
import { dependsOnOrder, LOCAL_TIME, TimeReader } from './values/time-reader.js';
import { chooseDayOrder, type OrderChoice, type TimeSurvey } from './values/time-survey.js';

export interface BodyTable {
  readonly table: Table;
  /** Starts a pass over the body. */
  readRows(): Iterable<readonly TableRow[]>;
}

/** What a column's usual cells are, which may then be read from their bytes. `other` needs a string for each. */
export type CellForm = 'text' | 'number' | 'boolean' | 'time' | 'eventTime' | 'other';

interface Reading {
  readonly form: CellForm;
  readonly read: CellReader;
}

/** How the table's columns go into one namespace. */
export interface Layout {
  readonly names: readonly string[];
  /** The position of a new column that gives the event's time. */
  readonly newTimeAt: number | undefined;
  /** Each is chosen at its column's first text. */
  readonly readings: (Reading | undefined)[];
}

export class RowMaker {
  readonly #body: BodyTable;
  readonly #options: ReadOptions;
  readonly #builder: BatchBuilder;
  readonly #notes: Set<string>;
  readonly #times: TimeReader;
  readonly #namespaceAt: number[];
  /** By a namespace's reader, and by the revision of its columns, which new namespaces share. */
  readonly #layouts = new Map<object, Layout>();
  readonly #conventions: (Conventions | undefined)[] = [];
  /** By the name of a column that may give the time: whether it does. */
  readonly #holdsTime = new Map<string, boolean>();
  #surveys: readonly ColumnSurvey[] | undefined;

  constructor(body: BodyTable, options: ReadOptions, builder: BatchBuilder, notes: Set<string>) {
    this.#body = body;
    this.#options = options;
    this.#builder = builder;
    this.#notes = notes;
    this.#times = new TimeReader(options, builder.options.nowMs);
    this.#namespaceAt = NAMESPACE_KEYS.map((wanted) =>
      body.table.columns.findIndex(({ name }) => name === wanted),
    );
  }

  make({ cells, problem, row: number }: TableRow): JsonObject {
    if (problem !== undefined) throw problem;
    const { reader } = this.#builder.openDraft(
      this.#builder.options.namespace ?? this.#namespaceAt.map((at) => cells[at]).find(Boolean),
    );
    const layout = this.findLayout(reader, number);
    const { names } = layout;
    const row = newRowObject();
    for (let at = 0; at < names.length; at++) {
      const cell = cells[at];
      if (cell === '' || cell === undefined || cell === null) continue;
      row[names[at] as string] =
        typeof cell === 'string' ? this.findReading(at, layout, reader).read(cell) : cell;
    }
    return row;
  }

  /** `row` is the number of the row that needs it. */
  findLayout(reader: RowReader, row: number): Layout {
    const width = this.#body.table.columns.length;
    let layout = this.#layouts.get(reader);
    if (layout?.names.length === width) return layout;
    layout = this.#layouts.get(reader.revision);
    if (layout?.names.length !== width) layout = this.#makeLayout(reader, row);
    this.#layouts.set(reader, layout).set(reader.revision, layout);
    reader.keepSlots(slotSetFrom(layout.names.filter(isSlot)));
    return layout;
  }

  findReading(at: number, layout: Layout, reader: RowReader): Reading {
    layout.readings[at] ??= this.#chooseReading(at, layout, reader);
    return layout.readings[at];
  }

  #makeLayout(reader: RowReader, row: number): Layout {
    const { isFromShipper } = this.#builder.options;
    const namesNewKeys = reader.unknownKeys === 'add';
    const header = this.#body.table.columns.map(({ name }) => name);
    const isKnown = header.every((name) => reader.targetOf(name) !== undefined);
    if (isKnown) return { names: header, newTimeAt: undefined, readings: [] };
    // `Namespace` in a header is a column of the user's. With automatic columns, `Timestamp` becomes a name of the time.
    const kept = namesNewKeys ? [...NAMESPACE_KEYS, 'timestamp'] : NAMESPACE_KEYS;
    const builtIn = [...BUILT_IN_TARGETS.keys()].filter((name) => !kept.includes(name));
    const names = respellNames(header, [...reader.columns.keys(), ...builtIn]);
    for (const [at, name] of names.entries())
      if (name !== header[at]) this.#note(at, `read as the column ${shown(name)}`);
    const hasTime = names.some((name) => reader.targetOf(name)?.kind === 'timestamp');
    const newNames =
      namesNewKeys && !hasTime ? names.filter((name) => reader.targetOf(name) === undefined) : [];
    const timeName = listTimeKeys(newNames, isFromShipper).find((name) => this.#isTime(name, names, row));
    return { names, newTimeAt: timeName === undefined ? undefined : names.indexOf(timeName), readings: [] };
  }

  #isTime(name: string, names: readonly string[], row: number): boolean {
    if (!this.#holdsTime.has(name))
      this.#holdsTime.set(
        name,
        holdsTimes(sampleColumn(name, names.indexOf(name), this.#rowsAround(row)), this.#times),
      );
    return this.#holdsTime.get(name) === true;
  }

  /** The rows that a pass reads along with that one. */
  #rowsAround(row: number): readonly TableRow[] {
    for (const rows of this.#body.readRows()) if ((rows.at(-1)?.row ?? 0) >= row) return rows;
    return [];
  }

  /** Options can give the usual spellings of a number or a time another meaning. */
  #formOf(type: ColumnType | 'eventTime'): CellForm {
    if (type === 'text' || type === 'boolean') return type;
    if (type === 'number' || type === 'integer')
      return this.#options.decimal === 'comma' ? 'other' : 'number';
    const isTime = type === 'time' || type === 'eventTime';
    return isTime && !this.#times.hasZone && !this.#times.hasFormat ? type : 'other';
  }

  #chooseReading(at: number, { names, newTimeAt }: Layout, reader: RowReader): Reading {
    const { delimiter, columns } = this.#body.table;
    const { insert } = this.#builder.options;
    const name = names[at] as string;
    const target = reader.targetOf(name);
    const givenType = columns[at]?.type;
    // JSON's text is no time or number unless the rules for a row say so, and a skipped column may hold anything.
    if (insert !== undefined) {
      const isSkipped = target === undefined && name !== MILLISECONDS_KEY && reader.unknownKeys === 'skip';
      if (delimiter === undefined || isSkipped) return { form: 'text', read: (cell) => cell };
    }
    if (at === newTimeAt || target?.kind === 'timestamp')
      return { form: this.#formOf('eventTime'), read: this.#makeEventTimeReader(at) };
    const isGuessed = target === undefined && delimiter !== undefined && this.#builder.options.namesNewKeys;
    const type = target?.type ?? givenType ?? (isGuessed ? this.#chooseType(at) : 'text');
    const usual = makeCellReader(type, this.#conventionsAt(at));
    const read = this.#body.table.wrapReader?.(type, usual) ?? usual;
    const form = this.#formOf(type);
    if (type !== 'time' || isGuessed || this.#times.hasZone) return { form, read };
    const readNotingZone: CellReader = (cell) => {
      if (LOCAL_TIME.test(cell))
        this.#note(at, 'times without a zone were read as UTC; --timezone says otherwise');
      return read(cell);
    };
    return { form, read: readNotingZone };
  }

  #chooseType(at: number): ColumnType {
    const name = this.#nameAt(at);
    const survey = this.#survey()[at] as ColumnSurvey;
    const { type = 'text', note, doubt } = chooseType(name, survey, this.#listDates()) ?? {};
    if (doubt !== undefined) {
      const reason = `the column looks like numbers, but ${doubt.reason}. Mend it, or declare the column first.`;
      throw invalidRowError({ ...doubt, field: name, reason });
    }
    for (const each of type === 'text' ? [note] : listLosses(survey)) this.#note(at, each);
    return type;
  }

  #makeEventTimeReader(at: number): CellReader {
    const name = this.#nameAt(at);
    const needsZone = !this.#times.hasZone && this.#builder.options.insert === undefined;
    const conventions = this.#conventionsAt(at);
    return (cell) => {
      if (needsZone && LOCAL_TIME.test(cell))
        throw new FieldError(name, `${shown(cell)} names no zone. Add one, or say which with --timezone.`);
      const timeMs = this.#times.time(name, cell, conventions.dayOrder(cell));
      if (this.#times.zone.hasMetRepeatedTime) this.#notes.add(this.#times.zone.repeatedTimeNote);
      return new Date(timeMs);
    };
  }

  /** The body is surveyed only when a cell leaves room for doubt. */
  #conventionsAt(at: number): Conventions {
    const given = this.#options.decimal;
    let markChoice: MarkChoice | undefined;
    let orderChoice: OrderChoice | undefined;
    this.#conventions[at] ??= {
      times: this.#times,
      decimalMark: (cell) => {
        if (isPlainDecimal(cell)) return given ?? 'point';
        markChoice ??= this.#chooseMark(at);
        if (markChoice.doubt !== undefined && /[.,]/.test(cell))
          throw new FieldError(this.#nameAt(at), markChoice.doubt.reason);
        return markChoice.mark;
      },
      dayOrder: (cell) => {
        if (!dependsOnOrder(cell)) return 'dmy';
        orderChoice ??= this.#chooseOrder(at);
        if (orderChoice.doubt !== undefined) throw new FieldError(this.#nameAt(at), orderChoice.doubt.reason);
        return orderChoice.order;
      },
    };
    return this.#conventions[at];
  }

  #chooseMark(at: number): MarkChoice {
    const { decimal } = this.#options;
    const columns = this.#survey();
    const survey = columns[at] as ColumnSurvey;
    const { delimiter } = this.#body.table;
    const choice: MarkChoice = decimal
      ? { mark: decimal }
      : chooseDecimalMark(survey, { delimiter, columns });
    for (const note of [choice.note, ...listLosses(survey)]) this.#note(at, note);
    return choice;
  }

  #chooseOrder(at: number): OrderChoice {
    const dates = this.#listDates();
    const choice = chooseDayOrder(dates[at] as TimeSurvey, dates);
    this.#note(at, choice.note);
    return choice;
  }

  /** A second pass over the body, which most writes never need. */
  #survey(): readonly ColumnSurvey[] {
    if (this.#surveys !== undefined) return this.#surveys;
    const surveys: ColumnSurvey[] = [];
    for (const rows of this.#body.readRows()) {
      while (surveys.length < this.#body.table.columns.length)
        surveys.push(new ColumnSurvey(this.#options.decimal, this.#times));
      for (const row of rows) {
        for (let at = 0; row.problem === undefined && at < surveys.length; at++) {
          const cell = row.cells[at];
          if (typeof cell === 'string') surveys[at]?.take(cell, row);
        }
      }
    }
    this.#surveys = surveys;
    return surveys;
  }

  #listDates(): TimeSurvey[] {
    return this.#survey().map(({ dates }) => dates);
  }

  #nameAt(at: number): string {
    return this.#body.table.columns[at]?.name as string;
  }

  #note(at: number, note: string | undefined): void {
    if (note !== undefined) this.#notes.add(`Column ${shown(this.#nameAt(at))}: ${note}.`);
  }
}
