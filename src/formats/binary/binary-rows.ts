/**
 * Reads a binary batch. On the fast path a valid row is copied from bytes to bytes. Any other row is read
 * again as an object, like a row of JSON, so the rules and the errors are the same.
 */

import { count } from '../../base/errors/wording.js';
import { tooLargeForOneWrite } from '../../base/model/batch.js';
import type { ColumnNames } from '../../base/model/columns.js';
import { FieldError } from '../../base/model/field-error.js';
import { FIRST_DOUBLE, RawRow, roleOf, SLOW_PATH } from '../../base/model/raw-row.js';
import { type JsonObject, newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder, NamespaceDraft } from '../batch-builder.js';
import { BinaryCursor } from './binary-cursor.js';
import {
  BINARY_COLUMNS_MAX,
  BINARY_MAGIC,
  BINARY_VERSION,
  NUMBER_COLUMN,
  TEXT_COLUMN,
} from './binary-format.js';

const NAMESPACES_MAX = 100_000;

interface Column {
  readonly name: string;
  readonly isText: boolean;
}

/** Where each column of the batch goes, in the rows of one namespace. */
interface FastPath {
  readonly draft: NamespaceDraft;
  /** The namespace's column names when `roles` was computed. */
  readonly names: ColumnNames;
  readonly roles: Int8Array;
}

export function addBinary(bytes: Buffer, builder: BatchBuilder): void {
  new BinaryReader(bytes, builder).readRows();
}

class BinaryReader {
  readonly #cursor: BinaryCursor;
  readonly #builder: BatchBuilder;
  readonly #row: RawRow;
  readonly #columns: readonly Column[];
  /** A row names its namespace by a position here, where 0 is none. */
  readonly #namespaces: readonly (string | undefined)[];
  readonly #fastPaths: (FastPath | undefined)[];
  #plainRoles: Int8Array | undefined;

  constructor(bytes: Buffer, builder: BatchBuilder) {
    const cursor = new BinaryCursor(bytes);
    if (!bytes.subarray(cursor.skip(BINARY_MAGIC.length), cursor.at).equals(BINARY_MAGIC))
      throw cursor.broken('it does not start as one');
    const version = cursor.varint();
    if (version !== BINARY_VERSION)
      throw cursor.broken(`it has version ${version}, and this Tallyhouse reads ${BINARY_VERSION}`);
    const list = <T>(noun: string, most: number, item: () => T): T[] => {
      const length = cursor.varint();
      if (length > most) throw tooLargeForOneWrite(count(most, noun));
      return Array.from({ length }, item);
    };
    this.#columns = list('column', BINARY_COLUMNS_MAX, () => {
      const type = cursor.varint();
      if (type !== TEXT_COLUMN && type !== NUMBER_COLUMN)
        throw cursor.broken(`a column has the unknown type ${type}`);
      return { name: cursor.name(), isText: type === TEXT_COLUMN };
    });
    this.#namespaces = [undefined, ...list('namespace', NAMESPACES_MAX, () => cursor.name())];
    this.#fastPaths = this.#namespaces.map(() => undefined);
    this.#cursor = cursor;
    this.#builder = builder;
    this.#row = new RawRow(bytes, builder.options.nowMs);
  }

  readRows(): void {
    const cursor = this.#cursor;
    const builder = this.#builder;
    const rows = cursor.varint();
    builder.expect(rows);
    for (let row = 1; row <= rows; row++) {
      const namespacePosition = cursor.varint();
      if (namespacePosition >= this.#namespaces.length)
        throw cursor.broken(`row ${row} names a namespace that is not listed`);
      const start = cursor.at;
      const fastPath = this.#fastPaths[namespacePosition];
      if (
        fastPath !== undefined &&
        this.#readRaw(fastPath.roles) &&
        builder.addRaw(fastPath.draft, this.#row)
      )
        continue;
      cursor.at = start;
      try {
        builder.add(this.#readObject(this.#namespaces[namespacePosition]));
        this.#prepareFastPath(namespacePosition);
      } catch (error) {
        builder.refuse(error, { row });
      }
    }
    if (cursor.at < cursor.bytes.length) throw cursor.broken('there is more after its last row');
  }

  /**
   * Called after a row has passed the slow path, which has checked its namespace and may have added column
   * names.
   */
  #prepareFastPath(namespacePosition: number): void {
    const name = this.#namespaces[namespacePosition] ?? this.#builder.options.namespace;
    const draft = name === undefined ? undefined : this.#builder.knownDraft(name);
    if (draft === undefined) return;
    const names = draft.reader.columns;
    if (this.#fastPaths[namespacePosition]?.names === names) return;
    const roles =
      (names.size === 0 && this.#plainRoles) ||
      Int8Array.from(this.#columns, ({ name, isText }) => roleOf(draft.reader.targetOf(name), isText));
    if (names.size === 0) this.#plainRoles = roles;
    // Two columns for one slot are fine unless a row sets both, which only the slow path checks.
    for (const [at, role] of roles.entries()) if (roles.indexOf(role) < at) roles[at] = SLOW_PATH;
    this.#fastPaths[namespacePosition] = { draft, names, roles };
  }

  /** The fast path. False if the row must take the slow one. */
  #readRaw(roles: Int8Array): boolean {
    const cursor = this.#cursor;
    const row = this.#row;
    const { bytes, view } = cursor;
    const presence = cursor.skip((roles.length + 7) >> 3);
    row.reset();
    for (let column = 0; column < roles.length; column++) {
      if (((bytes[presence + (column >> 3)] as number) & (1 << (column & 7))) === 0) continue;
      const role = roles[column] as number;
      if (role < FIRST_DOUBLE) {
        const length = cursor.varint();
        const start = cursor.skip(length);
        if (!cursor.isText(start, length) || !row.takeText(role, start, length)) return false;
      } else if (role === SLOW_PATH || !row.takeNumber(role, view.getFloat64(cursor.skip(8), true)))
        return false;
    }
    return true;
  }

  /** The slow path. It moves the cursor past the whole row, also when it throws a FieldError. */
  #readObject(namespace: string | undefined): JsonObject {
    const cursor = this.#cursor;
    const presence = cursor.skip((this.#columns.length + 7) >> 3);
    const row = newRowObject();
    if (namespace !== undefined) row.namespace = namespace;
    let problem: FieldError | undefined;
    for (const [column, { name, isText }] of this.#columns.entries()) {
      if (((cursor.bytes[presence + (column >> 3)] as number) & (1 << (column & 7))) === 0) continue;
      const value = isText ? cursor.text() : cursor.view.getFloat64(cursor.skip(8), true);
      if (value === undefined) problem ??= new FieldError(name, 'the text is not valid UTF-8.');
      if (name in row) problem ??= new FieldError(name, 'the row has it twice.');
      row[name] = value;
    }
    if (problem !== undefined) throw problem;
    return row;
  }
}
