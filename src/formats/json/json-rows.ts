/**
 * Reads NDJSON or a JSON array. On the fast path a flat, valid row is copied from bytes to bytes. Any other
 * row is parsed and read as an object, and only that slow path reports errors.
 */

import type { ColumnNames } from '../../base/model/columns.js';
import { FIRST_DOUBLE, RawRow, roleOf, SLOW_PATH, TIME } from '../../base/model/raw-row.js';
import { EMPTY_SCHEMA } from '../../base/model/schema.js';
import { parseDateTime } from '../../base/model/time.js';
import type { BatchBuilder, NamespaceDraft } from '../batch-builder.js';
import { FlatJson, IS_NULL, IS_NUMBER, KEYS_MAX } from './flat-json.js';
import { JsonSplitter, parseRecord } from './json-splitter.js';

export function addJson(bytes: Buffer, builder: BatchBuilder): void {
  const fastPath = new FastPath(bytes, builder);
  const splitter = new JsonSplitter((data, start, end) => {
    const offset = data.byteOffset - bytes.byteOffset;
    return fastPath.tryAdd(offset + start, offset + end);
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

class FastPath {
  readonly #builder: BatchBuilder;
  readonly #json: FlatJson;
  readonly #row: RawRow;
  /** For a namespace's names, the role of each key. */
  readonly #roles = new Map<ColumnNames, Int8Array>();
  /** For each role, the last row that set it, to catch a slot that is given twice. */
  readonly #lastRows = new Int32Array(SLOW_PATH);
  #rows = 0;

  constructor(bytes: Buffer, builder: BatchBuilder) {
    this.#builder = builder;
    this.#json = new FlatJson(bytes);
    this.#row = new RawRow(bytes, builder.options.nowMs);
  }

  /** False if the row was not added, and must take the slow path. */
  tryAdd(start: number, end: number): boolean {
    const { keys, keyNames } = this.#json;
    const fields = this.#json.scan(start, end);
    let namespaceField = 0;
    while (namespaceField < fields && keyNames[keys[namespaceField] as number] !== 'namespace')
      namespaceField++;
    const draft =
      fields === 0 ? undefined : this.#findDraft(namespaceField < fields ? namespaceField : undefined);
    if (draft === undefined) return false;
    const roles = this.#rolesFor(draft.reader.columns);
    this.#rows++;
    this.#row.reset();
    for (let field = 0; field < fields; field++) {
      if (field === namespaceField) continue;
      const key = keys[field] as number;
      if (roles[key] === UNKNOWN) {
        const target = draft.reader.targetOf(keyNames[key] as string);
        roles[key] = Math.min(roleOf(target, true), roleOf(target, false));
      }
      if (!this.#take(field, roles[key] as number)) return false;
    }
    return this.#builder.addRaw(draft, this.#row);
  }

  #findDraft(field: number | undefined): NamespaceDraft | undefined {
    const { namespace } = this.#builder.options;
    const name = field === undefined ? namespace : this.#readText(field);
    if (name === undefined || (namespace !== undefined && name !== namespace)) return undefined;
    return this.#builder.knownDraft(name);
  }

  #rolesFor(names: ColumnNames): Int8Array {
    const shared = names.size === 0 ? EMPTY_SCHEMA.columns : names;
    let roles = this.#roles.get(shared);
    if (roles === undefined) {
      roles = new Int8Array(KEYS_MAX).fill(UNKNOWN);
      this.#roles.set(shared, roles);
    }
    return roles;
  }

  #take(field: number, role: number): boolean {
    if (role === SLOW_PATH || this.#lastRows[role] === this.#rows) return false;
    this.#lastRows[role] = this.#rows;
    const length = this.#json.lengths[field] as number;
    if (length === IS_NULL) return true;
    if (length === IS_NUMBER)
      return role >= FIRST_DOUBLE && this.#row.takeNumber(role, this.#json.numbers[field] as number);
    if (role === TIME) return this.#row.takeTime(parseDateTime(this.#readText(field) ?? '') ?? Number.NaN);
    return role < FIRST_DOUBLE && this.#row.takeText(role, this.#json.starts[field] as number, length);
  }

  /** Right only for ASCII, which is all that a namespace or a time can be. */
  #readText(field: number): string | undefined {
    const start = this.#json.starts[field] as number;
    const length = this.#json.lengths[field] as number;
    return length < 0 ? undefined : this.#row.source.toString('latin1', start, start + length);
  }
}
