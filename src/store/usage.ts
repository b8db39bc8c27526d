import { holdingOf } from '../state/catalog.js';
import type { Snapshot } from './workshop.js';

export interface Usage {
  /** (namespace, day) pairs that have rows. */
  readonly partitions: number;
  /** Parquet files. */
  readonly parts: number;
  readonly rows: number;
  /** The parts' size on disk, and the size in the log of the rows that are not flushed yet. */
  readonly bytes: number;
}

export function usageOf({ state, head }: Snapshot, namespaceId: number): Usage {
  const { days, parts, rows, bytes } = holdingOf(state.catalog, namespaceId);
  const blocks = head.blocksOf(namespaceId);
  const newDays = new Set(blocks.map((block) => block.day).filter((day) => !days.has(day)));
  return {
    partitions: days.size + newDays.size,
    parts,
    rows: blocks.reduce((sum, block) => sum + block.rows, rows),
    bytes: blocks.reduce((sum, block) => sum + block.data.length, bytes),
  };
}

export function totalUsage(snapshot: Snapshot): Usage {
  const total = { partitions: 0, parts: snapshot.state.catalog.parts.size, rows: 0, bytes: 0 };
  for (const id of snapshot.state.namespaces.keys()) {
    const { partitions, rows, bytes } = usageOf(snapshot, id);
    total.partitions += partitions;
    total.rows += rows;
    total.bytes += bytes;
  }
  return total;
}

export function totalRows({ state, head }: Snapshot): number {
  let total = 0;
  for (const { rows } of state.catalog.holdings.values()) total += rows;
  for (const id of head.namespaceIds()) for (const { rows } of head.blocksOf(id)) total += rows;
  return total;
}
