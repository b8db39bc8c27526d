/** The engine writes Native as its first revision did. A client that names a later one expects more in each block. */

import { BinaryCursor } from '../../../formats/binary/binary-cursor.js';
import { readNativeBlock } from '../../../formats/clickhouse/native-block.js';

/** No overflow rows, and no bucket. */
const BLOCK_INFO = Buffer.of(1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0);
/** From this revision on, a byte before a column's values says that they are written in the usual way. */
const SERIALIZATION_REVISION = 54_454;
const USUAL_SERIALIZATION = Buffer.of(0);

export async function* inRevision(source: AsyncIterable<Buffer>, revision: number): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  let wanted = 0;
  const rewrite = (isLast: boolean): Buffer => {
    const cursor = new BinaryCursor(Buffer.concat(pieces), 'result');
    const [written, end] = rewriteWholeBlocks(cursor, revision, isLast);
    pieces = [cursor.bytes.subarray(end)];
    bytes -= end;
    // A block does not say how long it is, and trying again at each piece would take quadratic time.
    wanted = 2 * bytes;
    return written;
  };
  for await (const piece of source) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes >= wanted) yield rewrite(false);
  }
  if (bytes > 0) yield rewrite(true);
}

function rewriteWholeBlocks(cursor: BinaryCursor, revision: number, isLast: boolean): [Buffer, number] {
  const out: Buffer[] = [];
  let done = 0;
  try {
    while (done < cursor.bytes.length) {
      const { columns } = readNativeBlock(cursor);
      out.push(BLOCK_INFO);
      for (const { start } of revision >= SERIALIZATION_REVISION ? columns : []) {
        out.push(cursor.bytes.subarray(done, start), USUAL_SERIALIZATION);
        done = start;
      }
      out.push(cursor.bytes.subarray(done, cursor.at));
      done = cursor.at;
    }
  } catch (error) {
    if (isLast || !cursor.isCutShort) throw error;
  }
  return [Buffer.concat(out), done];
}
