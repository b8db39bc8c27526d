/**
 * A *foreign* row was not written for Tallyhouse: a shipper passes on whatever a program has logged, and a data frame has
 * whatever columns its author chose. Its keys may have the names of built-in columns by chance.
 */

import { hash } from 'node:crypto';
import type { BatchOptions } from '../base/model/batch.js';
import { isReservedName, SENT_ID_COLUMN, unreservedName } from '../base/model/columns.js';
import { FieldError } from '../base/model/field-error.js';
import { textOfValue } from '../base/model/fit-value.js';
import { type JsonObject, jsonTextOf } from '../base/model/nested.js';
import { newRowObject, type RowReader } from '../base/model/row-reader.js';
import { LIST_SLOTS } from '../base/model/target.js';
import { holdsTime } from '../base/model/time-key.js';
import { MISFITS_SUFFIX } from '../base/model/typed-fields.js';

/** The row is read again for each. */
const MOVED_KEYS_MAX = 8;
/** In base 64, so 132 bits. */
const DIGEST_DIGITS = 22;

type Options = Pick<BatchOptions, 'doubtedIds' | 'isFromShipper' | 'nowMs'>;

/** Whether `event_id` may be shared by different events, as the 4624 of each logon is in Windows' logs. */
export function isDoubtedId(value: unknown, { doubtedIds }: Pick<Options, 'doubtedIds'>): boolean {
  if (typeof value === 'number' || typeof value === 'bigint') return doubtedIds !== undefined;
  return doubtedIds === 'all' && value !== undefined && value !== null && value !== '';
}

/** Reads a row with `read`, under other keys where its own would be misread or would fail a shipper's whole batch. */
export function readForeignRow(
  source: JsonObject,
  reader: RowReader,
  options: Options,
  read: (row: JsonObject) => void,
): void {
  const mayMoveKeys = options.isFromShipper === true && reader.unknownKeys !== 'refuse';
  const lists = mayMoveKeys ? [...LIST_SLOTS.keys()].filter((key) => key in source) : [];
  const isDoubted = isDoubtedId(source.event_id, options) && !source[SENT_ID_COLUMN];
  let row = source;
  if ((isDoubted || lists.length > 0) && hasKeysOfItsOwn(source, reader)) {
    if (isDoubted) row = withIdOfWholeRow(row, reader);
    for (const key of lists) row = withKeyMoved(row, key, unreservedName(key)) ?? row;
  }
  for (let left = mayMoveKeys ? MOVED_KEYS_MAX : 0; ; left--) {
    try {
      read(row);
      return;
    } catch (error) {
      const moved = left > 0 && error instanceof FieldError && withFaultMoved(row, error, reader, options);
      if (!moved) throw error;
      row = moved;
    }
  }
}

/** A row that has only slots and their names was written for Tallyhouse, whoever brings it. */
function hasKeysOfItsOwn(row: JsonObject, reader: RowReader): boolean {
  return Object.keys(row).some((key) => {
    const target = reader.targetOf(key);
    return target === undefined ? !isReservedName(key) : target.kind === 'typed';
  });
}

/** The same row again is then a duplicate, and another row with that `event_id` is not. */
function withIdOfWholeRow(row: JsonObject, reader: RowReader): JsonObject {
  const digest = hash('sha256', textOfRow(row), 'base64url').slice(0, DIGEST_DIGITS);
  const changed = Object.assign(newRowObject(), row);
  changed.event_id = `${textOfValue('event_id', row.event_id)}/${digest}`;
  if (reader.unknownKeys === 'add' || reader.targetOf(SENT_ID_COLUMN) !== undefined)
    changed[SENT_ID_COLUMN] = row.event_id;
  return changed;
}

/** JSON.stringify is far quicker, but throws on a BigInt. */
function textOfRow(row: JsonObject): string {
  try {
    return JSON.stringify(row);
  } catch {
    return jsonTextOf('event_id', row);
  }
}

/** Undefined unless the fault is that of a key which is built in, or is a name of the time. */
function withFaultMoved(
  row: JsonObject,
  { field: key }: FieldError,
  reader: RowReader,
  { nowMs }: Options,
): JsonObject | undefined {
  if (key === undefined || !Object.hasOwn(row, key)) return undefined;
  if (reader.targetOf(key)?.kind !== 'timestamp')
    return isReservedName(key) ? withKeyMoved(row, key, unreservedName(key)) : undefined;
  // A row whose time is too old or too far ahead is not filed under its arrival.
  if (holdsTime(row[key], nowMs)) return undefined;
  return withKeyMoved(row, key, key + MISFITS_SUFFIX, textOfValue(key, row[key]));
}

/** Undefined if the row has the other key too. */
function withKeyMoved(row: JsonObject, from: string, to: string, value = row[from]): JsonObject | undefined {
  if (Object.hasOwn(row, to)) return undefined;
  const moved = newRowObject();
  for (const key of Object.keys(row)) if (key !== from) moved[key] = row[key];
  moved[to] = value;
  return moved;
}
