import type { RowProblem } from '../../base/contract/write-result.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { forEachField, jsonTextOf } from '../../base/model/nested.js';
import { asRowObject, LIST_SLOTS } from '../../base/model/row-reader.js';
import { refusal } from '../files/refusal.js';
import type { LineSyntax } from '../lines/line-syntax.js';
import {
  type Cell,
  COLUMNS_MAX,
  type LinePass,
  type Place,
  type ReadChunk,
  type Table,
  type TableColumn,
  type TableRow,
  type TableStart,
} from '../reader.js';
import { NOT_UTF8 } from '../utf8-transcoder.js';
import { folded } from '../values/names.js';
import { noteRounding } from '../values/rounding.js';
import { type JsonRecord, JsonSplitter } from './json-splitter.js';
import { arrayUnwrapper, findWrapper } from './json-wrapper.js';
import { parseJson, parsePlainJson } from './parse-json.js';

export const isJson = (start: string, fileName: string): boolean =>
  /^\s*(\{|\[[ \t]*([{\]\r\n]|$))/.test(start) || /\.(nd)?jsonl?(\.gz)?$/i.test(fileName);

/** Rows of JSON: objects, an array of them, or such an array within one object. */
export const openJson = (start: TableStart): Table =>
  openJsonRows(start, !/\.(ndjson|jsonl)(\.gz)?$/i.test(start.fileName));

/** The same, but an object is always a row. */
export const openNdjson = (start: TableStart): Table => openJsonRows(start, false);

/** The keys of nested objects become columns such as `user.id`. */
function openJsonRows({ text: start, options, notes }: TableStart, mayBeWrapped: boolean): Table {
  const columns: TableColumn[] = [];
  const positions = new Map<string, number>();
  const keptWhole = new Set(options.text?.map(folded));
  const onRounded = noteRounding(notes);
  const wrapper =
    mayBeWrapped || options.rowsAt !== undefined
      ? structuredClone(findWrapper(start, options.rowsAt))
      : undefined;
  const startsWithObject = start.trimStart().startsWith('{');
  if (wrapper !== undefined && options.rowsAt === undefined)
    notes.add(
      `The rows were taken from the array at ${shown(wrapper.key)}. --rows-at names another; with --format ndjson the object is one row.`,
    );

  function put(cells: Cell[], name: string, value: unknown): void {
    let position = positions.get(name);
    if (position === undefined) {
      if (columns.length === COLUMNS_MAX) {
        const advice = 'To keep an object as one column, name it with --text.';
        throw refusal(`With ${shown(name)} it has over ${count(COLUMNS_MAX, 'key')}. ${advice}`);
      }
      // A key that is only ever null may be an object in the rows that have it.
      position = columns.push({ name, isOptional: true }) - 1;
      positions.set(name, position);
    }
    if (cells[position] !== undefined) throw new FieldError(name, 'the row has it twice.');
    cells[position] = makeCell(name, value);
  }

  const opens = (name: string): boolean => keptWhole.size === 0 || !keptWhole.has(folded(name));

  function putField(cells: Cell[], name: string, value: unknown): void {
    const slots = Array.isArray(value) ? LIST_SLOTS.get(name) : undefined;
    const items = value as unknown[];
    if (slots === undefined || items.length > slots.length) put(cells, name, value);
    else for (const [position, item] of items.entries()) put(cells, slots[position] as string, item);
  }

  let hasWholePass = false;
  let needsSecondReadings = false;
  const noteSecondReading = (): void => {
    needsSecondReadings = true;
  };
  /** Looking for long numbers and repeated keys takes time, which later passes save if the first found none. */
  const parse = (text: string): unknown =>
    hasWholePass && !needsSecondReadings
      ? parsePlainJson(text)
      : parseJson(text, onRounded, noteSecondReading);

  function parseRow({ text, line, row }: JsonRecord): TableRow {
    const cells: Cell[] = [];
    if (typeof text !== 'string')
      return { row, line, text: undefined, cells, problem: text.reason.includes('UTF-8') ? NOT_UTF8 : text };
    try {
      forEachField(asRowObject(parse(text)), opens, (name, value) => putField(cells, name, value));
      return { row, line, text, cells, problem: undefined };
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      return { row, line, text, cells: [], problem: error };
    }
  }

  function splitRows(splitter: JsonSplitter, chunk: Buffer, isLast: boolean): TableRow[] {
    try {
      return Array.from(splitter.push(chunk, isLast), parseRow);
    } catch (error) {
      if (!hasType(error, 'invalid-row')) throw error;
      const problem = error.details as RowProblem;
      const isOneObject = problem.row === 1 && startsWithObject;
      const advice = isOneObject
        ? ' If the rows are in an array within it, name its key with --rows-at.'
        : '';
      throw invalidRowError({ ...problem, reason: problem.reason + advice });
    }
  }

  function newPass(): LinePass {
    const splitter = new JsonSplitter();
    const unwrap = wrapper && arrayUnwrapper(wrapper);
    const read: ReadChunk = (chunk, isLast) => {
      const rows = splitRows(splitter, unwrap?.(chunk) ?? chunk, isLast);
      hasWholePass ||= isLast;
      return rows;
    };
    function skip(rows: number): Place {
      // Nothing is known of these rows, and a later pass may parse them.
      noteSecondReading();
      return splitter.skipRows(rows);
    }
    return { read, skip, isBetweenRows: () => splitter.isBetweenLines };
  }

  const syntax = (): LineSyntax => ({ kind: 'json', positions, keptWhole });
  return {
    heading: '',
    columns,
    lines: wrapper === undefined ? { syntax, newPass } : undefined,
    newPass: () => newPass().read,
    keepWhole: (name) => keptWhole.add(folded(name)),
  };
}

/** An object, or a list with more than plain values in it, is its JSON text. */
function makeCell(name: string, value: unknown): Cell {
  if (typeof value !== 'object' || value === null) return value as Cell;
  const isPlainList = Array.isArray(value) && value.every((item) => typeof item !== 'object');
  return isPlainList ? value : jsonTextOf(name, value);
}
