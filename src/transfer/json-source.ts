import { hasType, TallyhouseError } from '../errors/tallyhouse-error.js';
import { count } from '../errors/wording.js';
import { COLUMNS_MAX } from '../events/csv-text.js';
import { FieldError } from '../events/field-error.js';
import { type JsonRecord, JsonSplitter, parseRecord } from '../events/json-splitter.js';
import { asRowObject, LIST_SLOTS } from '../events/row-reader.js';
import { type Cell, cellOfJson, rowErrorIn, type Source, type SourceRow } from './source.js';
import { readText, type TextFile } from './text-file.js';

const LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** JSON.parse would round an id that has more digits than a double holds, so such an id is made a string. */
function withExactIntegers(text: string): string {
  if (!LONG_INTEGER.test(text)) return text;
  return text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

/** NDJSON, or a JSON array of objects. */
export function jsonSource(file: TextFile): Source {
  const columns: string[] = [];
  const positions = new Map<string, number>();

  function put(cells: Cell[], key: string, value: unknown): void {
    let position = positions.get(key);
    if (position === undefined) {
      if (columns.length === COLUMNS_MAX)
        throw new FieldError(key, `the file has over ${count(COLUMNS_MAX, 'key')}.`);
      position = columns.push(key) - 1;
      positions.set(key, position);
    }
    cells[position] = cellOfJson(value);
  }

  function rowOf({ text, line, row }: JsonRecord): SourceRow {
    const cells: Cell[] = [];
    try {
      const object = asRowObject(parseRecord(typeof text === 'string' ? withExactIntegers(text) : text));
      for (const [key, value] of Object.entries(object)) {
        const slots = LIST_SLOTS.get(key);
        if (slots === undefined || !Array.isArray(value) || value.length > slots.length)
          put(cells, key, value);
        else for (const [position, item] of value.entries()) put(cells, slots[position] as string, item);
      }
    } catch (error) {
      const fault =
        error instanceof RangeError ? new FieldError(undefined, 'the row is nested too deeply.') : error;
      if (!(fault instanceof FieldError)) throw error;
      throw rowErrorIn(file.path, { line, row, field: fault.field, reason: fault.reason });
    }
    return { row, line, cells };
  }

  function rowsOf(splitter: JsonSplitter, text: string, isLast: boolean): SourceRow[] {
    let records: JsonRecord[];
    try {
      records = [...splitter.push(Buffer.from(text), isLast)];
    } catch (error) {
      if (!hasType(error, 'invalid-row')) throw error;
      throw new TallyhouseError(error.type, `${file.path}: ${error.message}`, error.details);
    }
    return records.map(rowOf);
  }

  async function* read(onProgress: (share: number) => void): AsyncGenerator<SourceRow[]> {
    const splitter = new JsonSplitter();
    for await (const text of readText(file, onProgress)) yield rowsOf(splitter, text, false);
    yield rowsOf(splitter, '', true);
  }

  return { name: file.path, columns, isTyped: true, read, close: async () => {} };
}
