import { z } from 'zod';
import {
  date,
  list,
  named,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../base/contract/result-schemas.js';
import { DISK_USE, type DiskUse } from '../../storage/results.js';

const SOME_DAYS = {
  namespace: text,
  from: date,
  to: date,
  days: whole,
  rows: whole,
  bytes: whole,
};

const DELETION = result({
  ...SOME_DAYS,
  reason: z.enum(['retention', 'budget']),
});
/** Days of one namespace that went, or would go, for one reason. Dates are UTC, and both are included. */
export interface Deletion extends Result<typeof DELETION> {}

/** Days of an attached table that queries no longer show. Its rows stay on its own server, and are not counted. */
const ATTACHED_DAYS = nested({
  namespace: text,
  /** `null` for all from its first day. */
  from: date.nullable(),
  to: date,
});

export const SWEEP_RESULT = result({
  dryRun: z.boolean(),
  /** In order of namespace. */
  deletions: list<Deletion>(DELETION),
  /** Days that are past their retention, and stay. */
  spared: list(nested({ ...SOME_DAYS, reason: z.enum(['held', 'unbilled']) })),
  /** The days of attached tables that expire. Their rows are not counted. */
  attached: list(ATTACHED_DAYS),
  /** The totals of `deletions`. */
  rows: whole,
  bytes: whole,
});
export interface SweepResult extends Result<typeof SWEEP_RESULT> {}

export const CHANGE_PREVIEW = result({
  /**
   * The days that go because of the change, in order of namespace. Under a disk budget they may be of others too. Those
   * that are `unbilled` go once the billing job has counted them.
   */
  deletions: list(nested({ ...SOME_DAYS, reason: z.enum(['retention', 'budget', 'unbilled']) })),
  /** The namespace's days that would be past its retention, and stay under a hold. */
  held: list(nested({ ...SOME_DAYS, reason: z.enum(['held']) })),
  /** The days of attached tables that expire because of the change. Their rows are not counted. */
  attached: list(ATTACHED_DAYS),
  /** The totals of `deletions`. */
  rows: whole,
  bytes: whole,
  /** Those of `rows` that are `unbilled`. */
  unbilledRows: whole,
  /** The namespace's rows that go with or without the change. They are not among `rows`. */
  dueRows: whole,
});
export interface ChangePreview extends Result<typeof CHANGE_PREVIEW> {}

const NAMESPACE_STORAGE = result({
  name: text,
  /** Its parts, its marks and its part of the rollups. */
  bytes: whole,
  marksBytes: whole,
  bytesPerDay: whole,
  /** What the fair share leaves it now: all that it has, while there is room. `null` without a budget. */
  shareBytes: whole.nullable(),
  /** Whether it has more than that, without the days that are past its retention. */
  isOverShare: z.boolean(),
  weight: z.number(),
  oldestDay: date.nullable(),
  /** The one in force. */
  retention: text.nullable(),
  /** The days that it will keep if all go on at today's rates, beside those on hold. `null` if nothing limits them. */
  expectedDays: z.number().nullable(),
  /** Whether the budget makes those fewer than its retention would. */
  isCutShort: z.boolean(),
  /** How many legal holds it has. */
  holds: whole,
  /** The day from which a hold without an end keeps all days. `null` without such a hold, or if it has no start either. */
  heldFrom: date.nullable(),
  /** Whether its writes get 507. */
  isRefused: z.boolean(),
});
export interface NamespaceStorage extends Result<typeof NAMESPACE_STORAGE> {}

export const STORAGE_REPORT = result({
  defaultRetention: text.nullable(),
  diskBudget: text.nullable(),
  budgetBytes: whole.nullable(),
  /** What the namespaces share of that. */
  roomBytes: whole.nullable(),
  usedBytes: whole,
  /** Of the budget, where 1 is all of it. */
  usedShare: z.number().nullable(),
  /** How much all namespaces together have grown on a recent day. */
  bytesPerDay: whole,
  /** Of the filesystem. */
  freeBytes: whole,
  use: named<DiskUse>(DISK_USE),
  /** Why sweeps do not run by themselves. */
  pausedBecause: text.nullable(),
  /** In order of name. */
  namespaces: list<NamespaceStorage>(NAMESPACE_STORAGE),
});
export interface StorageReport extends Result<typeof STORAGE_REPORT> {}

export const ERASURE_INFO = result({
  id: text,
  namespace: text,
  /** `purged` once no file of the store has the rows. */
  status: z.enum(['hidden', 'purged']),
  deletesNamespace: z.boolean(),
  /** In hex. The value itself is not kept. */
  indexSha256: text.nullable(),
  /** Present if it took the rows with a value in this column, or, where `valueSha256` is null, dropped the column. */
  column: text.optional(),
  valueSha256: text.nullable().optional(),
  from: time.nullable(),
  to: time.nullable(),
  reason: text,
  requestedAt: time,
  purgedAt: time.nullable(),
});
export interface ErasureInfo extends Result<typeof ERASURE_INFO> {}
