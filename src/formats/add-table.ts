/** Adds a table, such as CSV, to a write. */
import { isUtf8 } from 'node:buffer';
import type { BatchBuilder } from './batch-builder.js';
import { PlainLines } from './csv/plain-lines.js';
import {
  type LinePass,
  RECORD_BYTES_MAX,
  type ReadOptions,
  type Table,
  type TableRow,
  type TableStart,
} from './reader.js';
import { RowMaker } from './row-maker.js';
import { decodeMarkingInvalid, lastCharacterStart } from './utf8-transcoder.js';

const NEWLINE = 0x0a;
const CHUNK_BYTES = 64 * 1024;

export function addTable(
  bytes: Buffer,
  open: (start: TableStart) => Table,
  options: ReadOptions,
  builder: BatchBuilder,
  notes: Set<string>,
): void {
  const { namespace } = builder.options;
  const isColumn = (name: string): boolean =>
    namespace === undefined
      ? name === 'namespace'
      : builder.openDraft(namespace).reader.targetOf(name) !== undefined;
  const isWhole = bytes.length <= RECORD_BYTES_MAX;
  const text = decodeMarkingInvalid(bytes.subarray(0, chunkEnd(bytes, RECORD_BYTES_MAX)));
  const table = open({ text, isWhole, fileName: '', options, notes, isColumn });
  for (const { name, type } of table.columns) builder.givenTypes.set(name, type);
  const maker = new RowMaker({ table, readRows: () => readRows(table, bytes) }, options, builder, notes);
  const { lines } = table;
  const syntax = lines?.syntax();
  let chunks = readRows(table, bytes);
  if (lines?.readEscapes !== undefined && syntax?.kind === 'delimited' && isUtf8(bytes)) {
    const names = table.columns.map(({ name }) => name);
    const plainLines = new PlainLines(
      { bytes, syntax, names, readEscapes: lines.readEscapes },
      maker,
      builder,
    );
    chunks = readOtherRows(lines.newPass(), plainLines, bytes);
  }
  for (const rows of chunks) {
    for (const row of rows) {
      try {
        builder.add(maker.make(row));
      } catch (error) {
        builder.refuse(error, { row: row.row, line: row.line });
      }
    }
  }
}

/** Adds the plain lines on the fast path, and yields the other rows, each in its turn. */
function* readOtherRows(pass: LinePass, plainLines: PlainLines, bytes: Buffer): Generator<TableRow[]> {
  // A record that is under way is read anew with each piece, so the pieces double until it ends.
  let bytesUnderWay = 0;
  for (let start = 0; start < bytes.length; ) {
    if (pass.isBetweenRows()) {
      start = addPlainLines(pass, plainLines, bytes, start);
      bytesUnderWay = 0;
    }
    const limit = chunkEnd(bytes, start + CHUNK_BYTES);
    const newline = bytes.subarray(0, limit).indexOf(NEWLINE, start + bytesUnderWay);
    const end = newline < 0 ? limit : newline + 1;
    yield pass.read(bytes.subarray(start, end), end === bytes.length);
    bytesUnderWay += end - start;
    start = end;
  }
}

/** Returns the start of the first line that was not added. */
function addPlainLines(pass: LinePass, plainLines: PlainLines, bytes: Buffer, from: number): number {
  const first = pass.skip(0).row;
  let start = from;
  let rows = 0;
  for (; start < bytes.length; rows++) {
    const next = plainLines.tryAdd(start, first + rows);
    if (next < 0) break;
    start = next;
  }
  pass.skip(rows);
  return start;
}

const chunkEnd = (bytes: Buffer, wanted: number): number =>
  wanted >= bytes.length ? bytes.length : lastCharacterStart(bytes.subarray(0, wanted));

function* readRows(table: Table, bytes: Buffer): Generator<TableRow[]> {
  const readChunk = table.newPass();
  for (let start = 0; start < bytes.length; ) {
    const end = chunkEnd(bytes, start + CHUNK_BYTES);
    yield readChunk(bytes.subarray(start, end), end === bytes.length);
    start = end;
  }
}
