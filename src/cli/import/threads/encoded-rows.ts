import { free } from '../../../base/host/memory.js';
import type { SourceLines, TableRow } from '../../../formats/reader.js';
import type { EncodedPiece } from './encode-piece.js';
import type { PlainRun } from './read-in-pieces.js';

/** Good rows next to each other, which a thread has written as those of a binary batch. */
export class EncodedRows {
  readonly run: PlainRun<EncodedPiece>;

  constructor(run: PlainRun<EncodedPiece>) {
    this.run = run;
  }

  get length(): number {
    return this.run.to - this.run.from;
  }

  /** The rows' texts, with a line feed between them. */
  get text(): Buffer {
    const { piece, result, from, to } = this.run;
    const texts = result.texts === undefined ? piece : Buffer.from(result.texts.buffer);
    return texts.subarray(result.textStarts[from], result.textEnds[to - 1]);
  }

  textLengthAt(at: number): number {
    return this.run.result.textLengths[this.run.from + at] as number;
  }

  slice(start: number, end: number): EncodedRows {
    const { from, place } = this.run;
    const line = place.line === undefined ? undefined : place.line + start;
    return new EncodedRows({
      ...this.run,
      from: from + start,
      to: from + end,
      place: { row: place.row + start, line },
    });
  }

  /** Frees their whole piece. */
  free(): void {
    const { piece, result } = this.run;
    free([piece, result.data, result.texts ?? piece]);
  }

  /** Reads them again as the usual reader does. */
  toTableRows(lines: SourceLines): TableRow[] {
    const { row, line } = this.run.place;
    const pass = lines.newPass();
    // The reader passes over the lines above the first row.
    pass.skip((line ?? row) - 1);
    return pass
      .read(Buffer.concat([this.text, Buffer.from('\n')]), true)
      .map((read, at) => ({ ...read, row: row + at }));
  }
}
