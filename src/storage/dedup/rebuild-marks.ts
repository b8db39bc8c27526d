/** Marks the ids of the rows in parts: for a salvage, and for a meter that is created after their marks have expired. */

import { type Engine, selectBytes } from '../../base/engine/engine.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { HASH_BYTES, ID_WORDS, TAG_BYTES } from '../../base/model/id-hash.js';
import { readUint64 } from '../../base/model/row-block.js';
import { hasSlot } from '../../base/model/slot-set.js';
import { rowsIn, type Section } from '../parts/part.js';
import { type PartFiles, withPinnedFiles } from '../parts/part-files.js';
import { sectionsSql } from '../parts/scan-sql.js';
import { namespacePartsOf, sectionsOf } from '../state/catalog.js';
import { explicitDedupWindowMs, type Namespace } from '../state/namespace.js';
import type { State } from '../state/state.js';
import { buildIdMarks, DEFAULT_DEDUP_WINDOW_MS, type IdMarks } from './entry-marks.js';
import { isMetered } from './mark-lifetime.js';
import type { MarkStore } from './mark-store.js';
import type { NewIds } from './runs/fresh-marks.js';

const STATEMENT_ROWS_MAX = 1_000_000;
const STATEMENT_SECTIONS_MAX = 256;
const ROWS_PER_TURN = 8192;
/** A row of the answer: its `_seq`, its arrival, and what stands for its id and for its `index1`. */
const RECORD_BYTES = 8 + 8 + HASH_BYTES + TAG_BYTES;

const hashSql = (column: string, bytes: number): string =>
  `toFixedString(substring(SHA256(${column}), 1, ${bytes}), ${bytes})`;

/** Two columns: the hash of a row's id, and the tag of its `index1`. */
export const ID_HASHES_SQL = `${hashSql('event_id', HASH_BYTES)}, ${hashSql('index1', TAG_BYTES)}`;

export interface PartReader {
  readonly engine: Engine;
  readonly files: PartFiles;
}

/** Runs a SELECT of `what` over one namespace's sections, a few at a time. It gives each answer as RowBinary. */
export async function* selectFromSections(
  { engine, files }: PartReader,
  sections: readonly Section[],
  columns: readonly string[],
  what: string,
  filter = '1',
): AsyncGenerator<Buffer> {
  for (const run of cutIntoRuns(sections, rowsIn, STATEMENT_ROWS_MAX, STATEMENT_SECTIONS_MAX)) {
    const { table, condition = '1' } = sectionsSql(run, columns);
    const sql = `SELECT ${what} FROM ${table} WHERE ${condition} AND ${filter}`;
    const parts = run.map(({ file }) => file);
    yield await withPinnedFiles(files, parts, (pin) =>
      pin.fetch().then(() => selectBytes(engine, sql, 'RowBinary')),
    );
  }
}

export function sectionsWithIds(state: State, namespaceId: number): Section[] {
  const sections = [...sectionsOf(namespacePartsOf(state.catalog, namespaceId))];
  return sections.filter(({ slices }) => slices.some(({ slots }) => hasSlot(slots, 'event_id')));
}

type IdPlace = Pick<IdMarks, 'namespaceId' | 'isIndexed' | 'windowMs'>;

export function placeOfStoredIds(namespace: Namespace): IdPlace {
  return {
    namespaceId: namespace.id,
    // A row does not say which token wrote it, and a customer's id must not keep out another's.
    isIndexed: namespace.hasIndexedIds === true,
    windowMs: explicitDedupWindowMs(namespace),
  };
}

function parseMarks(records: Buffer, place: IdPlace): NewIds[] {
  const arrivals = new Map<string, { start: number; words: number[] }>();
  for (let start = 0; start < records.length; start += RECORD_BYTES) {
    const hashStart = start + 16;
    const key = records.toString('latin1', start, hashStart);
    const arrival = arrivals.get(key) ?? { start, words: [] };
    arrivals.set(key, arrival);
    for (let word = 0; word < ID_WORDS; word++) arrival.words.push(records.readInt32BE(hashStart + 4 * word));
  }
  return [...arrivals.values()].map(({ start, words }) =>
    buildIdMarks({
      ...place,
      ids: new Int32Array(words),
      seq: readUint64(records, start),
      setAt: readUint64(records, start + 8),
    }),
  );
}

export async function* readMarksFromParts(
  reader: PartReader,
  namespace: Namespace,
  sections: readonly Section[],
): AsyncGenerator<NewIds[]> {
  const what = `_seq, _received, ${ID_HASHES_SQL}`;
  const columns = ['_seq', '_received', 'event_id', 'index1'];
  const turnBytes = ROWS_PER_TURN * RECORD_BYTES;
  for await (const records of selectFromSections(reader, sections, columns, what, "event_id != ''")) {
    for (let start = 0; start < records.length; start += turnBytes)
      yield parseMarks(records.subarray(start, start + turnBytes), placeOfStoredIds(namespace));
  }
}

/** Marks the event ids in sound parts, under their namespace's window as it is now. */
export async function markStoredIds(
  store: MarkStore,
  reader: PartReader,
  state: State,
  nowMs: number,
): Promise<void> {
  for (const namespace of state.namespaces.values()) {
    const defaultMs = isMetered(state, namespace.name) ? Number.POSITIVE_INFINITY : DEFAULT_DEDUP_WINDOW_MS;
    const windowMs = explicitDedupWindowMs(namespace) ?? defaultMs;
    const isRemembered = ({ file }: Section): boolean => file.writtenAt + windowMs > nowMs;
    const sections = sectionsWithIds(state, namespace.id).filter(isRemembered);
    // A part that was merged lately may have old rows, and each generation of their marks would cost a run.
    const isLive = ({ isTimed, setAt, ttlMs }: NewIds): boolean => !isTimed || setAt + ttlMs > nowMs;
    for await (const marks of readMarksFromParts(reader, namespace, sections))
      await store.add(marks.filter(isLive));
  }
}
