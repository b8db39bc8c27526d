import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import type { BatchOptions } from '../base/model/batch.js';
import { changeColumns } from '../base/model/column-editor.js';
import { isColumnType } from '../base/model/column-types.js';
import {
  findColumnNameProblem,
  isSlot,
  needsOtherName,
  SLOTS,
  type Slot,
  unreservedName,
} from '../base/model/columns.js';
import { opensObjects } from '../base/model/row-reader.js';
import { describeSlot, findTypedColumn, type Schema } from '../base/model/schema.js';
import { hasSlot, slotSetFrom, unionOfSlots } from '../base/model/slot-set.js';
import { findTarget } from '../base/model/target.js';

type NamesOptions = Pick<BatchOptions, 'names' | 'namesNewKeys' | 'index' | 'writable'>;

export function requireMayAddColumns({ index }: Pick<BatchOptions, 'index'>): void {
  if (index === undefined) return;
  throw new TallyhouseError(
    'forbidden',
    'A token for one index1 may not add columns, which all others share.',
  );
}

/**
 * Adds the names and types that came with a write. It may not move a name to another slot, and only an admin may
 * name a slot that holds data already. With `columns=auto`, a type only says how a new automatic column starts, and
 * a slot under its own name, as in `{blob2: 'blob2'}`, is kept from new columns.
 */
export function addWritersNames(namespace: string, stored: Schema, options: NamesOptions): Schema {
  if (options.names === undefined) return stored;
  const { names } = options;
  const keptSlots = options.namesNewKeys ? SLOTS.filter((slot) => names[slot] === slot) : [];
  const schema = { ...stored, usedSlots: unionOfSlots(stored.usedSlots, slotSetFrom(keptSlots)) };
  const isThere = (name: string, given: string): boolean => {
    if (!isColumnType(given)) return schema.columns.get(name) === given || keptSlots.includes(name as Slot);
    if (!options.namesNewKeys) return findTypedColumn(schema, name)?.type === given;
    return schema.columns.has(name) || isInsideText(schema, name);
  };
  const columnOf = (key: string, given: string): string =>
    options.namesNewKeys && isColumnType(given) && needsOtherName(key) ? unreservedName(key) : key;
  const added = Object.entries(names)
    .map(([key, given]) => [columnOf(key, given), given] as const)
    .filter(([name, given]) => !isThere(name, given));
  if (added.length === 0) return schema;
  requireMayAddColumns(options);
  for (const [name, slot] of added) {
    const current = schema.columns.get(name);
    const holdsData = isSlot(slot) && /^(blob|double)/.test(slot) && hasSlot(schema.usedSlots, slot);
    if (current === undefined && !(holdsData && options.writable !== undefined)) continue;
    const reason =
      current === undefined
        ? `${slot} holds other data in ${namespace}.`
        : `it is ${describeSlot(schema, current)} in ${namespace}, not ${shown(slot)}.`;
    throw new TallyhouseError('conflict', `Column ${shown(name)}: ${reason}`, { field: name, reason });
  }
  return { ...schema, ...changeColumns(schema, added, options.namesNewKeys ? 'suggest' : 'add') };
}

/** Whether a dotted name lies in an object that is stored whole, and so needs no column. */
export function isInsideText(schema: Schema, name: string): boolean {
  if (findColumnNameProblem(name) !== undefined) return false;
  return [...name.matchAll(/\./g)].some(
    ({ index }) => !opensObjects(findTarget(schema, name.slice(0, index))),
  );
}
