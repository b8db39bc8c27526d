/**
 * A thread is given a *piece* of a file: a few MiB of whole lines. It reads the plain ones among them, whose time and
 * namespace are good too. The others are left to the file's usual reader on the main thread, which alone reports errors.
 */
import { isUtf8 } from 'node:buffer';
import { FieldError } from '../../../base/model/field-error.js';
import { isNamespaceName } from '../../../base/model/row.js';
import { DAY_MS, epochMs, type FromLocal } from '../../../base/model/time.js';
import { type LineCells, MISSING, NUMBER, TEXT, TIME } from '../../../formats/lines/line-cells.js';
import type { LineSyntax } from '../../../formats/lines/line-syntax.js';
import { openCells } from '../../../formats/lines/open-cells.js';
import { type Cell, isBlank, type ReadOptions } from '../../../formats/reader.js';
import { NameTable } from '../../../formats/values/name-table.js';
import { plainNumberAt, plainTimeAt } from '../../../formats/values/plain-bytes.js';
import { type DayOrder, dependsOnOrder, TimeReader } from '../../../formats/values/time-reader.js';

/** What makes a line of one file a plain row. Each column is a position, or -1 if the file has none. */
export interface RowRules extends Pick<ReadOptions, 'timezone' | 'dateFormat'> {
  readonly syntax: LineSyntax;
  readonly timeAt: number;
  readonly namespaceAt: number;
  /** An export's column of names, which a plain row leaves blank. */
  readonly slotsAt: number;
  /** Undefined while the file is surveyed. */
  readonly order: DayOrder | undefined;
  readonly nowMs: number;
}

/** Lines next to each other. Either they are all plain, or `rows` is 0. */
export interface Run {
  end: number;
  rows: number;
}

/** What every task gives back. */
export interface PieceOutline {
  readonly runs: readonly Run[];
  readonly namespaces: readonly string[];
  readonly hasMetRepeatedTime: boolean;
}

/** Whole seconds and milliseconds since 1970, from 2001 to 2033. No written time looks like these. */
const isUsualEpoch = (value: number): boolean =>
  Number.isInteger(value) && ((value >= 1e9 && value < 2e9) || (value >= 1e12 && value < 2e12));

export class PlainRows {
  readonly cells: LineCells;
  readonly times: TimeReader;
  /** Of the last row. Its namespace is a position in the outline's list. */
  timeMs = 0.5;
  namespace = 0;
  readonly #rules: RowRules;
  readonly #namespaces = new Map<string, number>();
  /** Where they are given as numbers, which then need not become text. */
  readonly #namespacesByNumber = new Map<number, number | undefined>();
  readonly #namespacesByBytes = new NameTable((name) => this.#findNamespace(name));
  readonly #fromLocal: FromLocal;

  constructor(bytes: Buffer, rules: RowRules) {
    this.cells = openCells(bytes, rules.syntax);
    this.times = new TimeReader(rules, rules.nowMs);
    this.#rules = rules;
    this.#fromLocal = this.times.zone.fromLocal;
  }

  /** Calls `take` with the start of each plain row. If that returns false, the row is left to the usual reader after all. */
  readAll(take: (start: number) => boolean): PieceOutline {
    const { cells } = this;
    const { length } = cells.bytes;
    const runs: Run[] = isUtf8(cells.bytes) ? [] : [{ end: length, rows: 0 }];
    for (let run = runs[0]; (run?.end ?? 0) < length; ) {
      const start = run?.end ?? 0;
      const next = cells.read(start);
      const isPlain = next >= 0 && this.#readRoles() && take(start);
      if (run === undefined || isPlain !== run.rows > 0) {
        run = { end: 0, rows: 0 };
        runs.push(run);
      }
      run.end = isPlain ? next : cells.passOver(start);
      if (isPlain) run.rows++;
    }
    return {
      runs,
      namespaces: [...this.#namespaces.keys()],
      hasMetRepeatedTime: this.times.zone.hasMetRepeatedTime,
    };
  }

  #readRoles(): boolean {
    const { timeAt, namespaceAt, slotsAt, nowMs } = this.#rules;
    const { cells } = this;
    if (slotsAt >= 0 && !isBlank(cells.cellAt(slotsAt))) return false;
    if (timeAt >= 0) {
      const quick = this.times.hasFormat ? Number.NaN : this.#readUsualTime(timeAt);
      this.timeMs = quick >= 0 && quick <= nowMs + DAY_MS ? quick : this.#readOtherTime(timeAt);
      if (Number.isNaN(this.timeMs)) return false;
    }
    if (namespaceAt < 0) return true;
    const kind = cells.kinds[namespaceAt];
    if (kind === MISSING) return false;
    const { bytes, starts, lengths } = cells;
    const found =
      kind === TEXT
        ? this.#namespacesByBytes.findAt(bytes, starts[namespaceAt] as number, lengths[namespaceAt] as number)
        : this.#findOtherNamespace(cells.cellAt(namespaceAt));
    this.namespace = found ?? 0;
    return found !== undefined;
  }

  #findOtherNamespace(cell: Cell): number | undefined {
    if (typeof cell !== 'number') return this.#findNamespace(String(cell));
    const byNumber = this.#namespacesByNumber;
    return byNumber.get(cell) ?? byNumber.set(cell, this.#findNamespace(String(cell))).get(cell);
  }

  #findNamespace(name: string): number | undefined {
    const namespaces = this.#namespaces;
    const known = namespaces.get(name);
    if (known !== undefined || !isNamespaceName(name)) return known;
    return namespaces.set(name, namespaces.size).size - 1;
  }

  #readUsualTime(position: number): number {
    const { bytes, kinds, starts, lengths, numbers } = this.cells;
    const kind = kinds[position];
    let value = numbers[position] as number;
    if (kind === TIME) return value;
    if (kind === TEXT) {
      const start = starts[position] as number;
      const length = lengths[position] as number;
      value = plainNumberAt(bytes, start, length);
      if (Number.isNaN(value)) return plainTimeAt(bytes, start, length, this.#fromLocal);
    } else if (kind !== NUMBER) return Number.NaN;
    return isUsualEpoch(value) ? epochMs(value) : Number.NaN;
  }

  /** NaN for a bad time, and for one that the survey must see. */
  #readOtherTime(position: number): number {
    const { order } = this.#rules;
    const cell = this.cells.cellAt(position);
    const showsOrder = !this.times.hasFormat && typeof cell === 'string' && dependsOnOrder(cell);
    if (showsOrder && order === undefined) return Number.NaN;
    try {
      return this.times.time('', cell, order ?? 'dmy');
    } catch (error) {
      if (error instanceof FieldError) return Number.NaN;
      throw error;
    }
  }
}
