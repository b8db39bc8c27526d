/** The marks of ids as keys, fields and values, like all other marks. A salvage and an upgrade handle them one by one in that form. */

import { groupBy } from '../../base/jobs/group-by.js';
import {
  countIds,
  HASH_BYTES,
  HASH_WORDS,
  ID_WORDS,
  readWords,
  TAG_WORDS,
  writeWords,
} from '../../base/model/id-hash.js';
import {
  kindOfKey,
  markKey,
  type NewMarks,
  namespaceIdOfKey,
  rowTagOfIndexedMark,
  seqOfIdMark,
  tagOfIdMark,
} from './entry-marks.js';
import type { ByteString } from './ordered-store.js';
import { encodeNumber } from './records.js';
import {
  ARRIVAL_AT,
  expiryOfArrival,
  fieldOfMark,
  isTimedOwner,
  KIND_AT,
  MARK_WORDS,
  namespaceIdOfOwner,
  ownerOf,
  ownerOfKind,
  valueOfMark,
} from './runs/flat-mark.js';
import type { NewIds } from './runs/fresh-marks.js';
import type { IdQuery } from './runs/id-search.js';
import type { LiveField, NewFields } from './ttl-hash.js';

/** Some of the marks under one key. */
export type MarkPage = readonly [key: ByteString, marks: readonly LiveField[]];

export function isIdKey(key: ByteString): boolean {
  const kind = kindOfKey(key);
  return kind === 'ids' || kind === 'timedIds';
}

export function keyOfOwner(owner: number): ByteString {
  return markKey(isTimedOwner(owner) ? 'timedIds' : 'ids', namespaceIdOfOwner(owner));
}

/** The mark of a namespace-wide id has its tag in the value. */
export function toIdQuery(key: ByteString, field: ByteString, value: ByteString = ''): IdQuery {
  const ids = new Int32Array(ID_WORDS);
  writeWords(ids, 0, field + tagOfIdMark(value), ID_WORDS);
  return { namespaceId: namespaceIdOfKey(key), isIndexed: field.length > HASH_BYTES, ids };
}

export function toNewIds({ key, fields, values, valuePrefix = '', setAt, ttlMs }: NewFields): NewIds[] {
  return fields.map((field, at) => {
    const value = valuePrefix + (values?.[at] ?? '');
    const query = toIdQuery(key, field, value);
    const rowTag = query.isIndexed ? rowTagOfIndexedMark(value) : undefined;
    return {
      ...query,
      isTimed: kindOfKey(key) === 'timedIds',
      rowTags: rowTag === undefined ? undefined : [rowTag],
      seq: seqOfIdMark(value),
      setAt,
      ttlMs,
    };
  });
}

export function toMarkPage(group: NewMarks): MarkPage {
  const expiresAt = group.setAt + group.ttlMs;
  if (!('ids' in group)) {
    const { key, fields, values, valuePrefix = '' } = group;
    return [
      key,
      fields.map((field, at) => ({ field, value: valuePrefix + (values?.[at] ?? ''), expiresAt })),
    ];
  }
  const { ids, isIndexed, rowTags, seq } = group;
  const start = seq === undefined ? '' : encodeNumber(seq);
  const marks = Array.from({ length: countIds(group) }, (_, position) => {
    const at = position * ID_WORDS;
    const field = readWords(ids, at, isIndexed ? ID_WORDS : HASH_WORDS);
    const tag = isIndexed ? (rowTags?.[position] ?? '') : readWords(ids, at + HASH_WORDS, TAG_WORDS);
    return { field, value: start + tag, expiresAt };
  });
  return [keyOfOwner(ownerOf(group.namespaceId, group.isTimed)), marks];
}

export function* pagesOfFlatMarks(marks: Int32Array): Generator<MarkPage> {
  const starts = Array.from({ length: marks.length / MARK_WORDS }, (_, position) => position * MARK_WORDS);
  const toLiveField = (at: number): LiveField => ({
    field: fieldOfMark(marks, at),
    value: valueOfMark(marks, at),
    expiresAt: expiryOfArrival(marks, at + ARRIVAL_AT),
  });
  for (const [owner, owned] of groupBy(starts, (at) => ownerOfKind(marks[at + KIND_AT] as number)))
    yield [keyOfOwner(owner), owned.map(toLiveField)];
}
