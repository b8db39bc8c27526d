/** Which slot each column of a file goes to, and under which name. */
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { printable, shown } from '../errors/wording.js';
import {
  BLOB_SLOTS,
  COLUMN_NAME_BYTES_MAX,
  columnNameProblem,
  DOUBLE_SLOTS,
  hasFixedMeaning,
  isReservedName,
  isSlot,
  SLOT_COUNT,
  type Slot,
} from '../events/columns.js';
import { isFreeSlot, renameColumns, type Schema } from '../events/schema.js';
import { rowErrorIn } from './source.js';
import type { ColumnSurvey, Roles, Survey } from './survey.js';

export interface MappedColumn {
  /** Its place and its name in the file. */
  readonly position: number;
  readonly column: string;
  /** Its name in SQL, which differs only where the file's is reserved. */
  readonly name: string;
  readonly slot: Slot | '_sample_interval';
  /** Why a column with numbers in it is text. */
  readonly note?: string;
}

export interface Mapping {
  /** A column with two roles is here twice. */
  readonly columns: readonly MappedColumn[];
  /** The names that each namespace must have. */
  readonly names: Readonly<Record<string, Slot>>;
}

function refusal(message: string): TallyhouseError {
  return new TallyhouseError('invalid-argument', message);
}

/** Every namespace of one import gets the same slots, so that the names work in `_all` too. */
export function mapColumns(
  fileName: string,
  survey: Survey,
  roles: Roles,
  schemas: ReadonlyMap<string, Schema>,
): Mapping {
  const roleSlots: (readonly [string | undefined, Slot])[] = [
    [roles.namespaceFrom, 'namespace'],
    [roles.timestamp ?? findTimeColumn(fileName, survey), 'timestamp'],
    [roles.index, 'index1'],
  ];
  const columns: MappedColumn[] = [];
  const fileNames = survey.columns.map(({ name }) => name);
  const chooser = new SlotChooser(fileName, schemas, fileNames);
  for (const [position, surveyed] of survey.columns.entries()) {
    const column = surveyed.name;
    const slots: MappedColumn['slot'][] = roleSlots.flatMap(([chosen, slot]) =>
      chosen === column ? [slot] : [],
    );
    const isTakenRole =
      column === 'namespace' || roleSlots.some(([chosen, slot]) => slot === column && chosen);
    if (
      slots.length === 0 &&
      (column === '_sample_interval' || (isSlot(column) && !isTakenRole && column !== 'timestamp'))
    ) {
      slots.push(column);
    }
    const name = slots.includes(column as Slot) ? column : usableName(column, fileNames);
    if (slots.length === 0) slots.push(chooser.choose(name, surveyed));
    const { firstText, hasNumbers } = surveyed;
    for (const slot of slots) {
      if (slot.startsWith('double') && firstText !== undefined) {
        throw rowErrorIn(fileName, {
          ...firstText,
          reason: `${firstText.reason} The column is ${slot}, which holds numbers.`,
        });
      }
      const place = firstText?.line === undefined ? `row ${firstText?.row}` : `line ${firstText.line}`;
      const isMixed = slot.startsWith('blob') && hasNumbers && firstText !== undefined;
      columns.push({
        position,
        column,
        name,
        slot,
        note: isMixed ? `text, as in ${place} ${firstText.reason}` : undefined,
      });
    }
  }
  const named = columns.filter(({ name }, at) => !isReservedName(name) && columns[at - 1]?.name !== name);
  const names = Object.fromEntries(named.map(({ name, slot }) => [name, slot as Slot]));
  for (const [namespace, schema] of schemas) requireNamesFit(namespace, schema, names);
  return { columns, names };
}

function findTimeColumn(fileName: string, { columns }: Survey): string | undefined {
  const named = columns.filter(({ name }) => name === 'timestamp');
  const [only, other] = named.length > 0 ? named : columns.filter((column) => column.looksLikeTime);
  if (only !== undefined && other !== undefined) {
    throw refusal(
      `Both ${shown(only.name)} and ${shown(other.name)} hold times. Choose one with --timestamp.`,
    );
  }
  if (only?.firstBadTime !== undefined) throw rowErrorIn(fileName, only.firstBadTime);
  return only?.name;
}

function usableName(column: string, fileNames: readonly string[]): string {
  if (columnNameProblem(column) === undefined) return column;
  const cleaned = printable(column.toWellFormed().replace(/\s+/g, ' '));
  let name = isReservedName(cleaned) || cleaned === '' ? `file_${cleaned.replace(/^_+/, '')}` : cleaned;
  while (fileNames.includes(name)) name += '_';
  if (columnNameProblem(name) === undefined) return name;
  throw refusal(`The name of the column ${shown(column)} is over ${COLUMN_NAME_BYTES_MAX} bytes long.`);
}

function requireNamesFit(namespace: string, schema: Schema, names: Mapping['names']): void {
  try {
    renameColumns(schema, Object.entries(names));
  } catch (error) {
    if (!(error instanceof TallyhouseError)) throw error;
    throw new TallyhouseError(
      error.type,
      `The file does not fit the namespace ${namespace}. ${error.message}`,
      error.details,
    );
  }
}

class SlotChooser {
  readonly #fileName: string;
  readonly #schemas: readonly Schema[];
  readonly #taken: Set<string>;

  constructor(fileName: string, schemas: ReadonlyMap<string, Schema>, fileNames: readonly string[]) {
    this.#fileName = fileName;
    this.#schemas = [...schemas.values()];
    this.#taken = new Set(fileNames);
  }

  /** The slot that already has this name, or else the first of its type that is free everywhere. */
  choose(name: string, { hasNumbers, firstText }: ColumnSurvey): Slot {
    const known = this.#schemas.map((schema) => schema.columns.get(name)).find((slot) => slot !== undefined);
    if (known !== undefined && !hasFixedMeaning(known)) {
      // Giving the name to a slot that holds other data would mix the two.
      if (this.#schemas.every((schema) => schema.columns.has(name) || isFreeSlot(schema, known)))
        return known;
      throw refusal(
        `${shown(name)} is ${known} in one of the namespaces, and another uses that slot otherwise.`,
      );
    }
    const isNumeric = hasNumbers && firstText === undefined;
    const slots: readonly Slot[] = isNumeric ? DOUBLE_SLOTS : BLOB_SLOTS;
    const free = slots.find(
      (slot) => !this.#taken.has(slot) && this.#schemas.every((schema) => isFreeSlot(schema, slot)),
    );
    if (free === undefined) {
      const limit = `A namespace has ${SLOT_COUNT} slots for ${isNumeric ? 'numbers' : 'text'}`;
      throw refusal(`${this.#fileName}: no slot is left for the column ${shown(name)}. ${limit}.`);
    }
    this.#taken.add(free);
    return free;
  }
}
