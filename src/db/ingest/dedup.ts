import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { Arena } from '../../base/host/arena.js';
import { inSlices, type RunInSlices } from '../../base/jobs/slices.js';
import type { Batch, BatchOptions } from '../../base/model/batch.js';
import { hashOfId, ID_WORDS, type RowIds, writeIdHash } from '../../base/model/id-hash.js';
import type { DedupIndex } from '../../storage/dedup/dedup-index.js';
import {
  ANY_NAMESPACE_ID,
  type LossMark,
  markKey,
  parseRequestMark,
  type RequestMark,
  uniteLosses,
} from '../../storage/dedup/entry-marks.js';
import { BEFORE_ALL_EXPIRIES, lookupTime } from '../../storage/dedup/mark-lifetime.js';
import { encodeNumber } from '../../storage/dedup/records.js';
import type { Environment, Maintenance, Metastore, StoreWith } from '../../storage/interfaces.js';
import { findCountingMeters } from '../../storage/state/counting-meters.js';
import { meteredPredecessors } from '../../storage/state/deleted-namespaces.js';
import { findNamespace } from '../../storage/state/state.js';
import type { Actor } from '../access/actor.js';
import { Claims } from './claims.js';
import { collectIds, historyAfterLoss, type KnownIds, lookUpIds, type RowHistory } from './known-ids.js';
import { buildContentKey, type RequestKey } from './request-keys.js';

/** The rows that an earlier copy of a request stored in one namespace, and that are gone. */
export type GoneRows = RowHistory & Pick<LossMark, 'days' | 'isWhole'>;

/** What the dedup index says about a decoded write. */
export interface DedupFindings {
  /** The results for the event ids, by namespace. A namespace whose rows have no ids is left out. */
  readonly ids: ReadonlyMap<string, KnownIds>;
  /**
   * Set if the same request came before. Then only its rows that are gone, by namespace, are stored again.
   */
  readonly gone: ReadonlyMap<string, GoneRows> | undefined;
  /** The time by the steady clock, which differs from the wall clock's after a jump. */
  readonly steadyMs: number;
  /** For the copies of blocks that lose some rows. They last only until the write is committed. */
  readonly arena: Arena;
}

interface SentWrite {
  readonly actor: Actor;
  readonly options: BatchOptions;
  readonly request: RequestKey | undefined;
  /** What `withRequest` found. */
  readonly earlier?: RequestMark;
}

function keyAsId(key: string): RowIds {
  const ids = new Int32Array(ID_WORDS);
  writeIdHash(ids, 0, key);
  return { ids };
}

function findLatest(marks: readonly (RequestMark | undefined)[]): RequestMark | undefined {
  return marks.filter((mark) => mark !== undefined).sort((a, b) => b.seq - a.seq)[0];
}

/**
 * Finds which requests and events are stored already. It claims their keys and ids while `work` runs, so no
 * other write can store them meanwhile.
 */
export class Dedup {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #marks: DedupIndex;
  readonly #maintenance: Maintenance;
  readonly #requests: Claims;
  readonly #events: Claims;

  constructor(store: StoreWith<'env' | 'metastore' | 'marks' | 'maintenance'>) {
    const seed = store.env.host.random.bytes(4).readInt32LE();
    this.#requests = new Claims(seed);
    this.#events = new Claims(seed);
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#marks = store.marks;
    this.#maintenance = store.maintenance;
  }

  /**
   * Runs `work` with the mark of an earlier request with this key, if any. Fails if that had another body.
   */
  async withRequest<T>(
    request: RequestKey,
    work: (earlier: RequestMark | undefined) => Promise<T>,
  ): Promise<T> {
    const { namespace, key, index, scopedKey, bodyCrc32 } = request;
    // The second claim is the same for any token, so a resend under another token waits too.
    const claimed = [scopedKey, `\n${JSON.stringify([key, index, bodyCrc32])}`];
    const end = await this.#requests.claim([{ name: namespace ?? '', blocks: claimed.map(keyAsId) }]);
    try {
      return await work(this.#requireSameBody(request, await this.#findByKey(request)));
    } finally {
      this.#endOnceMarked(end);
    }
  }

  /** Whether some of that request's rows were lost, or deleted with their namespace. */
  async hasGoneRows(earlier: RequestMark): Promise<boolean> {
    const { namespaces } = this.#metastore.decided;
    if (earlier.namespaceIds.some((id) => !namespaces.has(id))) return true;
    return [...(await this.#findLosses(earlier)).values()].some(({ days }) => days?.length !== 0);
  }

  /** Runs `work` with what is known about the batch's rows. */
  async withBatch<T>(
    batch: Batch,
    sent: SentWrite,
    work: (findings: DedupFindings) => Promise<T>,
  ): Promise<T> {
    const marks = this.#marks;
    const { clock } = this.#env.host;
    const run: RunInSlices = (sliced) => inSlices(clock, sliced, sent.actor);
    const withIds = await run(collectIds(batch));
    const gone = sent.request && (await this.#findGoneRows(batch, sent.request, sent.earlier));
    const steadyMs = marks.clock.now();
    const arena = new Arena();
    if (withIds.length === 0) return work({ ids: new Map(), gone, steadyMs, arena });
    await this.#maintenance.waitForIds(batch.namespaces, sent.options.nowMs);
    const end = await this.#events.claim(withIds, run);
    try {
      const context = {
        state: this.#metastore.decided,
        marks,
        nowMs: marks.clock.earliest(),
        actor: sent.actor,
        run,
      };
      return await work({ ids: await lookUpIds(context, withIds), gone, steadyMs, arena });
    } finally {
      arena.free();
      this.#endOnceMarked(end);
    }
  }

  async #findByKey({ namespace: name, scopedKey }: RequestKey): Promise<RequestMark | undefined> {
    const state = this.#metastore.decided;
    const nowMs = this.#marks.clock.earliest();
    if (name === undefined) return this.#findRequestMark(ANY_NAMESPACE_ID, scopedKey, nowMs);
    const namespace = findNamespace(state, name);
    const current =
      namespace && (await this.#findRequestMark(namespace.id, scopedKey, lookupTime(state, name, nowMs)));
    if (current !== undefined) return current;
    const found: RequestMark[] = [];
    for (const { namespaceId } of meteredPredecessors(state, name)) {
      const mark = await this.#findRequestMark(namespaceId, scopedKey, BEFORE_ALL_EXPIRIES);
      if (mark !== undefined) found.push({ ...mark, namespaceIds: [namespaceId] });
    }
    return findLatest(found);
  }

  async #findByContent(request: RequestKey, batch: Batch): Promise<RequestMark | undefined> {
    if (request.namespace !== undefined) return undefined;
    const state = this.#metastore.decided;
    let keptMs = this.#marks.clock.earliest();
    for (const { namespace } of batch.namespaces) keptMs = lookupTime(state, namespace, keptMs);
    return this.#findRequestMark(ANY_NAMESPACE_ID, buildContentKey(request, batch), keptMs);
  }

  /**
   * Looks up a request's mark. `keptMs` stands in for the present for marks that must last as long as their
   * rows: see `lookupTime`.
   */
  async #findRequestMark(namespaceId: number, key: string, keptMs: number): Promise<RequestMark | undefined> {
    const marks = this.#marks;
    const fields = [hashOfId(key)];
    const groups = [
      { key: markKey('requests', namespaceId), fields, nowMs: keptMs },
      { key: markKey('timedRequests', namespaceId), fields },
    ];
    const found: RequestMark[] = [];
    await marks.lookUp(groups, marks.clock.earliest(), (_group, _position, value) => {
      found.push(parseRequestMark(value));
    });
    return findLatest(found);
  }

  /**
   * Returns `earlier` if it was the same request, and throws `conflict` if the key was used for another body.
   * Undefined if the key is free.
   */
  #requireSameBody(request: RequestKey, earlier: RequestMark | undefined): RequestMark | undefined {
    const { key, bodyCrc32, length } = request;
    if (earlier === undefined) return undefined;
    if (earlier.bodyCrc32 === bodyCrc32 && earlier.rows === (length ?? earlier.rows)) return earlier;
    const { namespaces } = this.#metastore.decided;
    const isDeleted =
      earlier.namespaceIds.length > 0 && !earlier.namespaceIds.some((id) => namespaces.has(id));
    // A deleted namespace's keys are free again, except for a source that has grown since. Its start was
    // billed already, and must be sent by itself to be recognized.
    if (isDeleted && earlier.rows >= (length ?? 0)) return undefined;
    const message = `The idempotency key ${shown(key)} was used for a different body. Nothing was stored.`;
    throw new TallyhouseError('conflict', message, length === undefined ? {} : { covered: earlier.rows });
  }

  /** Which of a request's rows a salvage has given up, by namespace id. */
  async #findLosses({ seq, namespaceIds }: RequestMark): Promise<Map<number, LossMark>> {
    const fields = [encodeNumber(seq)];
    const groups = namespaceIds.map((id) => ({ key: markKey('lostRequests', id), fields }));
    const losses = new Map<number, LossMark>();
    await this.#marks.lookUp(groups, BEFORE_ALL_EXPIRIES, (group, _position, value) => {
      const id = namespaceIds[group] as number;
      losses.set(id, uniteLosses(JSON.parse(value), losses.get(id)));
    });
    return losses;
  }

  /**
   * The rows of an earlier copy of this request that were lost or deleted, by namespace. Undefined if it is
   * new.
   */
  async #findGoneRows(
    batch: Batch,
    request: RequestKey,
    byKey: RequestMark | undefined,
  ): Promise<Map<string, GoneRows> | undefined> {
    const earlier = findLatest([byKey, await this.#findByContent(request, batch)]);
    if (earlier === undefined) return undefined;
    const losses = await this.#findLosses(earlier);
    const state = this.#metastore.decided;
    const earlierIds = new Set(earlier.namespaceIds);
    const gone = new Map<string, GoneRows>();
    for (const { namespace: name } of batch.namespaces) {
      const id = findNamespace(state, name)?.id;
      if (id === undefined || !earlierIds.has(id)) {
        const deleted = meteredPredecessors(state, name).find(({ namespaceId }) =>
          earlierIds.has(namespaceId),
        );
        const loss = deleted && losses.get(deleted.namespaceId);
        // If all the rows were lost before the deletion, the meters that counted them are those at the time
        // of the loss.
        const counted = loss?.isWhole ? loss : deleted && { goneAt: deleted.deletedIndex };
        gone.set(name, { countedBy: counted ? findCountingMeters(state, name, counted) : [] });
        continue;
      }
      const loss = losses.get(id);
      if (loss === undefined) continue;
      gone.set(name, { ...historyAfterLoss(state, name, loss), days: loss.days, isWhole: loss.isWhole });
    }
    return gone;
  }

  /**
   * Ends a claim once the write's marks are in the index. The answer to the writer does not wait for that. If
   * the marks cannot be written, every lookup fails until they are, so no duplicate slips through.
   */
  #endOnceMarked(endClaim: () => void): void {
    this.#marks.catchUp().then(endClaim, endClaim);
  }
}
