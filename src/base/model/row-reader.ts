import { didYouMean, nearestName, shown } from '../errors/wording.js';
import type { BatchOptions } from './batch.js';
import { automaticColumn, ColumnEditor } from './column-editor.js';
import type { ColumnType } from './column-types.js';
import { type ColumnNames, needsOtherName, type Slot, unreservedName } from './columns.js';
import { FieldError } from './field-error.js';
import { typeOfValue } from './fit-value.js';
import { forEachField, type JsonObject } from './nested.js';
import { keepOneTime } from './one-time.js';
import { firstWritableDay, whyTooOld } from './retention.js';
import { type Revision, revisionOf } from './revision.js';
import type { Row } from './row.js';
import {
  COLUMN_NAMES_MAX,
  hasDeclaredColumns,
  isAutomatic,
  isFreeForColumn,
  type Schema,
  type SlotTypes,
} from './schema.js';
import { type SlotSet, slotSetOf, unionOfSlots } from './slot-set.js';
import {
  BUILT_IN_TARGETS,
  FIRST_DOUBLE_ROLE,
  findTarget,
  LIST_SLOTS,
  SET_ROLES,
  type Target,
  TIME_ROLE,
} from './target.js';
import { DAY_MS, dayOf, parseTimestamp } from './time.js';
import { findTimeKey } from './time-key.js';
import { TypedFields } from './typed-fields.js';

export { type JsonObject, LIST_SLOTS };

const NO_KEYS: object = Object.create(null);

/** For keys that a user chose, such as `__proto__`. Unlike `Object.create(null)`, it keeps V8's quick layout. */
export function newRowObject(): Record<string, unknown> {
  return Object.create(NO_KEYS);
}

export function asRowObject(value: unknown): JsonObject {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as JsonObject;
  throw new FieldError(undefined, `a row is a JSON object, not ${shown(value)}.`);
}

/** An object under such a key is read as its fields. A slot or a declared column takes it whole, or refuses it. */
export function opensObjects(target: Target | undefined): boolean {
  return target === undefined || (target.kind === 'typed' && !target.column?.isDeclared);
}

export const isEmptyValue = (value: unknown): boolean =>
  value === null || (Array.isArray(value) && value.length === 0);

type ReaderOptions = Pick<
  BatchOptions,
  'namesNewKeys' | 'nowMs' | 'defaultRetention' | 'index' | 'insert' | 'isFromShipper'
>;

/** For each role, the key that last set it. */
const KEYS_BY_ROLE: string[] = [];
/** Kept, so that a small write does not pay for each column of a wide namespace. */
const PARENT_KEYS = new WeakMap<ColumnNames, Set<string>>();

/** Reads the rows of one namespace by its columns: flat, nested, or as `{indexes, blobs, doubles}`. */
export class RowReader {
  /** Rows from before this time are refused. */
  readonly timeMin: number;
  /** What becomes of a key that is no column: it is given one, its value is left out, or its row is bad. */
  readonly unknownKeys: 'add' | 'skip' | 'refuse';
  /** How many values of the last row were left out. */
  skippedValues = 0;
  readonly #namespace: string;
  readonly #schema: Schema;
  readonly #options: ReaderOptions;
  readonly #editor: ColumnEditor;
  readonly #typedFields: TypedFields;
  /** New keys that are text, whatever their first value. */
  readonly #textKeys: ReadonlySet<string> | undefined;
  #usedSlots: SlotSet;
  /** More used slots: those of the rows so far. They are kept as bits, which are quicker to add to. */
  #textBits = 0;
  #doubleBits = 0;
  /** The fields of the current row that no column takes. */
  #newFields: Map<string, unknown> | undefined;
  #otherNames: Map<string, string> | undefined;

  constructor(namespace: string, schema: Schema, options: ReaderOptions, textKeys?: ReadonlySet<string>) {
    this.timeMin = firstWritableDay(schema, options.defaultRetention, options.nowMs) * DAY_MS;
    const skips = options.insert?.skipsUnknownKeys && hasDeclaredColumns(schema);
    this.unknownKeys = skips ? 'skip' : options.namesNewKeys ? 'add' : 'refuse';
    this.#namespace = namespace;
    this.#schema = schema;
    this.#options = options;
    this.#editor = new ColumnEditor(schema, revisionOf(schema));
    this.#typedFields = new TypedFields(this.#editor, options.index === undefined);
    this.#textKeys = textKeys;
    this.#usedSlots = schema.usedSlots;
  }

  /** The schema's names, and those that the good rows so far have added. */
  get columns(): ColumnNames {
    return this.#editor.columns;
  }

  get types(): SlotTypes | undefined {
    return this.#editor.types;
  }

  /** The reserved keys so far, each with its column, such as `_id` with `file_id`. */
  get otherNames(): [key: string, name: string][] {
    if (this.#otherNames === undefined) return [];
    return [...this.#otherNames].filter(([, name]) => this.columns.has(name));
  }

  /** Targets stay right for as long as this is the same object, also among readers. */
  get revision(): Revision {
    return this.#editor.revision;
  }

  /** It is the key itself, unless that is reserved or is the old name of a renamed column. */
  columnNameOf(key: string): string {
    return needsOtherName(key) ? this.#otherNameOf(key) : this.#currentName(key);
  }

  /** What a key stands for, if it is a column. */
  targetOf(given: string): Target | undefined {
    return this.revision.targets.get(given) ?? this.#targetOfName(this.columnNameOf(given));
  }

  /** The type of a key's values, if it is a column. */
  typeOf(key: string): ColumnType | undefined {
    return this.targetOf(key)?.type;
  }

  /** Whether a key that is no column may have `null` or an empty list. */
  takesEmpty(key: string): boolean {
    return this.unknownKeys !== 'refuse' || findParentKeys(this.#schema.columns).has(key);
  }

  /** Marks the slots of a valid row as used, so that no new key is given one of them. */
  noteSlots(textBits: number, doubleBits: number): void {
    this.#textBits |= textBits;
    this.#doubleBits |= doubleBits;
  }

  /** Keeps these slots from new keys. */
  keepSlots(slots: SlotSet): void {
    this.#usedSlots = unionOfSlots(this.#usedSlots, slots);
  }

  /** Fills `row`, or throws a FieldError and changes nothing here. */
  read(source: JsonObject, row: Row): void {
    try {
      this.#readAll(source, row);
    } catch (error) {
      const mayMend = this.unknownKeys === 'add' && error instanceof FieldError;
      const mended = mayMend ? keepOneTime(source, (key) => this.targetOf(key), this.#options) : undefined;
      if (mended === undefined) throw error;
      this.#readAll(mended.row, row);
      row.misfits.push(...mended.misfits);
    }
  }

  #readAll(source: JsonObject, row: Row): void {
    const { nowMs, namesNewKeys, defaultRetention } = this.#options;
    SET_ROLES.startRow();
    row.reset(nowMs);
    this.#newFields = undefined;
    this.skippedValues = 0;
    try {
      forEachField(
        source,
        (key) => !LIST_SLOTS.has(key) && opensObjects(this.targetOf(key)),
        (key, value) => this.#readField(row, key, value),
      );
      if (this.#newFields !== undefined) this.#addColumns(row, this.#newFields);
      if (row.timestamp < this.timeMin)
        throw new FieldError(
          'timestamp',
          whyTooOld(dayOf(row.timestamp), this.#schema, defaultRetention, nowMs),
        );
      row.requireWithinLimit();
    } catch (error) {
      this.#editor.undo();
      throw error;
    }
    this.#editor.keep();
    if (namesNewKeys) this.noteSlots(row.textBits, row.doubleBits | row.zeroBits);
  }

  #targetOfName(name: string): Target | undefined {
    const { targets } = this.revision;
    const target = targets.get(name) ?? findTarget(this.#editor, name);
    if (target !== undefined) targets.set(name, target);
    return target;
  }

  /** A renamed column's new name for its old one, unless another column has that. Any other key as it is. */
  #currentName(key: string): string {
    const { formerNames } = this.#schema;
    const isFormer = formerNames !== undefined && Object.hasOwn(formerNames, key);
    return isFormer && !this.#editor.columns.has(key) ? (formerNames[key] as string) : key;
  }

  #otherNameOf(key: string): string {
    const name = this.#currentName(unreservedName(key));
    // Where no column can be made, the error should name the key as it was sent.
    if (!this.columns.has(name) && !this.takesEmpty(name)) return key;
    this.#otherNames ??= new Map();
    if (this.#otherNames.size < COLUMN_NAMES_MAX) this.#otherNames.set(key, name);
    return name;
  }

  #readField(row: Row, given: string, value: unknown): void {
    const known = this.revision.targets.get(given);
    const key = known === undefined ? this.columnNameOf(given) : given;
    const target = known ?? this.#targetOfName(key);
    if (target !== undefined) this.#set(row, target, key, value);
    else if (LIST_SLOTS.has(key)) this.#setList(row, key, value);
    else this.#noteNewField(key, value);
  }

  #set(row: Row, target: Target, key: string, value: unknown): void {
    if (value === null || value === undefined) return;
    const { kind, role } = target;
    if (!SET_ROLES.add(role))
      throw new FieldError(key, `it is the same column as ${shown(KEYS_BY_ROLE[role])}.`);
    KEYS_BY_ROLE[role] = key;
    if (kind === 'typed') this.#typedFields.set(row, target, key, value);
    else if (kind === 'blob') row.setBlob(key, role, value);
    else if (kind === 'double') {
      const number = row.setDouble(key, role - FIRST_DOUBLE_ROLE, value);
      if (target.column !== undefined) this.#typedFields.noteValue(target, key, number);
    } else if (kind === 'timestamp') row.timestamp = parseTimestamp(key, value, this.#options.nowMs);
    else if (kind === 'index1') row.setIndex(key, value);
    else if (kind === 'event_id') row.setEventId(key, value);
    else if (kind === 'sample') row.setSampleInterval(key, value);
    else if (value !== this.#namespace) {
      throw new FieldError(key, `the row says ${shown(value)}, but it goes to ${shown(this.#namespace)}.`);
    }
  }

  #setList(row: Row, key: string, values: unknown): void {
    if (values === null) return;
    const slots = LIST_SLOTS.get(key) as readonly Slot[];
    if (!Array.isArray(values)) throw new FieldError(key, `expected an array, got ${shown(values)}.`);
    if (values.length > slots.length) {
      throw new FieldError(key, `it has ${values.length} items; the limit is ${slots.length}.`);
    }
    for (const [position, value] of values.entries()) {
      this.#set(row, this.targetOf(slots[position] as Slot) as Target, `${key}[${position}]`, value);
    }
  }

  #noteNewField(key: string, value: unknown): void {
    if (isEmptyValue(value) && this.takesEmpty(key)) return;
    if (this.unknownKeys === 'skip') {
      this.skippedValues++;
      return;
    }
    this.#newFields ??= new Map();
    if (this.#newFields.has(key)) throw new FieldError(key, `it is the same column as ${shown(key)}.`);
    this.#newFields.set(key, value);
  }

  /** It comes after the known keys, since the slots that those set are not free. */
  #addColumns(row: Row, fields: ReadonlyMap<string, unknown>): void {
    const { nowMs, namesNewKeys, isFromShipper } = this.#options;
    if (!namesNewKeys) throw this.#unknownKey(fields.keys().next().value as string);
    const editor = this.#editor;
    const timeKey = SET_ROLES.has(TIME_ROLE) ? undefined : findTimeKey(fields, nowMs, isFromShipper);
    const usedSlots = unionOfSlots(this.#usedSlots, slotSetOf(this.#textBits, this.#doubleBits));
    const isFree = (slot: Slot): boolean =>
      !SET_ROLES.has((BUILT_IN_TARGETS.get(slot) as Target).role) &&
      isFreeForColumn({ columns: editor.columns, types: editor.types, usedSlots }, slot);
    for (const [key, value] of fields) {
      if (key === timeKey) editor.nameTime(key);
      else if (!editor.columns.has(key))
        editor.add(key, automaticColumn(this.#textKeys?.has(key) ? 'text' : typeOfValue(key, value)), isFree);
      this.#set(row, this.targetOf(key) as Target, key, value);
    }
  }

  #unknownKey(key: string): FieldError {
    // A writer for one customer must not learn the keys of the others.
    const names = [...this.columns.keys()].filter(
      (name) => this.#options.index === undefined || !isAutomatic(this.#schema, name),
    );
    const known = [...names, ...BUILT_IN_TARGETS.keys(), ...LIST_SLOTS.keys()];
    return new FieldError(
      key,
      `the namespace has no such column.${didYouMean(nearestName(key, known))} ` +
        'To make columns of new keys, write with columns=auto.',
    );
  }
}

/** The keys of the objects that hold these columns, such as `usage` for `usage.tokens`. */
function findParentKeys(columns: ColumnNames): Set<string> {
  const known = PARENT_KEYS.get(columns);
  if (known !== undefined) return known;
  const keys = new Set<string>();
  for (const name of columns.keys())
    for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1))
      keys.add(name.slice(0, dot));
  PARENT_KEYS.set(columns, keys);
  return keys;
}
