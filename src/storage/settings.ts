import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../base/errors/wording.js';
import { TIMER_MS_MAX } from '../base/jobs/job.js';

const KIB = 1024;
const MIB = 1024 * KIB;

/**
 * Tuning. No setting changes an answer. Sizes of rows are raw bytes, as the log encodes them, which is
 * several times their size in a part. `Infinity` turns an interval's job off.
 */
export interface Settings {
  /** From a query's arrival until its last row is handed on, waiting included. */
  readonly queryMsMax: number;
  /** For one query. Large sorts and groupings spill to disk first. */
  readonly queryMemoryBytesMax: number;
  /** So many quick queries run at once, and as many heavy ones. */
  readonly queriesAtOnce: number;
  /** Past so many that wait, a query is refused. */
  readonly queriesWaitingMax: number;
  /** A head of this size is flushed at once. */
  readonly flushBytes: number;
  /** The longest that a row stays in the head. */
  readonly flushIntervalMs: number;
  /** Writes wait while the head is this large. */
  readonly headBytesMax: number;
  /** How long a write waits for room before it is refused. */
  readonly writeWaitMsMax: number;
  /** A (namespace, day) slice of this size gets a part of its own. */
  readonly ownPartBytesMin: number;
  /** The size of a part that smaller slices share. */
  readonly sharedPartBytesMax: number;
  /** Shared parts are split once there are more than this many. */
  readonly sharedPartsMax: number;
  /** They are also split once one is this old. */
  readonly sharedPartAgeMsMax: number;
  /** The size up to which a namespace's small cold days are packed into one part. 0 turns packing off. */
  readonly packBytesMax: number;
  /** The size up to which the parts of one day are combined. */
  readonly partBytesMax: number;
  /** For new parts. 0 takes LZ4 instead, which is quicker to scan and larger. */
  readonly zstdLevel: number;
  /** The pause between rounds of merges. */
  readonly mergeIntervalMs: number;
  /** How many merges run side by side. */
  readonly mergesAtOnce: number;
  /** Writes wait while shared parts hold this much. They are split at half of it. */
  readonly mergeDebtBytesMax: number;
  /** How long a checkpoint may lag behind an edit. */
  readonly checkpointIntervalMs: number;
  /** The size at which the log starts a new file. */
  readonly logSegmentBytesMax: number;
  /** The pause after the scrub has read every part. */
  readonly scrubIntervalMs: number;
  /** How fast the scrub reads. */
  readonly scrubBytesPerSecond: number;
  /** The size of the local copies of parts that are in a bucket. `--cache-size` sets it. */
  readonly cacheBytesMax: number;
  /** So many days, today included, stay local beside those. `--keep-local` sets it. */
  readonly localDays: number;
  /** How long a replaced object stays in the bucket, and at least twice `queryMsMax`. */
  readonly objectGraceMs: number;
  /** How long one request to the bucket is tried again. */
  readonly objectRetryMsMax: number;
  /** How often a cluster backs up to its bucket, and trims its stream. */
  readonly clusterBackupIntervalMs: number;
  /** The pause between automatic sweeps. */
  readonly sweepIntervalMs: number;
  /** The pause between an erasure and its purge. */
  readonly purgeIntervalMs: number;
  /** How often the store looks whether billing, an alert or a delivery is due. */
  readonly billingIntervalMs: number;
  /** What one query may fetch from attached tables into scratch files. */
  readonly attachedBytesMax: number;
  /** How long an attached server may answer nothing at all, as one does while it wakes. */
  readonly attachedSilenceMsMax: number;
  /** How often an attached table that still takes rows is searched for new namespaces. */
  readonly attachIntervalMs: number;
  /** An engine whose statement makes no progress for so long is replaced. */
  readonly engineStallMs: number;
  /** A background job that makes no progress for so long, or only fails, is reported as stalled. */
  readonly jobStallMs: number;
  /** How often `_metrics`, `_queries` and `_traces` get their rows. */
  readonly monitorIntervalMs: number;
  /** How long those are kept. */
  readonly monitorDays: number;
  /** The size on disk of each of those, past which its oldest rows go sooner. */
  readonly monitorBytesMax: number;
}

export const DEFAULT_SETTINGS: Settings = {
  flushBytes: 32 * MIB,
  flushIntervalMs: 30_000,
  headBytesMax: 128 * MIB,
  writeWaitMsMax: 5000,
  ownPartBytesMin: MIB,
  sharedPartBytesMax: 64 * MIB,
  sharedPartsMax: 24,
  sharedPartAgeMsMax: 300_000,
  packBytesMax: 4 * MIB,
  partBytesMax: 256 * MIB,
  zstdLevel: 1,
  mergeIntervalMs: 5000,
  mergesAtOnce: 2,
  mergeDebtBytesMax: 3072 * MIB,
  checkpointIntervalMs: 1000,
  logSegmentBytesMax: 32 * MIB,
  scrubIntervalMs: 6 * 3_600_000,
  scrubBytesPerSecond: 16 * MIB,
  cacheBytesMax: 10 * 1024 * MIB,
  localDays: 0,
  objectGraceMs: 900_000,
  objectRetryMsMax: 30_000,
  clusterBackupIntervalMs: 300_000,
  sweepIntervalMs: 60_000,
  purgeIntervalMs: 5000,
  billingIntervalMs: 10_000,
  queriesAtOnce: 8,
  queriesWaitingMax: 1000,
  queryMsMax: 120_000,
  queryMemoryBytesMax: 2048 * MIB,
  attachedBytesMax: 4096 * MIB,
  attachedSilenceMsMax: 60_000,
  attachIntervalMs: 300_000,
  engineStallMs: 30_000,
  jobStallMs: 300_000,
  monitorIntervalMs: 10_000,
  monitorDays: 15,
  monitorBytesMax: 256 * MIB,
};

function rangeOf(name: string): readonly [number, number] {
  if (name === 'queriesAtOnce') return [1, 256];
  if (name === 'queryMemoryBytesMax') return [32 * MIB, Number.MAX_SAFE_INTEGER];
  if (name === 'scrubBytesPerSecond') return [64 * KIB, Number.MAX_SAFE_INTEGER];
  if (name === 'zstdLevel') return [0, 19];
  if (name === 'mergesAtOnce') return [1, 32];
  if (/^(monitor|sweep|purge|billing|attach|clusterBackup)IntervalMs$/.test(name)) return [10, TIMER_MS_MAX];
  if (name.endsWith('StallMs')) return [100, TIMER_MS_MAX];
  if (name === 'attachedSilenceMsMax') return [2000, TIMER_MS_MAX];
  if (name === 'headBytesMax') return [1, 1024 * MIB];
  return [0, /Ms(Max)?$/.test(name) ? TIMER_MS_MAX : Number.MAX_SAFE_INTEGER];
}

export function resolveSettings(changes: Partial<Settings> = {}): Settings {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    if (!Object.hasOwn(DEFAULT_SETTINGS, name)) {
      const hint = didYouMean(nearestName(name, Object.keys(DEFAULT_SETTINGS)));
      throw new TallyhouseError('invalid-argument', `Unknown setting ${shown(name)}.${hint}`);
    }
    const [least, most] = rangeOf(name);
    const isOff = value === Number.POSITIVE_INFINITY && name.endsWith('IntervalMs');
    if (!isOff && !(Number.isInteger(value) && value >= least && value <= most)) {
      const message = `The setting ${name} must be a whole number from ${least} to ${most}, not ${shown(value)}.`;
      throw new TallyhouseError('invalid-argument', message);
    }
  }
  return { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
}
