import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { inSlices, type RunInSlices } from '../../base/jobs/slices.js';
import type { Batch, BatchOptions } from '../../base/model/batch.js';
import { hashOfId } from '../../base/model/id-hash.js';
import {
  ANY_NAMESPACE_ID,
  type LossMark,
  markKey,
  parseRequestMark,
  type RequestMark,
  uniteLosses,
} from '../../storage/dedup/entry-marks.js';
import type { MarkKeeper } from '../../storage/dedup/mark-keeper.js';
import { BEFORE_ALL_EXPIRIES, lookupTime } from '../../storage/dedup/mark-lifetime.js';
import { encodeNumber } from '../../storage/dedup/records.js';
import type { Environment, Maintenance, Metastore, StoreWith } from '../../storage/interfaces.js';
import { findCountingMeters } from '../../storage/state/counting-meters.js';
import { meteredPredecessors } from '../../storage/state/deleted-namespaces.js';
import { findNamespace } from '../../storage/state/state.js';
import type { Actor } from '../access/actor.js';
import { Claims } from './claims.js';
import { type KnownIds, lookUpIds, type Past, pastOfLoss, writtenIdsOf } from './known-ids.js';
import { contentKeyOf, type RequestKey } from './request-keys.js';

/** The rows that an earlier copy of a request stored in one namespace, and that are gone. */
export type GoneRows = Past & Pick<LossMark, 'days' | 'isWhole'>;

/** What the store knows of a decoded write. */
export interface Known {
  /** By namespace, for each that has ids in the write. */
  readonly ids: ReadonlyMap<string, KnownIds>;
  /** Set if the request came before. Only these rows, by namespace, are then stored again. */
  readonly gone: ReadonlyMap<string, GoneRows> | undefined;
  /** The time that the store believes, which is not the clock's if that has jumped. */
  readonly steadyMs: number;
}

export interface Sent {
  readonly actor: Actor;
  readonly options: BatchOptions;
  readonly request: RequestKey | undefined;
  /** What `withRequest` found. */
  readonly earlier?: RequestMark;
}

function latestOf(marks: readonly (RequestMark | undefined)[]): RequestMark | undefined {
  return marks.filter((mark) => mark !== undefined).sort((a, b) => b.seq - a.seq)[0];
}

/** Tells what is stored already. Its answers hold until the work that they are handed to is done. */
export class Dedup {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #marks: MarkKeeper;
  readonly #maintenance: Maintenance;
  readonly #requests = new Claims();
  readonly #events = new Claims();

  constructor(store: StoreWith<'env' | 'metastore' | 'marks' | 'maintenance'>) {
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#marks = store.marks;
    this.#maintenance = store.maintenance;
  }

  async withRequest<T>(
    request: RequestKey,
    work: (earlier: RequestMark | undefined) => Promise<T>,
  ): Promise<T> {
    const { namespace, key, index, scopedKey, bodyCrc32 } = request;
    // The second is shared with a resend under any other token.
    const claimed = [scopedKey, `\n${JSON.stringify([key, index, bodyCrc32])}`];
    const end = await this.#requests.claim([[namespace ?? '', claimed]]);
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

  async withBatch<T>(batch: Batch, sent: Sent, work: (known: Known) => Promise<T>): Promise<T> {
    const marks = this.#marks;
    const { clock } = this.#env.host;
    const run: RunInSlices = (sliced) => inSlices(clock, sliced, sent.actor);
    const withIds = await run(writtenIdsOf(batch));
    const gone = sent.request && (await this.#findGoneRows(batch, sent.request, sent.earlier));
    const steadyMs = marks.clock.now();
    if (withIds.length === 0) return work({ ids: new Map(), gone, steadyMs });
    await this.#maintenance.waitForIds(batch.namespaces, sent.options.nowMs);
    const end = await this.#events.claim(
      withIds.map(({ name, ids }) => [name, ids.idHashes]),
      run,
    );
    try {
      const asked = {
        state: this.#metastore.decided,
        marks,
        nowMs: marks.clock.earliest(),
        actor: sent.actor,
        run,
      };
      return await work({ ids: await lookUpIds(asked, withIds), gone, steadyMs });
    } finally {
      this.#endOnceMarked(end);
    }
  }

  async #findByKey({ namespace: name, scopedKey }: RequestKey): Promise<RequestMark | undefined> {
    const state = this.#metastore.decided;
    const nowMs = this.#marks.clock.earliest();
    if (name === undefined) return this.#find(ANY_NAMESPACE_ID, scopedKey, nowMs);
    const namespace = findNamespace(state, name);
    const own = namespace && (await this.#find(namespace.id, scopedKey, lookupTime(state, name, nowMs)));
    if (own !== undefined) return own;
    const found: RequestMark[] = [];
    for (const { namespaceId } of meteredPredecessors(state, name)) {
      const mark = await this.#find(namespaceId, scopedKey, BEFORE_ALL_EXPIRIES);
      if (mark !== undefined) found.push({ ...mark, namespaceIds: [namespaceId] });
    }
    return latestOf(found);
  }

  async #findByContent(request: RequestKey, batch: Batch): Promise<RequestMark | undefined> {
    if (request.namespace !== undefined) return undefined;
    const state = this.#metastore.decided;
    let keptMs = this.#marks.clock.earliest();
    for (const { namespace } of batch.namespaces) keptMs = lookupTime(state, namespace, keptMs);
    return this.#find(ANY_NAMESPACE_ID, contentKeyOf(request, batch), keptMs);
  }

  /** `keptMs` is the time at which the marks that last with their rows are judged. */
  async #find(namespaceId: number, key: string, keptMs: number): Promise<RequestMark | undefined> {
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
    return latestOf(found);
  }

  /** Undefined if the mark says nothing about this request. */
  #requireSameBody(request: RequestKey, earlier: RequestMark | undefined): RequestMark | undefined {
    const { key, bodyCrc32, length } = request;
    if (earlier === undefined) return undefined;
    if (earlier.bodyCrc32 === bodyCrc32 && earlier.rows === (length ?? earlier.rows)) return earlier;
    const { namespaces } = this.#metastore.decided;
    const isDeleted =
      earlier.namespaceIds.length > 0 && !earlier.namespaceIds.some((id) => namespaces.has(id));
    // A deleted namespace's keys are free. But a source that has grown must send the start that was billed by itself.
    if (isDeleted && earlier.rows >= (length ?? 0)) return undefined;
    const message = `The idempotency key ${shown(key)} was used for a different body. Nothing was stored.`;
    throw new TallyhouseError('conflict', message, length === undefined ? {} : { covered: earlier.rows });
  }

  /** By namespace id. */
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

  /** Undefined if the request is new. */
  async #findGoneRows(
    batch: Batch,
    request: RequestKey,
    byKey: RequestMark | undefined,
  ): Promise<Map<string, GoneRows> | undefined> {
    const earlier = latestOf([byKey, await this.#findByContent(request, batch)]);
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
        // Rows that were lost before the deletion were not counted at it.
        const counted = loss?.isWhole ? loss : deleted && { goneAt: deleted.deletedIndex };
        gone.set(name, { countedBy: counted ? findCountingMeters(state, name, counted) : [] });
        continue;
      }
      const loss = losses.get(id);
      if (loss === undefined) continue;
      gone.set(name, { ...pastOfLoss(state, name, loss), days: loss.days, isWhole: loss.isWhole });
    }
    return gone;
  }

  /** The answer does not wait for the marks. If they fail, every lookup does too, until they have caught up. */
  #endOnceMarked(endClaim: () => void): void {
    this.#marks.catchUp().then(endClaim, endClaim);
  }
}
