import { LIST_SLOTS } from '../../base/model/target.js';
import { LineCells, MISSING, NUMBER, TEXT } from '../lines/line-cells.js';
import type { JsonSyntax } from '../lines/line-syntax.js';
import { type Cell, RECORD_BYTES_MAX } from '../reader.js';
import { folded } from '../values/names.js';
import { type JsonField, JsonFields, type JsonKey } from './json-fields.js';

export class JsonCells extends LineCells {
  readonly #syntax: JsonSyntax;
  readonly #json: JsonFields;
  /** By the id of a key: its column, or -1 if it has none yet. */
  readonly #positions: number[] = [];
  /** For each column, where the last line that had it ends. */
  readonly #lastEnds: Int32Array;

  constructor(bytes: Buffer, syntax: JsonSyntax) {
    super(bytes, syntax.positions.size);
    this.#syntax = syntax;
    this.#json = new JsonFields(bytes);
    this.#lastEnds = new Int32Array(syntax.positions.size);
  }

  read(from: number): number {
    const end = this.bytes.indexOf(0x0a, from);
    if (end - from > RECORD_BYTES_MAX || !this.#json.scan(from, end)) return -1;
    const { fields, count } = this.#json;
    const { kinds } = this;
    for (let position = 0; position < kinds.length; position++) kinds[position] = MISSING;
    this.textEnd = end;
    for (let at = 0; at < count; at++) if (!this.#take(fields[at] as JsonField)) return -1;
    return end + 1;
  }

  #take(field: JsonField): boolean {
    const { key, kind, value } = field;
    const { keptWhole } = this.#syntax;
    if (kind === 'object') return keptWhole.size === 0 || !keptWhole.has(folded(key.name));
    const position = this.#positions[key.id] ?? this.#findPosition(key);
    if (position < 0 || this.#lastEnds[position] === this.textEnd) return false;
    this.#lastEnds[position] = this.textEnd;
    if (kind === 'text') {
      this.kinds[position] = TEXT;
      this.starts[position] = field.start;
      this.lengths[position] = field.length;
    } else if (kind === 'number') {
      this.kinds[position] = NUMBER;
      this.numbers[position] = field.number;
    } else if (Array.isArray(value) && (LIST_SLOTS.has(key.name) || value.includes(null))) return false;
    else if (value !== null) this.setOther(position, value as Cell);
    return true;
  }

  #findPosition({ id, name }: JsonKey): number {
    const position = this.#syntax.positions.get(name) ?? -1;
    this.#positions[id] = position;
    return position;
  }
}
