import { withoutSlots } from '../../base/model/slot-set.js';
import type { ColumnsEntry } from './entry.js';
import type { Namespace } from './namespace.js';
import { withRecords } from './records.js';
import type { State } from './state.js';

/** The caller has already applied the entry's namespace definitions. */
export function applyColumns(state: State, { put, drop }: ColumnsEntry): State {
  const next = withRecords(state, { put });
  if (drop === undefined) return next;
  const { erasure, slots } = drop;
  const namespace = next.namespaces.get(erasure.namespaceId) as Namespace;
  const namespaces = next.namespaces.clone();
  namespaces.set(namespace.id, {
    ...namespace,
    usedSlots: withoutSlots(namespace.usedSlots, slots),
    droppedValues: [
      ...(namespace.droppedValues ?? []),
      { id: erasure.id, slots, through: state.appliedIndex },
    ],
  });
  const logged = { ...erasure, slots, loggedIndex: state.appliedIndex };
  return withRecords({ ...next, namespaces }, { put: { erasures: [logged] } });
}
