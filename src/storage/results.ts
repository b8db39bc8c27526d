import { z } from 'zod';
import { list, type Result, result, text, time, whole } from '../base/contract/result-schemas.js';

export const USAGE = result({
  /** (namespace, day) pairs that have rows. */
  partitions: whole,
  /** Parquet files. */
  parts: whole,
  rows: whole,
  /** The parts' size on disk, and the size in the log of the rows that are not flushed yet. */
  bytes: whole,
});
export interface Usage extends Result<typeof USAGE> {}

export const DISK_USE = result({
  /** With those that are replaced, and not yet removed. */
  parts: whole,
  log: whole,
  marks: whole,
  state: whole,
  scratch: whole,
  reserve: whole,
  other: whole,
});
/** The sizes of the files in a data directory. */
export interface DiskUse extends Result<typeof DISK_USE> {}

export const MARKS_STATS = result({
  /** The size of its sorted files, without what was written since the last flush. */
  bytes: whole,
  /** RocksDB's `number.iter.skip`: the dead records that scans have stepped over since it was opened. */
  iteratorSkips: whole,
});
export interface MarksStats extends Result<typeof MARKS_STATS> {}

export const BACKUP_RESULT = result({
  /** RFC 3339. */
  createdAt: time,
  /** The last entry of the log that it holds. */
  index: whole,
  rows: whole,
  parts: whole,
  /** Of all its files. */
  bytes: whole,
  /** Of the parts and files of marks: how many were linked, copied, or there from an earlier backup. */
  linked: whole,
  copied: whole,
  kept: whole,
});
export interface BackupResult extends Result<typeof BACKUP_RESULT> {}
export interface BackupSummary extends Omit<BackupResult, 'linked' | 'copied' | 'kept'> {}

const VERIFY_PROBLEM = result({
  kind: z.enum(['log', 'state', 'part', 'marks', 'backup']),
  message: text,
  /** Its path from the directory, if it is about one file. */
  file: text.optional(),
});
export interface VerifyProblem extends Result<typeof VERIFY_PROBLEM> {}

export const VERIFICATION = result({
  /** The last entry of the log that was checked, and what there was at that point. */
  index: whole,
  rows: whole,
  parts: whole,
  /** Empty if all is well. */
  problems: list<VerifyProblem>(VERIFY_PROBLEM),
});
export interface Verification extends Result<typeof VERIFICATION> {}

export const REPAIR_RESULT = result({
  /** The keys of the damaged parts that were replaced, and of those that the backup has no sound copy of. */
  repaired: list(text),
  unrepaired: list(text),
});
export interface RepairResult extends Result<typeof REPAIR_RESULT> {}
