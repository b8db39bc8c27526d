/** Marks the ids of the rows in parts: for a salvage, and for a store of format 1, which forgot them after 32 days. */

import { type Engine, selectBytes } from '../engine/engine.js';
import { HASH_BYTES, TAG_BYTES } from '../events/id-hash.js';
import { readUint64 } from '../events/row-block.js';
import { hasSlot } from '../events/slot-set.js';
import type { NewFields, TtlHash } from '../marks/ttl-hash.js';
import { rowsIn, type Section } from '../parts/part.js';
import { holding, type PartFiles } from '../parts/part-files.js';
import { cutIntoRuns } from '../parts/part-plan.js';
import { sectionsSql } from '../parts/scan-sql.js';
import { holdingOf, sectionsOf } from '../state/catalog.js';
import { decodeEntry } from '../state/entry-codec.js';
import { type Namespace, ownDedupWindowMs } from '../state/namespace.js';
import type { State } from '../state/state.js';
import { type IdMarks, marksOf, marksOfIds } from './entry-marks.js';
import { type Workshop, withSnapshot } from './workshop.js';

const STATEMENT_ROWS_MAX = 1_000_000;
const STATEMENT_SECTIONS_MAX = 256;
const ROWS_PER_TURN = 8192;
/** A row of the answer: its `_seq`, its arrival, and what stands for its id and for its `index1`. */
const RECORD_BYTES = 8 + 8 + HASH_BYTES + TAG_BYTES;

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
    yield await holding(files, parts, (hold) =>
      hold.fetch().then(() => selectBytes(engine, sql, 'RowBinary')),
    );
  }
}

function sectionsWithIds(state: State, namespaceId: number): Section[] {
  const sections = [...sectionsOf(holdingOf(state.catalog, namespaceId))];
  return sections.filter(({ slices }) => slices.some(({ slots }) => hasSlot(slots, 'event_id')));
}

function marksOfRecords(records: Buffer, common: Omit<IdMarks, 'ids' | 'seq' | 'setAt'>): NewFields[] {
  const arrivals = new Map<string, { start: number; idHashes: string[]; indexTags: string[] }>();
  for (let start = 0; start < records.length; start += RECORD_BYTES) {
    const hashStart = start + 16;
    const arrival = records.toString('latin1', start, hashStart);
    const ids = arrivals.get(arrival) ?? { start, idHashes: [], indexTags: [] };
    arrivals.set(arrival, ids);
    ids.idHashes.push(records.toString('latin1', hashStart, hashStart + HASH_BYTES));
    ids.indexTags.push(records.toString('latin1', hashStart + HASH_BYTES, start + RECORD_BYTES));
  }
  return [...arrivals.values()].map((ids) =>
    marksOfIds({
      ...common,
      ids,
      seq: readUint64(records, ids.start),
      setAt: readUint64(records, ids.start + 8),
    }),
  );
}

async function markSections(
  hash: TtlHash,
  reader: PartReader,
  namespace: Namespace,
  sections: readonly Section[],
): Promise<void> {
  const common = {
    namespaceId: namespace.id,
    // A part does not say which token wrote a row, and a customer's id must not keep out another's.
    isIndexed: namespace.hasIndexedIds === true,
    windowMs: ownDedupWindowMs(namespace),
  };
  const hashSql = (column: string, bytes: number): string =>
    `toFixedString(substring(SHA256(${column}), 1, ${bytes}), ${bytes})`;
  const what = `_seq, _received, ${hashSql('event_id', HASH_BYTES)}, ${hashSql('index1', TAG_BYTES)}`;
  const columns = ['_seq', '_received', 'event_id', 'index1'];
  const turnBytes = ROWS_PER_TURN * RECORD_BYTES;
  for await (const records of selectFromSections(reader, sections, columns, what, "event_id != ''")) {
    for (let start = 0; start < records.length; start += turnBytes)
      await hash.add(marksOfRecords(records.subarray(start, start + turnBytes), common));
  }
}

/** Marks the event ids in sound parts, under their namespace's window as it is now. */
export async function markStoredIds(
  hash: TtlHash,
  reader: PartReader,
  state: State,
  nowMs: number,
): Promise<void> {
  for (const namespace of state.namespaces.values()) {
    const windowMs = ownDedupWindowMs(namespace) ?? Number.POSITIVE_INFINITY;
    const isRemembered = ({ file }: Section): boolean => file.writtenAt + windowMs > nowMs;
    await markSections(hash, reader, namespace, sectionsWithIds(state, namespace.id).filter(isRemembered));
  }
}

/** Adds what the marks of format 1 lack. False if a damaged part kept some ids from it, so that it must run again. */
export function upgradeMarks(hash: TtlHash, workshop: Workshop, loggedAfter: number): Promise<boolean> {
  const { files, log, logger, signal } = workshop;
  const releaseLog = workshop.holdLog();
  return withSnapshot(workshop, async ({ state }) => {
    let isComplete = true;
    if (state.catalog.parts.size > 0) logger.info({}, 'Upgrading the store: reading the ids of its rows');
    for (const namespace of state.namespaces.values()) {
      if (ownDedupWindowMs(namespace) !== undefined) continue;
      const sound: Section[] = [];
      for (const section of sectionsWithIds(state, namespace.id)) {
        if (await files.isIntact(section.file, 'whole', signal)) sound.push(section);
        else isComplete = false;
      }
      await markSections(hash, workshop, namespace, sound);
    }
    for await (const [index, bytes] of log.read(loggedAfter + 1, state.appliedIndex))
      await hash.add(marksOf(decodeEntry(bytes), index));
    return isComplete;
  }).finally(releaseLog);
}
