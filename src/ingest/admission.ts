import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';
import { type Batch, decodeBatch, type RowSource } from '../events/batch.js';
import type { RowProblem } from '../events/field-error.js';
import { requireNamespaceName } from '../events/row.js';
import { EMPTY_SCHEMA, renameColumns, type Schema } from '../events/schema.js';
import { DEFAULT_DEDUP_WINDOW, findNamespace } from '../state/state.js';
import type { Store } from '../store/store.js';
import { Dedup, type RequestKey, requestKeyOf, type SiftedIds } from './dedup.js';
import { HeadRoom } from './head-room.js';
import { checkedChanges, type NamespaceChanges } from './namespace-changes.js';
import { fitsState, requireRoomForNamespaces, rowsEntry } from './rows-entry.js';

/** What a row that is given as an object is taken to weigh, until it is encoded. */
const OBJECT_ROW_BYTES = 100;

export interface WriteOptions {
  /** `skip` stores the good rows and lists the others. By default one bad row refuses them all. */
  readonly onError?: 'refuse' | 'skip';
  /** `auto` gives an unknown key a free slot. By default it makes its row bad. */
  readonly columns?: 'known' | 'auto';
  /** Makes the whole write count once, however often it is sent within the dedup window. */
  readonly idempotencyKey?: string;
}

export interface WriteResult {
  readonly accepted: number;
  /** Good rows that were left out, because they are stored already. */
  readonly duplicates: number;
  /** With `onError: 'skip'`: how many rows were bad, and the first thousand of them. */
  readonly skipped?: number;
  readonly errors?: readonly RowProblem[];
}

interface Write {
  readonly nowMs: number;
  readonly request: RequestKey | undefined;
  /** Reads the rows by the names that their namespaces have now. */
  decode(): Batch;
  resultOf(batch: Batch, accepted: number): WriteResult;
}

/** Decides what enters the log. Whatever can refuse a write is decided here, once. */
export class Admission {
  readonly #store: Store;
  readonly #headRoom: HeadRoom;
  readonly #dedup: Dedup;

  constructor(store: Store) {
    this.#store = store;
    this.#headRoom = new HeadRoom(store);
    this.#dedup = new Dedup(store);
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
    const { idempotencyKey } = options;
    const request =
      idempotencyKey === undefined ? undefined : requestKeyOf(namespace, idempotencyKey, source);
    const store = this.#store;
    return this.#headRoom.whenFree(
      source.length * (Array.isArray(source) ? OBJECT_ROW_BYTES : 1),
      async () => {
        store.requireWritable();
        await store.workshop.room.measure();
        const nowMs = store.workshop.host.clock.now();
        const schemaOf = (name: string): Schema => findNamespace(store.decided, name) ?? EMPTY_SCHEMA;
        const write: Write = {
          nowMs,
          request,
          decode: () => decodeBatch(source, { namespace, nowMs, skipsBadRows, namesNewKeys, schemaOf }),
          resultOf({ rows, duplicates, skipped, problems }: Batch, accepted: number): WriteResult {
            const result = { accepted, duplicates: duplicates + rows - accepted };
            return skipsBadRows ? { ...result, skipped, errors: problems } : result;
          },
        };
        if (request === undefined) return this.#admit(write);
        return this.#dedup.withRequest(request, nowMs, async (earlier) => {
          if (earlier === undefined) return this.#admit(write);
          // The sender may never have seen which rows were bad.
          return {
            ...(skipsBadRows && write.resultOf(write.decode(), 0)),
            accepted: 0,
            duplicates: earlier.rows,
          };
        });
      },
    );
  }

  /** Creates the namespace if it is new. */
  async configure(name: string, changes: NamespaceChanges): Promise<void> {
    requireNamespaceName(name);
    const { columns: columnChanges = {}, dedupWindow } = checkedChanges(changes);
    const settings = { dedupWindow: dedupWindow === null ? DEFAULT_DEDUP_WINDOW : dedupWindow };
    const { room, host } = this.#store.workshop;
    await room.withReserve(() => {
      const state = this.#store.decided;
      const existing = findNamespace(state, name);
      if (existing === undefined) requireRoomForNamespaces(state, 1);
      const columns = renameColumns(existing ?? EMPTY_SCHEMA, Object.entries(columnChanges));
      const definition = {
        id: existing?.id ?? state.nextNamespaceId,
        name,
        columns: [...columns],
        ...settings,
      };
      return this.#store.commit({ kind: 'namespace', time: host.clock.now(), definition });
    });
  }

  async #admit(write: Write): Promise<WriteResult> {
    for (;;) {
      const batch = write.decode();
      const result = await this.#dedup.withEvents(batch, write.nowMs, (sifted) =>
        this.#commit(write, batch, sifted),
      );
      if (result !== undefined) return result;
    }
  }

  /** Undefined if names changed while the ids were looked up, and the rows now have other ids. */
  async #commit(
    write: Write,
    decoded: Batch,
    sifted: ReadonlyMap<string, SiftedIds>,
  ): Promise<WriteResult | undefined> {
    const state = this.#store.decided;
    const batch = fitsState(decoded, state) ? decoded : write.decode();
    if (batch !== decoded && !hasSameIds(batch, sifted)) return undefined;
    const { entry, marks, rows } = rowsEntry(batch, sifted, write.request, state, write.nowMs);
    if (rows > 0) await this.#store.commitRows(entry, marks);
    return write.resultOf(batch, rows);
  }
}

function hasSameIds({ namespaces }: Batch, sifted: ReadonlyMap<string, SiftedIds>): boolean {
  return namespaces.every(({ namespace, eventIds }) => {
    const all = sifted.get(namespace)?.all;
    return eventIds.size === (all?.size ?? 0) && [...eventIds].every((id) => all?.has(id));
  });
}

function choice(option: string, value: string | undefined, allowed: readonly string[]): string | undefined {
  if (value === undefined || allowed.includes(value)) return value;
  throw new TallyhouseError('invalid-argument', `${option} is ${allowed.join(' or ')}, not ${shown(value)}.`);
}
