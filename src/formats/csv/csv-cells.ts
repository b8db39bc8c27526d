import { LineCells, TEXT } from '../lines/line-cells.js';
import type { DelimitedSyntax } from '../lines/line-syntax.js';
import { LineCutter } from './line-cutter.js';
import { RecordSplitter } from './record-splitter.js';

/** If a quote is still open after so many lines, the rest of the bytes are left to the usual reader. */
const QUOTED_LINES_MAX = 100;

export class CsvCells extends LineCells {
  readonly #cutter: LineCutter;
  readonly #splitter: RecordSplitter;
  /** The header, and the same after a byte order mark, as where two files were joined. */
  readonly #header: Buffer;
  readonly #markedHeader: Buffer;

  constructor(bytes: Buffer, { dialect, width, header = '' }: DelimitedSyntax) {
    const cutter = new LineCutter(bytes, dialect, width);
    super(bytes, width, cutter);
    this.#cutter = cutter;
    this.#splitter = new RecordSplitter(dialect);
    this.#header = Buffer.from(header);
    this.#markedHeader = Buffer.from(`\ufeff${header}`);
  }

  read(from: number): number {
    const cutter = this.#cutter;
    const next = cutter.cut(from);
    if (next < 0) return -1;
    this.textEnd = cutter.lineEnd;
    if (this.#isLine(from, this.#header) || this.#isLine(from, this.#markedHeader)) return -1;
    const { kinds } = this;
    for (let position = 0; position < kinds.length; position++) {
      kinds[position] = TEXT;
      if (cutter.marks[position] === 0) continue;
      const text = cutter.textOf(position);
      if (text.includes('\\')) return -1;
      this.setOther(position, text);
    }
    return next;
  }

  /** Quotes may join the next lines to this one. */
  override passOver(from: number): number {
    let start = from;
    for (let lines = 0; lines < QUOTED_LINES_MAX && start < this.bytes.length; lines++) {
      const end = super.passOver(start);
      const line = this.bytes.subarray(start, end);
      if (lines === 0 && !line.includes('"')) return end;
      this.#splitter.pushBytes(line, false);
      if (this.#splitter.nextLine !== undefined) return end;
      start = end;
    }
    return this.bytes.length;
  }

  #isLine(from: number, text: Buffer): boolean {
    return (
      this.textEnd - from === text.length &&
      this.bytes[from] === text[0] &&
      text.compare(this.bytes, from, this.textEnd) === 0
    );
  }
}
