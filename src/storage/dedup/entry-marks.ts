/**
 * The marks that an entry leaves. They follow from the log alone, so a replay writes the same again.
 * Each value starts with the `_seq` of its rows, which tells a salvage whether they were lost, and whether billed.
 */

import { atOnce, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import { hashIdsIn, hashRow, rowsWithIds } from '../../base/model/block-ids.js';
import { durationMs } from '../../base/model/duration.js';
import { HASH_BYTES, type RowIds, TAG_BYTES } from '../../base/model/id-hash.js';
import type { RowBlock } from '../../base/model/row-block.js';
import { hasSlot } from '../../base/model/slot-set.js';
import { type Counted, uniteSerials } from '../state/counting-meters.js';
import type { Entry, KeyedRequest, RowsEntry, VoidEntry } from '../state/entry.js';
import { DEFAULT_DEDUP_WINDOW } from '../state/namespace.js';
import type { ByteString } from './ordered-store.js';
import { decodeNumber, encodeNumber, valueIn } from './records.js';
import type { NewIds } from './runs/fresh-marks.js';
import type { NewFields } from './ttl-hash.js';

export const DEFAULT_DEDUP_WINDOW_MS: number = durationMs(DEFAULT_DEDUP_WINDOW);
/** Stands for a namespace in the keys of requests whose rows each name their own. */
export const ANY_NAMESPACE_ID = 0;

/** The first letter of a key. `timed` marks end with their window, and all others last while their rows do. */
const LETTERS = {
  timedIds: 'e',
  ids: 'E',
  timedRequests: 'r',
  requests: 'R',
  /** Of rows that a meter had counted when a salvage gave them up. */
  lostIds: 'l',
  /** By `_seq`: which of a request's rows a salvage gave up, and who had counted them. */
  lostRequests: 'L',
  /** Of voided rows that may be sent again. The value is an index: an id's marks up to there no longer count. */
  releasedIds: 'v',
} as const;

/** Some marks under one key. */
export type NewMarks = NewIds | NewFields;

export type MarkKind = keyof typeof LETTERS;
export const MARK_KINDS = Object.keys(LETTERS) as MarkKind[];

export const markKey = (kind: MarkKind, namespaceId: number): ByteString => LETTERS[kind] + namespaceId;
export const namespaceIdOfKey = (key: ByteString): number => Number(key.slice(1));
export const kindOfKey = (key: ByteString): MarkKind =>
  MARK_KINDS.find((kind) => LETTERS[kind] === key[0]) as MarkKind;
export const isTimed = (kind: MarkKind): boolean => kind === 'timedIds' || kind === 'timedRequests';

/** The mark of a namespace-wide id ends in a short hash of its row's `index1`. */
export const tagOfIdMark = (value: ByteString): ByteString => value.slice(-TAG_BYTES);

/** The mark of an id that counts within its `index1` ends in a short hash of its row, if an untrusted token wrote it. */
export function rowTagOfIndexedMark(value: ByteString): ByteString | undefined {
  return value.length > TAG_BYTES ? value.slice(-TAG_BYTES) : undefined;
}

/** The field of an id's mark, in the form that includes its `index1`. */
export function indexedFieldOf(field: ByteString, value: ByteString): ByteString {
  return field.length > HASH_BYTES ? field : field + tagOfIdMark(value);
}

/** Undefined for a mark of format 1, which has only a tag or nothing. */
export function seqOfIdMark(value: ByteString): number | undefined {
  return value.length % TAG_BYTES === 0 ? undefined : decodeNumber(value);
}

export interface RequestMark extends Pick<KeyedRequest, 'bodyCrc32' | 'rows'> {
  /** A mark of format 1 has 0, and no namespaces. */
  readonly seq: number;
  readonly namespaceIds: readonly number[];
}

export function parseRequestMark(value: ByteString): RequestMark {
  const hasSeq = !/^\d/.test(value);
  const [bodyCrc32 = 0, rows = 0, ...namespaceIds] = (hasSeq ? valueIn(value) : value).split(' ').map(Number);
  return { bodyCrc32, rows, seq: hasSeq ? decodeNumber(value) : 0, namespaceIds };
}

/** The value of a mark of `lostIds` or `lostRequests`, as JSON. */
export interface LossMark extends Required<Counted> {
  /** For an id: the `_seq` of its newest lost copy. A void may have released that. */
  readonly seq?: number;
  /** Set if an erasure has come since, which may have taken the rows before the salvage did. */
  readonly firstCopy?: { readonly seq: number; readonly arrivalMs: number };
  /** The days on which the request's rows were lost. Without them, all. */
  readonly days?: readonly number[];
  /** Whether it has no row left in the namespace. */
  readonly isWhole?: boolean;
}

/** Rows can be lost, sent again and lost again. A meter that counted them at either time has counted them. */
export function uniteLosses(a: LossMark, b: LossMark | undefined): LossMark {
  if (b === undefined) return a;
  return {
    goneAt: Math.min(a.goneAt, b.goneAt),
    countedBy: uniteSerials(a.countedBy, b.countedBy),
    seq: a.seq === undefined ? b.seq : Math.max(a.seq, b.seq ?? 0),
    firstCopy: (a.goneAt < b.goneAt ? a : b).firstCopy ?? a.firstCopy ?? b.firstCopy,
    days: a.days && b.days && [...new Set([...a.days, ...b.days])],
    isWhole: a.isWhole || b.isWhole,
  };
}

export function hasMarks(entry: Entry): entry is RowsEntry | VoidEntry {
  if (entry.kind === 'void') return entry.releasedIds !== undefined;
  if (entry.kind !== 'rows') return false;
  return entry.request !== undefined || entry.blocks.some((block) => hasSlot(block.slots, 'event_id'));
}

export interface BlockIds extends RowIds {
  /** A short hash of each id's row. Only set if an untrusted token wrote them. */
  readonly rowTags?: readonly ByteString[];
}

function* hashBlockIds(block: RowBlock, { hasUntrustedIds, time }: RowsEntry): Sliced<BlockIds> {
  const rowTags = hasUntrustedIds
    ? yield* slicedMap(rowsWithIds(block), (row) => hashRow(row, time))
    : undefined;
  return { ids: yield* hashIdsIn(block), rowTags };
}

export interface IdMarks extends BlockIds {
  readonly namespaceId: number;
  readonly isIndexed: boolean;
  readonly seq: number;
  readonly setAt: number;
  /** The window that an admin has set, if any. */
  readonly windowMs: number | undefined;
}

/** The mark of a namespace-wide id keeps the tag of its `index1`, so that a token limited to that `index1` finds it too. */
export function buildIdMarks({
  namespaceId,
  ids,
  rowTags,
  isIndexed,
  seq,
  setAt,
  windowMs,
}: IdMarks): NewIds {
  return {
    namespaceId,
    isTimed: windowMs !== undefined,
    isIndexed,
    ids,
    rowTags: isIndexed ? rowTags : undefined,
    seq,
    setAt,
    ttlMs: windowMs ?? DEFAULT_DEDUP_WINDOW_MS,
  };
}

function buildRequestMarks(
  request: KeyedRequest,
  seq: number,
  setAt: number,
  windowMs: number | undefined,
): NewFields[] {
  const { namespaceId, keyHash, contentHash, bodyCrc32, rows, namespaceIds = [] } = request;
  const mark = (hash: string, ttlMs: number | undefined): NewFields => ({
    key: markKey(ttlMs === undefined ? 'requests' : 'timedRequests', namespaceId),
    fields: [Buffer.from(hash, 'hex').toString('latin1')],
    valuePrefix: encodeNumber(seq),
    values: [[bodyCrc32, rows, ...namespaceIds].join(' ')],
    setAt,
    ttlMs: ttlMs ?? DEFAULT_DEDUP_WINDOW_MS,
  });
  if (contentHash === undefined) return [mark(keyHash, request.ttlMs ?? windowMs)];
  // The content's mark recognizes a resend for as long as its rows last, so the key's mark may expire.
  return [mark(keyHash, request.ttlMs ?? DEFAULT_DEDUP_WINDOW_MS), mark(contentHash, request.ttlMs)];
}

/** For a request that resends rows which meters have counted. It notes those meters, in case a salvage loses the rows again. */
function buildResendMarks({ blocks, countedBy = [] }: RowsEntry, index: number, setAt: number): NewFields[] {
  const serialsById = new Map<number, readonly number[]>();
  for (const [position, serials] of countedBy) {
    const { namespaceId } = blocks[position] as RowsEntry['blocks'][number];
    serialsById.set(namespaceId, uniteSerials(serialsById.get(namespaceId) ?? [], serials));
  }
  return [...serialsById].map(([namespaceId, serials]) => ({
    key: markKey('lostRequests', namespaceId),
    fields: [encodeNumber(index)],
    values: [JSON.stringify({ goneAt: index, countedBy: serials, days: [] } satisfies LossMark)],
    setAt,
    ttlMs: DEFAULT_DEDUP_WINDOW_MS,
  }));
}

function* buildReleaseMarks({ namespaceId, releasedIds, time }: VoidEntry): Sliced<NewFields[]> {
  if (releasedIds === undefined) return [];
  const { hashes, through, ttlMs } = releasedIds;
  const bytes = Buffer.from(hashes, 'base64');
  const fields: ByteString[] = [];
  for (let start = 0; start < bytes.length; start += HASH_BYTES + TAG_BYTES) {
    fields.push(bytes.toString('latin1', start, start + HASH_BYTES + TAG_BYTES));
    yield;
  }
  const key = markKey('releasedIds', namespaceId);
  return [{ key, fields, valuePrefix: encodeNumber(through), setAt: time, ttlMs }];
}

/** For the entry at `index`. Admission has the ids of its blocks at hand; without them they are found again. */
export function deriveMarks(entry: Entry, index: number, idsByBlock?: readonly BlockIds[]): NewMarks[] {
  if (!hasMarks(entry)) return [];
  if (entry.kind === 'void') return atOnce(buildReleaseMarks(entry));
  const { blocks, request } = entry;
  const windows = new Map(entry.dedupWindows);
  const setAt = entry.markedAt ?? entry.time;
  const marks: NewIds[] = [];
  for (const [position, block] of blocks.entries()) {
    const { ids, rowTags } = idsByBlock?.[position] ?? atOnce(hashBlockIds(block, entry));
    if (ids.length === 0) continue;
    const { namespaceId } = block;
    const isIndexed = entry.hasIndexedIds === true;
    marks.push(
      buildIdMarks({
        namespaceId,
        ids,
        rowTags,
        isIndexed,
        seq: index,
        setAt,
        windowMs: windows.get(namespaceId),
      }),
    );
  }
  if (request === undefined) return marks;
  return [
    ...marks,
    ...buildRequestMarks(request, index, setAt, windows.get(request.namespaceId)),
    ...buildResendMarks(entry, index, setAt),
  ];
}

/** The same while requests are being served, since hashing a large entry's ids takes long. */
export function* slicedDeriveMarks(entry: Entry, index: number): Sliced<NewMarks[]> {
  if (!hasMarks(entry)) return [];
  if (entry.kind === 'void') return yield* buildReleaseMarks(entry);
  const idsByBlock: BlockIds[] = [];
  for (const block of entry.blocks) {
    idsByBlock.push(yield* hashBlockIds(block, entry));
    yield;
  }
  return deriveMarks(entry, index, idsByBlock);
}
