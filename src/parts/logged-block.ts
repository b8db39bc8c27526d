import { type RowBlock, writeUint64, writeVarint } from '../events/row-block.js';

/** A block of rows with what its log entry adds. The head consists of these. */
export interface LoggedBlock extends RowBlock {
  readonly namespaceId: number;
  readonly day: number;
  readonly seq: number;
  readonly receivedAt: number;
}

const PREFIX_BYTES_MAX = 4 + 8 + 8 + 5;

/** A file from which the engine reads blocks: one RowBinary record for each, so no row is touched here. */
export function encodeBlockFile(blocks: readonly LoggedBlock[]): Buffer {
  const file = Buffer.allocUnsafe(
    blocks.reduce((sum, block) => sum + PREFIX_BYTES_MAX + block.data.length, 0),
  );
  let end = 0;
  for (const block of blocks) {
    end = file.writeUInt32LE(block.namespaceId, end);
    end = writeUint64(file, writeUint64(file, end, block.seq), block.receivedAt);
    end = writeVarint(file, end, block.rows);
    end += block.data.copy(file, end);
  }
  return file.subarray(0, end);
}
