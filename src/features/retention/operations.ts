import { z } from 'zod';
import { SWITCH_OPTION } from '../../base/contract/result-schemas.js';
import { knownOptions } from '../../base/errors/known-options.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { inSlices, type Sliced, slicedFilter, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { mayManage } from '../../db/access/actor.js';
import { HOLD_INFO } from '../../db/namespaces/results.js';
import { type Context, operationsOn } from '../../db/operation.js';
import { readsNamespace } from '../../storage/state/meter-scope.js';
import { billedThrough } from '../../storage/state/watermarks.js';
import { ASSUMED_CHANGE, type PreviewServices, previewChange } from './change-preview.js';
import { measureDisk } from './disk-facts.js';
import { ERASURE_REQUEST, type ErasureRequest, erase, infoOfErasure, requireErasure } from './erasures.js';
import {
  HOLD_REQUEST,
  type HoldRequest,
  liftHold,
  placeHold,
  REASON,
  requireTenantNamespace,
} from './holds.js';
import type { Purger } from './purger.js';
import {
  CHANGE_PREVIEW,
  ERASURE_INFO,
  type ErasureInfo,
  STORAGE_REPORT,
  SWEEP_RESULT,
  type SweepResult,
} from './results.js';
import { ASSUMED_POLICIES, type AssumedPolicies, assuming } from './storage-policy.js';
import { buildStorageReport } from './storage-report.js';

/** What retention needs of billing: meters must count rows before those are deleted. */
interface Rollups {
  /** Rolls up the wanted meters, and returns those that failed. */
  rollUp(
    isWanted: (meter: { readonly namespace: string }) => boolean,
  ): Promise<readonly { readonly meter: string | null; readonly message: string }[]>;
  /** Waits for the rollups under way, and says whether there were any. */
  finishRollups(): Promise<boolean>;
}

interface Services extends PreviewServices {
  readonly purger: Purger;
  readonly billing: Rollups;
}

const operation = operationsOn<Services>();

function previewSweep({ sweeper }: Services, assumed: AssumedPolicies = {}): Promise<SweepResult> {
  return sweeper.preview((state) => assuming(state, assumed));
}

async function startErasure(
  { store, purger, actor }: Context<Services>,
  namespace: string,
  request: ErasureRequest,
  deletesNamespace: boolean,
): Promise<ErasureInfo> {
  const info = await erase(store, actor, namespace, request, deletesNamespace);
  purger.schedule();
  return info;
}

async function rollUpNamespace(billing: Rollups, name: string): Promise<void> {
  const [failure] = await billing.rollUp((meter) => readsNamespace(meter, name));
  if (failure === undefined) return;
  throw new TallyhouseError(
    'conflict',
    `The meter ${shown(failure.meter)} must count its rows first, and fails: ${failure.message}`,
  );
}

async function deleteNamespace(
  context: Context<Services>,
  namespace: string,
  request: Pick<ErasureRequest, 'reason'> = {},
): Promise<ErasureInfo> {
  const { store, sweeper, billing } = context;
  const { holds } = requireTenantNamespace(store.metastore.decided, namespace);
  const isMetered = Number.isFinite(billedThrough(store.metastore.decided.watermarks, namespace));
  if (!isMetered || holds?.length) return startErasure(context, namespace, request, true);
  // No meter can read a namespace that is gone, so its last rows are rolled up first.
  // Closing it to writes holds up sweeps. So most rows are rolled up now, and only the last few while it is closed.
  await rollUpNamespace(billing, namespace);
  return sweeper.whileClosed(requireTenantNamespace(store.metastore.decided, namespace), async () => {
    await rollUpNamespace(billing, namespace);
    return startErasure(context, namespace, request, true);
  });
}

function listErasures({ store, actor }: Context<Services>): Promise<ErasureInfo[]> {
  const { clock } = store.env.host;
  const { erasures } = store.metastore.applied;
  function* list(): Sliced<ErasureInfo[]> {
    const own = yield* slicedFilter(
      erasures.values(),
      ({ namespace, isRetired }) => !isRetired && mayManage(actor, namespace),
    );
    return yield* slicedMap(yield* slicedSort(own, (a, b) => a.requestedAt - b.requestedAt), infoOfErasure);
  }
  return inSlices(clock, list(), actor);
}

export const RETENTION_OPERATIONS = {
  /** Deletes now what retentions and the disk budget say, and resumes automatic sweeps if they are paused. */
  sweep: operation({
    route: 'POST /v1/admin/sweep',
    summary:
      'Deletes what retentions and the disk budget say. Over HTTP, a dry run only lists it, under any policies in the body.',
    query: z.object({ dryRun: SWITCH_OPTION }),
    body: ASSUMED_POLICIES,
    answer: SWEEP_RESULT,
    run({ store, sweeper, actor }) {
      // Whoever sweeps by hand vouches for the clock.
      store.marks.clock.trust();
      return sweeper.sweep(actor.id);
    },
    audit: { action: 'sweep' },
    async serve({ context, query, body }, sweep) {
      if (query.dryRun) return previewSweep(context, body);
      if (Object.keys(body).length === 0) return sweep();
      throw new TallyhouseError('invalid-argument', 'Only a dry run takes policies. Add ?dry_run=true.');
    },
  }),

  /** Lists what a sweep would delete, under the policies in force or with these changes to them. */
  previewSweep: operation({
    route: 'POST /v1/admin/sweep',
    summary: 'Lists what a sweep would delete, under the present policies or with these changes to them.',
    only: 'method',
    answer: SWEEP_RESULT,
    run: previewSweep,
    send: (request, assumed) => request({ query: { dryRun: true }, body: assumed }),
  }),

  /** Lists the rows that this one change would delete, also those that would first wait for billing. It changes nothing. */
  previewChange: operation({
    route: 'POST /v1/namespaces/{namespace}/preview',
    summary:
      "Lists the rows that a change to a namespace's retention, or the lifting of a hold, would delete.",
    access: 'manager',
    body: ASSUMED_CHANGE,
    answer: CHANGE_PREVIEW,
    run: previewChange,
  }),

  storage: operation({
    route: 'GET /v1/storage',
    summary: "Gives each namespace's size, share and growth, and the retention that it will really get.",
    answer: STORAGE_REPORT,
    async run({ store }) {
      const { clock } = store.env.host;
      const disk = await measureDisk(store, store.metastore.applied);
      return inSlices(clock, buildStorageReport(store.metastore.applied, clock.now(), disk));
    },
  }),

  /** Nothing removes the rows that it holds. It replaces a hold of that name, unless `onlyNew` is set. */
  placeHold: operation({
    route: 'PUT /v1/namespaces/{namespace}/holds/{name}',
    summary: 'Places or replaces a legal hold.',
    query: z.object({ onlyNew: SWITCH_OPTION }),
    body: HOLD_REQUEST,
    answer: HOLD_INFO,
    run(
      { store, actor },
      namespace: string,
      name: string,
      request: HoldRequest = {},
      options?: { readonly onlyNew?: boolean },
    ) {
      const { onlyNew = false } = knownOptions(options, { onlyNew: true });
      return placeHold(store, actor, namespace, name, request, onlyNew);
    },
  }),

  liftHold: operation({
    route: 'DELETE /v1/namespaces/{namespace}/holds/{name}',
    summary: 'Lifts a legal hold.',
    run: ({ store, actor }, namespace: string, name: string) => liftHold(store, actor, namespace, name),
  }),

  /** Hides the matching rows that are stored so far. They are purged in the background. */
  erase: operation({
    route: 'POST /v1/namespaces/{namespace}/erasures',
    summary:
      "Hides the rows of an index1, of a column's value or of a range of time at once, and purges them in the background.",
    access: 'manager',
    body: ERASURE_REQUEST,
    answer: ERASURE_INFO,
    run: (context, namespace: string, request: ErasureRequest) =>
      startErasure(context, namespace, request, false),
  }),

  /** Oldest first. */
  erasures: operation({
    route: 'GET /v1/erasures',
    summary: 'Lists the erasures, oldest first.',
    access: 'manager',
    answer: ERASURE_INFO,
    listedAs: 'erasures',
    run: listErasures,
  }),

  erasure: operation({
    route: 'GET /v1/erasures/{id}',
    summary: 'Says whether an erasure has been purged.',
    access: 'manager',
    answer: ERASURE_INFO,
    run: ({ store, actor }, id: string) => infoOfErasure(requireErasure(store.metastore.applied, id, actor)),
  }),

  /** Purges erased rows now. */
  purge: operation({
    route: 'POST /v1/admin/purge',
    summary: 'Purges erased rows now. Over HTTP, it also lists the erasures.',
    answer: ERASURE_INFO,
    listedAs: 'erasures',
    async run({ store, purger, billing }) {
      await purger.run();
      // The purge only starts a large rollup, so that it can go on with other tenants' erasures.
      const isWaiting = [...store.metastore.applied.erasures.values()].some(
        ({ unlistedIndex }) => unlistedIndex === undefined,
      );
      if (isWaiting && (await billing.finishRollups())) await purger.run();
    },
    serve: ({ context }, purge) => purge().then(() => listErasures(context)),
  }),

  /** Erases all of a namespace's rows, as `erase` does. Its settings go too, and its name is free at once. */
  deleteNamespace: operation({
    route: 'DELETE /v1/namespaces/{namespace}',
    summary: 'Erases a whole namespace, with its settings.',
    query: z.object({ reason: REASON }),
    // A body would mean to erase less, so any field in it is refused.
    body: z.strictObject({}),
    answer: ERASURE_INFO,
    run: deleteNamespace,
    async serve({ url, path, query }, call) {
      // A client turns `…/holds/..` into this path with a slash at its end.
      if (url.split('?')[0]?.endsWith('/'))
        throw new TallyhouseError(
          'invalid-argument',
          'To delete a whole namespace, name it without a slash at the end.',
        );
      return call(path.namespace, query);
    },
    send: (request, _namespace, query) => request({ query }),
  }),
};
