/** Turns a decoded write, less its duplicates, into the entry that records it. */

import { isDeepStrictEqual } from 'node:util';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { JUMP_MS_MAX } from '../../base/jobs/clock-watch.js';
import { type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { Batch, NamespaceRows } from '../../base/model/batch.js';
import { hashRow, rowsWithIds } from '../../base/model/block-ids.js';
import { durationMs } from '../../base/model/duration.js';
import { hashOfId } from '../../base/model/id-hash.js';
import { firstOpenDay } from '../../base/model/retention.js';
import type { Columns, Schema } from '../../base/model/schema.js';
import { slotsIn, unionOfSlots } from '../../base/model/slot-set.js';
import { dayOf } from '../../base/model/time.js';
import { ANY_NAMESPACE_ID, type BlockIds } from '../../storage/dedup/entry-marks.js';
import type { KeyedRequest, NamespaceDefinition, RowsEntry } from '../../storage/state/entry.js';
import { explicitDedupWindowMs } from '../../storage/state/namespace.js';
import { schemaForWrites, startOfNamespace } from '../../storage/state/namespace-defaults.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, chainOf, isUntrusted, rootIdOf } from '../access/actor.js';
import { requireNoViewNamed } from '../views/visible-views.js';
import type { DedupFindings } from './dedup.js';
import { pickNewRows } from './new-rows.js';
import { buildContentKey, type RequestKey } from './request-keys.js';

const NAMESPACES_MAX = 1_000_000;
/** How many namespaces a token may create, unless its `namespacesMax` says otherwise. */
const TOKEN_NAMESPACES_MAX = 10_000;
/** A retry comes within days, but a file may be imported again years later. */
const COVERING_KEY_TTL_MS = durationMs('3660d');

export function requireRoomForNamespaces(state: State, more: number): void {
  if (state.namespaces.size + more <= NAMESPACES_MAX) return;
  throw new TallyhouseError('too-large', `A store may have ${count(NAMESPACES_MAX, 'namespace')}.`);
}

/** Whether the decoded rows still fit the state: their columns mean the same, and their days are open. */
export function* fitsState(batch: Batch, state: State): Sliced<boolean> {
  for (const written of batch.namespaces) {
    const current = schemaForWrites(state, written.namespace);
    if (written.blocks.some(({ timeMin }) => dayOf(timeMin) < firstOpenDay(current))) return false;
    if (!isCoveredBy(written, current) && !extendsSchema(written, current)) return false;
    yield;
  }
  return true;
}

/** Whether the namespace has each column that the rows were read by. Other writes may have added more meanwhile. */
function isCoveredBy({ columns, types, blocks }: NamespaceRows, current: Columns): boolean {
  if (columns === current.columns) return true;
  // A row may have set a standard slot that has since gone to an automatic column.
  const written = slotsIn(blocks.reduce((slots, block) => unionOfSlots(slots, block.slots), 0));
  const hasSameType = (slot: string): boolean => isDeepStrictEqual(types?.[slot], current.types?.[slot]);
  return (
    [...columns].every(([name, slot]) => current.columns.get(name) === slot && hasSameType(slot)) &&
    written.every(hasSameType)
  );
}

/** Columns that the rows added took slots that were free at the time. They still are if nothing has changed. */
function extendsSchema({ schema }: NamespaceRows, current: Schema): boolean {
  const hasSameColumns =
    schema.columns === current.columns ||
    (isDeepStrictEqual(schema.columns, current.columns) && isDeepStrictEqual(schema.types, current.types));
  return hasSameColumns && current.usedSlots === schema.usedSlots;
}

export interface Admitted {
  readonly entry: RowsEntry;
  /** The ids of each block, from which the entry's marks are made once its log index is known. */
  readonly idsByBlock: readonly BlockIds[];
  readonly rows: number;
}

/** How many namespaces the actor may create. */
function namespacesMaxOf(actor: Actor): number {
  const [first, ...others] = chainOf(actor).map(({ limits }) => limits.namespacesMax);
  const byDefault = actor.admin ? NAMESPACES_MAX : TOKEN_NAMESPACES_MAX;
  return Math.min(first ?? byDefault, ...others.filter((most) => most !== undefined));
}

/** The token that the actor's new namespaces count against, if it has one. */
export const findCreator = (actor: Actor, state: State): string | undefined =>
  state.tokens.has(rootIdOf(actor)) ? rootIdOf(actor) : undefined;

export function requireTokenMayCreate(actor: Actor, state: State, more: number): void {
  if (more === 0) return;
  const most = namespacesMaxOf(actor);
  if ((state.tokens.get(rootIdOf(actor))?.namespacesCreated ?? 0) + more <= most) return;
  const message = `This token may create ${count(most, 'namespace')}, and this would make more. Nothing was stored.`;
  throw new TallyhouseError('forbidden', message);
}

function buildKeyedRequest(request: RequestKey, batch: Batch, namespaceIds: readonly number[]): KeyedRequest {
  const hashToHex = (key: string): string => Buffer.from(hashOfId(key), 'latin1').toString('hex');
  const isToOneNamespace = request.namespace !== undefined;
  return {
    namespaceId: (isToOneNamespace ? namespaceIds[0] : undefined) ?? ANY_NAMESPACE_ID,
    namespaceIds,
    keyHash: hashToHex(request.scopedKey),
    contentHash: isToOneNamespace ? undefined : hashToHex(buildContentKey(request, batch)),
    bodyCrc32: request.bodyCrc32,
    rows: request.length ?? batch.rows + batch.duplicates,
    ttlMs: request.length === undefined ? undefined : COVERING_KEY_TTL_MS,
  };
}

export function* buildRowsEntry(
  actor: Actor,
  batch: Batch,
  findings: DedupFindings,
  request: RequestKey | undefined,
  state: State,
  time: number,
): Sliced<Admitted> {
  const definitions: NamespaceDefinition[] = [];
  const dedupWindows: [number, number][] = [];
  const counted: [number, readonly number[]][] = [];
  const namespaceIds: number[] = [];
  const blocks: RowsEntry['blocks'][number][] = [];
  const idsByBlock: BlockIds[] = [];
  const hasUntrustedIds = isUntrusted(actor) && findings.ids.size > 0;
  let created = 0;
  for (const written of batch.namespaces) {
    const { namespace: name } = written;
    const existing = findNamespace(state, name);
    const id = existing?.id ?? state.nextNamespaceId + created++;
    namespaceIds.push(id);
    if (existing === undefined) requireNoViewNamed(state, name);
    const start = existing === undefined ? startOfNamespace(state, name) : undefined;
    const current = existing ?? (start?.schema as Schema);
    // The defaults may have gained columns since the rows were read.
    const defined = isCoveredBy(written, current) ? current : written;
    if (existing === undefined || defined === written)
      definitions.push({ id, name, ...start?.settings, columns: [...defined.columns], types: defined.types });
    const windowMs = explicitDedupWindowMs(existing ?? start?.settings ?? {});
    if (windowMs !== undefined && (findings.ids.has(name) || request !== undefined))
      dedupWindows.push([id, windowMs]);
    for (const { block, countedBy } of yield* pickNewRows(written, findings, state, time)) {
      const { rows, timeMin, timeMax, slots, data } = block;
      if (countedBy.length > 0) counted.push([blocks.length, countedBy]);
      blocks.push({ namespaceId: id, rows, timeMin, timeMax, slots, data });
      const rowTags = hasUntrustedIds
        ? yield* slicedMap(rowsWithIds(block), (row) => hashRow(row, time))
        : undefined;
      idsByBlock.push({ ids: block.ids, rowTags });
      yield;
    }
    yield;
  }
  requireTokenMayCreate(actor, state, created);
  requireRoomForNamespaces(state, created);
  const entry: RowsEntry = {
    kind: 'rows',
    time,
    markedAt: findings.steadyMs - time > JUMP_MS_MAX ? findings.steadyMs : undefined,
    definitions,
    blocks,
    countedBy: counted.length > 0 ? counted : undefined,
    creator: created > 0 ? findCreator(actor, state) : undefined,
    hasIndexedIds: (actor.index !== undefined && findings.ids.size > 0) || undefined,
    hasUntrustedIds: hasUntrustedIds || undefined,
    dedupWindows: dedupWindows.length > 0 ? dedupWindows : undefined,
    request: request && buildKeyedRequest(request, batch, namespaceIds),
  };
  return {
    entry,
    idsByBlock,
    rows: blocks.reduce((sum, block) => sum + block.rows, 0),
  };
}
