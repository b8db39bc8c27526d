/**
 * Rolls up the rows logged since each meter's watermark, and appends the result to `_rollups`. No rollup is ever
 * replaced, so usage outlives the rows that it came from. One entry commits the new parts and the new watermarks,
 * so a row is counted exactly once.
 */

import { quoteText, timeSql } from '../../../base/engine/quote.js';
import { inBatches } from '../../../base/jobs/cut-into-runs.js';
import { forEachFewAtOnce } from '../../../base/jobs/semaphore.js';
import { dayOf } from '../../../base/model/time.js';
import { reasonOf } from '../../../db/query/system-reader.js';
import { type Snapshot, type StoreWith, withSnapshot } from '../../../storage/interfaces.js';
import { recordOfPart } from '../../../storage/parts/part.js';
import type { RollupEntry } from '../../../storage/state/entry.js';
import { namespacesOfMeter } from '../../../storage/state/meter-scope.js';
import { findNamespace, type State } from '../../../storage/state/state.js';
import { IS_VOIDED_SQL } from '../../../storage/state/voided-rows.js';
import { daysToRebuild, watermarkIdOf } from '../../../storage/state/watermarks.js';
import { JOB_STATEMENTS_AT_ONCE, type JobEngine } from '../job/job-engine.js';
import { listMeterRows, type MeterRows } from '../meters/meter-rows.js';
import { watermarkOf } from '../meters/meters.js';
import type { Meter, Run } from '../records.js';
import { forgetBadInputs, mayBeBadRow, skippingBadRows } from './bad-rows.js';
import { lostRollupSql, replacedRollupSql } from './lost-rollup-sql.js';
import { cutIntoBatches, cutIntoPieces, cutLostDays, type MeterBatch, type Piece } from './rollup-batches.js';
import {
  type MeterTotals,
  removeSpools,
  type Spool,
  saveSpool,
  spoolColumns,
  type WrittenRollups,
  writeSpools,
} from './rollup-spool.js';
import { BUCKET_MS, rollupSql, wasCountedSql, withinSql } from './rollup-sql.js';

/** Small batches are written together, once they have read this much. */
const WAITING_BYTES_MAX = 32 * 1024 * 1024;

/** Each table of a pattern's namespaces repeats the meter's SQL, so one query takes only so many. */
const TABLES_PER_QUERY = 32;

export type RollupStore = StoreWith<'env' | 'metastore' | 'parts' | 'budget' | 'marks'>;

export type RollupFailure = Run['failures'][number];

/**
 * The rollups of the rows logged up to one index, from when they are written until they are committed or
 * discarded.
 *
 * Each query pins its own snapshot, so that none is held for long. They all see the same rows, because a row above
 * a watermark may be merged but is never dropped or purged. A void may take one, and then the rollup's entry no longer fits.
 */
export class Rollup {
  readonly failures: RollupFailure[] = [];
  /** The meters that met bad rows while `maySearch` was false. The caller must roll them up again. */
  readonly deferred: Meter[] = [];
  /** The state that it began in. */
  readonly state: State;
  readonly #store: RollupStore;
  readonly #engine: JobEngine;
  readonly #maySearch: boolean;
  readonly #finished: Meter[] = [];
  readonly #written: WrittenRollups[] = [];
  /** The spools of small batches wait here, so that many small meters make few parts. */
  #waiting: Spool[] = [];
  #waitingBytes = 0;

  private constructor(store: RollupStore, engine: JobEngine, maySearch: boolean) {
    this.state = store.metastore.applied;
    this.#store = store;
    this.#engine = engine;
    this.#maySearch = maySearch;
  }

  /**
   * Writes the rollups of these meters, without committing them. A meter that fails keeps its watermark, and stops
   * no other.
   */
  static async gather(
    store: RollupStore,
    engine: JobEngine,
    names: readonly string[],
    { maySearch = true } = {},
  ): Promise<Rollup> {
    const rollup = new Rollup(store, engine, maySearch);
    try {
      await rollup.#gather(names.flatMap((name) => rollup.state.meters.get(name) ?? []));
    } catch (error) {
      await rollup.discard();
      throw error;
    }
    return rollup;
  }

  get rows(): number {
    return this.#written.flatMap(({ totals }) => totals).reduce((sum, { rollups }) => sum + rollups, 0);
  }

  /**
   * False if a watermark has moved or gone meanwhile. Either way the store takes over the parts, so do not discard
   * them.
   */
  async commit(): Promise<boolean> {
    if (this.#finished.length === 0) return true;
    // If the log then loses billed rows, their marks keep a resend from being billed again. Billing goes on without them.
    await this.#store.marks.persist(this.state.appliedIndex).catch(() => {});
    const hasFitted = await this.#store.metastore.commitEdit(this.#toEntry());
    if (hasFitted) for (const meter of this.#finished) forgetBadInputs(meter);
    return hasFitted;
  }

  async discard(): Promise<void> {
    await removeSpools(this.#store.env, this.#waiting);
    await this.#discardParts(this.#written);
  }

  async #gather(meters: readonly Meter[]): Promise<void> {
    let batches = cutIntoBatches(this.state, meters);
    while (batches.length > 0) {
      const retries: MeterBatch[] = [];
      await forEachFewAtOnce(batches, JOB_STATEMENTS_AT_ONCE, async (batch) => {
        retries.push(...(await this.#tryBatch(batch)));
        if (this.#waitingBytes > WAITING_BYTES_MAX) await this.#writeWaiting();
      });
      batches = retries;
    }
    // Batches end in any order.
    this.failures.sort((a, b) => String(a.meter).localeCompare(String(b.meter)));
    await this.#writeWaiting();
  }

  /** Returns the halves of a batch that failed, to be tried in turn until the meter at fault is alone. */
  async #tryBatch(batch: MeterBatch): Promise<MeterBatch[]> {
    const { env, metastore } = this.#store;
    const meter = batch[0] as Meter;
    try {
      const pieces = await withSnapshot(metastore, (snapshot) => [
        ...cutLostDays(snapshot, meter, daysToRebuild(watermarkOf(this.state, meter))),
        ...cutIntoPieces(snapshot, batch, this.#after(meter), WAITING_BYTES_MAX),
      ]);
      await this.#gatherBatch(batch, pieces);
      this.#finished.push(...batch);
    } catch (error) {
      env.signal.throwIfAborted();
      const half = Math.ceil(batch.length / 2);
      if (batch.length > 1) return [batch.slice(0, half), batch.slice(half)];
      if (!this.#maySearch && mayBeBadRow(error)) this.deferred.push(meter);
      else this.failures.push({ meter: meter.id, message: reasonOf(error) });
    }
    return [];
  }

  #after(meter: Meter): number {
    return watermarkOf(this.state, meter).through;
  }

  #toEntry(): RollupEntry {
    const { state } = this;
    const totals = new Map<number, MeterTotals[]>(this.#finished.map(({ serial }) => [serial, []]));
    for (const each of this.#written.flatMap((written) => written.totals))
      totals.get(each.serial)?.push(each);
    const sumOf = ({ serial }: Meter, field: 'skippedRows' | 'weight'): number =>
      (totals.get(serial) ?? []).reduce((sum, each) => sum + each[field], 0);
    return {
      kind: 'rollup',
      time: this.#store.env.host.clock.now(),
      through: state.appliedIndex,
      watermarks: this.#finished.map((meter) => ({
        id: watermarkIdOf(meter),
        after: this.#after(meter),
        skippedRows: sumOf(meter, 'skippedRows'),
        namespaceId: findNamespace(state, meter.namespace)?.id ?? meter.namespaceId,
        weight: sumOf(meter, 'weight'),
      })),
      parts: this.#written.flatMap(({ parts }) => parts.map(recordOfPart)),
    };
  }

  /**
   * Keeps all of a batch's rollups or none. So a batch of several pieces gets parts of its own, which can be
   * discarded.
   */
  async #gatherBatch(batch: MeterBatch, pieces: readonly Piece[]): Promise<void> {
    const [first] = pieces;
    if (pieces.length === 1 && first && first.rawBytes <= WAITING_BYTES_MAX) {
      // Another batch may start a new list of waiting spools meanwhile, so take that list only afterwards.
      const spools = await this.#spool(batch, first);
      this.#waiting.push(...spools);
      this.#waitingBytes += first.rawBytes;
      return;
    }
    const written: WrittenRollups[] = [];
    try {
      for (const piece of pieces) {
        const spools = await this.#spool(batch, piece);
        if (spools.length > 0) written.push(await this.#write(spools));
      }
    } catch (error) {
      await this.#discardParts(written);
      throw error;
    }
    this.#written.push(...written);
  }

  #spool(batch: MeterBatch, piece: Piece): Promise<Spool[]> {
    return withSnapshot(this.#store.metastore, async (snapshot) => {
      const meter = batch[0] as Meter;
      // The meters name their columns as this rollup's own state does, whatever has been renamed since.
      const namespaces = batch
        .flatMap((each) => namespacesOfMeter(this.state, each))
        .filter(({ id }) => snapshot.state.namespaces.has(id));
      const tables = listMeterRows(this.state, meter, '_new', namespaces);
      const spools: Spool[] = [];
      try {
        for (const some of inBatches(tables, piece.isLost ? tables.length : TABLES_PER_QUERY))
          spools.push(await this.#spoolAt(snapshot, batch, piece, some));
        return spools;
      } catch (error) {
        await removeSpools(this.#store.env, spools);
        throw error;
      }
    });
  }

  #spoolAt(
    snapshot: Snapshot,
    batch: MeterBatch,
    piece: Piece,
    tables: readonly MeterRows[],
  ): Promise<Spool> {
    const meter = batch[0] as Meter;
    const after = piece.isLost ? meter.seqAfter : this.#after(meter);
    const names = batch.map(({ namespace }) => quoteText(namespace));
    const serials = batch.map(({ serial }) => serial);
    const serialSql =
      batch.length === 1 ? `${meter.serial}` : `transform(namespace, [${names}], [${serials}], toUInt64(0))`;
    const isCounted = `(_seq <= ${this.#after(meter)} OR ${wasCountedSql(serialSql)})`;
    const isWanted = [
      `_seq > ${after}`,
      `_seq <= ${this.state.appliedIndex}`,
      piece.isLost ? isCounted : `NOT ${wasCountedSql(serialSql)}`,
    ];
    if (
      batch.some((each) =>
        namespacesOfMeter(snapshot.state, each).some(({ hasCountedRows }) => hasCountedRows),
      )
    )
      isWanted.push(`NOT ${IS_VOIDED_SQL}`);
    // Rows from before the meter's last change were counted by its old definition, so this one cannot rebuild them.
    if (piece.isLost && meter.updatedAt > meter.createdAt)
      isWanted.push(`_received > ${timeSql(meter.updatedAt)}`);
    const hints = { _new: { seqAfter: after, erasedBefore: Math.min(...serials) } };
    const sources = tables.map(({ conditions, ...rows }) => ({
      ...rows,
      conditions: [...conditions, ...isWanted, ...withinSql('_timestamp_ms', piece)],
      hints,
    }));
    const columns = spoolColumns(meter);
    const query = async (): Promise<Spool> => {
      const rollups = sources
        .map((rows) => rollupSql(meter, { ...rows, serialSql, bucketMs: BUCKET_MS }))
        .join(' UNION ALL ');
      const wanted = piece.isLost ? this.#rebuildSql(meter, rollups, piece) : rollups;
      const result = await this.#engine.selectParquet(`SELECT timestamp, ${columns} FROM (${wanted})`, {
        snapshot,
        hints,
      });
      return saveSpool(this.#store, columns, result);
    };
    if (batch.length > 1 || !this.#maySearch) return query();
    return skippingBadRows(this.#engine.reader.at(snapshot), meter, sources, query);
  }

  /** The lost rollups may be a void's corrections. If the day has all its rows, they alone say what its usage is. */
  #rebuildSql(meter: Meter, anewSql: string, piece: Piece): string {
    const lost = watermarkOf(this.state, meter).lostDays?.find(({ day }) => day === dayOf(piece.fromMs ?? 0));
    const isWhole = !lost?.isShort && meter.updatedAt === meter.createdAt;
    return (meter.hasCorrections && isWhole ? replacedRollupSql : lostRollupSql)(meter, anewSql, piece);
  }

  #write(spools: readonly Spool[]): Promise<WrittenRollups> {
    return writeSpools(this.#store, this.#engine, spools, this.state.appliedIndex).finally(() =>
      removeSpools(this.#store.env, spools),
    );
  }

  async #writeWaiting(): Promise<void> {
    const spools = this.#waiting;
    this.#waiting = [];
    this.#waitingBytes = 0;
    if (spools.length > 0) this.#written.push(await this.#write(spools));
  }

  #discardParts(written: readonly WrittenRollups[]): Promise<void> {
    const keys = written.flatMap(({ parts }) => parts.map(({ file }) => file.key));
    return this.#store.parts.files.discard(keys);
  }
}
