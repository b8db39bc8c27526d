import { z } from 'zod';
import {
  list,
  nested,
  type Result,
  record,
  result,
  text,
  time,
  whole,
} from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import { AGGREGATIONS } from '../records.js';

export const METER_INFO = result({
  name: text,
  namespace: text,
  aggregation: z.enum(AGGREGATIONS),
  filter: text.nullable(),
  value: text.nullable(),
  subject: text,
  groupBy: record(text),
  useSampleInterval: z.boolean(),
  backfill: z.boolean(),
  carryForward: z.boolean(),
  description: text,
  metadata: record(text),
  createdAt: time,
  updatedAt: time,
  /** What its rollups call it: the index of the entry since which they count. */
  serial: whole,
  /** Rolled-up rows that had no usable value or subject, or on which an expression throws. */
  skippedRows: whole,
  /** The columns that it reads and its namespace has not had yet. Absent if there are none. */
  awaitedColumns: list(text).optional(),
});
export interface MeterInfo extends Result<typeof METER_INFO> {}

const USAGE_ROW = result({
  windowStart: time.nullable(),
  windowEnd: time.nullable(),
  subject: text.nullable(),
  groups: record(text),
  /** An exact decimal. */
  quantity: DECIMAL_OUTPUT,
  events: z.number(),
});
export interface UsageRow extends Result<typeof USAGE_ROW> {}

export const USAGE_RESULT = result({
  meter: text,
  from: time.nullable(),
  to: time.nullable(),
  /** In order of window, then of `groupBy`. There is none where there is no usage. */
  data: list<UsageRow>(USAGE_ROW),
});
export interface UsageResult extends Result<typeof USAGE_RESULT> {}

const TOP_SUBJECT = result({
  subject: text,
  quantity: DECIMAL_OUTPUT,
  events: z.number(),
  /** Who pays for the subject now, and that customer's name. Only an admin gets these, and `running`. */
  customer: text.nullable(),
  name: text.nullable(),
  /** The subject's usage in the running period of that customer, which its draft bills. */
  running: nested({
    periodStart: time,
    periodEnd: time,
    timeZone: text,
    quantity: DECIMAL_OUTPUT,
  }).nullable(),
});
export interface TopSubject extends Result<typeof TOP_SUBJECT> {}

export const TOP_SUBJECTS = result({
  /** The largest first. */
  subjects: list<TopSubject>(TOP_SUBJECT),
  /** How many subjects match, on all pages. */
  matches: whole,
});
export interface TopSubjects extends Result<typeof TOP_SUBJECTS> {}
