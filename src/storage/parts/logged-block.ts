import { free } from '../../base/host/memory.js';
import {
  type RowBlock,
  rowBytesOf,
  tailBytesOf,
  writeUint64,
  writeVarint,
} from '../../base/model/row-block.js';
import { EMPTY_TAIL_BYTES } from '../../base/model/tail.js';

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

const PREFIX_BYTES_MAX = 4 + 8 + 8 + 5 + 5 + 5;

/** A smaller block is cheaper to copy into a shared buffer than to write as a piece of its own. */
const OWN_PIECE_BYTES_MIN = 2048;

/** `bare` has only the rows, `whole` adds what their blocks know, and `tailed` adds their tails too. */
export type BlockForm = 'bare' | 'whole' | 'tailed';

function tailsOrEmptyOnes(block: LoggedBlock): Buffer {
  const tails = tailBytesOf(block);
  return tails.length > 0 ? tails : Buffer.allocUnsafe(block.rows * EMPTY_TAIL_BYTES).fill(0);
}

/** A file from which the engine reads blocks, in pieces: one RowBinary record for each, so no row is touched here. */
export function encodeBlockFile(blocks: readonly LoggedBlock[], form: BlockForm): Buffer[] {
  const rows = blocks.map(rowBytesOf);
  const tails = form === 'tailed' ? blocks.map(tailsOrEmptyOnes) : [];
  const copiedBytes = (sum: number, { length }: Buffer): number =>
    sum + (length < OWN_PIECE_BYTES_MIN ? length : 0);
  const prefixBytes = blocks.reduce(
    (sum, block) => sum + PREFIX_BYTES_MAX + 8 * (block.countedBy?.length ?? 0),
    0,
  );
  const small = Buffer.allocUnsafe(tails.reduce(copiedBytes, rows.reduce(copiedBytes, prefixBytes)));
  const pieces: Buffer[] = [];
  let start = 0;
  let end = 0;
  const add = (bytes: Buffer): void => {
    if (bytes.length < OWN_PIECE_BYTES_MIN) end += bytes.copy(small, end);
    else {
      pieces.push(small.subarray(start, end), bytes);
      start = end;
    }
  };
  for (const [position, block] of blocks.entries()) {
    if (form !== 'bare') {
      end = small.writeUInt32LE(block.namespaceId, end);
      end = writeUint64(small, writeUint64(small, end, block.seq), block.receivedAt);
      end = writeVarint(small, end, block.countedBy?.length ?? 0);
      for (const serial of block.countedBy ?? []) end = writeUint64(small, end, serial);
      end = writeVarint(small, end, block.rows);
    }
    add(rows[position] as Buffer);
    if (form !== 'tailed') continue;
    end = writeVarint(small, end, block.rows);
    add(tails[position] as Buffer);
  }
  pieces.push(small.subarray(start, end));
  return pieces;
}

/** Frees what `encodeBlockFile` allocated, which its last piece is a view of. The blocks stay as they are. */
export function freeBlockFile(pieces: readonly Buffer[]): void {
  free([new Uint8Array((pieces.at(-1) as Buffer).buffer)]);
}
