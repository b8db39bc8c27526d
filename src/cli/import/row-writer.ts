import { free } from '../../base/host/memory.js';
import { ByteWriter, type Value as StoredValue } from '../../base/model/byte-writer.js';
import type { ColumnType } from '../../base/model/column-types.js';
import type { Slot } from '../../base/model/columns.js';
import { BUILT_IN_TARGETS, type Target } from '../../base/model/target.js';
import { type BinaryColumn, writeBinaryHeader } from '../../formats/binary/binary-format.js';

export type Destination = Slot | '_sample_interval';
/** Undefined is missing. A time is in milliseconds. */
export type Value = StoredValue | undefined;

/** A row starts with its namespace's position. The varint is padded, so that it can be set after the row is written. */
const NAMESPACE_BYTES = 3;

/** Rows that were written ahead. */
export interface WrittenRows {
  readonly data: Uint8Array;
  readonly dataEnds: Int32Array;
  /** For each row, a position in `namespaces`. That list is empty if the rows go to the namespace of the write. */
  readonly namespaceAts: Int32Array;
  readonly namespaces: readonly string[];
}

export const typeOfSlot = (slot: Destination): ColumnType => (BUILT_IN_TARGETS.get(slot) as Target).type;

const writtenTo = ({ bytes, length }: ByteWriter): Uint8Array => bytes.subarray(0, length);

/** Starts a row of so many columns. Returns where its bits are, which tell the values that it has. */
export const startRow = (out: ByteWriter, width: number): number =>
  out.skip(NAMESPACE_BYTES + ((width + 7) >> 3)) + NAMESPACE_BYTES;

export function markPresent({ bytes }: ByteWriter, presence: number, column: number): void {
  (bytes[presence + (column >> 3)] as number) |= 1 << (column & 7);
}

function setNamespace(bytes: Uint8Array, rowStart: number, position: number): void {
  bytes[rowStart] = position | 0x80;
  bytes[rowStart + 1] = (position >> 7) | 0x80;
  bytes[rowStart + 2] = position >> 14;
}

/** Writes checked rows as a binary batch. Unlike `encodeBinaryBatch`, it needs no object for each. */
export class RowWriter {
  rows = 0;
  readonly #columns: readonly BinaryColumn[];
  readonly #namespaces = new Map<string, number>();
  /** The rows before those in `#out`. */
  readonly #earlier: Uint8Array[] = [];
  #out = new ByteWriter();
  /** The list of the last rows that were written ahead, and the positions here of those in it that are known. */
  #lastNamespaces: readonly string[] | undefined;
  #lastPositions = new Int32Array(0);

  constructor(columns: readonly BinaryColumn[]) {
    this.#columns = columns;
  }

  get bytes(): number {
    return this.#earlier.reduce((sum, { length }) => sum + length, this.#out.length);
  }

  /** Without a namespace, the row goes to that of the write. */
  add(values: readonly Value[], namespace?: string): void {
    const out = this.#out;
    const columns = this.#columns;
    const presence = startRow(out, columns.length);
    setNamespace(out.bytes, presence - NAMESPACE_BYTES, this.#findNamespace(namespace));
    for (let at = 0; at < columns.length; at++) {
      const value = values[at];
      if (value === undefined) continue;
      markPresent(out, presence, at);
      if (typeof value === 'string') out.text(value);
      else out.value((columns[at] as BinaryColumn).type, value);
    }
    this.rows++;
  }

  /** It sets the rows' namespaces in place, and copies them only in `finish`. */
  addWritten({ data, dataEnds, namespaceAts, namespaces }: WrittenRows, from: number, to: number): void {
    if (namespaces !== this.#lastNamespaces)
      this.#lastPositions = new Int32Array(namespaces.length + 1).fill(-1);
    this.#lastNamespaces = namespaces;
    const positions = this.#lastPositions;
    const start = dataEnds[from - 1] ?? 0;
    for (let row = from, at = start; row < to; at = dataEnds[row++] as number) {
      const own = namespaceAts[row] as number;
      if (positions[own] === -1) positions[own] = this.#findNamespace(namespaces[own]);
      setNamespace(data, at, positions[own] as number);
    }
    if (this.#out.length > 0) {
      this.#earlier.push(writtenTo(this.#out));
      this.#out = new ByteWriter();
    }
    this.#earlier.push(data.subarray(start, dataEnds[to - 1]));
    this.rows += to - from;
  }

  /** It may be called once. */
  finish(): Uint8Array {
    const head = new ByteWriter();
    writeBinaryHeader(head, this.#columns, [...this.#namespaces.keys()], this.rows);
    const body = Buffer.concat([writtenTo(head), ...this.#earlier, writtenTo(this.#out)]);
    free([this.#out.bytes]);
    return body;
  }

  #findNamespace(name: string | undefined): number {
    if (name === undefined) return 0;
    if (!this.#namespaces.has(name)) this.#namespaces.set(name, this.#namespaces.size + 1);
    return this.#namespaces.get(name) as number;
  }
}
