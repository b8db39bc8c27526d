import { checkedObject } from '../base/errors/checked-object.js';
import { knownOptions } from '../base/errors/known-options.js';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import { inSlices, slicedFilter, slicedMap } from '../base/jobs/slices.js';
import type { Actor } from '../db/access/actor.js';
import { mayRead } from '../db/access/actor.js';
import { OwnReader, reasonOf } from '../db/query/own-reader.js';
import type { QueryOptions } from '../db/query/query-runner.js';
import type { MeterDefinition } from '../features/billing/meters/meter-definition.js';
import type { MeterInfo } from '../features/billing/meters/meters.js';
import { infoOfMeter, meterRemoval, requireMeter } from '../features/billing/meters/meters.js';
import type { UsageRequest, UsageResult } from '../features/billing/meters/usage.js';
import { USAGE_REQUEST, usageOfMeter } from '../features/billing/meters/usage.js';
import { isByIndex } from '../features/billing/meters/usage-sql.js';
import type { Meter } from '../storage/state/billing.js';
import type { State } from '../storage/state/state.js';
import { findNamespace } from '../storage/state/state.js';
import { withSnapshot } from '../storage/workshop.js';
import { adminActs } from './admin-acts.js';
import { applySteps } from './apply-steps.js';
import { meterStep } from './configuration.js';
import type { Services } from './services.js';
import { forTenants } from './tenant-methods.js';

/** A tenant's token reads the meters of the namespaces that it may read. Only an admin changes them. */
export interface MeterMethods {
  /** Creates or replaces a meter. */
  setMeter(name: string, definition: MeterDefinition): Promise<MeterInfo>;
  meter(name: string): Promise<MeterInfo>;
  /** In order of name. */
  meters(): Promise<MeterInfo[]>;
  deleteMeter(name: string): Promise<void>;
  /** Up to the last acknowledged event. A token for one `index1` gets only its own. */
  usage(meter: string, request?: UsageRequest, options?: Pick<QueryOptions, 'signal'>): Promise<UsageResult>;
}

function mayUse(state: State, actor: Actor, meter: Meter): boolean {
  if (actor.admin) return true;
  const isCurrent = findNamespace(state, meter.namespace)?.id === meter.namespaceId;
  return (
    isCurrent && mayRead(actor, meter.namespace) && (actor.index === undefined || isByIndex(state, meter))
  );
}

function visibleMeter(state: State, actor: Actor, name: string): Meter {
  if (actor.admin) return requireMeter(state, name);
  const meter = state.meters.get(String(name));
  if (meter !== undefined && mayUse(state, actor, meter)) return meter;
  throw new TallyhouseError('not-found', `There is no meter ${shown(name)}.`);
}

/** Both count other tenants' doings. */
function infoFor(state: State, actor: Actor, meter: Meter): MeterInfo {
  const info = infoOfMeter(state, meter);
  return actor.admin
    ? info
    : { ...info, serial: 0, skippedRows: actor.index === undefined ? info.skippedRows : 0 };
}

export function meterMethods(services: Services, actorNow: () => Actor): MeterMethods {
  const { store, queries, billing } = services;
  const { act } = adminActs(store, actorNow);
  return {
    setMeter: (name, definition) =>
      act(async (actor) => {
        await applySteps(services, actor, () => [meterStep(name, definition)], {});
        return infoOfMeter(store.applied, requireMeter(store.applied, name));
      }),
    async meter(name) {
      const actor = actorNow();
      return infoFor(store.applied, actor, visibleMeter(store.applied, actor, name));
    },
    async meters() {
      const [actor, state] = [actorNow(), store.applied];
      const { clock } = store.workshop.host;
      const usable = slicedFilter(state.meters.values(), (meter) => mayUse(state, actor, meter));
      const infos = slicedMap(await inSlices(clock, usable, actor), (meter) => infoFor(state, actor, meter));
      return inSlices(clock, infos, actor);
    },
    deleteMeter: (name) =>
      act((actor) =>
        billing.between(async () => void (await store.administer(actor.id, meterRemoval(name)))),
      ),
    async usage(name, request = {}, options) {
      const actor = actorNow();
      const { signal } = knownOptions(options, { signal: true });
      const { index } = actor;
      const { subjects } = checkedObject(USAGE_REQUEST, request);
      if (index !== undefined && subjects?.some((subject) => subject !== index))
        throw new TallyhouseError('forbidden', `This token reads only the usage of ${shown(index)}.`);
      // The SQL is ours and needs `_rollups`, but it waits and is limited as the asker's own.
      const reader = new OwnReader(queries, { ...actor, admin: true, index: undefined }, {}, signal);
      const own = index === undefined ? request : { ...request, subjects: [index] };
      try {
        return await withSnapshot(store, (snapshot) =>
          usageOfMeter(reader.at(snapshot), snapshot.state, visibleMeter(snapshot.state, actor, name), own),
        );
      } catch (error) {
        if (!hasType(error, 'invalid-sql')) throw actor.admin ? error : forTenants(error);
        // The engine may quote the row that it failed on, and that may be another subject's.
        throw new TallyhouseError(
          'conflict',
          `The meter ${shown(name)} fails${index === undefined ? `: ${reasonOf(error)}` : '.'}`,
        );
      }
    },
  };
}
