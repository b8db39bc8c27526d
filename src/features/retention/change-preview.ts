/** What a change to namespaces would delete: the days that go with it, less those that go without it. */

import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { keysOf } from '../../base/jobs/sliced-json.js';
import { inSlices, type Sliced, slicedFilter } from '../../base/jobs/slices.js';
import { type Actor, mayManage, requireAdmin, requireManaged } from '../../db/access/actor.js';
import { NAMESPACE_CHANGES, type NamespaceChanges } from '../../db/namespaces/namespace-changes.js';
import type { Context } from '../../db/operation.js';
import { TIMES } from '../../db/query/range-set.js';
import { type Snapshot, type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import type { State } from '../../storage/state/state.js';
import { type Expiry, listExpiries } from '../attach/index.js';
import { type DiskFacts, measureDisk } from './disk-facts.js';
import { requireTenantNamespace, withoutHold } from './holds.js';
import type { ChangePreview } from './results.js';
import { type AssumedPolicies, assuming } from './storage-policy.js';
import { type DropReason, planSweep } from './sweep-plan.js';
import {
  allDaysToDrop,
  type DayOutcome,
  sparedDays,
  summarizeDays,
  summarizeExpiries,
} from './sweep-result.js';
import type { Sweeper } from './sweeper.js';
import { listUnflushedDays } from './unflushed-days.js';

export const ASSUMED_CHANGE = requestSchema({
  retention: NAMESPACE_CHANGES.shape.retention,
  minRetention: NAMESPACE_CHANGES.shape.minRetention,
  weight: NAMESPACE_CHANGES.shape.weight,
  /** The name of a hold to lift. Only for admins. */
  liftHold: z.string().optional().describe('The name of a hold to lift. Only for admins.'),
});
/** A change to one namespace that is only tried. */
export interface AssumedChange extends Given<typeof ASSUMED_CHANGE> {}

export interface PreviewServices {
  readonly store: StoreWith<'env' | 'metastore' | 'budget' | 'marks'>;
  readonly sweeper: Sweeper;
  /** Refuses changes that the actor may not make. */
  readonly checkChanges: (state: State, actor: Actor, namespace: string, changes: NamespaceChanges) => void;
}

/** What a plan is made from, beside the state. */
interface Facts {
  readonly snapshot: Snapshot;
  readonly nowMs: number;
  readonly disk: DiskFacts;
  readonly actor: Actor;
}

interface Fates {
  readonly going: readonly DayOutcome<DropReason | 'unbilled'>[];
  readonly spared: readonly DayOutcome<'held' | 'unbilled'>[];
}

const idOfDay = ({ namespace, stored }: DayOutcome<string>): string => `${namespace.id} ${stored.day}`;

const sumRows = (outcomes: readonly DayOutcome<string>[]): number =>
  outcomes.reduce((sum, { stored }) => sum + stored.rows, 0);

/** What the next sweep would do to the namespaces that the actor manages. */
function* planFates(state: State, { snapshot, nowMs, disk, actor }: Facts): Sliced<Fates> {
  const plan = yield* planSweep(state, nowMs, disk, { hasAll: true });
  const tenants = yield* slicedFilter(plan.tenants, ({ namespace }) => mayManage(actor, namespace.name));
  const unflushed = yield* listUnflushedDays({ ...snapshot, state }, tenants);
  return { going: [...allDaysToDrop(tenants, unflushed)], spared: [...sparedDays(tenants, unflushed)] };
}

function asIfAllBilled(state: State): State {
  const watermarks = state.watermarks.clone();
  for (const watermark of state.watermarks.values())
    watermarks.set(watermark.id, { ...watermark, through: Number.MAX_SAFE_INTEGER });
  return { ...state, watermarks };
}

/** The same, with the days that only wait for the next billing run among those that go. */
function* foreseeFates(state: State, facts: Facts): Sliced<Fates> {
  const next = yield* planFates(state, facts);
  if (state.watermarks.size === 0) return next;
  const later = yield* planFates(asIfAllBilled(state), facts);
  const waiting = new Set(next.spared.map(idOfDay));
  const atOnce = yield* slicedFilter(next.going, (outcome) => !waiting.has(idOfDay(outcome)));
  const gone = new Set(atOnce.map(idOfDay));
  const afterBilling = yield* slicedFilter(later.going, (outcome) => !gone.has(idOfDay(outcome)));
  return {
    going: [...atOnce, ...afterBilling.map((outcome) => ({ ...outcome, reason: 'unbilled' as const }))],
    spared: later.spared,
  };
}

/** The times of attached tables that expire only with the change. */
function compareExpiries(changed: State, { snapshot, nowMs }: Facts): Expiry[] {
  const due = new Map(
    listExpiries(snapshot.state, nowMs).map(({ namespace, times }) => [namespace.id, times]),
  );
  return listExpiries(changed, nowMs).map((expiry) => ({
    ...expiry,
    times: TIMES.intersection([expiry.times, TIMES.complement(due.get(expiry.namespace.id) ?? [])]),
  }));
}

function* compareFates(changed: State, names: ReadonlySet<string>, facts: Facts): Sliced<ChangePreview> {
  const before = yield* foreseeFates(facts.snapshot.state, facts);
  const after = yield* foreseeFates(changed, facts);
  const due = new Set(before.going.map(idOfDay));
  const isOwn = ({ namespace }: DayOutcome<string>): boolean => names.has(namespace.name);
  const caused = yield* slicedFilter(after.going, (outcome) => !due.has(idOfDay(outcome)));
  const deletions = yield* summarizeDays(caused);
  const held = after.spared.filter((outcome): outcome is DayOutcome<'held'> => outcome.reason === 'held');
  return {
    deletions,
    held: yield* summarizeDays(held.filter(isOwn)),
    attached: summarizeExpiries(compareExpiries(changed, facts)),
    rows: sumRows(caused),
    bytes: deletions.reduce((sum, { bytes }) => sum + bytes, 0),
    unbilledRows: sumRows(caused.filter(({ reason }) => reason === 'unbilled')),
    dueRows: sumRows(after.going.filter((outcome) => isOwn(outcome) && due.has(idOfDay(outcome)))),
  };
}

type Previewing = Context<Pick<PreviewServices, 'store' | 'sweeper'>>;

/** `assume` makes the change, which is to the namespaces in `names`. */
async function preview(
  { store, sweeper, actor }: Previewing,
  names: ReadonlySet<string>,
  assume: (state: State) => Sliced<State>,
): Promise<ChangePreview> {
  const { clock } = store.env.host;
  await sweeper.prepareForPreview(assume, actor);
  return withSnapshot(store.metastore, async (snapshot) => {
    const changed = await inSlices(clock, assume(snapshot.state), actor);
    const disk = await measureDisk(store, snapshot.state);
    return inSlices(
      clock,
      compareFates(changed, names, { snapshot, nowMs: clock.now(), disk, actor }),
      actor,
    );
  });
}

/** For changes to several namespaces, which the caller has checked that the actor may make. */
export function previewPolicies(context: Previewing, assumed: AssumedPolicies): Promise<ChangePreview> {
  return preview(context, new Set(keysOf(assumed.namespaces ?? {})), (state) => assuming(state, assumed));
}

export function previewChange(
  context: Context<PreviewServices>,
  name: string,
  change: AssumedChange = {},
): Promise<ChangePreview> {
  const { checkChanges, actor } = context;
  requireManaged(actor, name);
  const { liftHold, ...settings } = checkObject(ASSUMED_CHANGE, change);
  if (liftHold !== undefined) requireAdmin(actor);
  return preview(context, new Set([name]), function* assume(state: State): Sliced<State> {
    requireTenantNamespace(state, name);
    checkChanges(state, actor, name, settings);
    const changed = yield* assuming(state, { namespaces: { [name]: settings } });
    return liftHold === undefined ? changed : withoutHold(changed, name, liftHold);
  });
}
