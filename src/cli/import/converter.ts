import { FieldError } from '../../base/model/field-error.js';
import { BLOB_BYTES_MAX, checkNamespace, ROW_BYTES_MAX, Row } from '../../base/model/row.js';
import type { Schema } from '../../base/model/schema.js';
import { findTarget, type Target } from '../../base/model/target.js';
import { DAY_MS } from '../../base/model/time.js';
import type { BinaryColumn } from '../../formats/binary/binary-format.js';
import type { Cell, Source, TableRow } from '../../formats/reader.js';
import type { DayOrder, TimeReader } from '../../formats/values/time-reader.js';
import { type ColumnReader, Misfit } from './column-reader.js';
import { surveyOf } from './column-type.js';
import type { Floors } from './floors.js';
import { timeCellOf } from './roles.js';
import type { Value } from './row-writer.js';
import type { Survey } from './survey.js';
import type { EncodeTask } from './threads/encode-piece.js';

/** What the files of one import share. */
export interface ImportContext {
  readonly namespace: string | undefined;
  readonly times: TimeReader;
  readonly floors: Floors;
  readonly nowMs: number;
}

/** A column's reader, and where its values go. */
interface Route {
  readonly reader: ColumnReader;
  readonly position: number;
  readonly target: Target;
  /** Where in `values` its misfits go. */
  readonly misfitAt: number;
}

/** Turns one file's rows into values for columns. It alone decides which rows are bad. */
export class Converter {
  readonly source: Source;
  /** Those of the readers, then the event's time, then a column of text for each reader that takes misfits. */
  readonly columns: readonly BinaryColumn[];
  /** The values of the last good row, in the order of `columns`. */
  readonly values: Value[];
  namespace = '';
  readonly #survey: Survey;
  readonly #routes: readonly Route[];
  readonly #order: DayOrder;
  readonly #context: ImportContext;
  /** Values are tried on this row, whose setters make the same checks as the store will. */
  readonly #trial = new Row();
  /** Rows next to each other often have the same time, which then is read once. */
  #lastTimeCell: Cell;
  #lastTimeMs = 0;

  /** `readers` are for all columns but the time and the namespace. */
  constructor(
    survey: Survey,
    readers: readonly ColumnReader[],
    order: DayOrder,
    schema: Schema,
    context: ImportContext,
  ) {
    this.source = survey.source;
    this.#survey = survey;
    this.#order = order;
    this.#context = context;
    const columns: BinaryColumn[] = readers.map(({ mapped }) => ({ name: mapped.key, type: mapped.type }));
    columns.push({ name: 'timestamp', type: 'time' });
    this.#routes = readers.map((reader) => {
      const { key, position } = reader.mapped;
      const misfitAt = reader.takesMisfits ? columns.push({ name: key, type: 'text' }) - 1 : -1;
      return { reader, position, misfitAt, target: findTarget(schema, key) as Target };
    });
    this.columns = columns;
    this.values = columns.map(() => undefined);
  }

  /** False if the survey proves that `convert` will accept every row, which saves reading the file again to check. */
  get mayRefuseRows(): boolean {
    return this.mayBreakLimits || this.#routes.some(({ reader }) => reader.mayRefuse);
  }

  /** False if the survey proves that no row is too old or too large. Threads check only that values fit their types. */
  get mayBreakLimits(): boolean {
    const { time, rowBytesMax } = this.#survey;
    const { floors, nowMs } = this.#context;
    const order = this.#order;
    if (time && !(time.earliest[order] >= floors.highestMs && time.latest[order] <= nowMs + DAY_MS))
      return true;
    const hasBlob = this.#routes.some(({ target }) => target.kind === 'blob');
    if (rowBytesMax > (hasBlob ? BLOB_BYTES_MAX : ROW_BYTES_MAX)) return true;
    return this.#routes.some(({ reader, target: { kind } }) => {
      const { fitsKey, fitsSampleInterval } = surveyOf(reader.mapped);
      if (kind === 'index1' || kind === 'event_id') return !fitsKey;
      return kind === 'sample' && !fitsSampleInterval;
    });
  }

  /** Undefined if threads cannot read the file. */
  makeTask(): EncodeTask | undefined {
    const rules = this.#survey.makeRules(this.#order);
    if (rules === undefined || this.mayBreakLimits) return undefined;
    const columns = this.#routes.map(({ position, reader }) => ({
      position,
      type: reader.mapped.type,
      spelling: reader.spelling,
    }));
    return { kind: 'encode', rules, columns, width: this.columns.length };
  }

  /** Fills `values` and `namespace`, or says why the row is bad. */
  convert({ cells, problem }: TableRow): FieldError | undefined {
    if (problem !== undefined) return problem;
    const routes = this.#routes;
    try {
      this.#readNamespace(cells);
      this.values[routes.length] = this.#readTime(cells);
      this.#trial.reset(0);
      for (let at = 0; at < routes.length; at++) this.values[at] = this.#readCell(routes[at] as Route, cells);
      this.#trial.requireWithinLimit();
      return undefined;
    } catch (error) {
      if (error instanceof FieldError) return error;
      throw error;
    }
  }

  #readNamespace(cells: readonly Cell[]): void {
    const at = this.#survey.roles.namespace;
    const name = at === undefined ? (this.#context.namespace as string) : String(cells[at] ?? '');
    if (name !== this.namespace || name === '')
      this.namespace = checkNamespace(this.source.columns[at ?? -1]?.name ?? 'namespace', name);
  }

  #readTime(cells: readonly Cell[]): number | undefined {
    const { time, roles } = this.#survey;
    if (time === undefined) return undefined;
    const cell = timeCellOf(roles, cells);
    if (cell !== this.#lastTimeCell || cell === undefined)
      this.#lastTimeMs = this.#context.times.time(time.field, cell, this.#order);
    this.#lastTimeCell = cell;
    this.#context.floors.check(time.field, this.namespace, this.#lastTimeMs);
    return this.#lastTimeMs;
  }

  #readCell({ reader, position, target, misfitAt }: Route, cells: readonly Cell[]): Value {
    const value = reader.read(cells[position]);
    if (misfitAt >= 0) this.values[misfitAt] = value instanceof Misfit ? value.text : undefined;
    if (value === undefined || value instanceof Misfit) return undefined;
    const trial = this.#trial;
    const { kind } = target;
    const { column, type } = reader.mapped;
    if (kind === 'typed') {
      // Only the row's size is in question. A column that is still to be widened adds next to nothing to that.
      if (this.#survey.rowBytesMax > ROW_BYTES_MAX && type === target.type) trial.setTyped(target, value);
    } else if (kind === 'blob') trial.setBlob(column, target.role, value);
    else if (kind === 'index1') trial.setIndex(column, value);
    else if (kind === 'event_id') trial.setEventId(column, value);
    else if (kind === 'sample') trial.setSampleInterval(column, value);
    return value;
  }
}
