/** What our routes answer, for OpenAPI. Each is held to the library's type, and tests hold the routes to them. */

import { z } from 'zod';
import type { Stats } from '../api/session.js';
import { ERROR_TYPES, type ErrorDetails } from '../base/errors/tallyhouse-error.js';
import { SLOTS } from '../base/model/columns.js';
import { LIMITS, TOKEN_LIMITS } from '../db/access/limit-changes.js';
import type { NewToken, TokenInfo } from '../db/access/tokens.js';
import type { WriteResult } from '../db/ingest/admission.js';
import type { QueryInfo } from '../db/query/active-query.js';
import type { ErasureInfo } from '../features/retention/erasures.js';
import type { StorageReport } from '../features/retention/storage-report.js';
import type { SweepResult } from '../features/retention/sweep-result.js';
import type { BackupResult } from '../storage/backup/backup.js';
import type { RepairResult } from '../storage/backup/repair.js';
import type { Verification } from '../storage/backup/verify.js';
import type { MarksStats } from '../storage/dedup/open-marks.js';
import type { HoldInfo, NamespaceInfo } from '../storage/namespace-info.js';
import { date, text, time, whole, wholes } from './answer-parts.js';

const limitsOf = (changes: z.ZodObject): z.ZodObject =>
  z.object(Object.fromEntries(Object.keys(changes.shape).map((name) => [name, whole.optional()])));
const slot = z.enum(SLOTS);
const usage = wholes('partitions', 'parts', 'rows', 'bytes');

const DETAILS = {
  ...wholes('line', 'column', 'row', 'retryAfterMs', 'covered'),
  field: text,
  reason: text,
  suggestion: text,
} satisfies Record<keyof ErrorDetails, z.ZodType>;

export const PROBLEM = z.object({
  type: z.enum(ERROR_TYPES),
  title: text,
  status: whole,
  detail: text,
  ...z.object(DETAILS).partial().shape,
});

export const WRITE_RESULT = z.object({
  ...wholes('accepted', 'duplicates'),
  skipped: whole.optional(),
  errors: z
    .array(z.object({ row: whole, line: whole.optional(), field: text.optional(), reason: text }))
    .optional(),
}) satisfies z.ZodType<WriteResult>;

export const HOLD_INFO = z.object({
  name: text,
  reason: text,
  from: date.nullable(),
  to: date.nullable(),
  placedAt: time,
}) satisfies z.ZodType<HoldInfo>;

export const NAMESPACE_INFO = z.object({
  name: text,
  createdAt: time,
  retention: text.nullable(),
  effectiveRetention: text.nullable(),
  minRetention: text.nullable(),
  weight: z.number(),
  holds: z.array(HOLD_INFO).optional(),
  dedupWindow: text,
  limits: limitsOf(LIMITS),
  columns: z.record(text, slot),
  usedSlots: z.array(slot),
  ...usage,
}) satisfies z.ZodType<NamespaceInfo>;

export const STATS = z.object({ namespaces: whole, ...usage }) satisfies z.ZodType<Stats>;

export const TOKEN_INFO = z.object({
  id: text,
  name: text,
  admin: z.boolean(),
  read: z.array(text),
  write: z.array(text),
  index: text.nullable(),
  trusted: z.boolean(),
  createdAt: time,
  expiresAt: time.nullable(),
  limits: limitsOf(TOKEN_LIMITS),
  namespacesCreated: whole,
  suspended: z.boolean(),
}) satisfies z.ZodType<TokenInfo>;

export const OWN_TOKEN = TOKEN_INFO.pick({ id: true, admin: true, read: true, write: true, index: true });

export const NEW_TOKEN = TOKEN_INFO.extend({ token: text }) satisfies z.ZodType<NewToken>;

export const QUERY_INFO = z.object({
  id: text,
  clientId: text.nullable(),
  token: text,
  state: z.enum(['waiting', 'running']),
  startedAt: time,
  elapsedMs: whole,
  sql: text,
}) satisfies z.ZodType<QueryInfo>;

export const BACKUP_RESULT = z.object({
  createdAt: time,
  ...wholes('index', 'rows', 'parts', 'bytes', 'linked', 'copied', 'kept'),
}) satisfies z.ZodType<BackupResult>;

export const VERIFICATION = z.object({
  ...wholes('index', 'rows', 'parts'),
  problems: z.array(
    z.object({
      kind: z.enum(['log', 'state', 'part', 'marks', 'backup']),
      message: text,
      file: text.optional(),
    }),
  ),
}) satisfies z.ZodType<Verification>;

export const REPAIR_RESULT = z.object({
  repaired: z.array(text),
  unrepaired: z.array(text),
}) satisfies z.ZodType<RepairResult>;

export const MARKS_STATS = z.object(wholes('bytes', 'iteratorSkips')) satisfies z.ZodType<MarksStats>;

const someDays = { namespace: text, from: date, to: date, ...wholes('days', 'rows', 'bytes') };

export const SWEEP_RESULT = z.object({
  dryRun: z.boolean(),
  deletions: z.array(z.object({ ...someDays, reason: z.enum(['retention', 'budget']) })),
  spared: z.array(z.object({ ...someDays, reason: z.enum(['held', 'unbilled']) })),
  ...wholes('rows', 'bytes'),
}) satisfies z.ZodType<SweepResult>;

export const STORAGE_REPORT = z.object({
  defaultRetention: text.nullable(),
  diskBudget: text.nullable(),
  budgetBytes: whole.nullable(),
  roomBytes: whole.nullable(),
  ...wholes('usedBytes', 'freeBytes'),
  use: z.object(wholes('parts', 'log', 'marks', 'state', 'scratch', 'reserve', 'other')),
  pausedBecause: text.nullable(),
  namespaces: z.array(
    z.object({
      name: text,
      ...wholes('bytes', 'marksBytes', 'bytesPerDay'),
      shareBytes: whole.nullable(),
      weight: z.number(),
      oldestDay: date.nullable(),
      retention: text.nullable(),
      expectedDays: z.number().nullable(),
      isRefused: z.boolean(),
    }),
  ),
}) satisfies z.ZodType<StorageReport>;

export const ERASURE_INFO = z.object({
  id: text,
  namespace: text,
  status: z.enum(['hidden', 'purged']),
  deletesNamespace: z.boolean(),
  indexSha256: text.nullable(),
  from: time.nullable(),
  to: time.nullable(),
  reason: text,
  requestedAt: time,
  purgedAt: time.nullable(),
}) satisfies z.ZodType<ErasureInfo>;
