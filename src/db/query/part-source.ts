import { setMaxListeners } from 'node:events';
import { EngineError } from '../../base/engine/engine-error.js';
import type { Sliced } from '../../base/jobs/slices.js';
import type { ObjectAccess } from '../../storage/bucket/object-store.js';
import type { Snapshot, StoreWith } from '../../storage/interfaces.js';
import { checkParts, requireSound } from '../../storage/parts/damage.js';
import type { FooterGuard } from '../../storage/parts/footer-guard.js';
import { rowsIn, type Section } from '../../storage/parts/part.js';
import type { FilePin } from '../../storage/parts/part-files.js';
import { PartReads } from '../../storage/parts/part-reads.js';
import {
  emptyTableSql,
  FENCE,
  fileName,
  objectsTable,
  type PartsTable,
  slicedSectionsSql,
} from '../../storage/parts/scan-sql.js';
import type { State } from '../../storage/state/state.js';
import type { ActiveQuery } from './active-query.js';
import { boundsSql, isWithin } from './bounds-sql.js';
import { needsOnlyCounts, printCountedSelect } from './counted-rows.js';
import { pruneParts } from './prune.js';
import { erasureFilters, rowFilters, selectList } from './scan-select.js';
import {
  type NameSql,
  type Need,
  READY,
  type ReadContext,
  type Readiness,
  type Selection,
  type TableScan,
  type TableSource,
} from './table-source.js';

/** Planning another SELECT costs the engine about as much as testing this many rows. */
const SPLIT_ROWS_MIN = 100_000;

export type QueryStore = StoreWith<'env' | 'metastore' | 'parts' | 'maintenance'>;

export interface PartSelection extends Selection {
  readonly chunks: readonly Section[];
}

/**
 * One query's rows in parts. Parts in a bucket are fetched into the cache between two of its turns, so an outage holds up no
 * query of local parts. A remote engine reads the objects themselves, and so does a query that the cache has no room for.
 */
export class PartSource implements TableSource<PartSelection> {
  readonly #store: QueryStore;
  readonly #footers: FooterGuard;
  readonly #query: ActiveQuery;
  /** The keys of the objects whose footers this query has checked. */
  readonly #checked = new Set<string>();
  /** These two are as the last `check` found them. The table is undefined if the engine reads local files. */
  #sections: readonly Section[] = [];
  #objectsTable: PartsTable | undefined;
  /** Keeps the query's parts in the cache. */
  #cachePin: FilePin | undefined;
  #access: ObjectAccess | undefined;

  constructor(store: QueryStore, footers: FooterGuard, query: ActiveQuery) {
    this.#store = store;
    this.#footers = footers;
    this.#query = query;
  }

  /** Whether the engine reads objects in the bucket, and not local files. */
  get readsObjects(): boolean {
    return this.#objectsTable !== undefined;
  }

  *select(scan: TableScan, snapshot: Snapshot): Sliced<PartSelection> {
    const { sections, rows } = yield* pruneParts(snapshot, scan.namespaces, scan.bounds, scan.hint?.seqAfter);
    // A scan with a hint is billing's, which reads each row once.
    const isOfOneTenant = scan.namespaces.length === 1 && scan.hint === undefined;
    const layered = isOfOneTenant ? sections.find(({ file }) => file.layer !== undefined) : undefined;
    if (layered !== undefined) this.#store.maintenance.noteQueried(layered.namespaceId);
    return this.selectionOf(scan, sections, rows);
  }

  /** Reads just these sections for the scan. */
  selectionOf(scan: TableScan, sections: readonly Section[], rows: number): PartSelection {
    return {
      chunks: sections,
      countRows: () => rows,
      printSelects: (nameSql) => this.#printSelects(scan, nameSql, sections),
    };
  }

  /** Fails as `damaged` if one of the parts is known to be. */
  check(selections: readonly PartSelection[], { state, remote }: ReadContext): Readiness {
    // `flatMap` is many times slower on long lists.
    const sections = ([] as Section[]).concat(...selections.map(({ chunks }) => chunks));
    this.#sections = sections;
    this.#objectsTable = undefined;
    requireSound(state, sections, state.damagedParts);
    const { bucket } = this.#store.parts;
    if (bucket === undefined || sections.length === 0) return READY;
    const { signal } = this.#query;
    setMaxListeners(0, signal);
    const files = new Set(sections.map(({ file }) => file));
    if (remote !== undefined || !bucket.cache.fits(files)) {
      const unchecked = sections.filter(({ file }) => !this.#checked.has(file.key));
      if (this.#access !== undefined && unchecked.length === 0) {
        this.#objectsTable = objectsTable(this.#access, remote?.cluster);
        return READY;
      }
      return this.#needFromBucket(async () => {
        this.#access ??= await bucket.objects.access(signal);
        await this.#footers.require(state, unchecked, 'bucket', signal);
        for (const { file } of unchecked) this.#checked.add(file.key);
      });
    }
    // The new pin comes first, so that a part which both need is not evicted in between.
    const pin = bucket.pin(files);
    this.release();
    this.#cachePin = pin;
    if (pin.isReady) return READY;
    return this.#needFromBucket(async () => {
      const lost = await pin.fetch(signal);
      const suspects = [...files].filter(({ key }) => lost.has(key));
      requireSound(state, sections, await checkParts(this.#store, state, suspects, 'read'));
    });
  }

  /** Checks the footers of local files. Those of objects were checked before `check` answered ready. */
  async open(_selections: readonly PartSelection[], { state }: ReadContext): Promise<void> {
    if (this.readsObjects || this.#sections.length === 0) return;
    const { signal, trace } = this.#query;
    await trace.steps.during('disk', () => this.#footers.require(state, this.#sections, 'disk', signal));
  }

  release(): void {
    this.#cachePin?.release();
  }

  /** Fails as `damaged` if that is why the engine could not read the parts. */
  async requireUndamaged(state: State, error: EngineError): Promise<void> {
    const sections = this.#sections;
    const files = sections.map(({ file }) => file);
    requireSound(state, sections, await checkParts(this.#store, state, files, 'quick'));
    if (!this.readsObjects) return;
    // The quick check looks only at an object's size. So the object that the engine's message names is read whole.
    const named = new Set(error.message.match(/(?<=in file\/uri \S*)[^/\s]+\.parquet/g));
    const suspects = files.filter(({ key }) => named.has(fileName(key)));
    requireSound(state, sections, await checkParts(this.#store, state, suspects, 'whole'));
  }

  /** The engine's message may quote the statement, which has the bucket's credentials, and failures are logged. */
  withoutSecrets(error: EngineError): EngineError {
    const secrets = [this.#access?.secretAccessKey, this.#access?.sessionToken].filter((each) => each);
    if (secrets.length === 0) return error;
    return new EngineError(
      secrets.reduce((text: string, secret) => text.replaceAll(secret as string, '[HIDDEN]'), error.message),
    );
  }

  #needFromBucket(work: () => Promise<void>): Need {
    return {
      kind: 'need',
      fetch: () => {
        this.#query.trace.steps.enter('bucket');
        return work();
      },
    };
  }

  *#printSelects(scan: TableScan, nameSql: NameSql, all: readonly Section[]): Sliced<string[]> {
    const { counted, groups } = yield* groupSections(scan, all);
    const selects = counted.length > 0 ? [yield* printCountedSelect(scan, nameSql, counted)] : [];
    for (const sections of groups)
      selects.push(yield* printPartsSelect(scan, nameSql, sections, this.#objectsTable));
    return selects;
  }
}

/**
 * Finds the sections that need only be counted, and groups the others into SELECTs. Those in shared parts need a filter on
 * the namespace, and those that a bound cuts need one for that. Many rows are worth keeping apart from a filter that they do not need.
 */
function* groupSections(
  scan: TableScan,
  sections: readonly Section[],
): Sliced<{ counted: Section[]; groups: Section[][] }> {
  const onlyCounts = needsOnlyCounts(scan);
  const counted: Section[] = [];
  const alike = new Map<string, { sections: Section[]; rows: number }>();
  for (const section of sections) {
    yield;
    const isWhole = isWithin(scan.filter, section);
    if (isWhole && onlyCounts) {
      counted.push(section);
      continue;
    }
    const filters = `${section.file.isShared} ${isWhole && isWithin(scan.bounds, section)}`;
    const group = alike.get(filters) ?? { sections: [], rows: 0 };
    alike.set(filters, group);
    group.sections.push(section);
    group.rows += rowsIn(section);
  }
  const large = [...alike.values()].filter(({ rows }) => rows >= SPLIT_ROWS_MIN);
  const small = [...alike.values()].filter(({ rows }) => rows < SPLIT_ROWS_MIN);
  const rest = ([] as Section[]).concat(...small.map((group) => group.sections));
  return { counted, groups: [...large.map((group) => group.sections), ...(rest.length > 0 ? [rest] : [])] };
}

/** With no sections, it prints a SELECT that has the scan's columns and no rows. */
export function* printPartsSelect(
  scan: TableScan,
  nameSql: NameSql,
  sections: readonly Section[],
  tableSql?: PartsTable,
): Sliced<string> {
  const reads = new PartReads();
  const { read, used } = reads;
  const mayReadTyped =
    scan.erased.length > 0 || scan.columns.some(([, column]) => typeof column !== 'string');
  for (const { slices } of mayReadTyped ? sections : []) {
    for (const slice of slices) reads.add(slice);
    yield;
  }
  const list = selectList(scan, nameSql, read);
  const filters = [
    ...new Set([...rowFilters(scan, sections, read), ...boundsSql(scan.bounds, sections, read)]),
  ];
  const erasures = erasureFilters(scan, read);
  const columns = used.size > 0 ? [...used] : ['_sample_interval'];
  if (sections.length === 0) return `SELECT ${list} FROM ${emptyTableSql(columns)}`;
  const { table, condition } = yield* slicedSectionsSql(sections, columns, tableSql);
  if (condition !== undefined) filters.unshift(condition);
  if (filters.length + erasures.length === 0 && !scan.isFiltered) return `SELECT ${list} FROM ${table}`;
  const rows = `${table}${filters.length > 0 ? ` WHERE ${filters.join(' AND ')}` : ''} ${FENCE}`;
  if (erasures.length === 0) return `SELECT ${list} FROM ${rows}`;
  return `SELECT ${list} FROM (SELECT ${columns.join(', ')} FROM ${rows}) WHERE ${erasures.join(' AND ')} ${FENCE}`;
}
