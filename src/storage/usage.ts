import type { Sliced } from '../base/jobs/slices.js';
import type { Snapshot } from './interfaces.js';
import type { Usage } from './results.js';
import { namespacePartsOf } from './state/catalog.js';
import type { Namespace } from './state/namespace.js';
import { FIRST_TENANT_ID, isSystemNamespace } from './state/system-namespaces.js';

export function sumNamespaceUsage({ state, head }: Snapshot, namespaceId: number): Usage {
  const { days, parts, rows, bytes } = namespacePartsOf(state.catalog, namespaceId);
  const blocks = head.blocksOf(namespaceId);
  const newDays = new Set(blocks.map((block) => block.day).filter((day) => !days.has(day)));
  return {
    partitions: days.size + newDays.size,
    parts,
    rows: blocks.reduce((sum, block) => sum + block.rows, rows),
    bytes: blocks.reduce((sum, block) => sum + block.data.length, bytes),
  };
}

export function* totalUsage(
  snapshot: Snapshot,
  namespaces: readonly Namespace[],
): Sliced<Omit<Usage, 'parts'>> {
  const total = { partitions: 0, rows: 0, bytes: 0 };
  for (const { id } of namespaces) {
    const { partitions, rows, bytes } = sumNamespaceUsage(snapshot, id);
    total.partitions += partitions;
    total.rows += rows;
    total.bytes += bytes;
    yield;
  }
  return total;
}

export function totalRows({ state, head }: Snapshot): number {
  let total = 0;
  for (const [, { rows }] of state.catalog.holdings.entries(FIRST_TENANT_ID)) total += rows;
  for (const id of head.namespaceIds())
    if (!isSystemNamespace(id)) for (const { rows } of head.blocksOf(id)) total += rows;
  return total;
}
