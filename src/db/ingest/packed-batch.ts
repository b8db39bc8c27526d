/** A batch in a form that passes between threads without a copy of its rows, and with few objects. */

import { type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { Batch, BatchBlock } from '../../base/model/batch.js';
import { NO_IDS } from '../../base/model/id-hash.js';
import type { Columns } from '../../base/model/schema.js';
import type { FindSchema } from '../../formats/batch-builder.js';

const NUMBERS_PER_BLOCK = 7;

export interface PackedBatch extends Omit<Batch, 'namespaces'> {
  readonly names: readonly string[];
  /** The columns of each namespace whose rows changed them, by its position in `names`. */
  readonly changed: ReadonlyMap<number, Columns>;
  /** For each block: its namespace's position, rows, timeMin, timeMax, slots, words of ids, and bytes. */
  readonly numbers: Float64Array;
  readonly ids: ArrayBuffer;
  readonly data: ArrayBuffer;
}

export function packBatch({ namespaces, ...counts }: Batch): PackedBatch {
  const blocks = namespaces.flatMap((rows) => rows.blocks);
  const data = (blocks[0]?.data.buffer ?? new ArrayBuffer(0)) as ArrayBuffer;
  const numbers = new Float64Array(blocks.length * NUMBERS_PER_BLOCK);
  const changed = new Map<number, Columns>();
  let at = 0;
  for (const [position, { schema, columns, types, blocks: namespaceBlocks }] of namespaces.entries()) {
    if (columns !== schema.columns) changed.set(position, { columns, types });
    for (const { rows, timeMin, timeMax, slots, ids, data: bytes } of namespaceBlocks) {
      numbers.set([position, rows, timeMin, timeMax, slots, ids.length, bytes.length], at);
      at += NUMBERS_PER_BLOCK;
    }
  }
  const names = namespaces.map(({ namespace }) => namespace);
  const ids = (blocks.find((block) => block.ids.length > 0)?.ids.buffer ?? new ArrayBuffer(0)) as ArrayBuffer;
  return { ...counts, names, changed, numbers, ids, data };
}

/** `findSchema` must give this thread's originals of the schemas that the decoding thread had copies of. */
export function* unpackBatch(packed: PackedBatch, findSchema: FindSchema): Sliced<Batch> {
  const { names, changed, numbers, ids, data, ...counts } = packed;
  const namespaces = yield* slicedMap(names, (namespace, position) => {
    const schema = findSchema(namespace);
    const { columns, types } = changed.get(position) ?? schema;
    return {
      namespace,
      schema,
      columns,
      types,
      blocks: [] as BatchBlock[],
    };
  });
  let at = 0;
  let idBytes = 0;
  let bytes = 0;
  const next = (): number => numbers[at++] as number;
  while (at < numbers.length) {
    const blocks = namespaces[next()]?.blocks;
    const rows = next();
    const timeMin = next();
    const timeMax = next();
    const slots = next();
    const idWords = next();
    const block = {
      rows,
      timeMin,
      timeMax,
      slots,
      ids: idWords === 0 ? NO_IDS : new Int32Array(ids, idBytes, idWords),
      data: Buffer.from(data, bytes, next()),
    };
    idBytes += block.ids.byteLength;
    bytes += block.data.length;
    blocks?.push(block);
    yield;
  }
  return { ...counts, namespaces };
}
