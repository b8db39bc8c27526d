/**
 * The fast path of every format. A reader gives it a row's cells, as bytes and numbers, and it stores what
 * `BatchBuilder.add` would store for an object of those values. It takes only a row that is valid and changes no
 * column. Any other it declines, and the reader then makes the object, so only that slow path reports errors.
 */
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { BatchOptions } from '../base/model/batch.js';
import type { ByteSource } from '../base/model/byte-source.js';
import { NAMESPACE_KEYS, unreservedName } from '../base/model/columns.js';
import { FieldError } from '../base/model/field-error.js';
import { isNestedObject } from '../base/model/nested.js';
import { RawRow } from '../base/model/raw-row.js';
import type { Revision } from '../base/model/revision.js';
import { isEmptyValue, opensObjects } from '../base/model/row-reader.js';
import { LIST_SLOTS, SET_ROLES, type Target } from '../base/model/target.js';
import type { BatchBuilder, NamespaceDraft } from './batch-builder.js';
import { coerceValue, MILLISECONDS_KEY, SET_TIME_MIN_MS } from './clickhouse/coerce.js';
import { isDoubtedId } from './foreign-rows.js';
import { Route } from './route.js';
import { NameTable } from './values/name-table.js';
import { plainTimeAt } from './values/plain-bytes.js';

/** The columns that name a row's namespace have the first numbers. */
const FIRST_VALUE_COLUMN = NAMESPACE_KEYS.length;
/** A declined row has this route, on which no cell finds a target. */
const NO_ROUTE = new Route();

export const namesNamespace = (column: number): boolean => column < FIRST_VALUE_COLUMN;

interface Column {
  readonly name: string;
  /** Whether it is a key of an object within the row. An INSERT converts only the row's own values. */
  readonly isNested: boolean;
}

/**
 * Call `startRow`, a method for each cell, and `endRow`. Unless the write has one namespace, the cell that names the
 * row's must come first. A builder may have only one sink.
 */
export class RowSink {
  /** The namespace of the current row. Undefined until it is named, and once the row is declined. */
  draft: NamespaceDraft | undefined = undefined;
  readonly #builder: BatchBuilder;
  readonly #options: BatchOptions;
  readonly #row: RawRow;
  readonly #columns: Column[] = [];
  readonly #columnsByName = new Map<string, number>();
  /** For the items of `blobs`, `doubles` and `indexes`, by their slots. */
  readonly #itemColumns = new Map<string, number>();
  /** In an INSERT into one namespace: for each column that would name it, the one that may take its values as data. */
  readonly #dataColumns: readonly number[];
  readonly #routes = new Map<Revision, Route>();
  /** By a hash of the name's bytes, since making a string of them would take a fifth of a row's time. */
  readonly #draftsByBytes = new NameTable((name) => this.findDraft(name));
  readonly #timeMin: number;
  #soleDraft: NamespaceDraft | undefined = undefined;
  #route = NO_ROUTE;
  #soleTargets = NO_ROUTE.soleTargets;
  #isNamed = false;
  #isDeclined = false;
  #skippedValues = 0;

  constructor(builder: BatchBuilder) {
    this.#builder = builder;
    this.#options = builder.options;
    this.#row = new RawRow(builder.options.nowMs);
    this.#timeMin = builder.options.insert === undefined ? 0 : SET_TIME_MIN_MS;
    for (const name of NAMESPACE_KEYS) this.columnOf(name);
    const { insert, namespace } = builder.options;
    const keys = insert === undefined || namespace === undefined ? [] : NAMESPACE_KEYS;
    this.#dataColumns = keys.map((key) => this.#addColumn(unreservedName(key), false));
  }

  /** The number under which the cells of a column are given. */
  columnOf(name: string): number {
    const column = this.#columnsByName.get(name) ?? this.#addColumn(name, false);
    this.#columnsByName.set(name, column);
    return column;
  }

  /** The same for the columns of a table. A row may have each number once, so a name that comes again gets a new one. */
  columnsOf(names: readonly string[]): number[] {
    const seen = new Set<string>();
    return names.map((name) => {
      const isRepeated = seen.size === seen.add(name).size && !NAMESPACE_KEYS.includes(name);
      return isRepeated ? this.#addColumn(name, false) : this.columnOf(name);
    });
  }

  /** The same for a key within an object, such as `usage.in`. */
  addNestedColumn(name: string): number {
    return this.#addColumn(name, true);
  }

  /** Undefined if rows that name this namespace must take the slow path, as all do whose `index1` must be checked. */
  findDraft(name: string): NamespaceDraft | undefined {
    const { namespace = name, index } = this.#options;
    if (namespace !== name || index !== undefined) return undefined;
    try {
      return this.#builder.openDraft(name);
    } catch (error) {
      if (error instanceof FieldError || error instanceof TallyhouseError) return undefined;
      throw error;
    }
  }

  startRow(): void {
    const { namespace } = this.#options;
    if (namespace !== undefined) this.#soleDraft ??= this.findDraft(namespace);
    this.#isNamed = false;
    this.#isDeclined = false;
    this.#skippedValues = 0;
    this.#enter(this.#soleDraft);
    this.#row.reset();
    SET_ROLES.startRow();
  }

  /** False if the row was not added, and must take the slow path. */
  endRow(): boolean {
    const { draft } = this;
    const isAdded =
      draft !== undefined && this.#row.timestamp >= this.#timeMin && this.#builder.addRaw(draft, this.#row);
    if (isAdded && this.#skippedValues > 0) this.#builder.skippedValues += this.#skippedValues;
    return isAdded;
  }

  /** For a row that the reader itself cannot give. */
  decline(): void {
    this.#isDeclined = true;
    this.#enter(undefined);
  }

  /** Names the row's namespace by what `findDraft` gave. */
  namespace(draft: NamespaceDraft | undefined): void {
    if (draft === undefined || this.#isNamed || this.#isDeclined) this.decline();
    else this.#enter(draft);
    this.#isNamed = true;
  }

  /** The bytes must be UTF-8. */
  text(column: number, source: ByteSource, start: number, length: number): void {
    const target = this.#soleTargets[column] ?? this.#claim(column);
    if (target === undefined || !this.#row.takeText(target, source, start, length))
      this.#takeOtherText(column, target, source, start, length);
  }

  /** For bytes that may not be UTF-8. */
  uncheckedText(column: number, source: ByteSource, start: number, length: number): void {
    if (source.isText(start, length)) this.text(column, source, start, length);
    else this.decline();
  }

  number(column: number, value: number): void {
    const target = this.#soleTargets[column] ?? this.#claim(column);
    if (target === undefined || !this.#row.takeNumber(target, value)) this.#takeOther(column, target, value);
  }

  boolean(column: number, value: boolean): void {
    const target = this.#soleTargets[column] ?? this.#claim(column);
    if (target === undefined || !this.#row.takeBoolean(target, value)) this.#takeOther(column, target, value);
  }

  /** As for a Date of these whole milliseconds. */
  time(column: number, timeMs: number): void {
    const target = this.#soleTargets[column] ?? this.#claim(column);
    if (target === undefined || !this.#row.takeTime(target, timeMs))
      this.#takeOther(column, target, new Date(timeMs));
  }

  /** For any value but an object whose keys are columns. Null is missing, and undefined declines the row. */
  value(column: number, value: unknown): void {
    if (typeof value === 'number') this.number(column, value);
    else if (typeof value === 'boolean') this.boolean(column, value);
    else if (value === undefined) this.decline();
    else this.#takeOther(column, this.#claim(column), value);
  }

  /** For an object, whose keys follow as nested columns. */
  object(column: number): void {
    const target = this.#findTarget(column);
    const isOpened =
      target === undefined ? !namesNamespace(column) && !this.#isSpecial(column) : opensObjects(target);
    if (!isOpened) this.decline();
  }

  #addColumn(name: string, isNested: boolean): number {
    return this.#columns.push({ name, isNested }) - 1;
  }

  #enter(draft: NamespaceDraft | undefined): void {
    this.draft = draft;
    this.#route = draft === undefined ? NO_ROUTE : (draft.route ?? this.#findRoute(draft));
    this.#soleTargets = this.#route.soleTargets;
  }

  /** Namespaces with equal columns share a route. */
  #findRoute(draft: NamespaceDraft): Route {
    const { revision } = draft.reader;
    draft.route = this.#routes.get(revision);
    if (draft.route === undefined) {
      draft.route = new Route();
      this.#routes.set(revision, draft.route);
    }
    return draft.route;
  }

  /** The column's target, if it has one. A row that sets one place twice is declined. */
  #claim(column: number): Target | undefined {
    if (namesNamespace(column)) return undefined;
    const target = this.#findTarget(column);
    if (target === undefined || SET_ROLES.add(target.role)) return target;
    this.decline();
    return undefined;
  }

  #findTarget(column: number): Target | undefined {
    const { draft } = this;
    const known = this.#route.targets[column];
    if (known !== undefined || draft === undefined || namesNamespace(column)) return known ?? undefined;
    const { name } = this.#columns[column] as Column;
    const target = this.#isSpecial(column) ? undefined : draft.reader.targetOf(name);
    if (this.#route.add(column, target)) return target;
    this.decline();
    return undefined;
  }

  /** Whether the key is no column's name, and yet has a meaning. */
  #isSpecial(column: number): boolean {
    const { name } = this.#columns[column] as Column;
    const { insert, doubtedIds } = this.#options;
    if (name === 'event_id') return doubtedIds === 'all';
    return LIST_SLOTS.has(name) || (name === MILLISECONDS_KEY && insert !== undefined);
  }

  /** For a column that would name the namespace. Undefined unless the namespace has a column for its values. */
  #findDataColumn(column: number): number | undefined {
    const other = this.#dataColumns[column];
    return other !== undefined && this.#findTarget(other) !== undefined ? other : undefined;
  }

  #takeOtherText(
    column: number,
    target: Target | undefined,
    source: ByteSource,
    start: number,
    length: number,
  ): void {
    if (namesNamespace(column) && length > 0) {
      const other = this.#findDataColumn(column);
      if (other === undefined) this.namespace(this.#draftsByBytes.findAt(source.bytes, start, length));
      else this.text(other, source, start, length);
      return;
    }
    if (target?.type === 'time' && this.#row.takeTime(target, plainTimeAt(source.bytes, start, length)))
      return;
    if (!this.#isDeclined) this.#takeOther(column, target, source.text(start, length));
  }

  #takeOther(column: number, target: Target | undefined, given: unknown): void {
    if (this.#isDeclined || (given === null && target !== undefined)) return;
    if (namesNamespace(column)) this.#takeNamespaceValue(column, given);
    else if (target === undefined) this.#takeWithoutTarget(column, given);
    else {
      const value = this.#coerce(column, target, given);
      if (value === undefined || (value !== null && !this.#row.takeValue(target, value))) this.decline();
    }
  }

  #takeNamespaceValue(column: number, value: unknown): void {
    const isUnset =
      value === null || (value === '' && this.#options.insert !== undefined && this.#soleDraft !== undefined);
    if (isUnset) return;
    const isName = typeof value === 'string' && this.#findDataColumn(column) === undefined;
    this.namespace(isName ? this.findDraft(value) : undefined);
  }

  #takeWithoutTarget(column: number, value: unknown): void {
    const { name } = this.#columns[column] as Column;
    const reader = this.draft?.reader;
    if (reader === undefined) this.decline();
    else if (this.#isSpecial(column)) this.#takeSlotList(LIST_SLOTS.get(name), value);
    else if (isEmptyValue(value)) {
      if (!reader.takesEmpty(name)) this.decline();
    } else if (reader.unknownKeys === 'skip' && !isNestedObject(value)) this.#skippedValues++;
    else this.decline();
  }

  /** For `blobs`, `doubles` and `indexes`. */
  #takeSlotList(slots: readonly string[] | undefined, items: unknown): void {
    const isList = slots !== undefined && Array.isArray(items) && items.length <= slots.length;
    if (!isList || this.#options.insert !== undefined || this.#options.isFromShipper) this.decline();
    else for (const [at, item] of items.entries()) this.value(this.#columnOfItem(slots[at] as string), item);
  }

  /** It is not that of the slot's own key, which the row may have too. */
  #columnOfItem(slot: string): number {
    const column = this.#itemColumns.get(slot) ?? this.#addColumn(slot, false);
    this.#itemColumns.set(slot, column);
    return column;
  }

  /** Undefined if the value is bad, or its row must take the slow path. */
  #coerce(column: number, target: Target, value: unknown): unknown {
    const { name, isNested } = this.#columns[column] as Column;
    if (this.#options.insert === undefined || isNested) return value;
    if (name === 'event_id' && isDoubtedId(value, this.#options)) return undefined;
    try {
      return coerceValue(name, value, target);
    } catch (error) {
      if (error instanceof FieldError) return undefined;
      throw error;
    }
  }
}
