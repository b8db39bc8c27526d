import { z } from 'zod';
import { checkedObject } from '../../base/errors/checked-object.js';
import { closedError, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { free } from '../../base/host/memory.js';
import { atOnce, inSlices, type Sliced } from '../../base/jobs/slices.js';
import type { Batch, BatchOptions, NamespaceRows } from '../../base/model/batch.js';
import { outOfScope } from '../../base/model/globs.js';
import type { Insert } from '../../base/model/insert.js';
import { isNamespaceName, requireNamespaceName } from '../../base/model/row.js';
import type { WriteResult } from '../../base/model/write-result.js';
import { Trace } from '../../base/observe/trace.js';
import type { Body, BodyFormat, RowSource } from '../../formats/decode-batch.js';
import { BODY_FORMATS, bodyOf } from '../../formats/decode-batch.js';
import type { Folded } from '../../storage/committer.js';
import type { RequestMark } from '../../storage/dedup/entry-marks.js';
import { marksOf } from '../../storage/dedup/entry-marks.js';
import { bytesInHead } from '../../storage/head.js';
import { stateAfterFolded } from '../../storage/state/folded-rows.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import type { Actor } from '../access/actor.js';
import { isUntrusted, mayWrite, ticketOf } from '../access/actor.js';
import type { Charge } from '../access/rates.js';
import { Rates, writeCharges } from '../access/rates.js';
import { Decoder } from './decoder.js';
import { Dedup, type Known } from './dedup.js';
import { requireNoFreeSlotTaken } from './free-slots.js';
import { HeadRoom } from './head-room.js';
import { isLarge, prepareWrite, requireShortCommit } from './large-write.js';
import { ownCopyOf } from './own-copy.js';
import { type Coverage, type RequestKey, requestKeyOf } from './request-keys.js';
import { type Admitted, fitsState, rowsEntry } from './rows-entry.js';
import type { WriteTrace } from './write-trace.js';
import { recordWrite } from './write-trace.js';

/** Each is lost to another write that named or first used a slot, and a namespace has only so many. */
const ATTEMPTS_MAX = 200;
/** A large write that other entries overtake so often is then decided in one tick or refused, so that it ends. */
const PREPARATIONS_MAX = 5;

const STRUCTURED_OPTIONS = z.object({
  names: z.record(z.string(), z.string('expected a slot such as "blob1"')).optional(),
  covers: z.strictObject({ length: z.uint32(), checksum: z.uint32() }).optional(),
});

export interface WriteOptions {
  /** Of text or bytes. By default `json`, unless the first bytes are those of `arrow` or `binary`. */
  readonly format?: BodyFormat;
  /** `skip` stores the good rows and lists the others. By default one bad row refuses them all. */
  readonly onError?: 'refuse' | 'skip';
  /** `auto` gives an unknown key a free slot. By default it makes its row bad. */
  readonly columns?: 'known' | 'auto';
  /** Names for slots, such as `{ path: 'blob2' }`. Each namespace of the write gets those that it lacks. */
  readonly names?: Readonly<Record<string, string>>;
  /** Makes the whole write count once, however often it is sent within the dedup window. */
  readonly idempotencyKey?: string;
  /** What the rows were made from. The key is then held to this, and not to the body. */
  readonly covers?: Coverage;
  /** @internal The caller will not change the bytes, so they need no copy. */
  readonly givesBytes?: boolean;
  /** @internal */
  readonly insert?: Insert;
}

/** Keeps writes within the disk budget. */
export interface WriteGuard {
  /** Refuses rows of so many bytes by namespace, or holds room for them until the result is called. */
  admit(bytesByName: ReadonlyMap<string, number>): Promise<() => void>;
}

/** Throws if the rows of an untrusted token could do more to a bill than add to its own. */
export type UsageCheck = (batch: Batch, state: State) => void;

interface Write {
  readonly actor: Actor;
  readonly source: Body | readonly unknown[];
  readonly options: BatchOptions;
  readonly request: RequestKey | undefined;
  /** Set if it came before under this key, and some of those rows are gone. */
  readonly earlier?: RequestMark;
  readonly trace: WriteTrace;
}

function resultOf(
  { rows, duplicates, skipped, problems }: Batch,
  accepted: number,
  write: Write,
): WriteResult {
  const result = { accepted, duplicates: duplicates + rows - accepted };
  return write.options.skipsBadRows ? { ...result, skipped, errors: problems } : result;
}

/** Decides what enters the log. Whatever can refuse a write is decided here, once. */
export class Admission {
  readonly #store: Store;
  readonly #headRoom: HeadRoom;
  readonly #guard: WriteGuard;
  readonly #requireOwnUsageOnly: UsageCheck;
  readonly #dedup: Dedup;
  readonly #decoder: Decoder;
  readonly #rates: Rates;
  readonly #underWay = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(store: Store, guard: WriteGuard, requireOwnUsageOnly: UsageCheck) {
    this.#requireOwnUsageOnly = requireOwnUsageOnly;
    this.#guard = guard;
    this.#store = store;
    this.#headRoom = new HeadRoom(store);
    this.#dedup = new Dedup(store);
    this.#decoder = new Decoder(store);
    this.#rates = new Rates(store.workshop.host.clock);
  }

  async write(
    actor: Actor,
    namespace: string | undefined,
    rows: RowSource,
    options: WriteOptions,
  ): Promise<WriteResult> {
    const { host, instruments } = this.#store.workshop;
    const { counters } = instruments;
    const trace: WriteTrace = new Trace(host.clock, 'admission');
    try {
      if (this.#isClosed) throw closedError();
      const writing = this.#write(actor, namespace, rows, options, trace);
      this.#underWay.add(writing);
      const result = await writing.finally(() => this.#underWay.delete(writing));
      counters.rowsAccepted += result.accepted;
      counters.rowsDuplicate += result.duplicates;
      return result;
    } catch (error) {
      counters.writesFailed++;
      throw error;
    } finally {
      recordWrite(instruments, trace, actor.id, isNamespaceName(namespace) ? (namespace as string) : '');
    }
  }

  /** Takes no more writes, and waits for those under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#underWay);
    await this.#decoder.close();
  }

  async #write(
    actor: Actor,
    namespace: string | undefined,
    rows: RowSource,
    given: WriteOptions,
    trace: WriteTrace,
  ): Promise<WriteResult> {
    if (namespace !== undefined) requireNamespaceName(namespace);
    if (namespace !== undefined && !mayWrite(actor, namespace)) throw outOfScope('write', namespace);
    const isBody = typeof rows === 'string' || rows instanceof Uint8Array;
    if (!isBody && !Array.isArray(rows)) {
      throw new TallyhouseError(
        'invalid-argument',
        `write() takes an array of rows, text or bytes, not ${shown(rows)}.`,
      );
    }
    const skipsBadRows = choice('on_error', given.onError, ['refuse', 'skip']) === 'skip';
    const namesNewKeys = choice('columns', given.columns, ['known', 'auto']) === 'auto';
    if (namesNewKeys && actor.index !== undefined)
      throw new TallyhouseError(
        'forbidden',
        'A token for one index1 may not add columns, which all others share.',
      );
    const format = choice('format', given.format, BODY_FORMATS);
    const own = given.givesBytes ? rows : ownCopyOf(rows);
    const source = typeof own === 'string' || own instanceof Uint8Array ? bodyOf(own, format) : own;
    const { idempotencyKey } = given;
    const { names, covers } = given;
    if (names !== undefined || covers !== undefined) checkedObject(STRUCTURED_OPTIONS, { names, covers });
    if (covers !== undefined && idempotencyKey === undefined)
      throw new TallyhouseError('invalid-argument', 'covers needs an idempotency key.');
    const request =
      idempotencyKey === undefined ? undefined : requestKeyOf(actor, namespace, idempotencyKey, own, covers);
    const store = this.#store;
    store.requireWritable();
    // Overload is refused before any work goes into decoding.
    this.#rates.take(
      atOnce(this.#charges(actor, namespace === undefined ? [] : [{ namespace, blocks: [] }])),
    );
    trace.enter('pressure');
    await this.#headRoom.waitWhileFull(actor, 'bytes' in source ? source.bytes.length : 0);
    await store.workshop.room.measure();
    trace.enter(request === undefined ? 'admission' : 'marks');
    const nowMs = store.workshop.host.clock.now();
    const scope = { writable: actor.admin ? undefined : actor.write, index: actor.index };
    const { defaultRetention } = storagePolicyOf(store.decided);
    const options = {
      namespace,
      nowMs,
      defaultRetention,
      skipsBadRows,
      namesNewKeys,
      names,
      insert: given.insert,
      ...scope,
    };
    const write = { actor, source, request, trace, options };
    if (request === undefined) return this.#admit(write);
    return this.#dedup.withRequest(request, async (earlier) => {
      if (earlier === undefined) return this.#admit(write);
      if (await this.#dedup.hasGoneRows(earlier)) return this.#admit({ ...write, earlier });
      // The sender may never have seen which rows were bad.
      const skipped = skipsBadRows && (await this.#decode(write, async (batch) => resultOf(batch, 0, write)));
      return { ...skipped, accepted: 0, duplicates: earlier.rows };
    });
  }

  *#charges(actor: Actor, written: readonly Pick<NamespaceRows, 'namespace' | 'blocks'>[]): Sliced<Charge[]> {
    const total = { rows: 0, bytes: 0 };
    const charges: Charge[] = [];
    for (const { namespace: name, blocks } of written) {
      const rows = blocks.reduce((sum, block) => sum + block.rows, 0);
      const bytes = blocks.reduce((sum, block) => sum + block.data.length, 0);
      total.rows += rows;
      total.bytes += bytes;
      const limits = findNamespace(this.#store.decided, name)?.limits;
      if (limits !== undefined)
        charges.push(...writeCharges(`The namespace ${name}`, `of ${name}`, limits, rows, bytes));
      yield;
    }
    return [...charges, ...writeCharges('This token', actor.id, actor.limits, total.rows, total.bytes)];
  }

  #decode<T>({ actor, source, options, trace }: Write, place: (batch: Batch) => Promise<T>): Promise<T> {
    trace.enter('queue');
    return this.#decoder.decode(ticketOf(actor, this.#store.decided), source, options, {
      onStart: () => trace.enter('decode'),
      place(batch) {
        trace.enter('admission');
        return place(batch);
      },
    });
  }

  async #admit(write: Write): Promise<WriteResult> {
    for (let attempts = 0; attempts < ATTEMPTS_MAX; attempts++) {
      const [batch, leave] = await this.#decode(write, async (decoded) => {
        if (attempts === 0) {
          const charges = this.#charges(write.actor, decoded.namespaces);
          const { clock } = this.#store.workshop.host;
          this.#rates.take(isLarge(decoded) ? await inSlices(clock, charges, write.actor) : atOnce(charges));
        }
        write.trace.enter('pressure');
        return [decoded, await this.#takeRoom(write.actor, decoded)] as const;
      });
      const commit = (known: Known): Promise<WriteResult | undefined> =>
        this.#commit(write, batch, known, leave);
      write.trace.enter('marks');
      const result = await this.#dedup.withBatch(batch, write, commit).finally(leave);
      // The entry has its own copy of the rows.
      const rows = batch.namespaces[0]?.blocks[0]?.data.buffer;
      if (rows !== undefined) free([new Uint8Array(rows)]);
      if (result !== undefined) return result;
    }
    throw new TallyhouseError(
      'overloaded',
      "The columns' names keep changing. Nothing was stored; try again.",
    );
  }

  /** In the head and in the disk budget, until the result is called. */
  async #takeRoom(actor: Actor, { namespaces }: Batch): Promise<() => void> {
    const bytes = namespaces.reduce((sum, { blocks }) => sum + bytesInHead(blocks), 0);
    const leave = await this.#headRoom.enter(actor, bytes);
    if (!this.#store.workshop.budget.isSet || bytes === 0) return leave;
    try {
      const release = await this.#guard.admit(
        new Map(namespaces.map(({ namespace, blocks }) => [namespace, bytesInHead(blocks)])),
      );
      return () => {
        release();
        leave();
      };
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** Undefined if names or open days have changed since the rows were decoded. */
  *#decide(write: Write, batch: Batch, known: Known, state: State): Sliced<Admitted | undefined> {
    if (!(yield* fitsState(batch, state))) return undefined;
    this.#requireAllowed(write, batch, state);
    return yield* rowsEntry(write.actor, batch, known, write.request, state, write.options.nowMs);
  }

  #requireAllowed({ actor }: Write, batch: Batch, state: State): void {
    if (!isUntrusted(actor)) return;
    requireNoFreeSlotTaken(batch);
    this.#requireOwnUsageOnly(batch, state);
  }

  /** Undefined if the rows must be decoded again. It calls `leaveRoom` once the head counts them. */
  async #commit(
    write: Write,
    batch: Batch,
    known: Known,
    leaveRoom: () => void,
  ): Promise<WriteResult | undefined> {
    const store = this.#store;
    const { clock } = store.workshop.host;
    write.trace.enter('apply');
    for (let left = isLarge(batch) ? PREPARATIONS_MAX : 0; left > 0; left--) {
      const state = store.decided;
      const admitted = await inSlices(clock, this.#decide(write, batch, known, state), write.actor);
      if (admitted === undefined) return undefined;
      const { bytes, folded } = await inSlices(clock, prepareWrite(batch, admitted, state), write.actor);
      const stateAfter = stateAfterFolded(folded, store.decided);
      if (stateAfter === undefined) continue;
      // A meter may have been made meanwhile.
      this.#requireAllowed(write, batch, store.decided);
      return this.#append(
        write,
        batch,
        known,
        { ...admitted, entry: folded.entry, folded: { bytes, stateAfter } },
        leaveRoom,
      );
    }
    if (!write.actor.admin) requireShortCommit(batch);
    const admitted = atOnce(this.#decide(write, batch, known, store.decided));
    return admitted && this.#append(write, batch, known, admitted, leaveRoom);
  }

  async #append(
    write: Write,
    batch: Batch,
    known: Known,
    { entry, idsByBlock, rows, folded }: Admitted & { readonly folded?: Folded },
    leaveRoom: () => void,
  ): Promise<WriteResult> {
    const marks = marksOf(entry, this.#store.decided.appliedIndex + 1, idsByBlock);
    // A new key is remembered even if all of its rows were duplicates.
    const hasNewKey = write.request !== undefined && known.gone === undefined && batch.rows > 0;
    const syncing = (rows > 0 || hasNewKey) && this.#store.commitRows(entry, marks, folded);
    leaveRoom();
    write.trace.enter('sync');
    await syncing;
    return resultOf(batch, rows, write);
  }
}

function choice<T extends string>(
  option: string,
  value: T | undefined,
  allowed: readonly T[],
): T | undefined {
  if (value === undefined || allowed.includes(value)) return value;
  throw new TallyhouseError('invalid-argument', `${option} is ${allowed.join(' or ')}, not ${shown(value)}.`);
}
