import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import type { BatchOptions } from '../base/model/batch.js';
import { isSlot } from '../base/model/columns.js';
import { renameColumns, type Schema } from '../base/model/schema.js';
import { hasSlot } from '../base/model/slot-set.js';

/**
 * Adds the column names that came with a write. It may not move a name to another slot, and only an admin may
 * name a slot that holds data already.
 */
export function addWritersNames(namespace: string, schema: Schema, options: BatchOptions): Schema {
  const added = Object.entries(options.names ?? {}).filter(
    ([name, slot]) => schema.columns.get(name) !== slot,
  );
  if (added.length === 0) return schema;
  if (options.index !== undefined)
    throw new TallyhouseError(
      'forbidden',
      'A token for one index1 may not add columns, which all others share.',
    );
  for (const [name, slot] of added) {
    const current = schema.columns.get(name);
    const holdsData = isSlot(slot) && /^(blob|double)/.test(slot) && hasSlot(schema.usedSlots, slot);
    if (current === undefined && !(holdsData && options.writable !== undefined)) continue;
    const reason =
      current === undefined
        ? `${slot} holds other data in ${namespace}.`
        : `it is ${current} in ${namespace}, not ${shown(slot)}.`;
    throw new TallyhouseError('conflict', `Column ${shown(name)}: ${reason}`, { field: name, reason });
  }
  return { ...schema, columns: renameColumns(schema, added) };
}
