import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../errors/wording.js';
import {
  type ColumnNames,
  findColumnNameProblem,
  hasFixedMeaning,
  isSlot,
  SLOTS,
  type Slot,
} from './columns.js';
import type { Retained } from './retention.js';
import { hasSlot, type SlotSet } from './slot-set.js';

/** A namespace's column names, the slots that it has used, and the days that it takes rows for. */
export interface Schema extends Retained {
  readonly columns: ColumnNames;
  /** Every slot that has ever held a value. */
  readonly usedSlots: SlotSet;
}

export const EMPTY_SCHEMA: Schema = { columns: new Map(), usedSlots: 0 };
export const COLUMN_NAMES_MAX = 64;

export function nameOfSlot(columns: ColumnNames, slot: Slot): string | undefined {
  for (const [name, named] of columns) if (named === slot) return name;
  return undefined;
}

/** A free slot has neither a name nor data. */
export function isFreeSlot(schema: Schema, slot: Slot): boolean {
  return !hasSlot(schema.usedSlots, slot) && nameOfSlot(schema.columns, slot) === undefined;
}

/**
 * The names after a change, where `null` removes a name. A slot that holds data never takes a new
 * meaning: it can get its first name, and then keeps it.
 */
export function renameColumns(schema: Schema, changes: Iterable<[string, string | null]>): ColumnNames {
  const columns = new Map(schema.columns);
  for (const [name, slot] of changes) {
    const current = columns.get(name);
    if (current === slot) continue;
    if (current !== undefined && !hasFixedMeaning(current) && hasSlot(schema.usedSlots, current)) {
      throw refusal('conflict', name, `it names ${current}, which holds data, so it must stay as it is.`);
    }
    if (slot === null) columns.delete(name);
    else columns.set(name, checkSlot(name, slot));
  }
  requireOneNameEach(columns);
  if (columns.size > COLUMN_NAMES_MAX) {
    throw new TallyhouseError('invalid-argument', `A namespace may have ${COLUMN_NAMES_MAX} column names.`);
  }
  return columns;
}

function checkSlot(name: string, slot: string): Slot {
  if (isSlot(name) && !isSlot(slot)) {
    throw refusal('invalid-argument', name, `write the name first, as in {${shown(slot)}: ${shown(name)}}.`);
  }
  const problem = findColumnNameProblem(name);
  if (problem !== undefined) throw refusal('invalid-argument', name, `${problem}.`);
  if (isSlot(slot)) return slot;
  const hint = didYouMean(nearestName(slot, SLOTS));
  throw refusal('invalid-argument', name, `${shown(slot)} is not a slot, such as blob1 or double20.${hint}`);
}

function requireOneNameEach(columns: ColumnNames): void {
  const names = new Map<Slot, string>();
  for (const [name, slot] of columns) {
    const other = names.get(slot);
    if (other !== undefined && !hasFixedMeaning(slot)) {
      throw refusal('conflict', name, `${slot} already has the name ${shown(other)}.`);
    }
    names.set(slot, name);
  }
}

function refusal(type: 'conflict' | 'invalid-argument', name: string, reason: string): TallyhouseError {
  return new TallyhouseError(type, `Column ${shown(name)}: ${reason}`, { field: name, reason });
}
