import { knownOptions } from '../base/errors/known-options.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { Actor } from '../db/access/actor.js';
import { namespaceDecision } from '../db/ingest/namespace-changes.js';
import { metricsOf } from '../features/monitoring/metrics.js';
import type { BackupOptions, BackupResult } from '../storage/backup/backup.js';
import { backUp } from '../storage/backup/backup.js';
import type { RepairResult } from '../storage/backup/repair.js';
import { repairParts } from '../storage/backup/repair.js';
import { verifyStore } from '../storage/backup/verify.js';
import { infoOf } from '../storage/namespace-info.js';
import type { Namespace } from '../storage/state/namespace.js';
import { findNamespace } from '../storage/state/state.js';
import { withSnapshot } from '../storage/workshop.js';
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
