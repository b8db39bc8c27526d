import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import { inSlices, slicedMap, slicedSort } from '../base/jobs/slices.js';
import type { Actor } from '../db/access/actor.js';
import { measureDisk } from '../features/retention/disk-facts.js';
import type { ErasureInfo, ErasureRequest } from '../features/retention/erasures.js';
import { erase, infoOfErasure, requireErasure } from '../features/retention/erasures.js';
import type { HoldRequest } from '../features/retention/holds.js';
import { liftHold, placeHold, requireTenantNamespace } from '../features/retention/holds.js';
import type { AssumedPolicies } from '../features/retention/storage-policy.js';
import { assuming } from '../features/retention/storage-policy.js';
import type { StorageReport } from '../features/retention/storage-report.js';
import { storageReportOf } from '../features/retention/storage-report.js';
import type { SweepResult } from '../features/retention/sweep-result.js';
import type { HoldInfo } from '../storage/namespace-info.js';
import { billedThrough } from '../storage/state/billing.js';
import { adminActs } from './admin-acts.js';
import type { Services } from './services.js';

/** With a tenant's token, each fails with `forbidden`. */
export interface RetentionMethods {
  /** Deletes now what retentions and the disk budget say, and resumes automatic sweeps if they are paused. */
  sweep(): Promise<SweepResult>;
  /** Lists what a sweep would delete, under the policies in force or with these changes to them. */
  previewSweep(assumed?: AssumedPolicies): Promise<SweepResult>;
  storage(): Promise<StorageReport>;
  /** Nothing removes the rows that it holds. It replaces a hold of that name. */
  placeHold(namespace: string, name: string, request?: HoldRequest): Promise<HoldInfo>;
  liftHold(namespace: string, name: string): Promise<void>;
  /** Hides the matching rows that are stored so far. They are purged in the background. */
  erase(namespace: string, request: ErasureRequest): Promise<ErasureInfo>;
  /** The same for all of its rows. Its settings go too, and its name is free at once. */
  deleteNamespace(namespace: string, request?: Pick<ErasureRequest, 'reason'>): Promise<ErasureInfo>;
  /** Oldest first. */
  erasures(): Promise<ErasureInfo[]>;
  erasure(id: string): Promise<ErasureInfo>;
  /** Purges erased rows now. */
  purge(): Promise<void>;
}

export function retentionMethods(
  { store, sweeper, purger, billing }: Services,
  actorNow: () => Actor,
): RetentionMethods {
  const { act, audited } = adminActs(store, actorNow);
  const { clock } = store.workshop.host;
  const erasing = (
    namespace: string,
    request: ErasureRequest,
    deletesNamespace: boolean,
  ): Promise<ErasureInfo> =>
    act(async (actor) => {
      const info = await erase(store, actor, namespace, request, deletesNamespace);
      purger.schedule();
      return info;
    });

  return {
    sweep: () =>
      audited('sweep', '', (actor) => {
        // Whoever sweeps by hand vouches for the clock.
        store.workshop.marks.clock.trust();
        return sweeper.sweep(actor.id);
      }),
    previewSweep: (assumed = {}) => act(() => sweeper.preview((state) => assuming(state, assumed))),
    storage: () =>
      act(async () => {
        const disk = await measureDisk(store.workshop, store.applied);
        return inSlices(clock, storageReportOf(store.applied, clock.now(), disk));
      }),
    placeHold: (namespace, name, request = {}) =>
      act((actor) => placeHold(store, actor, namespace, name, request)),
    liftHold: (namespace, name) => act((actor) => liftHold(store, actor, namespace, name)),
    erase: (namespace, request) => erasing(namespace, request, false),
    deleteNamespace: (name, request = {}) =>
      act(async () => {
        const namespace = requireTenantNamespace(store.decided, name);
        const isMetered = Number.isFinite(billedThrough(store.decided.watermarks, name));
        if (!isMetered || namespace.holds?.length) return erasing(name, request, true);
        // No meter can read a namespace that is gone, so its last rows are rolled up first.
        const rollUp = async (): Promise<void> => {
          const [failure] = await billing.rollUp(({ namespace: own }) => own === name);
          if (failure === undefined) return;
          throw new TallyhouseError(
            'conflict',
            `The meter ${shown(failure.meter)} must count its rows first, and fails: ${failure.message}`,
          );
        };
        // No sweep runs while it is closed, so most of them are rolled up before.
        await rollUp();
        return sweeper.whileClosed(requireTenantNamespace(store.decided, name), async () => {
          await rollUp();
          return erasing(name, request, true);
        });
      }),
    erasures: () =>
      act(async () => {
        const all = [...store.applied.erasures.values()];
        const sorted = await inSlices(
          clock,
          slicedSort(all, (a, b) => a.requestedAt - b.requestedAt),
        );
        return inSlices(clock, slicedMap(sorted, infoOfErasure));
      }),
    erasure: (id) => act(() => infoOfErasure(requireErasure(store.applied, id))),
    purge: () =>
      act(async () => {
        await purger.run();
        // The purge only starts a large rollup, so that it can go on with other tenants' erasures.
        const isWaiting = [...store.applied.erasures.values()].some(
          ({ unlistedIndex }) => unlistedIndex === undefined,
        );
        if (isWaiting && (await billing.finishRollups())) await purger.run();
      }),
  };
}
