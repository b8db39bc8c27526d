/**
 * Adds to `_rollups` what the rows logged since each meter's watermark amount to. Nothing is ever recomputed, so a
 * rollup cannot lose what its rows have lost. The parts and the new watermarks are one entry.
 */

import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { recordOfPart } from '../parts/part.js';
import { reasonOf } from '../query/own-reader.js';
import { ALL_TABLE } from '../query/planner.js';
import { quoteText } from '../sql/quote.js';
import type { Meter, Run } from '../state/billing.js';
import { watermarkIdOf } from '../state/billing.js';
import type { RollupEntry } from '../state/entry.js';
import { findNamespace } from '../state/state.js';
import type { Snapshot } from '../store/workshop.js';
import { withSnapshot } from '../store/workshop.js';
import type { Desk } from './desk.js';
import { watermarkOf } from './meters.js';
import type { Batch, Piece } from './rollup-batches.js';
import { cutIntoBatches, cutIntoPieces } from './rollup-batches.js';
import type { MeterTotals, Spool, Written } from './rollup-spool.js';
import { removeSpools, saveSpool, spoolColumns, writeSpools } from './rollup-spool.js';
import { BUCKET_MS, rollupSql, withinSql } from './rollup-sql.js';

export type { Desk };
export type Failure = Run['failures'][number];

/** The rollups of one snapshot, while no entry names them. */
class Rollup {
  readonly failures: Failure[] = [];
  readonly #desk: Desk;
  readonly #snapshot: Snapshot;
  readonly #finished: Meter[] = [];
  readonly #written: Written[] = [];
  /** The spools of small batches wait here, so that many small meters make few parts. */
  #waiting: Spool[] = [];
  #waitingBytes = 0;

  constructor(desk: Desk, snapshot: Snapshot) {
    this.#desk = desk;
    this.#snapshot = snapshot;
  }

  get rows(): number {
    return this.#written.flatMap(({ totals }) => totals).reduce((sum, { rollups }) => sum + rollups, 0);
  }

  /** A meter that fails keeps its watermark, and stops no other. */
  async gather(meters: readonly Meter[]): Promise<void> {
    const { settings, signal } = this.#desk.store.workshop;
    const queue = cutIntoBatches(this.#snapshot.state, meters);
    for (const batch of queue) {
      try {
        await this.#gatherBatch(batch, cutIntoPieces(this.#snapshot, batch, settings.flushBytes));
        this.#finished.push(...batch);
      } catch (error) {
        signal.throwIfAborted();
        const half = Math.ceil(batch.length / 2);
        if (batch.length > 1) queue.push(batch.slice(0, half), batch.slice(half));
        else this.failures.push({ meter: (batch[0] as Meter).id, message: reasonOf(error) });
      }
      if (this.#waitingBytes > settings.flushBytes) await this.#writeWaiting();
    }
    await this.#writeWaiting();
  }

  toEntry(): RollupEntry {
    const { state } = this.#snapshot;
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
        after: watermarkOf(state, meter).through,
        skippedRows: sumOf(meter, 'skippedRows'),
        namespaceId: findNamespace(state, meter.namespace)?.id ?? meter.namespaceId,
        weight: sumOf(meter, 'weight'),
      })),
      parts: this.#written.flatMap(({ parts }) => parts.map(recordOfPart)),
    };
  }

  async discard(): Promise<void> {
    await removeSpools(this.#desk.store.workshop, this.#waiting);
    await this.#discardParts(this.#written);
  }

  /** It takes all of a batch's rollups or none, so a large batch shares no part with another. */
  async #gatherBatch(batch: Batch, pieces: readonly Piece[]): Promise<void> {
    const [first] = pieces;
    if (pieces.length === 1 && first && first.rawBytes <= this.#desk.store.workshop.settings.flushBytes) {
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

  async #spool(batch: Batch, piece: Piece): Promise<Spool> {
    const meter = batch[0] as Meter;
    const after = watermarkOf(this.#snapshot.state, meter).through;
    const names = batch.map(({ namespace }) => quoteText(namespace));
    const serials = batch.map(({ serial }) => serial);
    const rollups = rollupSql(meter, {
      table: `${ALL_TABLE} AS _new`,
      conditions: [`namespace IN (${names})`, `_seq > ${after}`, ...withinSql('_timestamp_ms', piece)],
      serialSql:
        batch.length === 1
          ? `${meter.serial}`
          : `transform(namespace, [${names}], [${serials}], toUInt64(0))`,
      bucketMs: BUCKET_MS,
    });
    const columns = spoolColumns(meter);
    const reaches = { _new: { seqAfter: after, erasedBefore: Math.min(...serials) } };
    const sql = `SELECT timestamp, ${columns} FROM (${rollups})`;
    const result = await this.#desk.selectParquet(sql, { snapshot: this.#snapshot, reaches });
    return saveSpool(this.#desk.store.workshop, columns, result);
  }

  #write(spools: readonly Spool[]): Promise<Written> {
    return writeSpools(this.#desk, spools, this.#snapshot.state.appliedIndex).finally(() =>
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

/** Runs must not overlap. */
export function rollUp(desk: Desk, meters: readonly Meter[]): Promise<{ rows: number; failures: Failure[] }> {
  return withSnapshot(desk.store, async (snapshot) => {
    const rollup = new Rollup(desk, snapshot);
    try {
      await rollup.gather(meters);
    } catch (error) {
      await rollup.discard();
      throw error;
    }
    const entry = rollup.toEntry();
    if (entry.watermarks.length > 0 && !(await desk.store.workshop.commitEdit(entry)))
      throw new TallyhouseError('conflict', 'A meter changed during its rollup.');
    return { rows: rollup.rows, failures: rollup.failures };
  });
}
