import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { slicedFromEntries } from '../../base/jobs/sliced-json.js';
import { inOneStep, inSlices, type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { shortensRetention } from '../../base/model/retention.js';
import { timeText } from '../../base/model/time.js';
import type { Actor } from '../../db/access/actor.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { SYSTEM_ACTOR, SystemReader } from '../../db/query/system-reader.js';
import type { BillingJob, MeterTest } from '../../features/billing/job/billing-job.js';
import { isSameMeasure, whyFrozen } from '../../features/billing/meters/meters.js';
import { previewPolicies } from '../../features/retention/change-preview.js';
import type { Purger } from '../../features/retention/purger.js';
import { type AssumedPolicies, assuming } from '../../features/retention/storage-policy.js';
import type { Sweeper } from '../../features/retention/sweeper.js';
import { stateAfter } from '../../storage/decision.js';
import { type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Configuration, expandPatterns, planSteps } from './configuration.js';
import { differences } from './differences.js';
import type { ApplyResult, ConfigurationChange } from './results.js';
import { type Step, withFieldPath } from './step.js';

/** This many steps are committed together, so that they share one sync of the log. */
const STEPS_AT_ONCE = 500;

export interface ApplyServices {
  readonly store: StoreWith<'env' | 'metastore' | 'budget' | 'marks'>;
  readonly queries: QueryRunner;
  readonly billing: BillingJob;
  readonly sweeper: Sweeper;
  readonly purger: Purger;
}

function describeEffect({ kind, name }: Step, before: State, after: State): string | null {
  const old = kind === 'meter' ? before.meters.get(name) : undefined;
  const next = after.meters.get(name);
  if (old !== undefined && next !== undefined && !isSameMeasure(old, next))
    return old.serial === next.serial
      ? `It applies to later rows only, since ${whyFrozen(before, old)}.`
      : 'Its usage is counted anew.';
  const revision = kind === 'customer' ? after.accounts.get(name)?.revisions?.at(-1) : undefined;
  if (revision !== undefined && revision !== before.accounts.get(name)?.revisions?.at(-1))
    return `It corrects closed statements from ${timeText(revision.startMs)} on.`;
  return kind === 'plan' && before.plans.has(name)
    ? 'The new version prices the usage from its effectiveFrom on.'
    : null;
}

function describeChange(step: Step, before: State, after: State, nowMs: number): ConfigurationChange {
  const old = step.view(before, nowMs);
  const fields = differences(old, step.view(after, nowMs)).filter(
    ({ field }) => field !== 'id' && (field !== 'name' || step.kind !== 'meter'),
  );
  return {
    kind: step.kind,
    name: step.name,
    action: old === undefined ? 'create' : 'change',
    fields,
    note: step.describeEffect?.(before) ?? describeEffect(step, before, after),
  };
}

/** A manager changes nothing that billing reads, so it takes no turn, and cannot hold up the bills. */
export function inBillingTurn<T>(
  billing: BillingJob,
  { admin }: Actor,
  work: (rollUpFirst: (isWanted: MeterTest) => Promise<void>) => Promise<T>,
): Promise<T> {
  return admin ? billing.between(work) : work(async () => {});
}

/** Checks every step against the state that those before it leave, and only then commits any. */
function applySteps(
  { store, queries, billing }: ApplyServices,
  actor: Actor,
  stepsFor: (state: State) => Step[] | Sliced<Step[]>,
  {
    dryRun = false,
    place = (error) => error,
  }: { dryRun?: boolean; place?: (error: unknown, step: Step) => unknown },
): Promise<{ changes: ConfigurationChange[]; unchanged: number; before: State; after: State }> {
  const { clock } = store.env.host;
  return inBillingTurn(billing, actor, async (rollUpFirst) => {
    const changes: ConfigurationChange[] = [];
    const due: Step[] = [];
    const outcome = await withSnapshot(store.metastore, async ({ state: before, head }) => {
      const given = stepsFor(before);
      const steps = Array.isArray(given) ? given : await inSlices(clock, given, actor);
      const time = clock.now();
      let state = before;
      const readerAt = (at: State): SystemReader =>
        new SystemReader(
          queries,
          actor.admin
            ? { ...SYSTEM_ACTOR, id: actor.id, tenant: actor.tenant }
            : { ...actor, read: actor.manage ?? [] },
          { snapshot: { state: at, head, release() {} } },
        );
      for (const step of steps) {
        try {
          if (step.load !== undefined) await step.load(readerAt(state), state);
          const decision = await inSlices(
            clock,
            inOneStep(() => step.decide(state, time)),
            actor,
          );
          if (decision === undefined) continue;
          await step.check?.(readerAt(state), state, readerAt);
          const take = (): State => {
            const next = stateAfter(state, decision, time);
            changes.push(describeChange(step, state, next, time));
            return next;
          };
          state = await inSlices(clock, inOneStep(take), actor);
          due.push(step);
        } catch (error) {
          throw place(error, step);
        }
      }
      return { changes, unchanged: steps.length - due.length, before, after: state };
    });
    if (dryRun) return outcome;
    // Roll up the stored rows by each meter's old definition first. If that fails, the new one is still applied.
    const changed = new Set(due.filter(({ kind }) => kind === 'meter').map(({ name }) => name));
    await rollUpFirst(
      (meter) => changed.has(meter.id) && whyFrozen(store.metastore.applied, meter) !== undefined,
    );
    const commit = ({ decide }: Step): Promise<State> => {
      const committing = store.metastore.administer(actor.id, decide);
      // It may fail during a pause, before anything waits for it.
      committing.catch(() => {});
      return committing;
    };
    for (const some of cutIntoRuns(due, () => 1, STEPS_AT_ONCE))
      await Promise.all(await inSlices(clock, slicedMap(some, commit), actor));
    return outcome;
  });
}

/** Sets one thing, with all the checks that a whole document gets. */
export async function applyStep(services: ApplyServices, actor: Actor, makeStep: () => Step): Promise<void> {
  await applySteps(services, actor, () => [makeStep()], {});
}

export async function applyConfiguration(
  services: ApplyServices,
  actor: Actor,
  configuration: Configuration,
  dryRun: boolean,
): Promise<ApplyResult> {
  const { changes, unchanged, before, after } = await applySteps(
    services,
    actor,
    (state) => planSteps(state, actor, configuration),
    { dryRun, place: withFieldPath },
  );
  if (!dryRun && after.erasures !== before.erasures) services.purger.schedule();
  const { clock } = services.store.env.host;
  const shortened = await inSlices(clock, listShortened(changes, before, after), actor);
  const result = { dryRun, changes, unchanged, shortened };
  if (shortened.length === 0) return { ...result, preview: null, sweep: null };
  const assumed = await inSlices(clock, readPolicies(configuration, before), actor);
  return {
    ...result,
    preview: dryRun ? await previewPolicies({ ...services, actor }, assumed) : null,
    sweep: await services.sweeper.preview((state) => assuming(state, assumed), actor),
  };
}

/** The namespaces whose rows may go sooner after the changes. */
function* listShortened(
  changes: readonly ConfigurationChange[],
  before: State,
  after: State,
): Sliced<string[]> {
  const { defaultRetention } = storagePolicyOf(before);
  const shortens = ({ kind, name, action }: ConfigurationChange): boolean =>
    kind === 'namespace' &&
    action === 'change' &&
    shortensRetention(
      findNamespace(before, name) as Namespace,
      findNamespace(after, name) as Namespace,
      defaultRetention,
    );
  return (yield* slicedFilter(changes, shortens)).map(({ name }) => name);
}

/** The document's policies for the namespaces that exist. */
function* readPolicies(configuration: Configuration, before: State): Sliced<AssumedPolicies> {
  const all = yield* expandPatterns(before, configuration.namespaces ?? {});
  const existing = yield* slicedFilter(all, ([name]) => before.namespaceIds.has(name));
  return { namespaces: yield* slicedFromEntries(existing) };
}
