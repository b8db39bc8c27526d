/**
 * Where a meter's rows are. The namespaces of a pattern may keep a column in different slots, give it different types, or
 * lack it, so one table cannot read them all. Those that agree on the meter's columns are read together.
 */

import { quoteName, quoteText } from '../../../base/engine/quote.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { ColumnType } from '../../../base/model/column-types.js';
import { isPattern } from '../../../base/model/globs.js';
import { ALL_TABLE } from '../../../db/query/statement-context.js';
import { builtInColumnOf } from '../../../db/query/table-schema.js';
import { namespacesOfMeter } from '../../../storage/state/meter-scope.js';
import type { Namespace } from '../../../storage/state/namespace.js';
import type { State } from '../../../storage/state/state.js';
import type { Measure, Meter } from '../records.js';
import {
  findPlace,
  kindOfPlace,
  type Label,
  type Layout,
  missingTextOf,
  type Place,
} from './bind-columns.js';
import { findColumnUses, type Kind } from './column-uses.js';
import { expressionsOfMeter } from './meter-definition.js';
import { compileMeter, type MeterValues } from './meter-values.js';
import { parseExpression } from './row-guards.js';

export interface MeterRows {
  /** What follows FROM. */
  readonly table: string;
  readonly conditions: readonly string[];
  /** The meter's expressions over this table. */
  readonly values: MeterValues;
}

export const findColumnsIn = (expression: string): string[] =>
  findColumnUses(parseExpression(expression)).map(({ name }) => name);

const COLUMNS_READ = new WeakMap<Measure, readonly string[]>();

/** The columns that a meter reads, as it names them. */
export function findColumnsRead(measure: Measure): readonly string[] {
  const names = COLUMNS_READ.get(measure) ?? [
    ...new Set(expressionsOfMeter(measure).flatMap(([, text]) => findColumnsIn(text))),
  ];
  COLUMNS_READ.set(measure, names);
  return names;
}

/** The columns that a meter reads by names which each namespace gives its own meaning. */
export const findNamesRead = (measure: Measure): string[] =>
  findColumnsRead(measure).filter((name) => builtInColumnOf(name) === undefined);

/** Where a namespace keeps what the meter calls `name`. */
export function findPlaceRead(
  { renamed = [] }: Measure,
  namespace: Namespace,
  name: string,
): Place | undefined {
  const former = renamed.findLast(([now, before]) => now === name && namespace.columns.has(before));
  return findPlace(namespace, name) ?? (former && findPlace(namespace, former[1]));
}

/** Equal for the namespaces that one table can read for the meter. */
export const layoutKeyOf = (measure: Measure, namespace: Namespace): string =>
  JSON.stringify(findColumnsRead(measure).map((name) => findPlaceRead(measure, namespace, name)));

/** The kind that a column has in the first of these namespaces that has it. */
function findKind(namespaces: readonly Namespace[], name: string): Kind | null {
  const owner = namespaces.find(({ columns }) => columns.has(name));
  const place = owner && findPlace(owner, name);
  return place === undefined ? null : kindOfPlace(place);
}

/** Finds each name's kind once, and only if it is asked for, since a pattern may have many namespaces. */
function kindFinder(state: State, measure: Measure): (name: string) => Kind | null {
  const kinds = new Map<string, Kind | null>();
  return (name) => {
    if (builtInColumnOf(name) !== undefined) return null;
    if (!kinds.has(name)) kinds.set(name, findKind(namespacesOfMeter(state, measure), name));
    return kinds.get(name) ?? null;
  };
}

/** Undefined unless the first of the meter's namespaces to have the column has it as an automatic or declared one. */
function findLabel(state: State, measure: Measure & { serial?: number }, name: string): Label | undefined {
  const { serial = Number.POSITIVE_INFINITY } = measure;
  let missingText: string | undefined;
  let addedAt = Number.POSITIVE_INFINITY;
  for (const namespace of namespacesOfMeter(state, measure)) {
    const place = findPlaceRead(measure, namespace, name);
    if (place === undefined) continue;
    if (place.type === undefined && missingText === undefined) return undefined;
    missingText ??= missingTextOf(place.type as ColumnType);
    const firstSlot = namespace.types?.[place.slot]?.widenedFrom ?? place.slot;
    addedAt = Math.min(addedAt, namespace.addedAt?.[firstSlot] ?? 0);
    if (addedAt <= serial) return { missingText };
  }
  return missingText === undefined ? undefined : { missingText, addedAt };
}

/** Finding them costs a pass over a pattern's namespaces, and a run asks once for each batch of those. */
const LABELS = new WeakMap<State['namespaces'], WeakMap<Measure, Layout['labels']>>();

function listLabels(state: State, measure: Measure): Layout['labels'] {
  const byMeasure = LABELS.get(state.namespaces) ?? new WeakMap<Measure, Layout['labels']>();
  const labels = byMeasure.get(measure) ?? findLabels(state, measure);
  LABELS.set(state.namespaces, byMeasure.set(measure, labels));
  return labels;
}

function findLabels(state: State, measure: Measure): Layout['labels'] {
  const texts = [measure.subject, ...measure.groupBy.map(([, text]) => text)];
  return [...new Set(texts.flatMap(findColumnsIn))].flatMap((name) => {
    const label = builtInColumnOf(name) === undefined ? findLabel(state, measure, name) : undefined;
    return label === undefined ? [] : [[name, label] as const];
  });
}

/** The table of namespaces that have one layout. Undefined if the meter passes over all their rows. */
function findAlikeRows(
  measure: Measure,
  alias: string,
  alike: readonly Namespace[],
  layout: Layout,
): MeterRows | undefined {
  const first = alike[0] as Namespace;
  const values = compileMeter(measure, layout);
  if (values.passedOverSql === '1') return undefined;
  const hasValue = values.passedOverSql === undefined ? [] : [`NOT (${values.passedOverSql})`];
  if (!isPattern(measure.namespace) && alike.length === 1)
    return { table: `${quoteName(first.name)} AS ${alias}`, conditions: hasValue, values };
  const isListed = `namespace IN (${alike.map(({ name }) => quoteText(name))})`;
  return { table: `${ALL_TABLE} AS ${alias}`, conditions: [isListed, ...hasValue], values };
}

/** Tables that together have the rows of the `wanted` ones among the meter's namespaces. */
export function listMeterRows(
  state: State,
  measure: Measure,
  alias: string,
  wanted: readonly Namespace[] = namespacesOfMeter(state, measure),
): MeterRows[] {
  const layouts = groupBy(wanted, (namespace) => layoutKeyOf(measure, namespace));
  const kindOf = kindFinder(state, measure);
  const labels = listLabels(state, measure);
  const { format1Through } = state;
  return [...layouts.values()].flatMap((alike) => {
    const places = findColumnsRead(measure).map(
      (name) => [name, findPlaceRead(measure, alike[0] as Namespace, name) ?? kindOf(name)] as const,
    );
    return findAlikeRows(measure, alias, alike, { places, labels, format1Through }) ?? [];
  });
}

/** The meter's expressions as they may have read a namespace's rows from `before` an index, when it lacked a column. */
interface EarlierReading {
  readonly before: number;
  readonly values: MeterValues;
}

export function listEarlierReadings(state: State, meter: Meter, namespace: Namespace): EarlierReading[] {
  const kindOf = kindFinder(state, meter);
  const labels = listLabels(state, meter);
  const columns = findColumnsRead(meter).map((name) => {
    const place = findPlaceRead(meter, namespace, name);
    const firstSlot = place && (namespace.types?.[place.slot]?.widenedFrom ?? place.slot);
    // Where it is still lacking, it has had a kind since another namespace of the pattern got it.
    const addedAt = firstSlot ? namespace.addedAt?.[firstSlot] : findLabel(state, meter, name)?.addedAt;
    return { name, place, addedAt: addedAt ?? 0 };
  });
  const indexes = new Set(columns.map(({ addedAt }) => addedAt).filter((index) => index > meter.serial));
  const absences = isPattern(meter.namespace) ? [() => null, kindOf] : [() => null];
  return [...indexes].flatMap((before) =>
    absences.map((absent) => {
      const places = columns.map(
        ({ name, place, addedAt }) =>
          [name, addedAt >= before ? absent(name) : (place ?? kindOf(name))] as const,
      );
      return {
        before,
        values: compileMeter(meter, { places, labels, format1Through: state.format1Through }),
      };
    }),
  );
}
