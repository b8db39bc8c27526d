/**
 * Reads NDJSON or a JSON array. A plain good row is copied from bytes to bytes, which is quicker. Any other is
 * parsed and read as an object, which alone decides what is an error.
 */

import type { ColumnNames } from '../../base/model/columns.js';
import { FIRST_DOUBLE, RawRow, roleOf, TIME, UNUSUAL } from '../../base/model/raw-row.js';
import { EMPTY_SCHEMA } from '../../base/model/schema.js';
import { parseDateTime } from '../../base/model/time.js';
import type { BatchBuilder, NamespaceDraft } from '../batch-builder.js';
import { FlatJson, IS_NULL, IS_NUMBER, KEYS_MAX } from './flat-json.js';
import { JsonSplitter, parseRecord } from './json-splitter.js';

export function addJson(bytes: Buffer, builder: BatchBuilder): void {
  const plain = new PlainRows(bytes, builder);
  const splitter = new JsonSplitter((data, start, end) => {
    const offset = data.byteOffset - bytes.byteOffset;
    return plain.tryAdd(offset + start, offset + end);
  });
  for (const { text, row, line } of splitter.push(bytes, true)) {
    try {
      builder.add(parseRecord(text));
    } catch (error) {
      builder.refuse(error, { row, line });
    }
  }
}

const UNKNOWN = -1;

class PlainRows {
  readonly #builder: BatchBuilder;
  readonly #json: FlatJson;
  readonly #row: RawRow;
  /** For a namespace's names, the role of each key. */
  readonly #roles = new Map<ColumnNames, Int8Array>();
  /** For each role, the last row that had it. */
  readonly #lastRows = new Int32Array(UNUSUAL);
  #rows = 0;

  constructor(bytes: Buffer, builder: BatchBuilder) {
    this.#builder = builder;
    this.#json = new FlatJson(bytes);
    this.#row = new RawRow(bytes, builder.options.nowMs);
  }

  /** False if the row is not plainly good, and was not added. */
  tryAdd(start: number, end: number): boolean {
    const { keys, keyNames } = this.#json;
    const fields = this.#json.scan(start, end);
    let named = 0;
    while (named < fields && keyNames[keys[named] as number] !== 'namespace') named++;
    const draft = fields === 0 ? undefined : this.#draftOf(named < fields ? named : undefined);
    if (draft === undefined) return false;
    const roles = this.#rolesOf(draft.reader.columns);
    this.#rows++;
    this.#row.reset();
    for (let field = 0; field < fields; field++) {
      if (field === named) continue;
      const key = keys[field] as number;
      if (roles[key] === UNKNOWN) {
        const target = draft.reader.targetOf(keyNames[key] as string);
        roles[key] = Math.min(roleOf(target, true), roleOf(target, false));
      }
      if (!this.#take(field, roles[key] as number)) return false;
    }
    return this.#builder.addRaw(draft, this.#row);
  }

  #draftOf(field: number | undefined): NamespaceDraft | undefined {
    const { namespace } = this.#builder.options;
    const name = field === undefined ? namespace : this.#textOf(field);
    return name === undefined || name !== (namespace ?? name) ? undefined : this.#builder.knownDraft(name);
  }

  #rolesOf(names: ColumnNames): Int8Array {
    const shared = names.size === 0 ? EMPTY_SCHEMA.columns : names;
    let roles = this.#roles.get(shared);
    if (roles === undefined) {
      roles = new Int8Array(KEYS_MAX).fill(UNKNOWN);
      this.#roles.set(shared, roles);
    }
    return roles;
  }

  #take(field: number, role: number): boolean {
    if (role === UNUSUAL || this.#lastRows[role] === this.#rows) return false;
    this.#lastRows[role] = this.#rows;
    const length = this.#json.lengths[field] as number;
    if (length === IS_NULL) return true;
    if (length === IS_NUMBER)
      return role >= FIRST_DOUBLE && this.#row.takeNumber(role, this.#json.numbers[field] as number);
    if (role === TIME) return this.#row.takeTime(parseDateTime(this.#textOf(field) ?? '') ?? Number.NaN);
    return role < FIRST_DOUBLE && this.#row.takeText(role, this.#json.starts[field] as number, length);
  }

  /** Right only for ASCII, which is all that a namespace or a time can be. */
  #textOf(field: number): string | undefined {
    const start = this.#json.starts[field] as number;
    const length = this.#json.lengths[field] as number;
    return length < 0 ? undefined : this.#row.source.toString('latin1', start, start + length);
  }
}
