import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { count, shown } from '../errors/wording.js';
import { type Batch, decodeBatch, type RowSource } from '../events/batch.js';
import type { RowProblem } from '../events/field-error.js';
import { requireNamespaceName } from '../events/row.js';
import { EMPTY_SCHEMA, renameColumns } from '../events/schema.js';
import type { Clock } from '../host/host.js';
import type { NamespaceDefinition, RowsEntry } from '../state/entry.js';
import { findNamespace, type State } from '../state/state.js';
import type { Settings } from '../store/settings.js';
import type { Store } from '../store/store.js';
import { HeadRoom } from './head-room.js';
import { checkedChanges, type NamespaceChanges } from './namespace-changes.js';

const NAMESPACES_MAX = 1_000_000;

export interface WriteOptions {
  /** `skip` stores the good rows and lists the others. By default one bad row refuses them all. */
  readonly onError?: 'refuse' | 'skip';
  /** `auto` gives an unknown key a free slot. By default it makes its row bad. */
  readonly columns?: 'known' | 'auto';
}

export interface WriteResult {
  readonly accepted: number;
  readonly duplicates: number;
  /** With `onError: 'skip'`: how many rows were bad, and the first thousand of them. */
  readonly skipped?: number;
  readonly errors?: readonly RowProblem[];
}

/** Decides what enters the log. Whatever can refuse a write is decided here, once. */
export class Admission {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #room: HeadRoom;

  constructor(store: Store, clock: Clock, settings: Settings) {
    this.#store = store;
    this.#clock = clock;
    this.#room = new HeadRoom(store, clock, settings.writeWaitMsMax);
  }

  async write(namespace: string | undefined, source: RowSource, options: WriteOptions): Promise<WriteResult> {
    if (namespace !== undefined) requireNamespaceName(namespace);
    if (typeof source !== 'string' && !(source instanceof Uint8Array) && !Array.isArray(source)) {
      throw new TallyhouseError(
        'invalid-argument',
        `write() takes an array of rows, or JSON, not ${shown(source)}.`,
      );
    }
    const skipsBadRows = choice('on_error', options.onError, ['refuse', 'skip']) === 'skip';
    const namesNewKeys = choice('columns', options.columns, ['known', 'auto']) === 'auto';
    return this.#room.whenFree(source.length, async () => {
      this.#store.requireWritable();
      const state = this.#store.decided;
      const nowMs = this.#clock.now();
      const batch = decodeBatch(source, {
        namespace,
        nowMs,
        skipsBadRows,
        namesNewKeys,
        schemaOf: (name) => findNamespace(state, name) ?? EMPTY_SCHEMA,
      });
      if (batch.rows > 0) await this.#store.commit(rowsEntry(batch, state, nowMs));
      const result = { accepted: batch.rows, duplicates: 0 };
      return skipsBadRows ? { ...result, skipped: batch.skipped, errors: batch.problems } : result;
    });
  }

  /** Creates the namespace if it is new. */
  async configure(name: string, changes: NamespaceChanges): Promise<void> {
    requireNamespaceName(name);
    const columnChanges = Object.entries(checkedChanges(changes).columns ?? {});
    const state = this.#store.decided;
    const existing = findNamespace(state, name);
    if (existing === undefined) requireRoomForNamespaces(state, 1);
    const columns = renameColumns(existing ?? EMPTY_SCHEMA, columnChanges);
    const definition = { id: existing?.id ?? state.nextNamespaceId, name, columns: [...columns] };
    await this.#store.commit({ kind: 'namespace', time: this.#clock.now(), definition });
  }
}

function choice(option: string, value: string | undefined, allowed: readonly string[]): string | undefined {
  if (value === undefined || allowed.includes(value)) return value;
  throw new TallyhouseError('invalid-argument', `${option} is ${allowed.join(' or ')}, not ${shown(value)}.`);
}

function rowsEntry(batch: Batch, state: State, time: number): RowsEntry {
  const definitions: NamespaceDefinition[] = [];
  let created = 0;
  const blocks = batch.namespaces.flatMap(({ namespace: name, columns, blocks }) => {
    const existing = findNamespace(state, name);
    const id = existing?.id ?? state.nextNamespaceId + created++;
    if (columns !== existing?.columns) definitions.push({ id, name, columns: [...columns] });
    return blocks.map((block) => ({ ...block, namespaceId: id }));
  });
  requireRoomForNamespaces(state, created);
  return { kind: 'rows', time, definitions, blocks };
}

function requireRoomForNamespaces(state: State, more: number): void {
  if (state.namespaces.size + more <= NAMESPACES_MAX) return;
  throw new TallyhouseError('too-large', `A store may have ${count(NAMESPACES_MAX, 'namespace')}.`);
}
