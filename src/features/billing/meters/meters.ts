import { invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count, didYouMean, nearestName, shown } from '../../../base/errors/wording.js';
import { GLOB, isPattern } from '../../../base/model/globs.js';
import { requireNamespaceName } from '../../../base/model/row.js';
import { timeText } from '../../../base/model/time.js';
import { isSameRecord, requireName, requireRecord, requireRoom } from '../../../db/named-records.js';
import { type Decide, recording } from '../../../storage/decision.js';
import { namespacesOfMeter, readsNamespace } from '../../../storage/state/meter-scope.js';
import { findNamespace, type State } from '../../../storage/state/state.js';
import { type Watermark, watermarkIdOf, watermarksOfPatterns } from '../../../storage/state/watermarks.js';
import type { PlanTerms } from '../plans/plan-types.js';
import type { Measure, Meter, MeterHistory, Plan } from '../records.js';
import { type MeterDefinition, parseMeasure } from './meter-definition.js';
import { findNamesRead } from './meter-rows.js';
import type { MeterInfo } from './results.js';

const METERS_MAX = 100_000;
/** A write with event ids tests its namespace against each of these. */
const PATTERN_METERS_MAX = 200;

export const watermarkOf = ({ watermarks }: State, meter: Meter): Watermark =>
  watermarks.get(watermarkIdOf(meter)) as Watermark;

export const requireMeter = ({ meters }: State, name: string): Meter => requireRecord(meters, 'meter', name);

export const historyOf = ({ history, createdAt, updatedAt }: Meter): MeterHistory =>
  history ?? { formers: [], unknownUntilMs: updatedAt > createdAt ? updatedAt : 0 };

/** The meter's history once its present expressions are replaced. They have counted the rows up to its watermark. */
function extendHistory(state: State, meter: Meter): MeterHistory {
  const { formers, unknownUntilMs } = historyOf(meter);
  const { filter, value, subject, groupBy, useSampleInterval } = meter;
  const { through } = watermarkOf(state, meter);
  const former = { filter, value, subject, groupBy, useSampleInterval, through };
  return { formers: formers.at(-1)?.through === through ? formers : [...formers, former], unknownUntilMs };
}

export function infoOfMeter(state: State, meter: Meter): MeterInfo {
  const {
    id: name,
    filter = null,
    value = null,
    groupBy,
    createdAt,
    updatedAt,
    namespaceId: _,
    seqAfter: __,
    history: ___,
    hasCorrections: ____,
    renamed: _____,
    carryForward = false,
    ...rest
  } = meter;
  const columns = findNamespace(state, meter.namespace)?.columns;
  const awaitedColumns =
    columns === undefined ? [] : findNamesRead(meter).filter((each) => !columns.has(each));
  return {
    name,
    ...rest,
    filter,
    value,
    carryForward,
    groupBy: Object.fromEntries(groupBy),
    skippedRows: watermarkOf(state, meter).skippedRows,
    ...(awaitedColumns.length > 0 && { awaitedColumns }),
    createdAt: timeText(createdAt),
    updatedAt: timeText(updatedAt),
  };
}

const metersOfPlan = ({ versions }: Plan): string[] =>
  versions.flatMap(({ terms }) => terms.charges.flatMap(({ meter }) => meter ?? []));

export const namesOfPricedMeters = ({ plans }: State): Set<string> =>
  new Set([...plans.values()].flatMap(metersOfPlan));

export const plansOfMeter = ({ plans }: State, name: string): Plan[] =>
  [...plans.values()].filter((plan) => metersOfPlan(plan).includes(name));

/** Why a meter's rollups must be kept when it changes. Undefined if its usage can be counted again from the rows. */
export function whyFrozen(state: State, meter: Meter): string | undefined {
  if (plansOfMeter(state, meter.id).some(({ hasStatements }) => hasStatements)) return 'it has been billed';
  const namespaces = namespacesOfMeter(state, meter);
  const wasDeleted = isPattern(meter.namespace)
    ? [...state.deletedNamespaces.values()].some(
        ({ name, deletedIndex }) => deletedIndex > meter.serial && readsNamespace(meter, name),
      )
    : namespaces[0]?.id !== meter.namespaceId;
  const hasLostRows = namespaces.some(({ lostRowsIndex = 0 }) => lostRowsIndex > meter.serial);
  return wasDeleted || hasLostRows ? 'some of its rows are gone' : undefined;
}

export function isSameMeasure(a: Measure, b: Measure): boolean {
  const keys = [
    'namespace',
    'aggregation',
    'filter',
    'value',
    'subject',
    'useSampleInterval',
    'backfill',
  ] as const;
  return (
    keys.every((key) => a[key] === b[key]) &&
    isSameRecord(Object.fromEntries(a.groupBy), Object.fromEntries(b.groupBy))
  );
}

/**
 * The measure of a meter whose rollups must be kept. The change applies to later rows only, so it may not alter
 * what the old rollups mean: namespace, aggregation and backfill stay, and old groups keep their positions.
 */
function continueMeasure(old: Meter, next: Measure, why: string): Measure {
  const given = new Map(next.groupBy);
  const fixed =
    (['namespace', 'aggregation', 'backfill'] as const).find((key) => old[key] !== next[key]) ??
    (old.groupBy.some(([name]) => !given.has(name)) && 'groupBy');
  if (fixed)
    throw invalidField(
      fixed,
      `the meter's rollups must stay, since ${why}. Make a new meter for this.`,
      'conflict',
    );
  return { ...next, groupBy: [...new Map([...old.groupBy, ...given])] };
}

function requirePattern(state: State, pattern: string, old: Meter | undefined): void {
  if (!GLOB.test(pattern))
    throw invalidField('namespace', 'expected a namespace, or a pattern with * and ?.');
  const others = [...watermarksOfPatterns(state.watermarks)].filter(
    ({ id }) => id !== (old && watermarkIdOf(old)),
  );
  if (others.length >= PATTERN_METERS_MAX)
    throw new TallyhouseError(
      'too-large',
      `A store may have ${count(PATTERN_METERS_MAX, 'meter')} over patterns.`,
    );
}

/** Its error says how to make the namespace, since people often define a meter before sending the first event. */
function requireNamespaceId(state: State, name: string): number {
  requireNamespaceName(name);
  const namespace = findNamespace(state, name);
  if (namespace !== undefined) return namespace.id;
  const hint = didYouMean(nearestName(name, state.namespaceIds.keys()));
  throw new TallyhouseError(
    'not-found',
    `There is no namespace ${shown(name)}. Its first event makes it, and so does an entry under "namespaces" in apply.${hint}`,
  );
}

/**
 * A changed meter gets a new serial, and counts all its rows again. If `whyFrozen` forbids that, it keeps its
 * rollups and watermark.
 */
export function meterDecision(name: string, definition: MeterDefinition): Decide {
  requireName(name);
  const measure = parseMeasure(definition);
  return (state, nowMs) => {
    requireRoom(state.meters, 'meter', name, METERS_MAX);
    const old = state.meters.get(name);
    const about = {
      description: definition.description ?? '',
      metadata: definition.metadata ?? {},
      carryForward: definition.carryForward || undefined,
    };
    const act = {
      action: old === undefined ? 'meter.create' : 'meter.change',
      target: name,
      details: definition,
    };
    // The accounts must see a meter's usage again once it reaches into later periods.
    const watermarks =
      old && about.carryForward && !old.carryForward ? [{ ...watermarkOf(state, old), noticed: 0 }] : [];
    if (old !== undefined && isSameMeasure(old, measure)) {
      return isSameRecord({ ...old, carryForward: old.carryForward }, { ...old, ...about })
        ? undefined
        : recording(
            {
              put: { meters: [{ ...old, ...about, history: historyOf(old), updatedAt: nowMs }], watermarks },
            },
            act,
          );
    }
    if (isPattern(measure.namespace)) requirePattern(state, measure.namespace, old);
    const namespaceId = isPattern(measure.namespace) ? 0 : requireNamespaceId(state, measure.namespace);
    for (const plan of old === undefined ? [] : plansOfMeter(state, name))
      for (const { terms } of plan.versions) requirePricedGroups(terms, name, measure);
    const why = old && whyFrozen(state, old);
    if (old !== undefined && why !== undefined) {
      const history = extendHistory(state, old);
      const changed = { ...old, ...continueMeasure(old, measure, why), ...about, history, updatedAt: nowMs };
      return recording({ put: { meters: [changed], watermarks } }, act);
    }
    const serial = state.appliedIndex + 1;
    // Without backfill, a changed meter still starts at the row where the old one started.
    const keepsStart =
      old?.namespaceId === namespaceId && old.namespace === measure.namespace && !old.backfill;
    const seqAfter = measure.backfill ? 0 : keepsStart ? old.seqAfter : serial;
    const meter = {
      id: name,
      serial,
      namespaceId,
      seqAfter,
      ...measure,
      ...about,
      createdAt: nowMs,
      updatedAt: nowMs,
    };
    const watermark = {
      id: watermarkIdOf(meter),
      through: seqAfter,
      noticed: 0,
      skippedRows: 0,
    };
    return recording(
      {
        put: { meters: [meter], watermarks: [watermark] },
        remove: { watermarks: old ? [watermarkIdOf(old)] : [] },
      },
      act,
    );
  };
}

/** The groups that a plan prices a meter by must be among that meter's. */
export function requirePricedGroups({ charges }: PlanTerms, name: string, { groupBy }: Measure): void {
  for (const { name: charge, prices } of charges.filter(({ meter }) => meter === name)) {
    const groups = prices.flatMap((price) => Object.keys(('when' in price && price.when) || {}));
    const missing = groups.find((group) => !groupBy.some(([defined]) => defined === group));
    if (missing !== undefined)
      throw new TallyhouseError(
        'invalid-argument',
        `The charge ${shown(charge)} is priced by ${shown(missing)}, which is not in the groupBy of the meter ${shown(name)}.`,
      );
  }
}

export function meterRemoval(name: string): Decide {
  return (state) => {
    const meter = requireMeter(state, name);
    const [plan] = plansOfMeter(state, name);
    const alert = [...state.alerts.values()].find((each) => each.kind === 'fraud' && each.meter === name);
    const user = plan ? `plan ${shown(plan.id)}` : alert && `alert ${shown(alert.id)}`;
    if (user !== undefined)
      throw new TallyhouseError('conflict', `The ${user} uses the meter ${shown(name)}.`);
    return recording(
      { remove: { meters: [name], watermarks: [watermarkIdOf(meter)] } },
      { action: 'meter.delete', target: name },
    );
  };
}
