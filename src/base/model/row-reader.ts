import { didYouMean, nearestName, shown } from '../errors/wording.js';
import type { BatchOptions } from './batch.js';
import {
  BLOB_SLOTS,
  type ColumnNames,
  DOUBLE_SLOTS,
  findColumnNameProblem,
  SLOT_COUNT,
  type Slot,
} from './columns.js';
import { FieldError } from './field-error.js';
import { firstWritableDay, whyTooOld } from './retention.js';
import type { Row } from './row.js';
import { COLUMN_NAMES_MAX, isFreeSlot, type Schema } from './schema.js';
import { EVENT_ID_BIT, INDEX_BIT, type SlotSet, slotSetOf, unionOfSlots } from './slot-set.js';
import { DAY_MS, dayOf, parseTimestamp } from './time.js';

/** The place in a row that a key writes to. Keys with the same `id` name the same place. */
export type Target =
  | { readonly kind: 'blob' | 'double'; readonly position: number; readonly id: number }
  | { readonly kind: 'namespace' | 'timestamp' | 'index1' | 'event_id' | 'sample'; readonly id: number };

const BUILT_IN_TARGETS: ReadonlyMap<string, Target> = new Map<string, Target>([
  ...BLOB_SLOTS.map((slot, position): [string, Target] => [slot, { kind: 'blob', position, id: position }]),
  ...DOUBLE_SLOTS.map((slot, position): [string, Target] => [
    slot,
    { kind: 'double', position, id: SLOT_COUNT + position },
  ]),
  ['namespace', { kind: 'namespace', id: 40 }],
  ['dataset', { kind: 'namespace', id: 40 }],
  ['timestamp', { kind: 'timestamp', id: 41 }],
  ['index1', { kind: 'index1', id: 42 }],
  ['event_id', { kind: 'event_id', id: 43 }],
  ['_sample_interval', { kind: 'sample', id: 44 }],
]);

export const LIST_SLOTS: ReadonlyMap<string, readonly Slot[]> = new Map<string, readonly Slot[]>([
  ['indexes', ['index1']],
  ['blobs', BLOB_SLOTS],
  ['doubles', DOUBLE_SLOTS],
]);

export type JsonObject = Readonly<Record<string, unknown>>;

const NO_KEYS: object = Object.create(null);

/** For keys that a user chose, such as `__proto__`. Unlike `Object.create(null)`, it keeps V8's quick layout. */
export function newRowObject(): Record<string, unknown> {
  return Object.create(NO_KEYS);
}

export function asRowObject(value: unknown): JsonObject {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as JsonObject;
  throw new FieldError(undefined, `a row is a JSON object, not ${shown(value)}.`);
}

type ReaderOptions = Pick<BatchOptions, 'namesNewKeys' | 'nowMs' | 'defaultRetention'>;

/** Reads the rows of one namespace, flat or as `{indexes, blobs, doubles}`, by its column names. */
export class RowReader {
  /** Rows from before this time are refused. */
  readonly timeMin: number;
  readonly #whyTooOld: (day: number) => string;
  readonly #namespace: string;
  readonly #namesNewKeys: boolean;
  readonly #nowMs: number;
  #columns: ColumnNames;
  #usedSlots: SlotSet;
  /** For each target, the last row that set it and the key that did, to catch a slot given twice. */
  static readonly #setInRow: number[] = [];
  static readonly #setByKey: string[] = [];
  static #rowSerial = 0;

  constructor(namespace: string, schema: Schema, { namesNewKeys, nowMs, defaultRetention }: ReaderOptions) {
    this.timeMin = firstWritableDay(schema, defaultRetention, nowMs) * DAY_MS;
    this.#whyTooOld = (day) => whyTooOld(day, schema, defaultRetention, nowMs);
    this.#namespace = namespace;
    this.#namesNewKeys = namesNewKeys;
    this.#nowMs = nowMs;
    this.#columns = schema.columns;
    this.#usedSlots = schema.usedSlots;
  }

  /** The schema's names, and those that the good rows so far have added. */
  get columns(): ColumnNames {
    return this.#columns;
  }

  /** What a key stands for, if it is a column. */
  targetOf(key: string): Target | undefined {
    return BUILT_IN_TARGETS.get(this.#columns.get(key) ?? key);
  }

  /** Marks the slots of a valid row as used, so that no new key is given one of them. */
  noteSlots(textBits: number, doubleBits: number): void {
    this.#usedSlots = unionOfSlots(this.#usedSlots, slotSetOf(textBits, doubleBits));
  }

  /** Fills `row`, or throws a FieldError and changes nothing here. */
  read(source: JsonObject, row: Row): void {
    RowReader.#rowSerial++;
    row.reset(this.#nowMs);
    let newKeys: string[] | undefined;
    for (const key of Object.keys(source)) {
      const value = source[key];
      const target = this.targetOf(key);
      if (target !== undefined) this.#set(row, target, key, value);
      else if (LIST_SLOTS.has(key)) this.#setList(row, key, value);
      else if (value !== undefined) {
        newKeys ??= [];
        newKeys.push(key);
      }
    }
    if (row.timestamp < this.timeMin)
      throw new FieldError('timestamp', this.#whyTooOld(dayOf(row.timestamp)));
    if (newKeys !== undefined) this.#assignSlots(source, row, newKeys);
    if (this.#namesNewKeys) this.#usedSlots = this.#slotsUsedWith(row);
  }

  #set(row: Row, target: Target, key: string, value: unknown): void {
    if (value === null || value === undefined) return;
    if (RowReader.#setInRow[target.id] === RowReader.#rowSerial) {
      throw new FieldError(key, `it is the same column as ${shown(RowReader.#setByKey[target.id])}.`);
    }
    RowReader.#setInRow[target.id] = RowReader.#rowSerial;
    RowReader.#setByKey[target.id] = key;
    if (target.kind === 'blob') row.setBlob(key, target.position, value);
    else if (target.kind === 'double') row.setDouble(key, target.position, value);
    else if (target.kind === 'timestamp') row.timestamp = parseTimestamp(key, value, this.#nowMs);
    else if (target.kind === 'index1') row.setIndex(key, value);
    else if (target.kind === 'event_id') row.setEventId(key, value);
    else if (target.kind === 'sample') row.setSampleInterval(key, value);
    else if (value !== this.#namespace) {
      throw new FieldError(key, `the row says ${shown(value)}, but it goes to ${shown(this.#namespace)}.`);
    }
  }

  #setList(row: Row, key: string, values: unknown): void {
    if (values === null || values === undefined) return;
    const slots = LIST_SLOTS.get(key) as readonly Slot[];
    if (!Array.isArray(values)) throw new FieldError(key, `expected an array, got ${shown(values)}.`);
    if (values.length > slots.length) {
      throw new FieldError(key, `it has ${values.length} items; the limit is ${slots.length}.`);
    }
    for (const [position, value] of values.entries()) {
      this.#set(row, BUILT_IN_TARGETS.get(slots[position] as Slot) as Target, `${key}[${position}]`, value);
    }
  }

  #assignSlots(source: JsonObject, row: Row, keys: readonly string[]): void {
    if (!this.#namesNewKeys) throw this.#unknownKey(keys[0] as string);
    const valued = keys.filter((key) => source[key] !== null);
    if (valued.length === 0) return;
    const columns = new Map(this.#columns);
    const schema = { columns, usedSlots: this.#slotsUsedWith(row) };
    for (const key of valued) {
      const slot = this.#findFreeSlot(schema, key, source[key]);
      columns.set(key, slot);
      this.#set(row, BUILT_IN_TARGETS.get(slot) as Target, key, source[key]);
    }
    this.#columns = columns;
  }

  #findFreeSlot(schema: Schema, key: string, value: unknown): Slot {
    const problem = findColumnNameProblem(key);
    if (problem !== undefined) throw new FieldError(key, `${problem}.`);
    if (!['string', 'number', 'bigint'].includes(typeof value)) {
      throw new FieldError(key, `expected a string or a number, got ${shown(value)}.`);
    }
    const slots: readonly Slot[] = typeof value === 'string' ? BLOB_SLOTS : DOUBLE_SLOTS;
    const slot = slots.find(
      (candidate) =>
        isFreeSlot(schema, candidate) &&
        RowReader.#setInRow[(BUILT_IN_TARGETS.get(candidate) as Target).id] !== RowReader.#rowSerial,
    );
    if (slot !== undefined && schema.columns.size < COLUMN_NAMES_MAX) return slot;
    throw new FieldError(key, `the namespace has no free slot for a ${typeof value}; it has ${SLOT_COUNT}.`);
  }

  #slotsUsedWith(row: Row): SlotSet {
    const textBits = row.blobBits | (row.index ? INDEX_BIT : 0) | (row.eventId ? EVENT_ID_BIT : 0);
    return unionOfSlots(this.#usedSlots, slotSetOf(textBits, row.doubleBits));
  }

  #unknownKey(key: string): FieldError {
    const known = [...this.#columns.keys(), ...BUILT_IN_TARGETS.keys(), ...LIST_SLOTS.keys()];
    return new FieldError(
      key,
      `the namespace has no such column.${didYouMean(nearestName(key, known))} ` +
        'To give new keys a free slot, write with columns=auto.',
    );
  }
}
