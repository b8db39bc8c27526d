import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { checkObject } from '../base/errors/checked-object.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { count, didYouMean, nearestName, shown } from '../base/errors/wording.js';
import type { SortedMap } from '../storage/state/sorted-map.js';

const SUGGESTED_AMONG_MAX = 10_000;
const EXPECTED_NAME = 'expected up to 200 letters, digits, "_", "." and "-"';

/** The name of a meter, a plan, an alert or a webhook. */
export const NAME = z.string(EXPECTED_NAME).regex(/^[A-Za-z0-9][\w.-]{0,199}$/, EXPECTED_NAME);
export const DESCRIPTION = z.string().max(1024, 'expected at most 1,024 characters').optional();

export function requireName(name: string): void {
  checkObject(z.object({ name: NAME }), { name });
}

export function requireRecord<Value>(
  records: SortedMap<string, Value>,
  noun: string,
  id: string,
  advice = '',
): Value {
  const record = records.get(String(id));
  if (record !== undefined) return record;
  const hint = records.size > SUGGESTED_AMONG_MAX ? '' : didYouMean(nearestName(String(id), records.keys()));
  throw new TallyhouseError('not-found', `There is no ${noun} ${shown(id)}.${hint}${advice}`);
}

/** Refuses a new record if there are `most` already. Replacing one is always allowed. */
export function requireRoom(
  records: SortedMap<string, unknown>,
  noun: string,
  id: string,
  most: number,
): void {
  if (records.size >= most && !records.has(id))
    throw new TallyhouseError('too-large', `A store may have ${count(most, noun)}.`);
}

/** Whether two records would be stored alike. */
export const isSameRecord = (a: unknown, b: unknown): boolean => isDeepStrictEqual(asStored(a), asStored(b));

const asStored = (record: unknown): unknown => JSON.parse(JSON.stringify(record ?? null));
