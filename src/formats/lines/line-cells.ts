import type { Cell } from '../reader.js';

export const MISSING = 0;
/** Its bytes are at `starts` and `lengths`. */
export const TEXT = 1;
/** It is in `numbers`. */
export const NUMBER = 2;
/** Its milliseconds are in `numbers`. */
export const TIME = 3;
/** It is in `values`. */
export const OTHER = 4;

/**
 * The cells of one *plain* line: a good row that needs no note, and no knowledge of the lines before it. They are the
 * cells that the format's usual reader gives, but no string is made for them.
 */
export abstract class LineCells {
  readonly bytes: Buffer;
  readonly view: DataView;
  /** Each of these has an item for each column. */
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly lengths: Int32Array;
  readonly numbers: Float64Array;
  readonly values: Cell[] = [];
  /** Where the row's text ends. */
  textEnd = 0;

  /** The bytes must be UTF-8, and end with a line feed. */
  constructor(
    bytes: Buffer,
    width: number,
    { starts, lengths } = {
      starts: new Int32Array(width) as Int32Array,
      lengths: new Int32Array(width) as Int32Array,
    },
  ) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.kinds = new Uint8Array(width);
    this.starts = starts;
    this.lengths = lengths;
    this.numbers = new Float64Array(width);
  }

  /** Reads the line at `from`. Returns where the next one starts, or -1 if the line is not plain. */
  abstract read(from: number): number;

  /** For a line that is not plain: where a row may next start. */
  passOver(from: number): number {
    return this.bytes.indexOf(0x0a, from) + 1;
  }

  cellAt(position: number): Cell {
    const kind = this.kinds[position];
    const start = this.starts[position] as number;
    if (kind === TEXT) return this.bytes.toString('utf8', start, start + (this.lengths[position] as number));
    if (kind === NUMBER) return this.numbers[position];
    if (kind === TIME) return new Date(this.numbers[position] as number);
    return kind === OTHER ? this.values[position] : null;
  }

  protected setOther(position: number, value: Cell): void {
    this.kinds[position] = OTHER;
    this.values[position] = value;
  }
}
