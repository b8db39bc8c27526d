/**
 * The system namespaces, such as `_audit`. They are defined here and not by entries, so `state.namespaces` lacks
 * them. Their ids and slots are part of the format: a new column takes the next free slot.
 */

import type { Slot } from '../../base/model/columns.js';
import { slotSetFrom } from '../../base/model/slot-set.js';
import { DEFAULT_DEDUP_WINDOW, type Namespace } from './namespace.js';

/** Lower ids are reserved for system namespaces. */
export const FIRST_TENANT_ID = 256;

export const isSystemNamespace = (id: number): boolean => id < FIRST_TENANT_ID;

export const METRICS_COLUMNS = {
  index: 'name',
  texts: [],
  numbers: ['value', 'count', 'qps', 'mean_us', 'max_us', 'p50_us', 'p90_us', 'p99_us', 'p999_us'],
} as const;

export const QUERIES_COLUMNS = {
  index: 'token',
  texts: ['query_id', 'namespaces', 'sql', 'outcome', 'reused'],
  numbers: [
    'duration_ms',
    'parts_read',
    'parts_stored',
    'head_rows',
    'result_bytes',
    'parse_ms',
    'parse_cpu_ms',
    'plan_ms',
    'plan_cpu_ms',
    'engine_ms',
    'engine_cpu_ms',
    'queue_wait_ms',
    'disk_wait_ms',
    'engine_wait_ms',
    'client_wait_ms',
    'attached_wait_ms',
    'bucket_wait_ms',
    'parts_reused',
  ],
} as const;

export const TRACES_COLUMNS = {
  index: 'token',
  texts: ['stack', 'namespaces'],
  numbers: ['count', 'wall_ms', 'cpu_ms'],
} as const;

const AUDIT_COLUMNS = {
  index: 'token',
  texts: ['action', 'target', 'details'],
  numbers: ['rows', 'bytes'],
} as const;

export const GROUPS_MAX = 8;

/** `series` is the meter's serial, a slash and the subject. `value` is a decimal, or one distinct value. */
const ROLLUP_COLUMNS = {
  index: 'series',
  texts: ['subject', 'value', ...Array.from({ length: GROUPS_MAX }, (_, at) => `group${at + 1}`)],
  numbers: ['meter', 'events', 'skipped', 'latest_ms', 'latest_seq'],
} as const;

/** `covers` is 0 for a statement that has only adjustments. `through` is the index up to which it counts rows. */
export const STATEMENT_COLUMNS = {
  index: 'customer',
  texts: ['json', 'plan', 'currency', 'total', 'time_zone', 'revenue'],
  numbers: ['number', 'plan_version', 'period_start_ms', 'period_end_ms', 'covers', 'through'],
} as const;

export const ALERT_COLUMNS = {
  index: 'alert',
  texts: ['key', 'state', 'summary', 'details', 'manage'],
  numbers: ['number'],
} as const;

/** A row for each change of what a statement is at Stripe. For a `mode` and a `statement`, the newest holds. */
export const INVOICE_COLUMNS = {
  index: 'customer',
  texts: ['mode', 'status', 'id', 'url', 'external_id'],
  numbers: ['statement'],
} as const;

interface SystemColumns {
  readonly index: string;
  readonly texts: readonly string[];
  readonly numbers: readonly string[];
}

/** A row with every column of a system namespace. */
export type RowOf<Columns extends SystemColumns> = { readonly timestamp: number } & Readonly<
  Record<Columns['index'] | Columns['texts'][number], string> & Record<Columns['numbers'][number], number>
>;

function defineSystemNamespace(
  id: number,
  name: string,
  { index, texts, numbers }: SystemColumns,
): Namespace {
  const columns = new Map<string, Slot>([
    [index, 'index1'],
    ...texts.map((text, at): [string, Slot] => [text, `blob${at + 1}`]),
    ...numbers.map((number, at): [string, Slot] => [number, `double${at + 1}`]),
  ]);
  return {
    id,
    name,
    createdAt: 0,
    dedupWindow: DEFAULT_DEDUP_WINDOW,
    columns,
    usedSlots: slotSetFrom([...columns.values()]),
  };
}

export const METRICS_NAMESPACE: Namespace = defineSystemNamespace(1, '_metrics', METRICS_COLUMNS);
export const QUERIES_NAMESPACE: Namespace = defineSystemNamespace(2, '_queries', QUERIES_COLUMNS);
export const AUDIT_NAMESPACE: Namespace = defineSystemNamespace(3, '_audit', AUDIT_COLUMNS);
export const ROLLUPS_NAMESPACE: Namespace = defineSystemNamespace(4, '_rollups', ROLLUP_COLUMNS);
export const STATEMENTS_NAMESPACE: Namespace = defineSystemNamespace(5, '_statements', STATEMENT_COLUMNS);
export const ALERTS_NAMESPACE: Namespace = defineSystemNamespace(6, '_alerts', ALERT_COLUMNS);
export const TRACES_NAMESPACE: Namespace = defineSystemNamespace(7, '_traces', TRACES_COLUMNS);
export const INVOICES_NAMESPACE: Namespace = defineSystemNamespace(8, '_invoices', INVOICE_COLUMNS);
/** The system namespaces whose old days are dropped. */
export const MONITOR_NAMESPACES: readonly Namespace[] = [
  METRICS_NAMESPACE,
  QUERIES_NAMESPACE,
  TRACES_NAMESPACE,
];
export const SYSTEM_NAMESPACES: readonly Namespace[] = [
  ...MONITOR_NAMESPACES,
  AUDIT_NAMESPACE,
  ROLLUPS_NAMESPACE,
  STATEMENTS_NAMESPACE,
  ALERTS_NAMESPACE,
  INVOICES_NAMESPACE,
];
