/** The first pass over a file. It learns what each column holds before anything is stored. */
import { count } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { checkNamespace } from '../../base/model/row.js';
import type { Schema } from '../../base/model/schema.js';
import { refusal, rowErrorIn } from '../../formats/files/refusal.js';
import { SLOTS_COLUMN } from '../../formats/files/slots-column.js';
import type { OnProgress, Source } from '../../formats/reader.js';
import { type Cell, isBlank, type TableRow } from '../../formats/reader.js';
import { folded } from '../../formats/values/names.js';
import type { DayOrder, TimeReader } from '../../formats/values/time-reader.js';
import type { TimeSurvey } from '../../formats/values/time-survey.js';
import { mostBytesOf } from './cell-size.js';
import type { ImportOptions } from './options.js';
import { findRoles, guessedTimeAdvice, type Roles, timeCellOf } from './roles.js';
import { SurveyedColumn } from './surveyed-column.js';
import type { PieceThreads } from './threads/piece-threads.js';
import type { RowRules } from './threads/plain-rows.js';
import { type PlainRun, readInPieces } from './threads/read-in-pieces.js';
import type { SurveyedPiece, SurveyTask } from './threads/survey-piece.js';
import { TimeRange } from './time-range.js';

const NAMESPACES_MAX = 100_000;
const SAMPLE_ROWS = 1000;
const KEPT_ROWS = 5;
const SAMPLE_LENGTH_MAX = 4 * 1024 * 1024;
const NO_ROLES: Roles = { time: undefined, clock: undefined, namespace: undefined, exported: undefined };

/** What the files of one import are surveyed with. */
export interface SurveyContext {
  readonly options: ImportOptions;
  readonly times: TimeReader;
  /** Of the one namespace that the rows go to. It is empty if they name their own. */
  readonly schema: Schema;
  /** Takes the values of the `namespaceFrom` column. */
  readonly namespaces: Set<string>;
  readonly threads: PieceThreads;
}

export class Survey {
  readonly source: Source;
  readonly roles: Roles;
  /** The first rows that could be read. */
  readonly sample: readonly TableRow[];
  readonly columns: SurveyedColumn[] = [];
  readonly time: TimeRange | undefined;
  rows = 0;
  /** No row's values take more bytes than this. */
  rowBytesMax = 0;
  readonly #options: ImportOptions;
  readonly #times: TimeReader;
  /** The position of the event's time, unless it may also go to another column. */
  readonly #onlyTimeAt: number | undefined;
  readonly #namespaces: Set<string>;
  /** How many of the last piece's other cells have been taken. */
  #othersTaken = 0;

  constructor(source: Source, first: readonly TableRow[], context: SurveyContext) {
    const { options, times, schema, namespaces } = context;
    const sample = first.filter(({ problem }) => problem === undefined);
    this.source = source;
    this.sample = structuredClone(sample.slice(0, KEPT_ROWS));
    this.roles = sample.length === 0 ? NO_ROLES : findRoles(source, sample, options, times, schema);
    const timeColumn = source.columns[this.roles.time ?? -1];
    this.time = timeColumn && new TimeRange(timeColumn.name, times);
    this.#onlyTimeAt = timeColumn && isOnlyTime(timeColumn.name, context) ? this.roles.time : undefined;
    this.#times = times;
    this.#options = options;
    this.#namespaces = namespaces;
  }

  /** What each of its columns shows about the order of day and month. */
  get dates(): TimeSurvey[] {
    return [...this.columns.map(({ text }) => text.dates), ...(this.time ? [this.time.orders] : [])];
  }

  take(rows: readonly TableRow[]): void {
    const isTyped = this.source.delimiter === undefined;
    const mark = this.roles.exported === undefined ? this.#options.decimal : 'point';
    for (const { name } of this.source.columns.slice(this.columns.length))
      this.columns.push(new SurveyedColumn(name, isTyped, mark, this.#times));
    for (const row of rows) {
      this.rows++;
      const problem = row.problem ?? this.#checkTimeAndNamespace(row);
      // A bad row, such as a total, says nothing about the columns.
      if (problem === undefined) this.#takeCells(row);
      else if (this.#options.rejects === undefined) throw this.#badRow(row, problem);
    }
  }

  /** Undefined if threads cannot read the file. `order` is that of the event's time, once it is known. */
  makeRules(order: DayOrder | undefined): RowRules | undefined {
    const { source, roles } = this;
    if (source.lines === undefined || roles.clock !== undefined || roles === NO_ROLES) return undefined;
    return {
      syntax: source.lines.syntax(),
      timeAt: roles.time ?? -1,
      namespaceAt: roles.namespace ?? -1,
      slotsAt: roles.exported?.at ?? -1,
      timezone: this.#options.timezone,
      dateFormat: this.#options.dateFormat,
      order,
      nowMs: this.#times.nowMs,
    };
  }

  makeTask(): SurveyTask | undefined {
    const rules = this.makeRules(undefined);
    const columns = this.columns.map(({ usualCells }, at) => ({
      ...usualCells,
      all: at === this.#onlyTimeAt,
    }));
    return rules && { kind: 'survey', rules, columns };
  }

  takePlain({ result, from, to, place }: PlainRun<SurveyedPiece>): void {
    if (from === 0) this.#takeTotals(result);
    const { rows, positions, cells } = result.others;
    for (; (rows[this.#othersTaken] ?? to) < to; this.#othersTaken++) {
      const at = this.#othersTaken;
      const offset = (rows[at] as number) - from;
      const line = place.line === undefined ? undefined : place.line + offset;
      const row = { row: place.row + offset, line, text: undefined, cells: [], problem: undefined };
      this.columns[positions[at] as number]?.take(cells[at] as NonNullable<Cell>, row);
    }
    this.rows += to - from;
  }

  /** What all the plain rows of a piece show together. */
  #takeTotals(piece: SurveyedPiece): void {
    this.#othersTaken = 0;
    for (const [at, counts] of piece.counts.entries()) this.columns[at]?.countUsual(counts);
    for (const name of piece.namespaces) this.#takeNamespace(this.roles.namespace as number, name);
    this.time?.takeRange(piece.earliestMs, piece.latestMs);
    this.rowBytesMax = Math.max(this.rowBytesMax, piece.rowBytesMax);
    this.#times.zone.hasMetRepeatedTime ||= piece.hasMetRepeatedTime;
  }

  #checkTimeAndNamespace(row: TableRow): FieldError | undefined {
    const { namespace, exported } = this.roles;
    const slots = exported && row.cells[exported.at];
    if (!isBlank(slots) && slots !== exported?.cell) {
      const reason =
        'the names here are not those of the first rows. Import each export by itself, with its first row in place.';
      throw rowErrorIn(this.source.name, { row: row.row, line: row.line, field: SLOTS_COLUMN, reason });
    }
    try {
      this.time?.take(timeCellOf(this.roles, row.cells), row);
      if (namespace !== undefined) this.#takeNamespace(namespace, String(row.cells[namespace] ?? ''));
      return undefined;
    } catch (error) {
      if (error instanceof FieldError) return error;
      throw error;
    }
  }

  #takeNamespace(at: number, name: string): void {
    if (this.#namespaces.has(name)) return;
    // A copy, since a slice would keep its whole chunk of the file in memory.
    this.#namespaces.add(structuredClone(checkNamespace(this.source.columns[at]?.name ?? '', name)));
    if (this.#namespaces.size > NAMESPACES_MAX)
      throw refusal(`One import may fill at most ${count(NAMESPACES_MAX, 'namespace')}.`);
  }

  #takeCells(row: TableRow): void {
    const { cells } = row;
    let bytes = 0;
    for (let at = 0; at < cells.length; at++) {
      const cell = cells[at];
      if (cell === null || cell === undefined) continue;
      if (at !== this.#onlyTimeAt) this.columns[at]?.take(cell, row);
      bytes += mostBytesOf(cell);
    }
    if (bytes > this.rowBytesMax) this.rowBytesMax = bytes;
  }

  #badRow(row: TableRow, problem: FieldError): Error {
    const isGuess =
      this.#options.timestamp === undefined && problem.field === this.time?.field && this.rows === 1;
    const advice =
      isGuess && problem.field !== undefined ? guessedTimeAdvice(this.source, this.roles) : undefined;
    return badRowError(this.source, row, problem, advice);
  }
}

function isOnlyTime(column: string, { options, schema }: SurveyContext): boolean {
  const others = [...schema.columns].flatMap(([name, slot]) => (slot === 'timestamp' ? [] : name));
  const names = [...others, options.index ?? [], options.id ?? []].flat();
  return options.namespace !== undefined && !names.map(folded).includes(folded(column));
}

export function badRowError(
  source: Source,
  { row, line }: TableRow,
  { field, reason }: FieldError,
  advice = 'To set bad rows aside, say --rejects FILE.',
): Error {
  return rowErrorIn(source.name, { row, line, field, reason: `${reason} ${advice}` });
}

/** Reads a whole file to survey it. */
export async function surveyFile(
  source: Source,
  context: SurveyContext,
  onProgress: OnProgress,
): Promise<Survey> {
  const first: TableRow[] = [];
  let length = 0;
  let survey: Survey | undefined;
  const start = (): Survey => {
    const started = new Survey(source, first, context);
    started.take(first.splice(0));
    return started;
  };
  for await (const rows of readInPieces(source, context.threads, () => survey?.makeTask(), onProgress)) {
    if ('result' in rows) {
      survey?.takePlain(rows);
      continue;
    }
    if (survey !== undefined) {
      survey.take(rows);
      continue;
    }
    for (const row of rows) {
      first.push(row);
      length += row.text?.length ?? 0;
    }
    if (first.length < SAMPLE_ROWS && length < SAMPLE_LENGTH_MAX) continue;
    const [{ problem }] = first as [TableRow];
    if (problem !== undefined && first.every((row) => row.problem !== undefined))
      throw badRowError(
        source,
        first[0] as TableRow,
        problem,
        `All of the first ${count(first.length, 'row')} are bad.`,
      );
    survey = start();
  }
  return survey ?? start();
}
