import { z } from 'zod';
import { checkedObject } from '../errors/checked-object.js';
import { DURATION_FORM, durationMs } from '../events/duration.js';
import { DAY_MS } from '../events/time.js';

export interface NamespaceChanges {
  /** Names for slots, such as `{ path: 'blob2' }`, beside those it has. `null` removes a name. */
  readonly columns?: Readonly<Record<string, string | null>>;
  /** How long an id is remembered from its arrival, such as `"32d"`. `null` means that default. */
  readonly dedupWindow?: string | null;
}

const DEDUP_WINDOW_DAYS_MAX = 3660;
const EXPECTED_WINDOW = `expected ${DURATION_FORM}, up to ${DEDUP_WINDOW_DAYS_MAX}d`;

const CHANGES = z.strictObject({
  columns: z.record(z.string(), z.string('expected a slot such as "blob1", or null').nullable()).optional(),
  dedupWindow: z
    .string(EXPECTED_WINDOW)
    .refine((text) => durationMs(text) <= DEDUP_WINDOW_DAYS_MAX * DAY_MS, EXPECTED_WINDOW)
    .nullish(),
});

export function checkedChanges(changes: unknown): NamespaceChanges {
  return checkedObject(CHANGES, changes);
}
