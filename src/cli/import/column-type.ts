/** The type of a new column, from its values in each file that has it and from the flags. */
import { shown } from '../../base/errors/wording.js';
import { type ColumnType, isColumnType, itemTypeOf, widenedType } from '../../base/model/column-types.js';
import { cited } from '../../formats/values/cited-cell.js';
import { chooseType } from '../../formats/values/column-reading.js';
import type { Placement } from './placement.js';
import { typeOfSlot } from './row-writer.js';
import type { SurveyedColumn } from './surveyed-column.js';

export const surveyOf = ({ survey, position }: Placement): SurveyedColumn =>
  survey.columns[position] as SurveyedColumn;

const isDelimited = ({ survey }: Placement): boolean => survey.source.delimiter !== undefined;

/** Whether it has an integer past 2^53, and no fraction. */
export function needsIntegerColumn(placement: Placement): boolean {
  const { text, values } = surveyOf(placement);
  if (!isDelimited(placement) && values.type !== 'text')
    return itemTypeOf(values.type ?? 'text') === 'integer';
  return text.first.longInteger !== undefined && !hasFractions(placement);
}

function hasFractions(placement: Placement): boolean {
  const { text, values } = surveyOf(placement);
  return text.first.fraction !== undefined || !values.isWhole;
}

/** Undefined if it has no values, and nothing else tells. */
function chooseTypeInFile(placement: Placement): ColumnType | undefined {
  const { survey, position, column, givenType, exportedAs } = placement;
  const { text, values } = surveyOf(placement);
  if (givenType === 'number') return needsIntegerColumn(placement) ? 'integer' : 'number';
  if (givenType !== undefined) return givenType;
  if (exportedAs !== undefined) return isColumnType(exportedAs) ? exportedAs : typeOfSlot(exportedAs);
  if (isDelimited(placement)) return chooseType(column, text, survey.dates)?.type;
  const declared = survey.source.columns[position]?.type;
  const isSettled = declared !== undefined && itemTypeOf(declared) !== 'number';
  return isSettled ? declared : (values.chooseType(survey.rows) ?? declared);
}

/** Files that disagree make it text. */
export function chooseNewType(alike: readonly Placement[]): ColumnType | undefined {
  const types = new Set(alike.flatMap((placement) => chooseTypeInFile(placement) ?? []));
  const [first] = types;
  if (first === undefined || types.size === 1) return first;
  const wide = widenedType(first);
  const areWhole = [...types].every((type) => /^(number|integer)/.test(type) && widenedType(type) === wide);
  return areWhole && !alike.some(hasFractions) ? wide : 'text';
}

/** Why a new column is text, where the user might have expected another type. */
export function explainText(placement: Placement): string | undefined {
  const { survey, position, column, givenType, exportedAs } = placement;
  const { text, values } = surveyOf(placement);
  if ((givenType ?? exportedAs) !== undefined) return undefined;
  const own = chooseTypeInFile(placement);
  if (own !== 'text')
    return own && `text, since it is ${own} in ${shown(survey.source.name)} but not in every file`;
  if (isDelimited(placement)) return chooseType(column, text, survey.dates)?.note;
  if (survey.source.columns[position]?.type === 'text') return undefined;
  if (values.clash) return `text, since ${cited(values.clash)} would be rounded in one column with fractions`;
  if (values.misfit)
    return `text, since ${cited(values.misfit)} is not ${describeType(values.type as ColumnType)}`;
  const { type } = chooseType(column, text) ?? {};
  const example = text.first.value;
  const isQuoted = type === 'number' || type === 'integer';
  if (example === undefined || !(isQuoted || values.hasNumbersAsText)) return undefined;
  return `text, since ${cited(example)} is ${isQuoted ? 'in quotes' : 'not a number'}; --number says otherwise`;
}

export function describeType(type: ColumnType): string {
  const item = itemTypeOf(type);
  if (item !== type) return `a list of ${item === 'text' ? item : `${item}s`}`;
  return {
    text: 'text',
    number: 'a number',
    integer: 'an integer',
    boolean: 'true or false',
    time: 'a time',
  }[item];
}
