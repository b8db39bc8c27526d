import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../base/errors/wording.js';
import { TIMER_MS_MAX } from '../base/jobs/job.js';

const KIB = 1024;
const MIB = 1024 * KIB;

/** Every setting, with its default. Its comment is also its line in docs/reference.md. */
export const DEFAULT_SETTINGS = {
  /** From a query's arrival until its last row is handed on, waiting included. */
  queryMsMax: 120_000,
  /** For one query. Large sorts and groupings spill to disk first. */
  queryMemoryBytesMax: 2048 * MIB,
  /** So many quick queries run at once, and as many heavy ones. */
  queriesAtOnce: 8,
  /** Past so many that wait, a query is refused. */
  queriesWaitingMax: 1000,
  /** A head of this size is flushed at once, and so is one in which a single namespace has 32 MiB. */
  flushBytes: 80 * MIB,
  /** The longest that a row stays in the head. */
  flushIntervalMs: 30_000,
  /** Writes wait while the head is this large. */
  headBytesMax: 160 * MIB,
  /** How long a write waits for room before it is refused. */
  writeWaitMsMax: 5000,
  /** A (namespace, day) slice of this size gets a part of its own. */
  ownPartBytesMin: MIB,
  /** The size of a part that smaller slices share. */
  sharedPartBytesMax: 64 * MIB,
  /** A namespace's rows of today, or of yesterday, rest in at most this many shared parts. With 0, none rest there. */
  sharedLayersMax: 8,
  /** Shared parts of other days are split once there are more than this many. */
  sharedPartsMax: 24,
  /** They are also split once one is this old. A namespace that is queried leaves all shared parts at that age. */
  sharedPartAgeMsMax: 300_000,
  /** The size up to which a namespace's small cold days are packed into one part. 0 turns packing off. */
  packBytesMax: 4 * MIB,
  /** The size up to which the parts of one day are combined. */
  partBytesMax: 256 * MIB,
  /** For new parts. 0 takes LZ4 instead, which is quicker to scan and larger. */
  zstdLevel: 1,
  /** The pause between rounds of merges. */
  mergeIntervalMs: 5000,
  /** How many merges run side by side. */
  mergesAtOnce: 2,
  /** Writes wait while shared parts that are due for a merge hold this much. They are split at half of it. */
  mergeDebtBytesMax: 3072 * MIB,
  /** How long a checkpoint may lag behind an edit. */
  checkpointIntervalMs: 1000,
  /** The size at which the log starts a new file. */
  logSegmentBytesMax: 32 * MIB,
  /** The pause after the scrub has read every part. */
  scrubIntervalMs: 6 * 3_600_000,
  /** How fast the scrub reads. */
  scrubBytesPerSecond: 16 * MIB,
  /** The size of the local copies of parts that are in a bucket. `--cache-size` sets it. */
  cacheBytesMax: 10 * 1024 * MIB,
  /** So many days, today included, stay local beside those. `--keep-local` sets it. */
  localDays: 0,
  /** How long a replaced object stays in the bucket, and at least twice `queryMsMax`. */
  objectGraceMs: 900_000,
  /** How long one request to the bucket is tried again. */
  objectRetryMsMax: 30_000,
  /** How often a cluster backs up to its bucket, and trims its stream. */
  clusterBackupIntervalMs: 300_000,
  /** The pause between automatic sweeps. */
  sweepIntervalMs: 60_000,
  /** The pause between an erasure and its purge. */
  purgeIntervalMs: 5000,
  /** How often the store looks whether billing, an alert or a delivery is due. */
  billingIntervalMs: 10_000,
  /** How often the balances in memory take the new events. */
  balanceIntervalMs: 500,
  /** What one query may fetch from attached tables into scratch files. */
  attachedBytesMax: 4096 * MIB,
  /** How long an attached server may answer nothing at all, as one does while it wakes. */
  attachedSilenceMsMax: 60_000,
  /** How often an attached table that still takes rows is searched for new namespaces. */
  attachIntervalMs: 300_000,
  /** An engine whose statement makes no progress for so long is replaced. */
  engineStallMs: 30_000,
  /** A background job that makes no progress for so long, or only fails, is reported as stalled. */
  jobStallMs: 300_000,
  /** How often `_metrics`, `_queries` and `_traces` get their rows. */
  monitorIntervalMs: 10_000,
  /** How long those are kept. */
  monitorDays: 15,
  /** The size on disk of each of those, past which its oldest rows go sooner. */
  monitorBytesMax: 256 * MIB,
};

/**
 * Tuning. No setting changes an answer. Sizes of rows are raw bytes, as the log encodes them, which is
 * several times their size in a part. `Infinity` turns an interval's job off.
 */
export interface Settings extends Readonly<typeof DEFAULT_SETTINGS> {}

function findRange(name: string): readonly [number, number] {
  if (name === 'queriesAtOnce') return [1, 256];
  if (name === 'queryMemoryBytesMax') return [32 * MIB, Number.MAX_SAFE_INTEGER];
  if (name === 'scrubBytesPerSecond') return [64 * KIB, Number.MAX_SAFE_INTEGER];
  if (name === 'zstdLevel') return [0, 19];
  if (name === 'mergesAtOnce') return [1, 32];
  if (/^(monitor|sweep|purge|billing|balance|attach|clusterBackup)IntervalMs$/.test(name))
    return [10, TIMER_MS_MAX];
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
    const [least, most] = findRange(name);
    const isOff = value === Number.POSITIVE_INFINITY && name.endsWith('IntervalMs');
    if (!isOff && !(Number.isInteger(value) && value >= least && value <= most)) {
      const message = `The setting ${name} must be a whole number from ${least} to ${most}, not ${shown(value)}.`;
      throw new TallyhouseError('invalid-argument', message);
    }
  }
  return { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
}
