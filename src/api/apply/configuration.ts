/** Namespaces, views, meters, plans, customers and alerts in one document. What it does not name stays as it is. */

import { z } from 'zod';
import { invalidField } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { checkDocument } from '../../base/jobs/sliced-check.js';
import { keysOf } from '../../base/jobs/sliced-json.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { fixedStartOf, GLOB, isPattern, matchesAny } from '../../base/model/globs.js';
import { describeSlot } from '../../base/model/schema.js';
import { type Actor, requireManaged } from '../../db/access/actor.js';
import type { NamespaceChanges } from '../../db/namespaces/namespace-changes.js';
import { NAMESPACE_CHANGES, namespaceDecision } from '../../db/namespaces/namespace-changes.js';
import { VIEW_DEFINITION, type ViewDefinition } from '../../db/views/view-definition.js';
import {
  ALERT_DEFINITION,
  type AlertDefinition,
  decideAlert,
  infoOfAlert,
} from '../../features/alerts/alert-rules.js';
import { requireSelect } from '../../features/alerts/sql-check.js';
import {
  BILLING_CHANGES,
  type BillingChanges,
  billingDecision,
  billingSettingsOf,
} from '../../features/billing/billing-policy.js';
import { requireRunnable } from '../../features/billing/meters/check-meter.js';
import type { MeterDefinition } from '../../features/billing/meters/meter-definition.js';
import { METER_DEFINITION, parseMeasure } from '../../features/billing/meters/meter-definition.js';
import { infoOfMeter, meterDecision } from '../../features/billing/meters/meters.js';
import type { PlanDefinition } from '../../features/billing/plans/plans.js';
import { infoOfPlan, PLAN_DEFINITION, planDecision } from '../../features/billing/plans/plans.js';
import type { Plan } from '../../features/billing/records.js';
import { type Decide, stateAfter } from '../../storage/decision.js';
import { namespacesOfMeter } from '../../storage/state/meter-scope.js';
import { explicitDedupWindowMs, weightOf } from '../../storage/state/namespace.js';
import { findNamespace, namespacesFrom, type State } from '../../storage/state/state.js';
import { COLUMN_MENDS, type ColumnMends, listDropSteps, listRenameSteps } from '../columns/column-steps.js';
import { requireAllowedChanges } from '../team-bounds.js';
import {
  CUSTOMER_CONFIGURATION,
  type CustomerConfiguration,
  customerSteps,
  orderCustomers,
  releaseStep,
} from './customer-steps.js';
import { listDefaultSteps } from './default-steps.js';
import { differences } from './differences.js';
import { type Step, withFieldPath } from './step.js';
import { listViewSteps } from './view-steps.js';

/** An `apply` pins a snapshot, which holds up purges. So a manager's is bounded, and each pattern costs a pass over the namespaces. */
const TEAM_THINGS_MAX = 10_000;
const TEAM_PATTERNS_MAX = 100;

type ByName<Definition> = Readonly<Record<string, Definition>>;

export interface Configuration {
  /** By name, or by a pattern for those that exist. A name wins over a pattern, and a later pattern over an earlier. */
  readonly namespaces?: ByName<NamespaceChanges & ColumnMends>;
  /** By pattern, for the namespaces that are created later. A later pattern wins over an earlier, and `null` removes one. */
  readonly namespaceDefaults?: ByName<NamespaceChanges | null>;
  readonly views?: ByName<ViewDefinition>;
  readonly meters?: ByName<MeterDefinition>;
  readonly plans?: ByName<PlanDefinition>;
  /** By subject. */
  readonly customers?: ByName<CustomerConfiguration>;
  readonly billing?: BillingChanges;
  readonly alerts?: ByName<AlertDefinition>;
}

export const CONFIGURATION = z.strictObject({
  namespaces: z.record(z.string(), NAMESPACE_CHANGES.extend(COLUMN_MENDS)).optional(),
  namespaceDefaults: z.record(z.string(), NAMESPACE_CHANGES.nullable()).optional(),
  views: z.record(z.string(), VIEW_DEFINITION).optional(),
  meters: z.record(z.string(), METER_DEFINITION).optional(),
  plans: z.record(z.string(), PLAN_DEFINITION).optional(),
  customers: z.record(z.string(), CUSTOMER_CONFIGURATION).optional(),
  billing: BILLING_CHANGES.optional(),
  alerts: z.record(z.string(), ALERT_DEFINITION).optional(),
});

export function meterStep(name: string, definition: MeterDefinition): Step {
  return {
    kind: 'meter',
    name,
    decide: meterDecision(name, definition),
    view(state) {
      const meter = state.meters.get(name);
      return (
        meter && {
          ...infoOfMeter(state, meter),
          serial: null,
          skippedRows: null,
          createdAt: null,
          updatedAt: null,
        }
      );
    },
    check: (reader, state) => requireRunnable(reader, state, parseMeasure(definition)),
  };
}

export function alertStep(actor: Actor, name: string, definition: AlertDefinition): Step {
  return {
    kind: 'alert',
    name,
    decide: decideAlert(actor, name, definition),
    view({ alerts }) {
      const alert = alerts.get(name);
      return alert && { ...infoOfAlert(alert), name: null };
    },
    check: async (reader) =>
      definition.sql === undefined ? undefined : requireSelect(reader, definition.sql),
  };
}

function planStep(name: string, definition: PlanDefinition): Step {
  const view = ({ plans }: State): object | undefined =>
    plans.has(name) ? infoOfPlan(plans.get(name) as Plan).versions.at(-1) : undefined;
  return { kind: 'plan', name, decide: planDecision(name, definition), view };
}

function namespaceStep(actor: Actor, name: string, changes: NamespaceChanges): Step {
  const view = (state: State): object | undefined => {
    const namespace = findNamespace(state, name);
    if (namespace === undefined) return undefined;
    const { retention, minRetention, dedupWindow, limits, columns, types } = namespace;
    return {
      retention,
      minRetention,
      weight: weightOf(namespace),
      dedupWindow: explicitDedupWindowMs(namespace) === undefined ? undefined : dedupWindow,
      limits,
      columns: Object.fromEntries(
        Array.from(columns, ([column, slot]) => [
          column,
          types?.[slot]?.isDeclared ? types[slot].type : describeSlot(namespace, slot),
        ]),
      ),
    };
  };
  const decide: Decide = (state, time) => {
    const decision = namespaceDecision(state, actor, name, changes);
    requireAllowedChanges(state, actor, name, changes);
    const after = stateAfter(state, decision, time);
    return view(state) !== undefined && differences(view(state), view(after)).length === 0
      ? undefined
      : decision;
  };
  return { kind: 'namespace', name, decide, view };
}

function* namesStartingWith(state: State, start: string): Generator<string> {
  for (const { name } of namespacesFrom(state, start)) {
    if (!name.startsWith(start)) return;
    yield name;
  }
}

/** By name, with each pattern replaced by the namespaces that it matches. */
export function* expandPatterns(
  state: State,
  given: ByName<NamespaceChanges & ColumnMends>,
): Sliced<Map<string, NamespaceChanges>> {
  const patterns = yield* slicedFilter(keysOf(given), isPattern);
  const names = yield* slicedFilter(keysOf(given), (key) => !isPattern(key));
  const newNames = yield* slicedFilter(
    patterns.length > 0 ? names : [],
    (name) => !state.namespaceIds.has(name),
  );
  const merged = new Map<string, NamespaceChanges>();
  const add = (name: string, key: string): void => {
    const { renameColumns: _, dropColumns: __, ...changes } = given[key] as NamespaceChanges & ColumnMends;
    const old = merged.get(name);
    merged.set(name, {
      ...old,
      ...changes,
      columns: { ...old?.columns, ...changes.columns },
      limits: { ...old?.limits, ...changes.limits },
    });
  };
  for (const pattern of patterns) {
    if (!GLOB.test(pattern))
      throw invalidField(`namespaces.${pattern}`, 'expected a namespace, or a pattern with * and ?.');
    const addMatching = (name: string): unknown => matchesAny([pattern], name) && add(name, pattern);
    yield* slicedMap(newNames, addMatching);
    yield* slicedMap(namesStartingWith(state, fixedStartOf(pattern)), addMatching);
  }
  yield* slicedMap(names, (name) => add(name, name));
  return merged;
}

/** Refuses a manager's document if it sets what is not the manager's, or would take long. */
function* requireOwnSections(
  state: State,
  actor: Actor,
  { namespaces = {}, views = {}, alerts = {}, ...others }: Configuration,
): Sliced {
  const [section] = Object.entries(others).find(([, given]) => given !== undefined) ?? [];
  if (section !== undefined) throw invalidField(section, 'only an admin may set it.', 'forbidden');
  const refuse = (most: string): TallyhouseError =>
    new TallyhouseError('too-large', `A manager's document may have ${most}. Apply it in parts.`);
  let things = keysOf(views).length + keysOf(alerts).length;
  let patterns = 0;
  for (const target of keysOf(namespaces)) {
    requireManaged(actor, target);
    if (isPattern(target) && ++patterns > TEAM_PATTERNS_MAX)
      throw refuse(count(TEAM_PATTERNS_MAX, 'pattern'));
    const {
      columns = {},
      renameColumns = {},
      dropColumns = [],
    } = namespaces[target] as NamespaceChanges & ColumnMends;
    // Each drop is a step for each namespace.
    const drops =
      dropColumns.length &&
      dropColumns.length * Math.max(1, namespacesOfMeter(state, { namespace: target }).length);
    things += 1 + keysOf(columns).length + keysOf(renameColumns).length + drops;
    if (things > TEAM_THINGS_MAX) break;
    yield;
  }
  if (things > TEAM_THINGS_MAX)
    throw refuse(`${count(TEAM_THINGS_MAX)} namespaces, columns, views and alerts`);
}

/** Orders the steps so that each follows those that it may refer to: a plan follows its meters, for example. */
export function* planSteps(state: State, actor: Actor, configuration: Configuration): Sliced<Step[]> {
  const {
    namespaces = {},
    namespaceDefaults = {},
    views = {},
    meters,
    plans,
    customers,
    billing,
    alerts,
  } = yield* checkDocument(CONFIGURATION, configuration);
  if (!actor.admin) yield* requireOwnSections(state, actor, configuration);
  const each = <Definition, Made>(
    kind: Step['kind'],
    all: ByName<Definition> = {},
    stepOf: (name: string, definition: Definition) => Made,
    names: Iterable<string> = keysOf(all),
  ): Sliced<Made[]> =>
    slicedMap(names, (name) => {
      try {
        return stepOf(name, all[name] as Definition);
      } catch (error) {
        throw withFieldPath(error, { kind, name });
      }
    });
  const namespaceChanges = yield* expandPatterns(state, namespaces);
  const steps = yield* slicedMap(namespaceChanges, ([name, changes]) => namespaceStep(actor, name, changes));
  const { releasing, ordered } = yield* orderCustomers(state, customers ?? {});
  const ofCustomers = (yield* each('customer', customers, customerSteps, ordered)).flat();
  const ofTargets = (stepsOf: (target: string, given: ColumnMends) => Step[]): Sliced<Step[][]> =>
    slicedMap(keysOf(namespaces), (target) => stepsOf(target, namespaces[target] as ColumnMends));
  const renames = (yield* ofTargets((target, given) => listRenameSteps(actor, target, given))).flat();
  const drops = (yield* ofTargets((target, given) => listDropSteps(state, actor, target, given))).flat();
  return renames.concat(
    listDefaultSteps(state, namespaceDefaults),
    steps,
    yield* listViewSteps(actor, views),
    yield* each('meter', meters, meterStep),
    yield* each('plan', plans, planStep),
    yield* each('customer', customers, releaseStep, releasing),
    yield* slicedFilter(ofCustomers, ({ kind }) => kind !== 'line'),
    billing === undefined
      ? []
      : [{ kind: 'billing', name: '', decide: billingDecision(billing), view: billingSettingsOf }],
    yield* slicedFilter(ofCustomers, ({ kind }) => kind === 'line'),
    yield* each('alert', alerts, (name, definition) => alertStep(actor, name, definition)),
    drops,
  );
}
