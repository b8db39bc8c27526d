import { z } from 'zod';
import { SWITCH_OPTION } from '../../base/contract/result-schemas.js';
import { knownOptions } from '../../base/errors/known-options.js';
import { TallyhouseError, unlessNotFound } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { inOneStep, inSlices, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import { isNamespaceName } from '../../base/model/row.js';
import { type Snapshot, type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { totalUsage } from '../../storage/usage.js';
import { type Actor, requireManaged } from '../access/actor.js';
import { type Context, operationsOn } from '../operation.js';
import { VisibleNamespaces } from '../query/visible.js';
import { NAMESPACE_CHANGES, type NamespaceChanges, namespaceDecision } from './namespace-changes.js';
import { describeNamespace } from './namespace-info.js';
import { NAMESPACE_INFO, type NamespaceInfo, STATS, type Stats } from './results.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore'>;
  /** Refuses changes that the actor may not make, or that would take a name from a meter. */
  readonly checkChanges: (state: State, actor: Actor, namespace: string, changes: NamespaceChanges) => void;
}

const operation = operationsOn<Services>();

/** Runs work that counts whole namespaces' rows, over the namespaces that the caller may read. */
function countVisible<T>(
  { store, actor }: Context<Pick<Services, 'store'>>,
  work: (visible: VisibleNamespaces, snapshot: Snapshot) => Sliced<T>,
): Promise<T> {
  if (actor.index !== undefined)
    throw new TallyhouseError(
      'forbidden',
      'A token for one index1 gets no counts of a whole namespace. Use SQL.',
    );
  return withSnapshot(store.metastore, (snapshot) =>
    inSlices(store.env.host.clock, work(new VisibleNamespaces(snapshot.state, actor), snapshot), actor),
  );
}

function* listNamespaces(visible: VisibleNamespaces, snapshot: Snapshot): Sliced<NamespaceInfo[]> {
  return yield* slicedMap(yield* visible.list(), (found) =>
    describeNamespace(snapshot, found, visible.actor.admin),
  );
}

function* countAll(visible: VisibleNamespaces, snapshot: Snapshot): Sliced<Stats> {
  const namespaces = yield* visible.list();
  const { partitions, rows, bytes } = yield* totalUsage(snapshot, namespaces);
  const parts = (yield* visible.partsStored()) ?? 0;
  return { namespaces: namespaces.length, partitions, parts, rows, bytes };
}

export function gatherStats(context: Context<Pick<Services, 'store'>>): Promise<Stats> {
  return countVisible(context, countAll);
}

export const NAMESPACE_OPERATIONS = {
  /** In order of name. */
  namespaces: operation({
    route: 'GET /v1/namespaces',
    summary: 'Lists the namespaces that the token may read, in order of name.',
    access: 'tenant',
    answeredBy: 'any',
    answer: NAMESPACE_INFO,
    listedAs: 'namespaces',
    run: (context) => countVisible(context, listNamespaces),
  }),

  /** With `orDefaults`, one that does not exist is given as it would start. */
  namespace: operation({
    route: 'GET /v1/namespaces/{namespace}',
    summary: "Gives a namespace's settings and counts.",
    access: 'tenant',
    answeredBy: 'any',
    query: z.object({ orDefaults: SWITCH_OPTION }),
    answer: NAMESPACE_INFO,
    run: (context, name: string, options?: { readonly orDefaults?: boolean }) =>
      countVisible(context, (visible, snapshot) =>
        inOneStep(() => {
          const { orDefaults } = knownOptions(options, { orDefaults: true });
          const found =
            visible.find(String(name)) ??
            (orDefaults && isNamespaceName(name) ? visible.asIfCreated(name) : undefined);
          return found && describeNamespace(snapshot, found, visible.actor.admin);
        }),
      ),
    async serve({ path, query }, namespace) {
      const info = await namespace(path.namespace, query);
      if (info !== undefined) return info;
      throw new TallyhouseError('not-found', `There is no namespace ${shown(path.namespace)}.`);
    },
    send: (request, _, query) => request({ query }).catch(unlessNotFound),
  }),

  /** Creates or changes a namespace. */
  configure: operation({
    route: 'PATCH /v1/namespaces/{namespace}',
    operationId: 'configureNamespace',
    summary: 'Creates or changes a namespace.',
    access: 'manager',
    body: NAMESPACE_CHANGES,
    answer: NAMESPACE_INFO,
    async run({ store, checkChanges, actor }, namespace: string, changes: NamespaceChanges) {
      requireManaged(actor, namespace);
      await store.metastore.administer(actor.id, (state) => {
        const decision = namespaceDecision(state, actor, namespace, changes);
        checkChanges(state, actor, namespace, changes);
        return decision;
      });
      return withSnapshot(store.metastore, (snapshot) =>
        describeNamespace(snapshot, findNamespace(snapshot.state, namespace) as Namespace, actor.admin),
      );
    },
  }),

  stats: operation({
    route: 'GET /v1/stats',
    summary: 'Counts what the token may read.',
    access: 'tenant',
    answeredBy: 'any',
    answer: STATS,
    run: gatherStats,
  }),
};
