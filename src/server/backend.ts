import type { ClusterNode } from '../api/cluster/cluster-node.js';
import type { Tallyhouse } from '../api/index.js';

/** What stands behind a server: one store, or a node of a cluster. */
export type Backend = Pick<ClusterNode, 'visit' | 'ownStore' | 'info'>;

/** The backend of a store that is in no cluster, and so answers every request itself. */
export function standaloneBackend(store: Tallyhouse): Backend {
  const visit = Promise.resolve({ store });
  return {
    visit: () => visit,
    ownStore: async () => store,
    info: async () => ({
      role: 'alone',
      leader: null,
      appliedIndex: store.replica.applied.appliedIndex,
      stream: null,
    }),
  };
}
