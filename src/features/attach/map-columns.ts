/** Which of an upstream table's columns goes into which slot. */

import { invalidField } from '../../base/errors/checked-object.js';
import { didYouMean, nearestName, shown } from '../../base/errors/wording.js';
import type { Slot } from '../../base/model/columns.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, findColumnNameProblem, SLOT_COUNT } from '../../base/model/columns.js';
import type { Mapping } from './definition.js';
import type { OldColumn, Target } from './records.js';
import { isText } from './upstream/upstream-read.js';
import { isDate, isDateTime, isNumber } from './upstream/upstream-types.js';

export type Described = Pick<OldColumn, 'name' | 'type'>;

const VALUE_SLOTS: readonly string[] = [...BLOB_SLOTS, ...DOUBLE_SLOTS];

export const isValueSlot = (slot: string): slot is Slot => VALUE_SLOTS.includes(slot);
export const slotsLike = (slot: Target): readonly Slot[] => (isText(slot) ? BLOB_SLOTS : DOUBLE_SLOTS);

/** The fields of a mapping, with the slot that each fills and the column names that fill it by default. */
const ROLES = [
  ['namespaceFrom', 'namespace', ['namespace', 'dataset']],
  ['timestamp', 'timestamp', ['timestamp']],
  ['index', 'index1', ['index1']],
  ['id', 'event_id', ['event_id']],
  ['sampleInterval', '_sample_interval', ['_sample_interval']],
] as const;

function requireColumn(table: readonly Described[], field: string, name: string): Described {
  const column = table.find((each) => each.name === name);
  if (column !== undefined) return column;
  const names = table.map((each) => each.name);
  throw invalidField(field, `the table has no column ${shown(name)}.${didYouMean(nearestName(name, names))}`);
}

function pinned({ name, type }: Described, slot: Target, field: string): OldColumn {
  const fits = slot === 'timestamp' ? isDateTime(type) || isDate(type) : isText(slot) || isNumber(type);
  if (fits) return { name, type, slot, isPinned: true };
  const wanted = slot === 'timestamp' ? 'a DateTime or a Date' : 'a number';
  throw invalidField(
    field,
    `${shown(name)} is ${shown(type)}, and ${slot} takes ${wanted}. A view can convert it.`,
  );
}

function requireOnlyTimeColumn(table: readonly Described[]): Described {
  const times = table.filter(({ type }) => isDateTime(type));
  const candidates = times.length > 0 ? times : table.filter(({ type }) => isDate(type));
  if (candidates.length === 1) return candidates[0] as Described;
  const names = candidates.map(({ name }) => shown(name)).join(', ');
  throw invalidField(
    'timestamp',
    names ? `say which column has the time: ${names}.` : 'the table has no DateTime or Date column.',
  );
}

/** The columns whose place the mapping, or their standard name, settles. */
export function pinnedColumns(table: readonly Described[], mapping: Mapping): OldColumn[] {
  const chosen = new Map(Object.entries(mapping.columns ?? {}));
  const unchosen = table.filter(({ name }) => !chosen.has(name));
  const columns = ROLES.flatMap(([field, slot, names]) => {
    const name = mapping[field];
    if (name !== undefined) return pinned(requireColumn(table, field, name), slot, field);
    if (slot === 'namespace' && mapping.namespace !== undefined) return [];
    const found = names.flatMap((usual) => unchosen.filter((column) => column.name === usual))[0];
    if (slot === 'timestamp') return pinned(found ?? requireOnlyTimeColumn(unchosen), slot, field);
    if (found === undefined && slot === 'namespace')
      throw invalidField(
        'namespace',
        'name the namespace of its rows, or the column that has it, with namespaceFrom or --namespace-from.',
      );
    return found === undefined ? [] : pinned(found, slot, field);
  });
  const standard = unchosen.filter(({ name }) => isValueSlot(name)).map(({ name }) => [name, name] as const);
  for (const [name, slot] of [...chosen, ...standard]) {
    const field = `columns.${name}`;
    const column = requireColumn(table, field, name);
    if (slot === null) continue;
    if (!isValueSlot(slot)) throw invalidField(field, `expected blob1 to blob20, or double1 to double20.`);
    const other = columns.find((each) => each.slot === slot);
    if (other !== undefined) throw invalidField(field, `${slot} is taken by ${shown(other.name)}.`);
    columns.push(pinned(column, slot, field));
  }
  if (mapping.date !== undefined && !isDate(requireColumn(table, 'date', mapping.date).type))
    throw invalidField('date', `${shown(mapping.date)} is no Date.`);
  return columns;
}

/** The remaining columns. Each takes a free slot, and keeps its name. */
export function looseColumns(
  table: readonly Described[],
  mapping: Mapping,
  placed: readonly OldColumn[],
): Described[] {
  const settled = new Set([...placed.map(({ name }) => name), ...Object.keys(mapping.columns ?? {})]);
  return table.filter(({ name }) => !settled.has(name) && findColumnNameProblem(name) === undefined);
}

/** Numbers that a double would change, named in `inexact`, stay text. */
export function withFreeSlots(
  placed: readonly OldColumn[],
  loose: readonly Described[],
  inexact: ReadonlySet<string>,
): OldColumn[] {
  const columns = [...placed];
  const unplaced = [] as string[];
  for (const { name, type } of loose) {
    const slots = isNumber(type) && !inexact.has(name) ? DOUBLE_SLOTS : BLOB_SLOTS;
    const slot = slots.find((free) => !columns.some((each) => each.slot === free));
    if (slot === undefined) unplaced.push(shown(name));
    else columns.push({ name, type, slot, isPinned: false });
  }
  if (unplaced.length === 0) return columns;
  throw invalidField(
    'columns',
    `a row has ${SLOT_COUNT} texts and ${SLOT_COUNT} numbers, so there is no slot for ${unplaced.join(', ')}. Leave out as many columns, with null or --skip.`,
  );
}
