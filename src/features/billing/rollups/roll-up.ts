/**
 * Adds to `_rollups` what the rows logged since each meter's watermark amount to. No rollup is ever replaced, so
 * none can lose what its rows have lost. The parts and the new watermarks are one entry.
 */

import { quoteText, timeSql } from '../../../base/engine/quote.js';
import { reasonOf } from '../../../db/query/own-reader.js';
import { ALL_TABLE } from '../../../db/query/planner.js';
import { recordOfPart } from '../../../storage/parts/part.js';
import type { RollupEntry } from '../../../storage/state/entry.js';
import type { State } from '../../../storage/state/state.js';
import { findNamespace } from '../../../storage/state/state.js';
import { daysToRebuild, watermarkIdOf } from '../../../storage/state/watermarks.js';
import type { Snapshot } from '../../../storage/workshop.js';
import { withSnapshot } from '../../../storage/workshop.js';
import type { Desk } from '../desk.js';
import { lostRollupSql } from '../lost-rollup-sql.js';
import { watermarkOf } from '../meters/meters.js';
import type { Meter, Run } from '../records.js';
import { forgetBadInputs, mayBeBadRow, skippingBadRows } from './bad-rows.js';
import type { Batch, Piece } from './rollup-batches.js';
import { cutIntoBatches, cutIntoPieces, cutLostDays } from './rollup-batches.js';
import type { MeterTotals, Spool, Written } from './rollup-spool.js';
import { removeSpools, saveSpool, spoolColumns, writeSpools } from './rollup-spool.js';
import { BUCKET_MS, rollupSql, wasCountedSql, withinSql } from './rollup-sql.js';

/** Only so much of small batches waits to be written together. */
const WAITING_BYTES_MAX = 32 * 1024 * 1024;

export type Failure = Run['failures'][number];

/**
 * The rollups of the rows logged up to one index, while no entry names them. Each query pins a snapshot of its own. That
 * is safe because a row above a watermark can be merged, but never dropped or purged.
 */
export class Rollup {
  readonly failures: Failure[] = [];
  /** The meters that need a search for bad rows, if it was not to be made here. */
  readonly deferred: Meter[] = [];
  /** The state that it began in. */
  readonly state: State;
  readonly #desk: Desk;
  readonly #maySearch: boolean;
  readonly #finished: Meter[] = [];
  readonly #written: Written[] = [];
  /** The spools of small batches wait here, so that many small meters make few parts. */
  #waiting: Spool[] = [];
  #waitingBytes = 0;

  private constructor(desk: Desk, maySearch: boolean) {
    this.state = desk.store.applied;
    this.#desk = desk;
    this.#maySearch = maySearch;
  }

  /** Takes the meters as they are now. One that fails keeps its watermark, and stops no other. */
  static async gather(desk: Desk, names: readonly string[], { maySearch = true } = {}): Promise<Rollup> {
    const rollup = new Rollup(desk, maySearch);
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

  /** False if a watermark has moved or gone meanwhile. Either way, its parts are no longer its concern. */
  async commit(): Promise<boolean> {
    if (this.#finished.length === 0) return true;
    const hasFitted = await this.#desk.store.workshop.commitEdit(this.#toEntry());
    if (hasFitted) for (const meter of this.#finished) forgetBadInputs(meter);
    return hasFitted;
  }

  async discard(): Promise<void> {
    await removeSpools(this.#desk.store.workshop, this.#waiting);
    await this.#discardParts(this.#written);
  }

  async #gather(meters: readonly Meter[]): Promise<void> {
    const { store } = this.#desk;
    const queue = cutIntoBatches(this.state, meters);
    for (const batch of queue) {
      const meter = batch[0] as Meter;
      try {
        const pieces = await withSnapshot(store, (snapshot) => [
          ...cutLostDays(snapshot, meter, daysToRebuild(watermarkOf(this.state, meter))),
          ...cutIntoPieces(snapshot, batch, this.#after(meter), WAITING_BYTES_MAX),
        ]);
        await this.#gatherBatch(batch, pieces);
        this.#finished.push(...batch);
      } catch (error) {
        store.workshop.signal.throwIfAborted();
        const half = Math.ceil(batch.length / 2);
        if (batch.length > 1) queue.push(batch.slice(0, half), batch.slice(half));
        else if (!this.#maySearch && mayBeBadRow(error)) this.deferred.push(meter);
        else this.failures.push({ meter: meter.id, message: reasonOf(error) });
      }
      if (this.#waitingBytes > WAITING_BYTES_MAX) await this.#writeWaiting();
    }
    await this.#writeWaiting();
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
      time: this.#desk.store.workshop.host.clock.now(),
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

  /** It takes all of a batch's rollups or none, so a large batch shares no part with another. */
  async #gatherBatch(batch: Batch, pieces: readonly Piece[]): Promise<void> {
    const [first] = pieces;
    if (pieces.length === 1 && first && first.rawBytes <= WAITING_BYTES_MAX) {
      this.#waiting.push(await this.#spool(batch, first));
      this.#waitingBytes += first.rawBytes;
      return;
    }
    const written: Written[] = [];
    try {
      for (const piece of pieces) written.push(await this.#write([await this.#spool(batch, piece)]));
    } catch (error) {
      await this.#discardParts(written);
      throw error;
    }
    this.#written.push(...written);
  }

  #spool(batch: Batch, piece: Piece): Promise<Spool> {
    return withSnapshot(this.#desk.store, (snapshot) => this.#spoolAt(snapshot, batch, piece));
  }

  #spoolAt(snapshot: Snapshot, batch: Batch, piece: Piece): Promise<Spool> {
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
    // Earlier rows were counted by the meter as it was then.
    if (piece.isLost && meter.updatedAt > meter.createdAt)
      isWanted.push(`_received > ${timeSql(meter.updatedAt)}`);
    const rows = {
      table: `${ALL_TABLE} AS _new`,
      conditions: [`namespace IN (${names})`, ...isWanted, ...withinSql('_timestamp_ms', piece)],
      reaches: { _new: { seqAfter: after, erasedBefore: Math.min(...serials) } },
    };
    const columns = spoolColumns(meter);
    const query = async (): Promise<Spool> => {
      const rollups = rollupSql(meter, { ...rows, serialSql, bucketMs: BUCKET_MS });
      const sql = `SELECT timestamp, ${columns} FROM (${piece.isLost ? lostRollupSql(meter, rollups, piece) : rollups})`;
      const result = await this.#desk.selectParquet(sql, { snapshot, reaches: rows.reaches });
      return saveSpool(this.#desk.store.workshop, columns, result);
    };
    if (batch.length > 1 || !this.#maySearch) return query();
    return skippingBadRows(this.#desk.reader.at(snapshot), meter, [rows], query);
  }

  #write(spools: readonly Spool[]): Promise<Written> {
    return writeSpools(this.#desk, spools, this.state.appliedIndex).finally(() =>
      removeSpools(this.#desk.store.workshop, spools),
    );
  }

  async #writeWaiting(): Promise<void> {
    const spools = this.#waiting;
    this.#waiting = [];
    this.#waitingBytes = 0;
    if (spools.length > 0) this.#written.push(await this.#write(spools));
  }

  #discardParts(written: readonly Written[]): Promise<void> {
    const keys = written.flatMap(({ parts }) => parts.map(({ file }) => file.key));
    return this.#desk.store.workshop.files.discard(keys);
  }
}
