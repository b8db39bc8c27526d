import type { WriteResult } from '../../base/contract/write-result.js';
import { closedError, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { free } from '../../base/host/memory.js';
import { atOnce, inSlices, type Sliced } from '../../base/jobs/slices.js';
import type { Batch, BatchOptions, NamespaceRows } from '../../base/model/batch.js';
import { isNamespaceName } from '../../base/model/row.js';
import { Trace } from '../../base/observe/trace.js';
import type { Body, RowSource } from '../../formats/decode-batch.js';
import type { Folded } from '../../storage/committer.js';
import { deriveMarks, type RequestMark } from '../../storage/dedup/entry-marks.js';
import type { DiskBudget } from '../../storage/disk/disk-budget.js';
import type { DiskRoom } from '../../storage/disk/disk-room.js';
import { bytesInHead } from '../../storage/head.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import { stateAfterFolded } from '../../storage/state/folded-rows.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, chainOf, isUntrusted, ticketOf } from '../access/actor.js';
import { type Charge, RateLimiter, writeCharges } from '../access/rates.js';
import { Backpressure } from './backpressure.js';
import { Decoder } from './decoder.js';
import { Dedup, type DedupFindings } from './dedup.js';
import { chooseDoubtedIds } from './doubted-ids.js';
import { requireNoFreeSlotTaken } from './free-slots.js';
import { isLarge, prepareWrite, requireShortCommit } from './large-write.js';
import type { RequestKey } from './request-keys.js';
import { type Admitted, buildRowsEntry, fitsState } from './rows-entry.js';
import { type CheckedWrite, checkWrite, type WriteOptions } from './write-options.js';
import { recordWrite, type WriteTrace } from './write-trace.js';

/**
 * A write is decoded again whenever another write has changed the columns that it rests on meanwhile. Each time
 * some write gets through, so only as many writers as this at once, each with new columns, can starve one.
 */
const ATTEMPTS_MAX = 200;
/**
 * A large write is prepared again if other entries have changed what it rests on. After this many tries it is
 * committed in one tick, or refused.
 */
const PREPARATIONS_MAX = 5;

/** Keeps writes within the disk budget. */
export interface WriteGuard {
  /** Reserves room for these bytes in each namespace, or throws. Call the returned function to release it. */
  admit(bytesByName: ReadonlyMap<string, number>): Promise<() => void>;
}

/** Throws if an untrusted token's rows could lower its bill, or add to another customer's. */
type UsageCheck = (batch: Batch, state: State) => void;

interface Write {
  readonly actor: Actor;
  readonly source: Body | readonly unknown[];
  readonly options: BatchOptions;
  readonly request: RequestKey | undefined;
  /**
   * Set if this request came before with the same idempotency key, and some of its rows have since been lost
   * or deleted.
   */
  readonly earlier?: RequestMark;
  readonly trace: WriteTrace;
}

function buildResult(batch: Batch, accepted: number, write: Write): WriteResult {
  const { rows, duplicates, skipped, skippedValues, problems, newColumns, misfits, notes } = batch;
  // A write that stores no row adds no column.
  const isStored = accepted > 0;
  return {
    accepted,
    duplicates: duplicates + rows - accepted,
    ...(write.options.skipsBadRows && { skipped, errors: problems }),
    ...(isStored && skippedValues > 0 && { skippedValues }),
    ...(isStored && newColumns.length > 0 && { newColumns }),
    ...(isStored && misfits.length > 0 && { misfits }),
    ...(notes.length > 0 && { notes }),
  };
}

/**
 * Decides what enters the log. A write goes through these steps, and each can refuse it:
 *
 * 1. Check its options and access, its rate limits, and back-pressure.
 * 2. Look up its idempotency key. A repeated request is answered here.
 * 3. Decode its rows, and reserve room for them in the head and the disk budget.
 * 4. Look up its event ids, and leave out the duplicates.
 * 5. Build the log entry, commit it, and wait for the sync.
 */
export class Admission {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #room: DiskRoom;
  readonly #budget: DiskBudget;
  readonly #backpressure: Backpressure;
  readonly #guard: WriteGuard;
  readonly #checkUsage: UsageCheck;
  readonly #dedup: Dedup;
  readonly #decoder: Decoder;
  readonly #rateLimiter: RateLimiter;
  readonly #underWay = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(
    store: StoreWith<'env' | 'metastore' | 'room' | 'budget' | 'marks' | 'maintenance'>,
    guard: WriteGuard,
    checkUsage: UsageCheck,
  ) {
    this.#checkUsage = checkUsage;
    this.#guard = guard;
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#room = store.room;
    this.#budget = store.budget;
    this.#backpressure = new Backpressure(store);
    this.#dedup = new Dedup(store);
    this.#decoder = new Decoder(store);
    this.#rateLimiter = new RateLimiter(store.env.host.clock);
  }

  async write(
    actor: Actor,
    namespace: string | undefined,
    rows: RowSource,
    options: WriteOptions,
  ): Promise<WriteResult> {
    const { host, instruments } = this.#env;
    const { counters } = instruments;
    const trace: WriteTrace = new Trace(host.clock, 'admission');
    try {
      if (this.#isClosed) throw closedError();
      const checked = checkWrite(actor, namespace, rows, options);
      const writing = this.#write(actor, namespace, checked, options, trace);
      this.#underWay.add(writing);
      const result = await writing.finally(() => this.#underWay.delete(writing));
      // These bytes are a copy of the caller's.
      if ('bytes' in checked.source && !options.givesBytes) free([checked.source.bytes]);
      counters.rowsAccepted += result.accepted;
      counters.rowsDuplicate += result.duplicates;
      counters.valuesSkipped += result.skippedValues ?? 0;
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
    { source, request, skipsBadRows, namesNewKeys, names }: CheckedWrite,
    given: WriteOptions,
    trace: WriteTrace,
  ): Promise<WriteResult> {
    this.#metastore.requireWritable();
    // These charges are zero. They refuse a writer that is over its rate already, before any work goes into
    // decoding.
    this.#rateLimiter.take(
      atOnce(this.#listCharges(actor, namespace === undefined ? [] : [{ namespace, blocks: [] }])),
    );
    trace.enter('pressure');
    await this.#backpressure.waitWhileFull(actor, 'bytes' in source ? source.bytes.length : 0);
    await this.#room.measure();
    trace.enter(request === undefined ? 'admission' : 'marks');
    const nowMs = this.#env.host.clock.now();
    const { defaultRetention } = storagePolicyOf(this.#metastore.decided);
    const options = {
      namespace,
      nowMs,
      defaultRetention,
      skipsBadRows,
      namesNewKeys,
      names,
      insert: given.insert,
      isFromShipper: given.isFromShipper,
      doubtedIds: chooseDoubtedIds(this.#metastore.decided, namespace, given),
      protocol: given.protocol,
      writable: actor.admin ? undefined : actor.write,
      index: actor.index,
    };
    const write = { actor, source, request, trace, options };
    if (request === undefined) return this.#admit(write);
    return this.#dedup.withRequest(request, async (earlier) => {
      if (earlier === undefined) return this.#admit(write);
      if (await this.#dedup.hasGoneRows(earlier)) return this.#admit({ ...write, earlier });
      // Decode the rows only to list the bad ones again, since the sender may never have got the first
      // answer.
      const skipped =
        skipsBadRows && (await this.#decode(write, async (batch) => buildResult(batch, 0, write)));
      return { ...skipped, accepted: 0, duplicates: earlier.rows };
    });
  }

  *#listCharges(
    actor: Actor,
    written: readonly Pick<NamespaceRows, 'namespace' | 'blocks'>[],
  ): Sliced<Charge[]> {
    const total = { rows: 0, bytes: 0 };
    const charges: Charge[] = [];
    for (const { namespace: name, blocks } of written) {
      const rows = blocks.reduce((sum, block) => sum + block.rows, 0);
      const bytes = blocks.reduce((sum, block) => sum + block.data.length, 0);
      total.rows += rows;
      total.bytes += bytes;
      const limits = findNamespace(this.#metastore.decided, name)?.limits;
      if (limits !== undefined)
        charges.push(...writeCharges(`The namespace ${name}`, `of ${name}`, limits, rows, bytes));
      yield;
    }
    for (const { id, limits } of chainOf(actor)) {
      const owner = id === actor.id ? 'This token' : "This token's team";
      charges.push(...writeCharges(owner, id, limits, total.rows, total.bytes));
    }
    return charges;
  }

  #decode<T>({ actor, source, options, trace }: Write, onDecoded: (batch: Batch) => Promise<T>): Promise<T> {
    trace.enter('queue');
    return this.#decoder.decode(ticketOf(actor, this.#metastore.decided), source, options, {
      onStart: () => trace.enter('decode'),
      onDecoded(batch) {
        trace.enter('admission');
        return onDecoded(batch);
      },
    });
  }

  async #admit(write: Write): Promise<WriteResult> {
    for (let attempts = 0; attempts < ATTEMPTS_MAX; attempts++) {
      const [batch, releaseRoom] = await this.#decode(write, async (decoded) => {
        if (attempts === 0) {
          const charges = this.#listCharges(write.actor, decoded.namespaces);
          const { clock } = this.#env.host;
          this.#rateLimiter.take(
            isLarge(decoded) ? await inSlices(clock, charges, write.actor) : atOnce(charges),
          );
        }
        write.trace.enter('pressure');
        return [decoded, await this.#reserveRoom(write.actor, decoded)] as const;
      });
      const commit = (findings: DedupFindings): Promise<WriteResult | undefined> =>
        this.#commit(write, batch, findings, releaseRoom);
      write.trace.enter('marks');
      const result = await this.#dedup.withBatch(batch, write, commit).finally(releaseRoom);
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

  /** Reserves room in the head and in the disk budget. Call the returned function to release it. */
  async #reserveRoom(actor: Actor, { namespaces }: Batch): Promise<() => void> {
    const bytes = namespaces.reduce((sum, { blocks }) => sum + bytesInHead(blocks), 0);
    const releaseRoom = await this.#backpressure.enter(actor, bytes);
    if (!this.#budget.isSet || bytes === 0) return releaseRoom;
    try {
      const releaseBudget = await this.#guard.admit(
        new Map(namespaces.map(({ namespace, blocks }) => [namespace, bytesInHead(blocks)])),
      );
      return () => {
        releaseBudget();
        releaseRoom();
      };
    } catch (error) {
      releaseRoom();
      throw error;
    }
  }

  /**
   * Builds the log entry. Undefined if column names or open days have changed since the rows were decoded.
   */
  *#decide(write: Write, batch: Batch, findings: DedupFindings, state: State): Sliced<Admitted | undefined> {
    if (!(yield* fitsState(batch, state))) return undefined;
    this.#requireAllowed(write, batch, state);
    return yield* buildRowsEntry(write.actor, batch, findings, write.request, state, write.options.nowMs);
  }

  #requireAllowed({ actor }: Write, batch: Batch, state: State): void {
    if (!isUntrusted(actor)) return;
    requireNoFreeSlotTaken(batch);
    this.#checkUsage(batch, state);
  }

  /**
   * Commits the rows, or returns undefined if they must be decoded again. It calls `releaseRoom` as soon as
   * the head counts them, so that they are not counted twice.
   */
  async #commit(
    write: Write,
    batch: Batch,
    findings: DedupFindings,
    releaseRoom: () => void,
  ): Promise<WriteResult | undefined> {
    const { clock } = this.#env.host;
    write.trace.enter('apply');
    for (let left = isLarge(batch) ? PREPARATIONS_MAX : 0; left > 0; left--) {
      const state = this.#metastore.decided;
      const admitted = await inSlices(clock, this.#decide(write, batch, findings, state), write.actor);
      if (admitted === undefined) return undefined;
      const { bytes, folded } = await inSlices(clock, prepareWrite(batch, admitted, state), write.actor);
      const stateAfter = stateAfterFolded(folded, this.#metastore.decided);
      if (stateAfter === undefined) continue;
      // A meter may have been made meanwhile.
      this.#requireAllowed(write, batch, this.#metastore.decided);
      return this.#append(
        write,
        batch,
        findings,
        { ...admitted, entry: folded.entry, folded: { bytes, stateAfter } },
        releaseRoom,
      );
    }
    if (!write.actor.admin) requireShortCommit(batch);
    const admitted = atOnce(this.#decide(write, batch, findings, this.#metastore.decided));
    return admitted && this.#append(write, batch, findings, admitted, releaseRoom);
  }

  async #append(
    write: Write,
    batch: Batch,
    findings: DedupFindings,
    { entry, idsByBlock, rows, folded }: Admitted & { readonly folded?: Folded },
    releaseRoom: () => void,
  ): Promise<WriteResult> {
    const marks = deriveMarks(entry, this.#metastore.decided.appliedIndex + 1, idsByBlock);
    // A new key is remembered even if all of its rows were duplicates.
    const hasNewKey = write.request !== undefined && findings.gone === undefined && batch.rows > 0;
    const syncing = (rows > 0 || hasNewKey) && this.#metastore.commitRows(entry, marks, folded);
    releaseRoom();
    write.trace.enter('sync');
    await syncing;
    return buildResult(batch, rows, write);
  }
}
