import type { Actor } from '../access/actor.js';
import { knownOptions } from '../errors/known-options.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { namespaceDecision } from '../ingest/namespace-changes.js';
import { metricsOf } from '../monitor/metrics.js';
import type { Namespace } from '../state/namespace.js';
import { findNamespace } from '../state/state.js';
import type { BackupOptions, BackupResult } from '../store/backup.js';
import { backUp } from '../store/backup.js';
import { infoOf } from '../store/namespace-info.js';
import type { RepairResult } from '../store/repair.js';
import { repairParts } from '../store/repair.js';
import { verifyStore } from '../store/verify.js';
import { withSnapshot } from '../store/workshop.js';
import { adminActs } from './admin-acts.js';
import type { Services } from './services.js';
import { pathOf } from './services.js';
import type { AdminMethods } from './session.js';

export function adminMethods({ store, queries, tokens }: Services, actorNow: () => Actor): AdminMethods {
  const { act, audited, housekeeping } = adminActs(store, actorNow);
  return {
    configure: (name, changes) =>
      act(async (actor) => {
        await store.administer(actor.id, (state) => namespaceDecision(state, name, changes));
        return withSnapshot(store, (snapshot) =>
          infoOf(snapshot, findNamespace(snapshot.state, name) as Namespace, true),
        );
      }),
    createToken: (request) => act((actor) => tokens.create(actor, request)),
    tokens: () => act(() => tokens.list()),
    changeToken: (id, changes) => act((actor) => tokens.change(actor, id, changes)),
    revokeToken: (id) =>
      act(async (actor) => {
        await tokens.revoke(actor, id);
        for (const query of queries.activeOf(actor))
          if (query.actor.id === id)
            query.stop(new TallyhouseError('unauthorized', 'The token was revoked.'));
      }),
    resumeTokens: (id) => act((actor) => tokens.resume(actor, id)),
    metrics: () => act(() => metricsOf(store)),
    marksStats: () => act(() => store.workshop.marks.stats()),
    flush: () => housekeeping('flush', () => store.upkeep.flush()),
    compact: () => housekeeping('compact', () => store.upkeep.compact()),
    verify: () =>
      housekeeping('verify', () =>
        store.upkeep.inTurn('admin', (workshop) =>
          verifyStore(workshop, () => store.upkeep.loadCheckpoint()),
        ),
      ),
    async backup(directory: string, options?: BackupOptions): Promise<BackupResult> {
      const to = pathOf(directory, 'backup');
      const known = knownOptions(options, { link: true, copy: true });
      return audited('backup', to, () =>
        store.upkeep.inTurn('admin', (workshop) => backUp(workshop, to, known)),
      );
    },
    async repair(directory: string): Promise<RepairResult> {
      const from = pathOf(directory, 'repair');
      return audited('repair', from, () =>
        store.upkeep.inTurn('merge', (workshop) => repairParts(workshop, from)),
      );
    },
  };
}
