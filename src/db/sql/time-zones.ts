/**
 * The engine takes a time zone that starts with `file:` for a path, and opens it. A zone can be computed, or come
 * from a row, so every argument that could be one is screened. A test probes the engine for any that are missed.
 */
import { CONVERSIONS, TIME } from './function-names.js';
import { SqlError } from './sql-error.js';
import type { Expression } from './syntax.js';

const FILE_PREFIX = 'file:';

/** The first place at which a zone can stand, in the functions where that is not the second. */
const LATER_PLACES: readonly (readonly [RegExp, number])[] = [
  [/^makeDateTime/, 6],
  [/^(dateDiff|age)$/, 3],
  [/^(add|subtract)[A-Z]\w*s$|^(addDate|subDate|dateTrunc|DATE_TRUNC|dateName|toStartOfInterval)$/, 2],
  [/^(formatDateTime\w*|DATE_FORMAT|fromUnixTimestamp(InJodaSyntax)?|FROM_UNIXTIME)$/, 2],
  [
    /^(change[A-Z]\w*|makeDate(32)?|timeDiff|timeSlots|toInterval\w*|(add|subtract)Interval)$/,
    Number.POSITIVE_INFINITY,
  ],
];

const TAKES_ZONE: ReadonlySet<string> = new Set([
  ...TIME,
  ...CONVERSIONS.filter((name) => /date|time|^toString$/i.test(name)),
]);

/** The function's name must be spelt as the engine spells it. */
export const takesZone = (name: string): boolean => TAKES_ZONE.has(name);

export function firstZonePlace(name: string): number {
  if (!TAKES_ZONE.has(name)) return Number.POSITIVE_INFINITY;
  return LATER_PLACES.find(([pattern]) => pattern.test(name))?.[1] ?? 1;
}

export function requireNoFileZone(text: string, at: number): void {
  if (text.startsWith(FILE_PREFIX)) throw new SqlError('A time zone is a name such as Asia/Tokyo.', at);
}

/** Whether an argument, in its place, needs `screened`. A literal is checked here and now. */
export function mayBeZone(name: string, place: number, argument: Expression): boolean {
  if (place < firstZonePlace(name) || argument.kind === 'number' || argument.kind === 'keyword') return false;
  if (argument.kind === 'string') requireNoFileZone(argument.value, argument.at);
  return argument.kind !== 'string';
}

/** The same value, of whatever type, unless it names a file. */
export function screened(argument: string): string {
  // A Nullable column stores a value behind each NULL, and the engine reads that as a zone too.
  const sql = `assumeNotNull(${argument})`;
  return `if(startsWith(toString(${sql}), '${FILE_PREFIX}'), defaultValueOfArgumentType(${sql}), ${sql})`;
}

/** Joda's `z` reads a zone from the text that is parsed. */
export function screenedText(name: string, sql: string): string {
  return /^parse.*Joda/.test(name) ? `replaceAll(${sql}, '${FILE_PREFIX}', 'file?')` : sql;
}
