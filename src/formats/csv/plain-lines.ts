/** Gives the plain lines of a write's delimited text to the RowSink. Any other line must be read as a record. */
import { ByteSource } from '../../base/model/byte-source.js';
import { NAMESPACE_KEYS } from '../../base/model/columns.js';
import { FieldError } from '../../base/model/field-error.js';
import { DAY_MS, epochMs } from '../../base/model/time.js';
import type { BatchBuilder, NamespaceDraft } from '../batch-builder.js';
import type { DelimitedSyntax } from '../lines/line-syntax.js';
import type { Cell } from '../reader.js';
import type { CellForm, Layout, RowMaker } from '../row-maker.js';
import { namesNamespace, RowSink } from '../row-sink.js';
import { plainNumberAt, plainTimeAt } from '../values/plain-bytes.js';
import { LineCutter } from './line-cutter.js';

const POINT = 0x2e;
/** By their first byte. */
const BOOLEAN_WORDS = Array.from({ length: 256 }, (_, first) => {
  const word = ['true', 'false', '1', '0'].find((each) => each.charCodeAt(0) === first);
  return word === undefined
    ? undefined
    : { bytes: Buffer.from(word), value: word === 'true' || word === '1' };
});
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

export interface PlainLinesStart {
  /** They must be UTF-8. */
  readonly bytes: Buffer;
  readonly syntax: DelimitedSyntax;
  readonly names: readonly string[];
  readonly readEscapes: (cell: string) => Cell;
}

/** A column that names the namespace: its position, and the sink's number for it. */
interface NamespaceCell {
  readonly at: number;
  readonly column: number;
}

/** A layout, with the sink's number for each of its columns. */
interface Placing {
  readonly layout: Layout;
  readonly columns: readonly number[];
}

export class PlainLines {
  readonly #source: ByteSource;
  readonly #cutter: LineCutter;
  readonly #header: Buffer;
  readonly #readEscapes: (cell: string) => Cell;
  readonly #maker: RowMaker;
  readonly #sink: RowSink;
  readonly #eventTimeMax: number;
  readonly #namespaceCells: readonly NamespaceCell[];
  readonly #placingsByLayout = new Map<Layout, Placing>();
  /** By a namespace's number. */
  readonly #placings: Placing[] = [];

  constructor(
    { bytes, syntax, names, readEscapes }: PlainLinesStart,
    maker: RowMaker,
    builder: BatchBuilder,
  ) {
    this.#source = new ByteSource(bytes);
    this.#cutter = new LineCutter(bytes, syntax.dialect, syntax.width);
    this.#header = Buffer.from(syntax.header ?? '');
    this.#readEscapes = readEscapes;
    this.#maker = maker;
    this.#sink = new RowSink(builder);
    this.#eventTimeMax = builder.options.nowMs + DAY_MS;
    this.#namespaceCells = names.flatMap((name, at) =>
      NAMESPACE_KEYS.includes(name) ? { at, column: this.#sink.columnOf(name) } : [],
    );
  }

  /** Adds the line at `start` as the row of that number, and returns where the next starts. -1 if it was not added. */
  tryAdd(start: number, row: number): number {
    const { bytes } = this.#source;
    const next = this.#cutter.cut(start);
    if (next < 0) return -1;
    const mayBeHeader =
      isAt(this.#header, bytes, start, this.#cutter.lineEnd - start) ||
      isAt(BYTE_ORDER_MARK, bytes, start, BYTE_ORDER_MARK.length);
    try {
      return !mayBeHeader && this.#addCells(row) ? next : -1;
    } catch (error) {
      if (error instanceof FieldError) return -1;
      throw error;
    }
  }

  #addCells(row: number): boolean {
    const sink = this.#sink;
    const { starts, lengths, marks } = this.#cutter;
    sink.startRow();
    for (let each = 0; each < this.#namespaceCells.length; each++) {
      const { at, column } = this.#namespaceCells[each] as NamespaceCell;
      if (marks[at] === 1) return false;
      if (lengths[at] !== 0) sink.text(column, this.#source, starts[at] as number, lengths[at] as number);
    }
    if (sink.draft === undefined) return false;
    const { reader, number } = sink.draft;
    const { layout, columns } = this.#placings[number] ?? this.#findPlacing(sink.draft, row);
    for (let at = 0; at < columns.length; at++) {
      const column = columns[at] as number;
      const length = lengths[at] as number;
      if (length === 0 || namesNamespace(column)) continue;
      if (marks[at] === 1) {
        const cell = this.#readEscapes(this.#cutter.textOf(at));
        if (typeof cell === 'string' && cell !== '')
          sink.value(column, this.#maker.findReading(at, layout, reader).read(cell));
        continue;
      }
      const { form, read } = layout.readings[at] ?? this.#maker.findReading(at, layout, reader);
      if (!this.#giveBytes(column, form, starts[at] as number, length))
        sink.value(column, read(this.#cutter.textOf(at)));
    }
    return sink.endRow();
  }

  #findPlacing({ reader, number }: NamespaceDraft, row: number): Placing {
    const layout = this.#maker.findLayout(reader, row);
    const placing = this.#placingsByLayout.get(layout) ?? {
      layout,
      columns: this.#sink.columnsOf(layout.names),
    };
    this.#placingsByLayout.set(layout, placing);
    this.#placings[number] = placing;
    return placing;
  }

  /** False if the cell must be read as a string. */
  #giveBytes(column: number, form: CellForm, start: number, length: number): boolean {
    const sink = this.#sink;
    const { bytes } = this.#source;
    if (form === 'text') sink.text(column, this.#source, start, length);
    else if (form === 'number') {
      const number = plainNumberAt(bytes, start, length);
      // A point before three digits may separate thousands.
      if (Number.isNaN(number) || (length > 4 && bytes[start + length - 4] === POINT)) return false;
      sink.number(column, number);
    } else if (form === 'boolean') {
      const word = BOOLEAN_WORDS[bytes[start] as number];
      if (word === undefined || !isAt(word.bytes, bytes, start, length)) return false;
      sink.boolean(column, word.value);
    } else {
      if (form === 'other') return false;
      const isEpoch = form === 'eventTime' && (length === 10 || length === 13);
      const timeMs = isEpoch ? plainEpochAt(bytes, start, length) : plainTimeAt(bytes, start, length);
      if (form === 'time' ? Number.isNaN(timeMs) : !(timeMs >= 0 && timeMs <= this.#eventTimeMax))
        return false;
      sink.time(column, timeMs);
    }
    return true;
  }
}

/** NaN unless all of the bytes are digits. */
function plainEpochAt(bytes: Buffer, start: number, length: number): number {
  const epoch = plainNumberAt(bytes, start, length);
  return epoch >= (length === 10 ? 1e9 : 1e12) ? epochMs(epoch) : Number.NaN;
}

function isAt(wanted: Buffer, bytes: Buffer, start: number, length: number): boolean {
  if (wanted.length !== length) return false;
  for (let at = 0; at < length; at++) if (wanted[at] !== bytes[start + at]) return false;
  return true;
}
