/** The first pass over a file: it finds each column's type, and any bad row, before anything is stored. */

import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { byteSize, count, didYouMean, nearestName, shown } from '../errors/wording.js';
import { isNumberText } from '../events/csv-text.js';
import { FieldError, type RowProblem } from '../events/field-error.js';
import { BLOB_BYTES_MAX, checkedNamespace, Row } from '../events/row.js';
import { isBlank, isEmpty, timeReader, writtenTime } from './cells.js';
import { type Cell, rowErrorIn, type Source, type SourceRow } from './source.js';

/** The columns that the user has given a role. */
export interface Roles {
  readonly namespaceFrom?: string;
  readonly timestamp?: string;
  readonly index?: string;
}

export interface ColumnSurvey {
  readonly name: string;
  hasNumbers: boolean;
  /** The first cell that is no number. */
  firstText: RowProblem | undefined;
  /** Whether its first value is a date. */
  looksLikeTime: boolean | undefined;
  firstBadTime: RowProblem | undefined;
  readonly readTime: (cell: Cell) => number;
}

export interface Survey {
  readonly rows: number;
  readonly columns: readonly ColumnSurvey[];
  /** The values of the `namespaceFrom` column. */
  readonly namespaces: ReadonlySet<string>;
}

const NAMESPACES_MAX = 100_000;
const DATE_LIKE = /^\s*\d\d?[-/.]\d\d?[-/.]\d{4}\b/;

export async function surveyOf(
  source: Source,
  roles: Roles,
  nowMs: number,
  onProgress: (share: number) => void,
): Promise<Survey> {
  const surveyor = new Surveyor(source, roles, nowMs);
  for await (const rows of source.read(onProgress)) {
    // In JSON a key may still turn up, but every row needs its namespace and its time.
    if (rows.length > 0 && surveyor.rows === 0)
      requireColumns(source, [roles.namespaceFrom, roles.timestamp]);
    for (const row of rows) surveyor.take(row);
  }
  if (surveyor.rows > 0) requireColumns(source, [roles.index]);
  return surveyor;
}

function requireColumns({ name, columns }: Source, wanted: readonly (string | undefined)[]): void {
  const missing = wanted.find((column) => column !== undefined && !columns.includes(column));
  if (missing === undefined) return;
  const known = columns.slice(0, 50).map(shown).join(', ');
  const hint = didYouMean(nearestName(missing, columns));
  throw new TallyhouseError(
    'invalid-argument',
    `${name} has no column ${shown(missing)}. It has ${known}.${hint}`,
  );
}

class Surveyor implements Survey {
  rows = 0;
  readonly columns: ColumnSurvey[] = [];
  readonly namespaces = new Set<string>();
  readonly #source: Source;
  readonly #roles: Roles;
  readonly #nowMs: number;
  /** Its setters hold the rules that the store will apply. */
  readonly #trial = new Row();

  constructor(source: Source, roles: Roles, nowMs: number) {
    this.#source = source;
    this.#roles = roles;
    this.#nowMs = nowMs;
  }

  take(row: SourceRow): void {
    this.#addNewColumns();
    this.rows++;
    try {
      let textLength = 0;
      for (let position = 0; position < this.columns.length; position++) {
        const cell = row.cells[position];
        this.#takeCell(this.columns[position] as ColumnSurvey, cell, row);
        if (typeof cell === 'string') textLength += cell.length;
      }
      if (textLength * 3 > BLOB_BYTES_MAX) this.#requireTextFits(row);
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      throw rowErrorIn(this.#source.name, problemAt(row, error));
    }
  }

  #addNewColumns(): void {
    const names = this.#source.columns;
    while (this.columns.length < names.length) {
      const name = names[this.columns.length] as string;
      const firstBadTime = this.rows > 0 ? { row: 1, field: name, reason: 'the time is empty.' } : undefined;
      const readTime = timeReader(name, this.#nowMs);
      this.columns.push({
        name,
        hasNumbers: false,
        firstText: undefined,
        looksLikeTime: undefined,
        firstBadTime,
        readTime,
      });
    }
  }

  #takeCell(column: ColumnSurvey, cell: Cell, row: SourceRow): void {
    const { name } = column;
    const { namespaceFrom, timestamp, index = 'index1' } = this.#roles;
    if (name === timestamp) column.readTime(cell);
    else if (timestamp === undefined) this.#tryAsTime(column, cell, row);
    if (name === namespaceFrom) this.#takeNamespace(name, cell);
    if (isEmpty(cell) || name === timestamp) return;
    if (name === index) this.#trial.setIndex(name, String(cell));
    else if (name === 'event_id') this.#trial.setEventId(name, String(cell));
    else if (name === '_sample_interval') this.#trial.setSampleInterval(name, Number(cell) || cell);

    if (typeof cell === 'number') {
      this.#trial.setDouble(name, 0, cell);
      column.hasNumbers = true;
    } else if (!cell.isWellFormed()) {
      this.#trial.setBlob(name, 0, cell);
    } else if (column.firstText === undefined && !isBlank(cell)) {
      if (!this.#source.isTyped && isNumberText(cell)) column.hasNumbers = true;
      else column.firstText = problemAt(row, new FieldError(name, `${shown(cell)} is not a number.`));
    }
  }

  #tryAsTime(column: ColumnSurvey, cell: Cell, row: SourceRow): void {
    if (column.looksLikeTime === undefined && !isBlank(cell)) {
      const isDate =
        typeof cell === 'string' && (writtenTime(cell.trim()) !== undefined || DATE_LIKE.test(cell));
      column.looksLikeTime = isDate || column.name === 'timestamp';
    }
    if (column.looksLikeTime === false || column.firstBadTime !== undefined) return;
    try {
      column.readTime(cell);
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      column.firstBadTime = problemAt(row, error);
    }
  }

  #takeNamespace(field: string, cell: Cell): void {
    const name = String(cell ?? '');
    if (this.namespaces.has(name)) return;
    if (this.namespaces.add(checkedNamespace(field, name)).size > NAMESPACES_MAX) {
      throw new FieldError(field, `one import may fill at most ${count(NAMESPACES_MAX, 'namespace')}.`);
    }
  }

  #requireTextFits({ cells }: SourceRow): void {
    const { namespaceFrom, timestamp, index = 'index1' } = this.#roles;
    const elsewhere = [namespaceFrom, timestamp, index, 'event_id'];
    const bytes = this.columns.reduce((sum, { name, firstText, looksLikeTime }, position) => {
      const isBlob = firstText !== undefined && !elsewhere.includes(name) && !looksLikeTime;
      return isBlob ? sum + Buffer.byteLength(String(cells[position] ?? '')) : sum;
    }, 0);
    if (bytes <= BLOB_BYTES_MAX) return;
    throw new FieldError(
      undefined,
      `its text takes ${count(bytes)} bytes; the limit is ${byteSize(BLOB_BYTES_MAX)} a row.`,
    );
  }
}

function problemAt({ row, line }: SourceRow, { field, reason }: FieldError): RowProblem {
  return { row: line ?? row, line, field, reason };
}
