import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { checkDocument } from '../../base/jobs/sliced-check.js';
import { keysOf } from '../../base/jobs/sliced-json.js';
import type { Sliced } from '../../base/jobs/slices.js';
import {
  buildNamespaceDefinition,
  NAMESPACE_CHANGES,
  type NamespaceChanges,
} from '../../db/namespaces/namespace-changes.js';
import { RETENTION } from '../../db/namespaces/retention-schema.js';
import { recording } from '../../storage/decision.js';
import { parseBudget } from '../../storage/disk/disk-budget.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { type StoragePolicy, storagePolicyOf, withRecords } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { requireTenantNamespace } from './holds.js';

/** Policies that a dry run takes to be in force. */
export interface AssumedPolicies extends StorageOptions {
  readonly namespaces?: Readonly<Record<string, NamespaceChanges>>;
}

const EXPECTED_BUDGET =
  'expected a size from 64KiB, such as "10GiB" or "500GB", or a share of the filesystem, such as "90%"';

export const STORAGE_OPTIONS = requestSchema({
  /** For the namespaces without a retention of their own. */
  defaultRetention: RETENTION.nullish(),
  /** A size such as `"10GiB"`, or a share of the filesystem such as `"90%"`. */
  diskBudget: z
    .string(EXPECTED_BUDGET)
    .refine((text) => parseBudget(text, 1) >= 0, EXPECTED_BUDGET)
    .nullish(),
});
/** Each is kept in the store until it is given again. `null` removes it. */
export interface StorageOptions extends Given<typeof STORAGE_OPTIONS> {}

export const ASSUMED_POLICIES = STORAGE_OPTIONS.extend({
  namespaces: z.record(z.string(), NAMESPACE_CHANGES).optional(),
});

function changedPolicy(state: State, options: StorageOptions): StoragePolicy {
  const old = storagePolicyOf(state);
  const { defaultRetention = old.defaultRetention, diskBudget = old.diskBudget } = options;
  return {
    ...old,
    defaultRetention: defaultRetention ?? undefined,
    diskBudget: diskBudget ?? undefined,
  };
}

/** Stores the default retention and the disk budget, if they have changed. */
export async function setStoragePolicy(
  store: StoreWith<'metastore' | 'parts'>,
  options: StorageOptions,
): Promise<void> {
  const old = storagePolicyOf(store.metastore.applied);
  const policy = changedPolicy(store.metastore.applied, options);
  const { defaultRetention = null, diskBudget = null } = policy;
  if (store.parts.bucket !== undefined && diskBudget?.endsWith('%')) {
    const message = `With parts in a bucket, the budget counts them too, so it is a size such as 10TiB, not ${diskBudget}.`;
    throw new TallyhouseError('invalid-argument', message);
  }
  if (store.metastore.isFollower) return;
  if (old.defaultRetention === policy.defaultRetention && old.diskBudget === policy.diskBudget) return;
  const act = { action: 'storage.change', details: { defaultRetention, diskBudget } };
  await store.metastore.administer(SYSTEM_ID, () => recording({ put: { policies: [policy] } }, act));
}

/** The state as it would be under these policies, for a dry run. */
export function* assuming(state: State, assumed: AssumedPolicies): Sliced<State> {
  const { namespaces: changes = {}, ...options } = yield* checkDocument(ASSUMED_POLICIES, assumed);
  const namespaces = state.namespaces.clone();
  for (const name of keysOf(changes)) {
    const existing = requireTenantNamespace(state, name);
    const { columns: _, ...settings } = buildNamespaceDefinition(
      state,
      name,
      changes[name] as NamespaceChanges,
    );
    namespaces.set(existing.id, { ...existing, ...settings });
    yield;
  }
  return withRecords({ ...state, namespaces }, { put: { policies: [changedPolicy(state, options)] } });
}
