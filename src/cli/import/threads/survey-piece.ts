/**
 * Surveys the plain rows of a piece. After a column's first rows, most of its cells show nothing new, and are only
 * counted. The others are sent back, so that one survey sees them, in the file's order.
 */
import { INDEX_BYTES_MAX } from '../../../base/model/row.js';
import { type LineCells, MISSING, NUMBER, OTHER, TEXT, TIME } from '../../../formats/lines/line-cells.js';
import type { Cell } from '../../../formats/reader.js';
import { isFinerThanMsAt, plainNumberAt, plainTimeAt } from '../../../formats/values/plain-bytes.js';
import { dependsOnOrder } from '../../../formats/values/time-reader.js';
import { mostBytesOf, mostBytesOfText } from '../cell-size.js';
import { type PieceOutline, PlainRows, type RowRules } from './plain-rows.js';

const MINUS = 0x2d;
const POINT = 0x2e;
const SLASH = 0x2f;
const ZERO = 0x30;
const ONE = 0x31;
const LETTER_A = 0x41;
const OPEN_LIST = 0x5b;
const LETTER_Z = 0x7a;

/** The cells that would show nothing new about a column. */
export interface UsualCells {
  /** The column is not surveyed. */
  readonly all: boolean;
  /** Text of any kind, but for a date that ends in its year. Long text is no `index1` or `event_id`. */
  readonly words: boolean;
  readonly longWords: boolean;
  readonly emptyText: boolean;
  /** Text that is a plain number. A version is one such as `3.1` or `3.10`. */
  readonly digits: boolean;
  readonly negatives: boolean;
  readonly decimals: boolean;
  readonly versions: boolean;
  /** Text that is a plain time, with a zone and without. */
  readonly writtenTimes: boolean;
  readonly localTimes: boolean;
  /** Values of a format that has types. */
  readonly wholeNumbers: boolean;
  readonly fractions: boolean;
  readonly booleans: boolean;
  readonly times: boolean;
}

export interface SurveyTask {
  readonly kind: 'survey';
  readonly rules: RowRules;
  readonly columns: readonly UsualCells[];
}

/** A column's usual cells of text. */
export interface CellCounts {
  words: number;
  numbers: number;
  times: number;
}

export interface SurveyedPiece extends PieceOutline {
  readonly counts: readonly CellCounts[];
  /** The other cells. Each has its row, which counts the piece's plain rows from 0, and its column. */
  readonly others: { readonly rows: number[]; readonly positions: number[]; readonly cells: Cell[] };
  readonly earliestMs: number;
  readonly latestMs: number;
  readonly rowBytesMax: number;
}

export function surveyPiece(bytes: Buffer, { rules, columns }: SurveyTask): SurveyedPiece {
  const rows = new PlainRows(bytes, rules);
  const { cells } = rows;
  const { kinds, starts, lengths } = cells;
  const counts = columns.map(() => ({ words: 0, numbers: 0, times: 0 }));
  const others: SurveyedPiece['others'] = { rows: [], positions: [], cells: [] };
  const ranges = { earliestMs: Number.POSITIVE_INFINITY, latestMs: 0, rowBytesMax: 0 };
  let row = 0;
  const outline = rows.readAll(() => {
    let rowBytes = 0;
    for (let position = 0; position < kinds.length; position++) {
      const kind = kinds[position];
      if (kind === MISSING) continue;
      const usual = columns[position] as UsualCells;
      rowBytes +=
        kind === TEXT
          ? mostBytesOfText(lengths[position] as number, bytes[starts[position] as number] === OPEN_LIST)
          : mostBytesOf(kind === OTHER ? cells.values[position] : 0);
      const isUsual =
        usual.all ||
        (kind === TEXT
          ? countText(rows, position, usual, counts[position] as CellCounts)
          : isUsualValue(cells, position, usual));
      if (isUsual) continue;
      others.rows.push(row);
      others.positions.push(position);
      others.cells.push(cells.cellAt(position));
    }
    ranges.rowBytesMax = Math.max(ranges.rowBytesMax, rowBytes);
    ranges.earliestMs = Math.min(ranges.earliestMs, rows.timeMs);
    ranges.latestMs = Math.max(ranges.latestMs, rows.timeMs);
    row++;
    return true;
  });
  return { ...outline, ...ranges, counts, others };
}

function isUsualValue({ kinds, numbers, values }: LineCells, position: number, usual: UsualCells): boolean {
  const kind = kinds[position];
  if (kind === TIME) return usual.times;
  if (kind !== NUMBER) return usual.booleans && typeof values[position] === 'boolean';
  return Number.isSafeInteger(numbers[position]) ? usual.wholeNumbers : usual.fractions;
}

/** False if the cell is not a usual one. */
function countText(rows: PlainRows, position: number, usual: UsualCells, counts: CellCounts): boolean {
  const { cells } = rows;
  const { bytes } = cells;
  const start = cells.starts[position] as number;
  const length = cells.lengths[position] as number;
  if (length === 0) return usual.emptyText;
  if (usual.words) {
    if (length > INDEX_BYTES_MAX && !usual.longWords) return false;
    if (mayShowOrder(bytes, start) && dependsOnOrder(cells.cellAt(position) as string)) return false;
    counts.words++;
  } else if (usual.writtenTimes) {
    const { zone, hasZone } = rows.times;
    const timeMs = plainTimeAt(
      bytes,
      start,
      length,
      usual.localTimes || hasZone ? zone.fromLocal : undefined,
    );
    if (Number.isNaN(timeMs) || isFinerThanMsAt(bytes, start, length)) return false;
    counts.times++;
  } else if (usual.digits && isUsualNumber(bytes, start, length, usual)) counts.numbers++;
  else return false;
  return true;
}

const isDateSeparator = (byte: number | undefined): boolean =>
  byte === MINUS || byte === POINT || byte === SLASH;

/** Rules out most text without making a string of it. */
function mayShowOrder(bytes: Buffer, start: number): boolean {
  const first = bytes[start] as number;
  if (first >= ZERO && first < LETTER_A)
    return isDateSeparator(bytes[start + 1]) || isDateSeparator(bytes[start + 2]);
  return first !== SLASH && (first < LETTER_A || first === OPEN_LIST || first > LETTER_Z);
}

function isUsualNumber(bytes: Buffer, start: number, length: number, usual: UsualCells): boolean {
  if (Number.isNaN(plainNumberAt(bytes, start, length))) return false;
  if (bytes[start] === MINUS && !usual.negatives) return false;
  const end = start + length;
  let point = start;
  while (point < end && bytes[point] !== POINT) point++;
  if (point === end) return true;
  const decimals = end - point - 1;
  const mayBeVersion =
    point - start <= 3 &&
    (bytes[point + 1] as number) >= ONE &&
    (decimals === 1 || (decimals === 2 && bytes[end - 1] === ZERO));
  return usual.decimals && (usual.versions || !mayBeVersion);
}
