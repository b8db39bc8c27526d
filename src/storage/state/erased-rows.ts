import { bytesOf, quoteText } from '../../base/engine/quote.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { isListType, itemTypeOf, type ScalarType } from '../../base/model/column-types.js';
import type { AnySlot } from '../../base/model/columns.js';
import { TAG_BYTES } from '../../base/model/id-hash.js';
import { type Columns, EMPTY_SCHEMA } from '../../base/model/schema.js';
import type { Section } from '../parts/part.js';
import { orNull } from '../parts/stored-columns.js';
import { findErasedValue, hasErasedValue } from './erased-values.js';
import { type SlotValue, type Span, spansOverlap, type Tombstone } from './namespace.js';
import type { ErasedValue, Erasure, RecordMaps } from './records.js';

/** Gives the SQL for a stored column. */
export type Read = (column: string) => string;

/** Whether a section may have rows that a tombstone hides. */
export function mayHaveErased(section: Section, tombstone: Tombstone): boolean {
  const index = tombstone.index === undefined ? undefined : bytesOf(tombstone.index);
  return (
    section.slices.some(({ seqMin }) => seqMin <= tombstone.through) &&
    spansOverlap(tombstone, { fromMs: section.timeMin, toMs: section.timeMax + 1 }) &&
    (index === undefined || (bytesOf(section.indexMin) <= index && index <= bytesOf(section.indexMax)))
  );
}

const LITERALS: Readonly<Record<ScalarType, (text: string) => string>> = {
  text: quoteText,
  number: (text) => `toFloat64(${text})`,
  integer: (text) => `toInt128('${text}')`,
  boolean: (text) => text,
  time: (text) => `toDateTime64(fromUnixTimestamp64Milli(toInt64(${text})), 3)`,
};

/** It is never NULL, and false for a missing value. */
function hasValueSql({ slot, type, text, after }: SlotValue, read: Read): string {
  const column = read(slot.startsWith('double') ? orNull(slot) : slot);
  const literal = LITERALS[itemTypeOf(type)](text);
  const has = isListType(type) ? `has(${column}, ${literal})` : `ifNull(${column} = ${literal}, 0)`;
  return after === undefined ? has : `${has} AND ${read('_seq')} > ${after}`;
}

/** Whether it takes a column's values, and no row. */
export const dropsColumn = ({ column, valueSha256 }: Erasure): boolean =>
  column !== undefined && valueSha256 === undefined;

/**
 * The SQL condition that matches the rows which these tombstones hide. They are of one namespace, and there is at
 * least one.
 */
export function erasedSql(tombstones: readonly Tombstone[], read: Read): string {
  // Customers are often forgotten by the hundred, and one lookup is far cheaper than a condition for each.
  const customers = new Map<string, number>();
  const conditions: string[] = [];
  for (const { index, values, fromMs, toMs, through } of tombstones) {
    if (index !== undefined && (values ?? fromMs ?? toMs) === undefined) {
      customers.set(index, through);
      continue;
    }
    const time = (): string => `toUnixTimestamp64Milli(${read('_timestamp_ms')})`;
    const all = [
      `${read('_seq')} <= ${through}`,
      index !== undefined && `${read('index1')} = ${quoteText(index)}`,
      values !== undefined && `(${values.map((value) => hasValueSql(value, read)).join(' OR ')})`,
      fromMs !== undefined && `${time()} >= ${fromMs}`,
      toMs !== undefined && `${time()} < ${toMs}`,
    ];
    conditions.push(all.filter(Boolean).join(' AND '));
  }
  if (customers.size > 0) {
    const indexes = [...customers.keys()].map(quoteText);
    // `transform` gives 0 for a customer who is not erased. Backfilled rows have a `_seq` of 0, so `<=` would hide
    // theirs.
    const ends = [...customers.values()].map((through) => through + 1);
    conditions.push(`${read('_seq')} < transform(${read('index1')}, [${indexes}], [${ends}], toUInt64(0))`);
  }
  return `(${conditions.join(' OR ')})`;
}

/** An erasure in the form that can be checked against a dedup mark or a resent row. Both have a hash of `index1`. */
export interface PastErasure extends Span {
  /** It took the rows logged up to here. */
  readonly through: number;
  readonly indexTag: string | undefined;
  readonly value: ErasedValue | undefined;
}

const ERASURES_BY_NAMESPACE = new WeakMap<RecordMaps['erasures'], Map<number, Erasure[]>>();

/** A namespace's erasures and dropped columns, whether or not they are purged or retired. */
export function erasuresOf({ erasures }: RecordMaps, id: number): readonly Erasure[] {
  const byId =
    ERASURES_BY_NAMESPACE.get(erasures) ?? groupBy([...erasures.values()], (each) => each.namespaceId);
  ERASURES_BY_NAMESPACE.set(erasures, byId);
  return byId.get(id) ?? [];
}

/** Those that took rows. `schema` is that of the rows whose values are to be checked. */
export function findErasures(
  state: RecordMaps,
  namespaceId: number,
  schema: Columns = EMPTY_SCHEMA,
): PastErasure[] {
  const all = erasuresOf(state, namespaceId);
  const drops = all.filter(dropsColumn);
  return all
    .filter((erasure) => !dropsColumn(erasure))
    .map((erasure) => {
      const { fromMs, toMs, indexSha256, loggedIndex, unlistedIndex } = erasure;
      const through = loggedIndex ?? unlistedIndex ?? Number.POSITIVE_INFINITY;
      const indexTag = indexSha256 && Buffer.from(indexSha256, 'hex').toString('latin1', 0, TAG_BYTES);
      return { fromMs, toMs, through, indexTag, value: findErasedValue(erasure, drops, schema) };
    });
}

/** Whether one of the erasures covers a row. An erasure by time or by value does so only if the row's are given. */
export function wasErased(
  erasures: readonly PastErasure[],
  seq: number,
  indexTag: string,
  timeMs?: number,
  readValues: () => Iterable<readonly [AnySlot, string]> = () => [],
): boolean {
  const coversTime = (span: Span): boolean =>
    timeMs === undefined
      ? span.fromMs === undefined && span.toMs === undefined
      : spansOverlap(span, { fromMs: timeMs, toMs: timeMs + 1 });
  return erasures.some(
    (each) =>
      each.through >= seq &&
      (each.indexTag ?? indexTag) === indexTag &&
      coversTime(each) &&
      (each.value === undefined || hasErasedValue(each.value, readValues())),
  );
}
