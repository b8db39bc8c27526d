import { type RowBlock, writeUint64, writeVarint } from '../../base/model/row-block.js';

/** A block of rows with what its log entry adds. The head consists of these. */
export interface LoggedBlock extends RowBlock {
  readonly namespaceId: number;
  readonly day: number;
  /** The index of its entry, and so its rows' `_seq`. */
  readonly seq: number;
  readonly receivedAt: number;
  /** The serials of the meters that counted its rows before they were lost or deleted. */
  readonly countedBy?: readonly number[];
}

const PREFIX_BYTES_MAX = 4 + 8 + 8 + 5 + 5;

/** A smaller block is cheaper to copy into a shared buffer than to write as a piece of its own. */
const OWN_PIECE_BYTES_MIN = 2048;

/** `bare` leaves out all but the rows. */
export type BlockForm = 'whole' | 'bare';

/** A file from which the engine reads blocks, in pieces: one RowBinary record for each, so no row is touched here. */
export function encodeBlockFile(blocks: readonly LoggedBlock[], form: BlockForm): Buffer[] {
  const isCopied = ({ data }: LoggedBlock): boolean => data.length < OWN_PIECE_BYTES_MIN;
  const smallBytesMax = (block: LoggedBlock): number =>
    PREFIX_BYTES_MAX + 8 * (block.countedBy?.length ?? 0) + (isCopied(block) ? block.data.length : 0);
  const small = Buffer.allocUnsafe(blocks.reduce((sum, block) => sum + smallBytesMax(block), 0));
  const pieces: Buffer[] = [];
  let start = 0;
  let end = 0;
  for (const block of blocks) {
    if (form === 'whole') {
      end = small.writeUInt32LE(block.namespaceId, end);
      end = writeUint64(small, writeUint64(small, end, block.seq), block.receivedAt);
      end = writeVarint(small, end, block.countedBy?.length ?? 0);
      for (const serial of block.countedBy ?? []) end = writeUint64(small, end, serial);
      end = writeVarint(small, end, block.rows);
    }
    if (isCopied(block)) end += block.data.copy(small, end);
    else {
      pieces.push(small.subarray(start, end), block.data);
      start = end;
    }
  }
  pieces.push(small.subarray(start, end));
  return pieces;
}
