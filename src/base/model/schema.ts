import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { count, didYouMean, nearestName, shown } from '../errors/wording.js';
import { COLUMN_TYPES, type ColumnType } from './column-types.js';
import {
  type AnySlot,
  type ColumnNames,
  DOUBLE_SLOTS,
  findColumnNameProblem,
  hasFixedMeaning,
  isSlot,
  SLOTS,
  type Slot,
} from './columns.js';
import type { Retained } from './retention.js';
import { FREE_ZEROS_SET, hasFlag, hasSlot, type SlotSet } from './slot-set.js';

/** An automatic or a declared column. Unlike a plain name for a slot, it can be missing in a row. */
export interface TypedColumn {
  readonly type: ColumnType;
  /** A declared column refuses a value of another type. */
  readonly isDeclared?: true;
  /** Text that CREATE TABLE made Nullable. Writers are told so, since some drivers send no NULL otherwise. It still reads as ''. */
  readonly takesNull?: true;
  /** Set while an automatic column has held only safe integers, and so can be widened to `integer`. */
  readonly isWhole?: true;
  /** Set once a column of integers, or one that `isWhole`, has held a value below zero. */
  readonly hasNegative?: true;
  /** Set once a column of integers has held a value that only UInt64 has. */
  readonly hasUnsigned?: true;
  /** Where its values went before it was widened. */
  readonly widenedFrom?: AnySlot;
  /** The slot of the text column that takes its *misfits*: the values that it cannot hold. */
  readonly misfits?: AnySlot;
}

/** By slot. A slot stays here when it loses its name, so that it never gets another meaning. */
export type SlotTypes = Readonly<Record<string, TypedColumn>>;

export interface Columns {
  readonly columns: ColumnNames;
  readonly types?: SlotTypes;
}

/** A namespace's columns, the slots that it has used, and the days that it takes rows for. */
export interface Schema extends Columns, Retained {
  /** Every standard slot that has ever held a value. */
  readonly usedSlots: SlotSet;
  /** The present names of renamed columns, by old ones that writers may still use. */
  readonly formerNames?: Readonly<Record<string, string>>;
}

export const EMPTY_SCHEMA: Schema = { columns: new Map(), usedSlots: 0 };
export const COLUMN_NAMES_MAX = 1000;

export function nameOfSlot(columns: ColumnNames, slot: AnySlot): string | undefined {
  for (const [name, named] of columns) if (named === slot) return name;
  return undefined;
}

/** The automatic or declared column of this name. */
export function findTypedColumn({ columns, types }: Columns, name: string): TypedColumn | undefined {
  const slot = columns.get(name);
  return slot && types?.[slot];
}

/** Whether a row's key made the column, and no admin has declared it since. Such a name may be one customer's data. */
export function isAutomatic(schema: Columns, name: string): boolean {
  const column = findTypedColumn(schema, name);
  return column !== undefined && !column.isDeclared;
}

export function hasDeclaredColumns({ columns, types }: Columns): boolean {
  for (const slot of columns.values()) if (types?.[slot]?.isDeclared) return true;
  return false;
}

/** For messages: a standard slot by its name, and a typed one by its type. */
export function describeSlot({ types }: Columns, slot: AnySlot): string {
  const column = types?.[slot];
  return column === undefined ? slot : `a column of ${column.type}${isSlot(slot) ? ` in ${slot}` : ''}`;
}

function holdsData({ types, usedSlots }: Schema, slot: AnySlot): boolean {
  return types?.[slot] !== undefined || hasSlot(usedSlots, slot);
}

/** A free slot has neither a name nor data. */
export function isFreeSlot(schema: Schema, slot: AnySlot): boolean {
  return !holdsData(schema, slot) && nameOfSlot(schema.columns, slot) === undefined;
}

/** Whether one of these doubles, which rows have given as zero, is free. */
export function hasFreeZeros(schema: Schema, zeroBits: number): boolean {
  return DOUBLE_SLOTS.some(
    (slot, position) => (zeroBits & (1 << position)) !== 0 && isFreeSlot(schema, slot),
  );
}

/** An automatic column takes no double that may hold zeros, since those would become its values. */
export function isFreeForColumn(schema: Schema, slot: Slot): boolean {
  return (
    isFreeSlot(schema, slot) && !(slot.startsWith('double') && hasFlag(schema.usedSlots, FREE_ZEROS_SET))
  );
}

/**
 * The names after a change, where `null` removes a name. A slot that holds data never takes a new
 * meaning: it can get its first name, and then keeps it.
 */
export function renameColumns(
  schema: Schema,
  changes: Iterable<readonly [string, string | null]>,
): ColumnNames {
  const columns = new Map(schema.columns);
  for (const [name, slot] of changes) {
    const current = columns.get(name);
    if (current === slot) continue;
    if (current !== undefined && !hasFixedMeaning(current) && holdsData(schema, current)) {
      const reason = `it names ${describeSlot(schema, current)}, which holds data. Rename or drop the column instead.`;
      throw columnRefusal('conflict', name, reason);
    }
    if (slot !== null && isSlot(slot) && schema.types?.[slot] !== undefined)
      throw columnRefusal(
        'conflict',
        name,
        `${slot} belongs to the automatic column ${ownerOf(schema, slot)}.`,
      );
    if (slot === null) columns.delete(name);
    else columns.set(name, checkSlot(name, slot));
  }
  requireOneNameEach(columns);
  if (columns.size > COLUMN_NAMES_MAX) {
    throw new TallyhouseError(
      'invalid-argument',
      `A namespace may have ${count(COLUMN_NAMES_MAX, 'column')}.`,
    );
  }
  return columns;
}

function checkSlot(name: string, slot: string): Slot {
  if (isSlot(name) && !isSlot(slot)) {
    throw columnRefusal(
      'invalid-argument',
      name,
      `write the name first, as in {${shown(slot)}: ${shown(name)}}.`,
    );
  }
  const problem = findColumnNameProblem(name);
  if (problem !== undefined) throw columnRefusal('invalid-argument', name, `${problem}.`);
  if (isSlot(slot)) return slot;
  const hint = didYouMean(nearestName(slot, [...SLOTS, ...COLUMN_TYPES]));
  const reason = `${shown(slot)} is not a slot, such as blob1 or double20, nor a type, such as integer or text[].`;
  throw columnRefusal('invalid-argument', name, reason + hint);
}

function ownerOf({ columns }: Columns, slot: Slot): string {
  const name = nameOfSlot(columns, slot);
  return name === undefined ? 'that it once held' : shown(name);
}

function requireOneNameEach(columns: ColumnNames): void {
  const names = new Map<AnySlot, string>();
  for (const [name, slot] of columns) {
    const other = names.get(slot);
    if (other !== undefined && !hasFixedMeaning(slot)) {
      throw columnRefusal('conflict', name, `${slot} already has the name ${shown(other)}.`);
    }
    names.set(slot, name);
  }
}

export function columnRefusal(
  type: 'conflict' | 'invalid-argument',
  name: string,
  reason: string,
): TallyhouseError {
  return new TallyhouseError(type, `Column ${shown(name)}: ${reason}`, { field: name, reason });
}
