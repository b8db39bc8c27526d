/** Writes the rollups that take a void's rows out of one meter's usage. */

import { timeSql } from '../../../base/engine/quote.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { DAY_MS, dayOf } from '../../../base/model/time.js';
import type { Snapshot } from '../../../storage/interfaces.js';
import { type PartRecord, recordOfPart } from '../../../storage/parts/part.js';
import type { Namespace, Span } from '../../../storage/state/namespace.js';
import { hasStampSql, IS_VOIDED_SQL } from '../../../storage/state/voided-rows.js';
import { daysToRebuild } from '../../../storage/state/watermarks.js';
import type { JobEngine } from '../job/job-engine.js';
import { listMeterRows, type MeterRows } from '../meters/meter-rows.js';
import { historyOf, watermarkOf } from '../meters/meters.js';
import type { Meter } from '../records.js';
import { type RowSource, skippingBadRows } from '../rollups/bad-rows.js';
import type { RollupStore } from '../rollups/roll-up.js';
import { removeSpools, type Spool, saveSpool, spoolColumns, writeSpools } from '../rollups/rollup-spool.js';
import { BUCKET_MS, rollupSql, wasCountedSql, withinSql } from '../rollups/rollup-sql.js';
import { keepsOneValue, replacementSql, subtractionSql } from './correction-sql.js';
import { mayHaveMoved } from './later-columns.js';

export const USE_ONE_OFF = 'Correct the bill with a one-off line instead.';

/** A void under way. */
export interface StampedRows {
  readonly namespace: Namespace;
  /** The store as it would be if all the void's rows stayed, stamped. */
  readonly snapshot: Snapshot;
  readonly stamp: number;
  /** The parts that have those rows. */
  readonly parts: readonly PartRecord[];
}

/** Rows that one set of a meter's expressions has counted. */
interface Era {
  /** The meter, with those expressions. */
  readonly meter: Meter;
  readonly conditions: readonly string[];
}

/** Together they have each row that the meter has counted, once. */
export function listEras({ snapshot }: StampedRows, meter: Meter): Era[] {
  const wasCounted = wasCountedSql(`${meter.serial}`);
  let after = meter.seqAfter;
  const eras = historyOf(meter).formers.map(({ through, filter, value, groupBy, ...former }): Era => {
    const conditions = [`_seq > ${after}`, `_seq <= ${through}`];
    after = through;
    // A group that was added later is empty in the earlier rollups.
    const groups = meter.groupBy.map(([name], at) => groupBy[at] ?? ([name, "''"] as const));
    return { meter: { ...meter, ...former, filter, value, groupBy: groups }, conditions };
  });
  const { through } = watermarkOf(snapshot.state, meter);
  return [...eras, { meter, conditions: [`_seq > ${after}`, `(_seq <= ${through} OR ${wasCounted})`] }];
}

/** For each day with voided rows, the quarter hours from its first to its last. */
function findSpans(parts: readonly PartRecord[]): Span[] {
  const spans = new Map<number, Required<Span>>();
  for (const { timeMin, timeMax, slices } of parts.flatMap(({ sections }) => sections)) {
    for (const { day } of slices) {
      const fromMs = day === dayOf(timeMin) ? timeMin - (timeMin % BUCKET_MS) : day * DAY_MS;
      const toMs = day === dayOf(timeMax) ? timeMax - (timeMax % BUCKET_MS) + BUCKET_MS : (day + 1) * DAY_MS;
      const other = spans.get(day) ?? { fromMs, toMs };
      spans.set(day, { fromMs: Math.min(fromMs, other.fromMs), toMs: Math.max(toMs, other.toMs) });
    }
  }
  return [...spans.values()];
}

function refusal(meter: Meter, why: string): TallyhouseError {
  return new TallyhouseError('conflict', `The meter ${shown(meter.id)} ${why} Nothing was voided.`);
}

/** The void's rows, for a query of one meter. */
export function listVoidedRows(
  { snapshot, namespace, stamp, parts }: StampedRows,
  meter: Meter,
): RowSource[] {
  const spans = findSpans(parts);
  const all = {
    fromMs: spans.reduce((first, { fromMs = 0 }) => Math.min(first, fromMs), Number.POSITIVE_INFINITY),
    toMs: spans.reduce((last, { toMs = 0 }) => Math.max(last, toMs), 0),
  };
  return listMeterRows(snapshot.state, meter, '_rows', [namespace]).map(({ conditions, ...rows }) => ({
    ...rows,
    conditions: [...conditions, hasStampSql(stamp), ...withinSql('_timestamp_ms', all)],
    hints: { _rows: { seqAfter: meter.seqAfter, erasedBefore: meter.serial } },
  }));
}

async function requireKnownHistory(engine: JobEngine, voided: StampedRows, meter: Meter): Promise<void> {
  const { snapshot } = voided;
  if (daysToRebuild(watermarkOf(snapshot.state, meter)).length > 0)
    throw refusal(meter, 'has lost rollups. "tallyhouse billing run" must make them again first.');
  const { unknownUntilMs } = historyOf(meter);
  if (unknownUntilMs === 0) return;
  for (const { table, conditions, hints } of listVoidedRows(voided, meter)) {
    const isOld = [...conditions, `_seq > ${meter.seqAfter}`, `_received <= ${timeSql(unknownUntilMs)}`];
    const old = await engine.reader
      .at(snapshot)
      .rows(`SELECT 1 FROM ${table} WHERE ${isOld.join(' AND ')} LIMIT 1`, hints);
    if (old.length > 0)
      throw refusal(
        meter,
        `has no record of how it had counted these rows: it was changed under release 0.1, or a column that it read is dropped. ${USE_ONE_OFF}`,
      );
  }
}

/**
 * After a salvage or a deletion, a voided row that is sent again looks like any other that the meter has counted.
 * Cancelling it would credit it a second time.
 */
async function requireNeverVoided(engine: JobEngine, voided: StampedRows, meter: Meter): Promise<void> {
  const { snapshot, namespace } = voided;
  const { voids = [] } = watermarkOf(snapshot.state, meter);
  if (voids.length === 0 || !namespace.hasCountedRows) return;
  const cameAfter = voids.map(({ index, ...span }) =>
    [`_seq > ${index}`, ...withinSql('_timestamp_ms', span)].join(' AND '),
  );
  for (const { table, conditions, hints } of listVoidedRows(voided, meter)) {
    const isInDoubt = [...conditions, wasCountedSql(`${meter.serial}`), `(${cameAfter.join(' OR ')})`];
    const found = await engine.reader
      .at(snapshot)
      .rows(`SELECT 1 FROM ${table} WHERE ${isInDoubt.join(' AND ')} LIMIT 1`, hints);
    if (found.length > 0)
      throw refusal(
        meter,
        'may have credited these rows already: they were sent again after a salvage or a deletion, and an earlier void ' +
          'took rows of their time. Sending them again billed nothing. If they were never credited, add a one-off line.',
      );
  }
}

async function requireKnownGroups(engine: JobEngine, voided: StampedRows, meter: Meter): Promise<void> {
  const { snapshot, namespace } = voided;
  for (const era of listEras(voided, meter)) {
    for (const { conditions, ...rows } of listVoidedRows(voided, era.meter)) {
      const counted = { ...rows, conditions: [...conditions, ...era.conditions] };
      if (await mayHaveMoved(engine.reader.at(snapshot), snapshot.state, era.meter, namespace, counted))
        throw refusal(
          meter,
          `cannot tell where it had counted these rows: its filter, its subject or a group is computed from a column that came after them. ${USE_ONE_OFF}`,
        );
    }
  }
}

function spoolCorrections(
  store: RollupStore,
  engine: JobEngine,
  voided: StampedRows,
  meter: Meter,
  span: Span,
): Promise<Spool | undefined> {
  const { snapshot } = voided;
  const hints = { _rows: { seqAfter: meter.seqAfter, erasedBefore: meter.serial } };
  const within = withinSql('_timestamp_ms', span);
  const eras = listEras(voided, meter).map((era) => {
    const narrow = ({ conditions, ...rows }: MeterRows, ...more: string[]): RowSource => ({
      ...rows,
      conditions: [...conditions, ...era.conditions, ...within, ...more],
      hints,
    });
    const all = keepsOneValue(meter) ? listMeterRows(snapshot.state, era.meter, '_rows') : [];
    return {
      meter: era.meter,
      voided: listVoidedRows(voided, era.meter).map((rows) => narrow(rows)),
      kept: all.map((rows) => narrow(rows, `NOT ${IS_VOIDED_SQL}`)),
    };
  });
  if (eras.every((era) => era.voided.length === 0)) return Promise.resolve(undefined);
  const rollUpSql = (which: 'voided' | 'kept'): string =>
    eras
      .flatMap((era) =>
        era[which].map((rows) =>
          rollupSql(era.meter, { ...rows, serialSql: `${meter.serial}`, bucketMs: BUCKET_MS }),
        ),
      )
      .join(' UNION ALL ');
  const columns = spoolColumns(meter);
  const query = async (): Promise<Spool> => {
    const corrections = keepsOneValue(meter)
      ? replacementSql(meter, span, rollUpSql('voided'), rollUpSql('kept'))
      : subtractionSql(meter, span, rollUpSql('voided'));
    const result = await engine.selectParquet(`SELECT timestamp, ${columns} FROM (${corrections})`, {
      snapshot,
      hints,
    });
    return saveSpool(store, columns, result);
  };
  const reader = engine.reader.at(snapshot);
  // Each era has its own expressions, and so its own bad rows.
  const guarded = eras.reduce(
    (inner, era) => () => skippingBadRows(reader, era.meter, [...era.voided, ...era.kept], inner),
    query,
  );
  return guarded();
}

/** Adds the meter's corrections to `written`, and says whether there are any. It has none for rows above its watermark. */
export async function writeCorrections(
  store: RollupStore,
  engine: JobEngine,
  voided: StampedRows,
  meter: Meter,
  written: PartRecord[],
): Promise<boolean> {
  const { state } = voided.snapshot;
  const { through } = watermarkOf(state, meter);
  const mayBeCounted = ({ sections }: PartRecord): boolean =>
    voided.namespace.hasCountedRows === true ||
    sections.some(({ slices }) => slices.some(({ seqMin }) => seqMin <= through));
  const spans = findSpans(voided.parts.filter(mayBeCounted));
  if (spans.length === 0) return false;
  await requireKnownHistory(engine, voided, meter);
  await requireNeverVoided(engine, voided, meter);
  await requireKnownGroups(engine, voided, meter);
  const spools: Spool[] = [];
  try {
    for (const span of spans) {
      const spool = await spoolCorrections(store, engine, voided, meter, span);
      if (spool !== undefined) spools.push(spool);
    }
    if (spools.length === 0) return false;
    // Every statement and account so far names an earlier index, so to all of them these are late.
    const { parts, totals } = await writeSpools(store, engine, spools, state.appliedIndex);
    written.push(...parts.map(recordOfPart));
    if (totals.some(({ skippedRows }) => skippedRows > 0))
      throw refusal(
        meter,
        `cannot tell its usage without these rows, since others of their quarter hour are gone. ${USE_ONE_OFF}`,
      );
    return parts.length > 0;
  } finally {
    await removeSpools(store.env, spools);
  }
}
