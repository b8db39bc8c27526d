import { type BlockDraft, BlockWriter } from '../../base/model/block-writer.js';
import { Row } from '../../base/model/row.js';
import type { JsonObject } from '../../base/model/row-reader.js';
import { dayOf } from '../../base/model/time.js';
import type { Blocks } from './entry.js';
import type { Namespace } from './namespace.js';

/** Encodes rows of a system namespace. The store made them itself, so the limits on tenants' rows are not checked. */
export function encodeSystemRows(namespace: Namespace, rows: readonly JsonObject[], nowMs: number): Blocks {
  const writer = new BlockWriter();
  const row = new Row();
  const columns = [...namespace.columns].map(
    ([name, slot]) => [name, slot[0], Number(/\d+/.exec(slot)) - 1] as const,
  );
  const days = new Map<number, BlockDraft>();
  for (const source of rows) {
    row.reset((source.timestamp as number | undefined) ?? nowMs);
    for (const [name, kind, position] of columns) {
      const value = source[name];
      if (!value) continue;
      if (kind === 'i') row.index = value as string;
      else if (kind === 'd') row.setDouble(name, position, value);
      else {
        row.blobs[position] = (value as string).toWellFormed();
        row.blobBits |= 1 << position;
      }
    }
    const block = days.get(dayOf(row.timestamp)) ?? writer.newBlock();
    days.set(dayOf(row.timestamp), block);
    writer.add(block, row);
  }
  return writer.finish([...days.values()]).map((block) => ({ ...block, namespaceId: namespace.id }));
}
