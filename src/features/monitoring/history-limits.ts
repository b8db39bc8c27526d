import { dayOf } from '../../base/model/time.js';
import { recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import type { Section } from '../../storage/parts/part.js';
import { DEFAULT_SETTINGS, type Settings } from '../../storage/settings.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { namespacePartsOf, sectionsOf } from '../../storage/state/catalog.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { MONITOR_NAMESPACES } from '../../storage/state/system-namespaces.js';
import { monitorBytesMaxOf } from '../retention/index.js';

/** Stores limits that are above their defaults, since a later start without them would delete the history. */
export async function keepMonitorLimits(
  store: StoreWith<'metastore'>,
  given: Partial<Settings> = {},
): Promise<void> {
  const old = storagePolicyOf(store.metastore.applied);
  const limitToKeep = (name: 'monitorDays' | 'monitorBytesMax'): number | undefined => {
    const value = given[name] ?? old[name];
    return value !== undefined && value > DEFAULT_SETTINGS[name] ? value : undefined;
  };
  const monitorDays = limitToKeep('monitorDays');
  const monitorBytesMax = limitToKeep('monitorBytesMax');
  if (
    store.metastore.isFollower ||
    (monitorDays === old.monitorDays && monitorBytesMax === old.monitorBytesMax)
  )
    return;
  const policy = { ...old, monitorDays, monitorBytesMax };
  const act = { action: 'storage.change', details: { monitorDays, monitorBytesMax } };
  await store.metastore.administer(SYSTEM_ID, () => recording({ put: { policies: [policy] } }, act));
}

/**
 * The monitoring sections to drop: those that are too old, and the oldest of a namespace that is over its size
 * limit.
 */
export function findExpiredHistory(
  state: State,
  store: StoreWith<'env' | 'budget'>,
  nowMs: number,
): Section[] {
  const { monitorDays = store.env.settings.monitorDays } = storagePolicyOf(state);
  const firstDay = dayOf(nowMs) - monitorDays;
  return MONITOR_NAMESPACES.flatMap(({ id }) => {
    const holding = namespacePartsOf(state.catalog, id);
    const expired: Section[] = [];
    let { bytes } = holding;
    for (const section of [...sectionsOf(holding)].sort((a, b) => a.timeMax - b.timeMax)) {
      if (dayOf(section.timeMax) >= firstDay && bytes <= monitorBytesMaxOf(state, store)) break;
      expired.push(section);
      bytes -= section.file.bytes;
    }
    return expired;
  });
}
