import { z } from 'zod';
import { checkObject, invalidField } from '../../base/errors/checked-object.js';
import { changeColumns } from '../../base/model/column-editor.js';
import { DURATION_FORM, durationMs } from '../../base/model/duration.js';
import { type Retained, retentionMs } from '../../base/model/retention.js';
import { requireNamespaceName } from '../../base/model/row.js';
import { DAY_MS } from '../../base/model/time.js';
import type { Decision } from '../../storage/decision.js';
import type { NamespaceDefinition } from '../../storage/state/entry.js';
import { DEFAULT_DEDUP_WINDOW } from '../../storage/state/namespace.js';
import { schemaForWrites, startOfNamespace } from '../../storage/state/namespace-defaults.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { Actor } from '../access/actor.js';
import { changedLimits, LIMITS, type LimitChanges } from '../access/limit-changes.js';
import { findCreator, requireRoomForNamespaces } from '../ingest/rows-entry.js';
import { requireNoViewNamed } from '../views/visible-views.js';
import { RETENTION } from './retention-schema.js';

export interface NamespaceChanges {
  /** Slots or types by name, such as `{ path: 'blob2', order: 'integer' }`, beside those it has. `null` removes a name. */
  readonly columns?: Readonly<Record<string, string | null>>;
  /** How long an id is remembered from its arrival, such as `"7d"`. `null` means 32 days, and in a metered namespace also for as long as its row is kept. */
  readonly dedupWindow?: string | null;
  /** How long its days are kept: from `"1d"` to `"forever"`. `null` means the store's default. */
  readonly retention?: string | null;
  /** What a disk budget must leave it. */
  readonly minRetention?: string | null;
  /** Its share of a disk budget against others. `null` means 1. */
  readonly weight?: number | null;
  /** Beside those it has. They hold for all of its writers and readers together. */
  readonly limits?: LimitChanges;
}

const DEDUP_WINDOW_DAYS_MAX = 3660;
const EXPECTED_WINDOW = `expected ${DURATION_FORM}, up to ${DEDUP_WINDOW_DAYS_MAX}d`;

const EXPECTED_WEIGHT = 'expected a number from 0.001 to 1,000,000, or null';

export const NAMESPACE_CHANGES = z.strictObject({
  retention: RETENTION.nullish(),
  minRetention: RETENTION.nullish(),
  weight: z.number(EXPECTED_WEIGHT).min(0.001, EXPECTED_WEIGHT).max(1e6, EXPECTED_WEIGHT).nullish(),
  columns: z
    .record(
      z.string(),
      z.string('expected a slot such as "blob1", a type such as "integer", or null').nullable(),
    )
    .optional(),
  dedupWindow: z
    .string(EXPECTED_WINDOW)
    .refine((text) => durationMs(text) <= DEDUP_WINDOW_DAYS_MAX * DAY_MS, EXPECTED_WINDOW)
    .nullish(),
  limits: LIMITS.optional(),
});

/**
 * Checks the changes, and builds the definition that applies them. It creates the namespace if that is new.
 */
export function buildNamespaceDefinition(
  state: State,
  name: string,
  changes: NamespaceChanges,
): NamespaceDefinition {
  requireNamespaceName(name);
  const {
    columns = {},
    dedupWindow,
    limits,
    retention,
    minRetention,
    weight,
  } = checkObject(NAMESPACE_CHANGES, changes);
  const existing = findNamespace(state, name);
  if (existing === undefined) {
    requireRoomForNamespaces(state, 1);
    requireNoViewNamed(state, name);
  }
  const defaults = existing === undefined ? startOfNamespace(state, name).settings : {};
  const settings = Object.fromEntries(
    Object.entries({
      retention,
      minRetention,
      weight,
      dedupWindow: dedupWindow === null ? DEFAULT_DEDUP_WINDOW : dedupWindow,
      hasOwnDedupWindow: dedupWindow === undefined ? undefined : dedupWindow !== null,
      limits: limits && changedLimits((existing ?? defaults).limits, limits),
    }).filter(([, value]) => value !== undefined),
  );
  requireMinimumWithin({ ...(existing ?? defaults), ...settings });
  const changed = changeColumns(schemaForWrites(state, name), Object.entries(columns), 'declare');
  return {
    id: existing?.id ?? state.nextNamespaceId,
    name,
    columns: [...changed.columns],
    types: changed.types,
    ...defaults,
    ...settings,
  };
}

function requireMinimumWithin({ retention, minRetention }: Retained): void {
  if (!minRetention || retentionMs(minRetention) <= retentionMs(retention)) return;
  const reason = `${minRetention} is longer than the retention of ${retention}. Change both together.`;
  throw invalidField('minRetention', reason);
}

export function namespaceDecision(
  state: State,
  actor: Actor,
  name: string,
  changes: NamespaceChanges,
): Decision {
  const definition = buildNamespaceDefinition(state, name, changes);
  const isNew = !state.namespaces.has(definition.id);
  const creator = isNew && !actor.admin ? findCreator(actor, state) : undefined;
  const action = isNew ? 'namespace.create' : 'namespace.change';
  return {
    entry: { kind: 'namespace', definition, creator },
    acts: [{ action, target: name, details: changes }],
  };
}
