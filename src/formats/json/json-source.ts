import type { RowProblem } from '../../base/contract/write-result.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { asRowObject, type JsonObject, LIST_SLOTS } from '../../base/model/row-reader.js';
import { COLUMNS_MAX } from '../csv/csv-text.js';
import { cannotImport, rowErrorIn } from '../files/refusal.js';
import {
  type Cell,
  folded,
  type OnProgress,
  type ReadOptions,
  type Source,
  type SourceColumn,
  type SourceRow,
} from '../files/source.js';
import { NOT_UTF8, readAsUtf8, type TextFile } from '../files/text-file.js';
import { type JsonRecord, JsonSplitter, parseRecord } from './json-splitter.js';
import { findWrapper, unwrapArray } from './json-wrapper.js';

/** A deeper object is kept as its JSON text. */
const DEPTH_MAX = 8;
const LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const USUAL_FAULTS: readonly (readonly [RegExp, string])[] = [
  [/[:,[]\s*-?(NaN|Infinity)\b/, 'JSON has no NaN or Infinity. Write null.'],
  [/\}\r\{/, 'Its lines end in CR alone. Save the file with LF.'],
  [/,\s*[}\]]?\s*$/, 'It has a comma after its last item.'],
];

/** JSON.parse would round an id that has more digits than a double holds, so such an id is made a string. */
function quoteLongIntegers(text: string): string {
  if (!LONG_INTEGER.test(text)) return text;
  return text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

/** A boolean, list or object is kept as its JSON text. */
export function cellOfJson(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number' || value === null) return value;
  return JSON.stringify(value);
}

/** NDJSON, or a JSON array of objects. The keys of nested objects become columns such as `user.id`. */
export function openJsonSource(file: TextFile, start: string, options: ReadOptions): Source {
  const { input, notes } = file;
  const columns: SourceColumn[] = [];
  const positions = new Map<string, number>();
  const keptWhole = new Set(options.text?.map(folded));
  const isLines =
    options.format === undefined ? /\.(ndjson|jsonl)(\.gz)?$/i.test(input.name) : options.format === 'ndjson';
  const wrapper =
    isLines && options.rowsAt === undefined
      ? undefined
      : structuredClone(findWrapper(input.name, start, options.rowsAt));
  const startsWithObject = start.trimStart().startsWith('{');
  if (wrapper !== undefined && options.rowsAt === undefined)
    notes.add(
      `The rows were taken from the array at ${shown(wrapper.key)}. --rows-at names another; with --format ndjson the object is one row.`,
    );

  function put(cells: Cell[], name: string, value: unknown): void {
    let position = positions.get(name);
    if (position === undefined) {
      if (columns.length === COLUMNS_MAX) {
        const advice = 'To keep an object as one column, name it with --text';
        throw cannotImport(
          input.name,
          `with ${shown(name)} it has over ${count(COLUMNS_MAX, 'key')}. ${advice}`,
        );
      }
      // A key that is only ever null may be an object in the rows that have it.
      position = columns.push({ name, isOptional: true }) - 1;
      positions.set(name, position);
    }
    if (cells[position] !== undefined) throw new FieldError(name, 'the row has it twice.');
    cells[position] = cellOfJson(value);
  }

  function putAll(cells: Cell[], object: JsonObject, prefix: string, depth: number): void {
    for (const key of Object.keys(object)) {
      const name = prefix + key;
      const value = object[key];
      if (typeof value !== 'object' || value === null) put(cells, name, value);
      else if (Array.isArray(value)) {
        const slots = LIST_SLOTS.get(name);
        if (slots === undefined || value.length > slots.length) put(cells, name, value);
        else for (const [position, item] of value.entries()) put(cells, slots[position] as string, item);
      } else if (depth === DEPTH_MAX || (keptWhole.size > 0 && keptWhole.has(folded(name))))
        put(cells, name, value);
      else putAll(cells, value as JsonObject, `${name}.`, depth + 1);
    }
  }

  function parseRow({ text, line, row }: JsonRecord): SourceRow {
    const cells: Cell[] = [];
    if (typeof text !== 'string')
      return { row, line, text: undefined, cells, problem: text.reason.includes('UTF-8') ? NOT_UTF8 : text };
    try {
      putAll(cells, asRowObject(parseRecord(quoteLongIntegers(text))), '', 1);
      return { row, line, text, cells, problem: undefined };
    } catch (error) {
      return { row, line, text, cells: [], problem: explainError(error, text) };
    }
  }

  function splitRows(splitter: JsonSplitter, chunk: Buffer, isLast: boolean): SourceRow[] {
    try {
      return Array.from(splitter.push(chunk, isLast), parseRow);
    } catch (error) {
      if (!hasType(error, 'invalid-row')) throw error;
      const problem = error.details as RowProblem;
      const isOneObject = problem.row === 1 && startsWithObject;
      const advice = isOneObject
        ? ' If the rows are in an array within it, name its key with --rows-at.'
        : '';
      throw rowErrorIn(input.name, { ...problem, reason: problem.reason + advice });
    }
  }

  async function* read(onProgress: OnProgress): AsyncGenerator<SourceRow[]> {
    const splitter = new JsonSplitter();
    const chunks = readAsUtf8(file, onProgress);
    for await (const chunk of wrapper === undefined ? chunks : unwrapArray(input.name, chunks, wrapper))
      yield splitRows(splitter, chunk, false);
    yield splitRows(splitter, Buffer.alloc(0), true);
  }

  return { name: input.name, heading: '', columns, notes, read };
}

function explainError(error: unknown, text: string): FieldError {
  if (error instanceof RangeError) return new FieldError(undefined, 'the row is nested too deeply.');
  if (!(error instanceof FieldError)) throw error;
  if (!error.reason.includes('not valid JSON')) return error;
  const cause =
    USUAL_FAULTS.find(([sign]) => sign.test(text))?.[1] ?? `It starts with ${shown(text.trim())}.`;
  return new FieldError(undefined, `${error.reason.replace(/ For CSV.*/, '')} ${cause}`);
}
