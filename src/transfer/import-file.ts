import { setTimeout as sleep } from 'node:timers/promises';
import { hasType, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import { count } from '../errors/wording.js';
import { requireNamespaceName } from '../events/row.js';
import { EMPTY_SCHEMA, type Schema } from '../events/schema.js';
import { slotSetFrom } from '../events/slot-set.js';
import type { WriteResult } from '../ingest/admission.js';
import type { NamespaceChanges } from '../ingest/namespace-changes.js';
import { forEachFewAtOnce } from '../jobs/gate.js';
import type { NamespaceInfo } from '../store/namespace-info.js';
import { isBlank, isEmpty, timeReader } from './cells.js';
import { type MappedColumn, type Mapping, mapColumns } from './mapping.js';
import type { Cell, Source } from './source.js';
import { type Roles, surveyOf } from './survey.js';

const BATCH_ROWS_MAX = 20_000;
/** In characters. JSON may spend six bytes on one, and the request must stay below its limit. */
const BATCH_LENGTH_MAX = 4 * 1024 * 1024;
const CELL_OVERHEAD_LENGTH = 8;
const REQUESTS_AT_ONCE = 32;
const OVERLOAD_RETRIES_MAX = 60;
const OVERLOAD_PAUSE_MS = 1000;

/** The store, in this process or behind a URL. */
export interface ImportTarget {
  namespace(name: string): Promise<NamespaceInfo | undefined>;
  configure(namespace: string, changes: NamespaceChanges): Promise<unknown>;
  write(rows: readonly object[]): Promise<WriteResult>;
}

export interface ImportOptions extends Roles {
  /** Either this or `namespaceFrom`. */
  readonly namespace?: string;
  readonly onProgress?: (phase: 'checking' | 'importing', share: number) => void;
}

export interface ImportResult extends WriteResult {
  readonly namespaces: readonly string[];
  readonly columns: readonly MappedColumn[];
}

/** Reads the whole file once to check it, so that a bad row stores nothing, and again to store it. */
export async function importSource(
  source: Source,
  target: ImportTarget,
  options: ImportOptions,
): Promise<ImportResult> {
  const { namespace, onProgress } = options;
  if (namespace !== undefined) requireNamespaceName(namespace);
  const nowMs = Date.now();
  const survey = await surveyOf(source, options, nowMs, (share) => onProgress?.('checking', share));
  if (survey.rows === 0) return { accepted: 0, duplicates: 0, namespaces: [], columns: [] };

  const namespaces = namespace === undefined ? [...survey.namespaces] : [namespace];
  const mapping = mapColumns(source.name, survey, options, await schemasOf(target, namespaces));
  await forEachFewAtOnce(namespaces, REQUESTS_AT_ONCE, async (name) => {
    await target.configure(name, { columns: mapping.names });
  });

  const total = { accepted: 0, duplicates: 0 };
  let writing: Promise<void> = Promise.resolve();
  try {
    const rows = source.read((share) => onProgress?.('importing', share));
    for await (const batch of batchesOf(rows, mapping, namespace, nowMs)) {
      await writing;
      writing = writePatiently(target, batch).then(({ accepted, duplicates }) => {
        total.accepted += accepted;
        total.duplicates += duplicates;
      });
      // Its failure is met at the next await, after the next batch has been read.
      writing.catch(() => {});
    }
    await writing;
  } catch (error) {
    await writing.catch(() => {});
    const type = error instanceof TallyhouseError ? error.type : 'internal';
    const stored = `The import stopped after storing the first ${count(total.accepted + total.duplicates, 'row')}.`;
    throw new TallyhouseError(type, `${stored} ${messageOf(error)}`, {}, error);
  }
  return { ...total, namespaces, columns: mapping.columns };
}

async function schemasOf(target: ImportTarget, namespaces: readonly string[]): Promise<Map<string, Schema>> {
  const schemas = new Map(namespaces.map((name) => [name, EMPTY_SCHEMA]));
  await forEachFewAtOnce(namespaces, REQUESTS_AT_ONCE, async (name) => {
    const info = await target.namespace(name);
    if (info === undefined) return;
    schemas.set(name, {
      columns: new Map(Object.entries(info.columns)),
      usedSlots: slotSetFrom(info.usedSlots),
    });
  });
  return schemas;
}

function converterFor({ slot, column }: MappedColumn, nowMs: number): (cell: Cell) => unknown {
  if (slot === 'timestamp') {
    const readTime = timeReader(column, nowMs);
    // As a number, a time before March 1973 would be read as seconds.
    return (cell) => (readTime(cell) < 1e11 ? new Date(readTime(cell)) : readTime(cell));
  }
  if (slot.startsWith('double') || slot === '_sample_interval')
    return (cell) => (isBlank(cell) ? undefined : Number(cell));
  return (cell) => (isEmpty(cell) ? undefined : String(cell));
}

async function* batchesOf(
  source: ReturnType<Source['read']>,
  mapping: Mapping,
  namespace: string | undefined,
  nowMs: number,
): AsyncGenerator<object[]> {
  const fields = mapping.columns.map((column) => ({ ...column, convert: converterFor(column, nowMs) }));
  let batch: object[] = [];
  let length = 0;
  for await (const rows of source) {
    for (const { cells } of rows) {
      const event: Record<string, unknown> = { namespace };
      for (const { position, slot, convert } of fields) {
        const value = convert(cells[position]);
        event[slot] = value;
        length += CELL_OVERHEAD_LENGTH + (typeof value === 'string' ? value.length : 0);
      }
      if (batch.push(event) < BATCH_ROWS_MAX && length < BATCH_LENGTH_MAX) continue;
      yield batch;
      batch = [];
      length = 0;
    }
  }
  if (batch.length > 0) yield batch;
}

/** An overloaded store has stored nothing of the batch, so it is safe to send again. */
async function writePatiently(target: ImportTarget, rows: readonly object[]): Promise<WriteResult> {
  for (let retries = 0; ; retries++) {
    try {
      return await target.write(rows);
    } catch (error) {
      if (!hasType(error, 'overloaded') || retries === OVERLOAD_RETRIES_MAX) throw error;
      await sleep(OVERLOAD_PAUSE_MS);
    }
  }
}
