/** Turns a decoded write, less its duplicates, into the entry that records it. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { JUMP_MS_MAX } from '../../base/jobs/clock-watch.js';
import type { Sliced } from '../../base/jobs/slices.js';
import type { Batch, BatchBlock } from '../../base/model/batch.js';
import { withOnlyIds, withoutIds } from '../../base/model/block-ids.js';
import type { ColumnNames } from '../../base/model/columns.js';
import { durationMs } from '../../base/model/duration.js';
import { hashOfId } from '../../base/model/id-hash.js';
import { firstOpenDay } from '../../base/model/retention.js';
import { EMPTY_SCHEMA } from '../../base/model/schema.js';
import { dayOf } from '../../base/model/time.js';
import { ANY_NAMESPACE_ID, type BlockIds } from '../../storage/dedup/entry-marks.js';
import type { KeyedRequest, NamespaceDefinition, RowsEntry } from '../../storage/state/entry.js';
import { ownDedupWindowMs } from '../../storage/state/namespace.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, isUntrusted } from '../access/actor.js';
import type { GoneRows, Known } from './dedup.js';
import { contentKeyOf, type RequestKey } from './request-keys.js';

const NAMESPACES_MAX = 1_000_000;
/** Unless a token has a limit of its own. */
const TOKEN_NAMESPACES_MAX = 10_000;
/** A retry comes within days, but a file may be imported again years later. */
const COVERING_KEY_TTL_MS = durationMs('3660d');

export function requireRoomForNamespaces(state: State, more: number): void {
  if (state.namespaces.size + more <= NAMESPACES_MAX) return;
  throw new TallyhouseError('too-large', `A store may have ${count(NAMESPACES_MAX, 'namespace')}.`);
}

function areSame(a: ColumnNames, b: ColumnNames): boolean {
  return a === b || (a.size === b.size && [...a].every(([name, slot]) => b.get(name) === slot));
}

/** Whether the rows mean by this state what they were decoded to mean, and their days are still open. */
export function* fitsState(batch: Batch, state: State): Sliced<boolean> {
  for (const { namespace, schema, columns, blocks } of batch.namespaces) {
    const current = findNamespace(state, namespace) ?? EMPTY_SCHEMA;
    if (blocks.some(({ timeMin }) => dayOf(timeMin) < firstOpenDay(current))) return false;
    // New names took slots that were free then.
    const fits =
      areSame(current.columns, columns) ||
      (areSame(current.columns, schema.columns) && current.usedSlots === schema.usedSlots);
    if (!fits) return false;
    yield;
  }
  return true;
}

export interface Admitted {
  readonly entry: RowsEntry;
  /** For its marks, which also need the index that it gets. */
  readonly idsByBlock: readonly BlockIds[];
  readonly rows: number;
}

function requireRoomForOwn({ id, admin }: Actor, state: State, more: number): void {
  const token = state.tokens.get(id);
  const most = token?.limits.namespacesMax ?? (admin ? NAMESPACES_MAX : TOKEN_NAMESPACES_MAX);
  if (more === 0 || (token?.namespacesCreated ?? 0) + more <= most) return;
  const message = `This token may create ${count(most, 'namespace')}, and this write would make more. Nothing was stored.`;
  throw new TallyhouseError('forbidden', message);
}

interface NewRows {
  readonly block: BatchBlock;
  /** The `_seq` that the rows had, if a meter has counted them. With it again, that meter passes over them. */
  readonly billedSeq: number | undefined;
}

/** A row without a time of its own was on another day when it first came. */
function isGone({ timeMin }: BatchBlock, gone: GoneRows | undefined, nowMs: number): boolean {
  if (gone?.days === undefined) return gone !== undefined;
  return gone.days.includes(dayOf(timeMin)) || (gone.isWhole === true && dayOf(timeMin) === dayOf(nowMs));
}

/** The rows of one namespace that the store does not have. */
function* newRowsOf(
  name: string,
  blocks: readonly BatchBlock[],
  known: Known,
  nowMs: number,
): Sliced<NewRows[]> {
  const gone = known.gone?.get(name);
  const ids = known.ids.get(name);
  const sent = known.gone === undefined ? blocks : blocks.filter((block) => isGone(block, gone, nowMs));
  const found: NewRows[] = [];
  for (const whole of sent) {
    const block = ids?.stored.size ? yield* withoutIds(whole, ids.stored) : whole;
    if (!ids?.billed.size) {
      found.push({ block, billedSeq: gone?.billedSeq });
      continue;
    }
    const billed = yield* withOnlyIds(block, ids.billed);
    const billedSeq = billed.idHashes.reduce((latest, id) => Math.max(latest, ids.billed.get(id) ?? 0), 0);
    found.push({ block: yield* withoutIds(block, ids.billed), billedSeq: gone?.billedSeq });
    found.push({ block: billed, billedSeq });
  }
  return found.filter(({ block }) => block.rows > 0);
}

function keyedRequestOf(request: RequestKey, batch: Batch, namespaceIds: readonly number[]): KeyedRequest {
  const hexHashOf = (key: string): string => Buffer.from(hashOfId(key), 'latin1').toString('hex');
  const isToOneNamespace = request.namespace !== undefined;
  return {
    namespaceId: (isToOneNamespace ? namespaceIds[0] : undefined) ?? ANY_NAMESPACE_ID,
    namespaceIds,
    keyHash: hexHashOf(request.scopedKey),
    contentHash: isToOneNamespace ? undefined : hexHashOf(contentKeyOf(request, batch)),
    bodyCrc32: request.bodyCrc32,
    rows: request.length ?? batch.rows + batch.duplicates,
    ttlMs: request.length === undefined ? undefined : COVERING_KEY_TTL_MS,
  };
}

export function* rowsEntry(
  actor: Actor,
  batch: Batch,
  known: Known,
  request: RequestKey | undefined,
  state: State,
  time: number,
): Sliced<Admitted> {
  const definitions: NamespaceDefinition[] = [];
  const dedupWindows: [number, number][] = [];
  const billedSeqs: [number, number][] = [];
  const namespaceIds: number[] = [];
  const blocks: RowsEntry['blocks'][number][] = [];
  const idsByBlock: BlockIds[] = [];
  const hasUntrustedIds = isUntrusted(actor) && known.ids.size > 0;
  let created = 0;
  for (const { namespace: name, columns, blocks: all } of batch.namespaces) {
    const existing = findNamespace(state, name);
    const id = existing?.id ?? state.nextNamespaceId + created++;
    namespaceIds.push(id);
    if (existing === undefined || !areSame(columns, existing.columns))
      definitions.push({ id, name, columns: [...columns] });
    const windowMs = existing && ownDedupWindowMs(existing);
    if (windowMs !== undefined && (known.ids.has(name) || request !== undefined))
      dedupWindows.push([id, windowMs]);
    for (const { block, billedSeq } of yield* newRowsOf(name, all, known, time)) {
      const { rows, timeMin, timeMax, slots, data } = block;
      if (billedSeq !== undefined) billedSeqs.push([blocks.length, billedSeq]);
      blocks.push({ namespaceId: id, rows, timeMin, timeMax, slots, data });
      const { idHashes, indexTags } = block;
      const rowTags = hasUntrustedIds
        ? idHashes.map((idHash) => known.ids.get(name)?.rowTags.get(idHash) ?? '')
        : undefined;
      idsByBlock.push({ idHashes, indexTags, rowTags });
      yield;
    }
    yield;
  }
  requireRoomForOwn(actor, state, created);
  requireRoomForNamespaces(state, created);
  const entry: RowsEntry = {
    kind: 'rows',
    time,
    markedAt: known.steadyMs - time > JUMP_MS_MAX ? known.steadyMs : undefined,
    definitions,
    blocks,
    billedSeqs: billedSeqs.length > 0 ? billedSeqs : undefined,
    creator: created > 0 && state.tokens.has(actor.id) ? actor.id : undefined,
    hasIndexedIds: (actor.index !== undefined && known.ids.size > 0) || undefined,
    hasUntrustedIds: hasUntrustedIds || undefined,
    dedupWindows: dedupWindows.length > 0 ? dedupWindows : undefined,
    request: request && keyedRequestOf(request, batch, namespaceIds),
  };
  return {
    entry,
    idsByBlock,
    rows: blocks.reduce((sum, block) => sum + block.rows, 0),
  };
}
