import { atOnce, type Sliced } from '../base/jobs/slices.js';
import type { RowBlock } from '../base/model/row-block.js';
import { dayOf } from '../base/model/time.js';
import type { LoggedBlock } from './parts/logged-block.js';
import type { Entry } from './state/entry.js';
import { SYSTEM_NAMESPACES } from './state/system-namespaces.js';

/** What a block costs in memory beside its rows. */
const BLOCK_OVERHEAD_BYTES = 256;

/** The head as it was at one index of the log. */
export interface HeadView {
  namespaceIds(): Iterable<number>;
  /** In the order of the log. */
  blocksOf(namespaceId: number): readonly LoggedBlock[];
}

export function measureHeadBytes(entry: Entry): number {
  return bytesInHead(entry.blocks ?? []);
}

export function bytesInHead(blocks: readonly RowBlock[]): number {
  return blocks.reduce((sum, block) => sum + BLOCK_OVERHEAD_BYTES + block.data.length, 0);
}

interface NamespaceBlocks {
  readonly list: LoggedBlock[];
  bytes: number;
}

/**
 * Exactly the rows logged after `flushedThrough`. Its lists only grow, and a flush replaces them all, so a
 * view stays true without a copy.
 */
export class Head {
  #blocks = new Map<number, NamespaceBlocks>();
  #bytes = 0;
  #largestBytes = 0;
  #flushedThrough = 0;

  get bytes(): number {
    return this.#bytes;
  }

  /** The size of the rows of the namespace that has most. */
  get largestBytes(): number {
    return this.#largestBytes;
  }

  get hasTenantRows(): boolean {
    return this.#blocks.size > SYSTEM_NAMESPACES.filter(({ id }) => this.#blocks.has(id)).length;
  }

  /** Takes the entry at `index`, after which the state's `flushedThrough` is as given. */
  apply(index: number, entry: Entry, flushedThrough: number): void {
    atOnce(this.addBlocks(index, entry));
    this.dropFlushed(flushedThrough);
  }

  /** Adds an entry's blocks. It may pause halfway, since readers' views end at an earlier index and hide them. */
  *addBlocks(index: number, entry: Entry): Sliced {
    const countedBy = entry.kind === 'rows' && entry.countedBy ? new Map(entry.countedBy) : undefined;
    for (const [position, block] of (entry.blocks ?? []).entries()) {
      const { namespaceId, rows, timeMin, timeMax, slots, data } = block;
      const day = dayOf(timeMin);
      this.#add({
        namespaceId,
        rows,
        timeMin,
        timeMax,
        slots,
        data,
        day,
        seq: index,
        countedBy: countedBy?.get(position),
        receivedAt: entry.time,
      });
      yield;
    }
  }

  dropFlushed(flushedThrough: number): void {
    if (flushedThrough === this.#flushedThrough) return;
    const before = this.#blocks;
    this.#blocks = new Map();
    this.#bytes = 0;
    this.#largestBytes = 0;
    this.#flushedThrough = flushedThrough;
    for (const { list } of before.values())
      for (const block of list) if (block.seq > flushedThrough) this.#add(block);
  }

  viewAt(index: number): HeadView {
    const all = this.#blocks;
    return {
      namespaceIds: () => all.keys(),
      blocksOf: (namespaceId) => all.get(namespaceId)?.list.filter((block) => block.seq <= index) ?? [],
    };
  }

  #add(block: LoggedBlock): void {
    const bytes = BLOCK_OVERHEAD_BYTES + block.data.length;
    let blocks = this.#blocks.get(block.namespaceId);
    if (blocks === undefined) {
      blocks = { list: [], bytes: 0 };
      this.#blocks.set(block.namespaceId, blocks);
    }
    blocks.list.push(block);
    blocks.bytes += bytes;
    this.#bytes += bytes;
    this.#largestBytes = Math.max(this.#largestBytes, blocks.bytes);
  }
}
