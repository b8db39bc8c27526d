/** Checks large JSON against a schema without holding the main thread. A schema itself cannot pause. */

import { z } from 'zod';
import { checkObject, invalidField } from '../errors/checked-object.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { count } from '../errors/wording.js';
import { countValues, keysOf } from './sliced-json.js';
import type { Sliced } from './slices.js';

/**
 * The largest billing plan has about 41,000 values. Checking one takes up to a few microseconds, if it is
 * wrong.
 */
const CHECKED_VALUES_MAX = 50_000;
const VALUES_PER_STEP = 500;

/** Refuses a value that is too large to check against a schema in one call. */
export function requireFewValues<Value>(value: Value, field?: string): Value {
  if (countValues(value, CHECKED_VALUES_MAX) <= CHECKED_VALUES_MAX) return value;
  const limit = `at most ${count(CHECKED_VALUES_MAX)} JSON values.`;
  if (field === undefined) throw new TallyhouseError('too-large', `The body may have ${limit}`);
  throw invalidField(field, `expected ${limit}`, 'too-large');
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * Checks a document whose fields may be records or lists of any length. It first checks the document with
 * those cut down, and then their members, a few at a time.
 */
export function* checkDocument<Schema extends z.ZodObject>(
  schema: Schema,
  document: unknown,
): Sliced<z.input<Schema>> {
  if (!isObject(document) || keysOf(document).length > Object.keys(schema.shape).length)
    return checkObject(schema, requireFewValues(document));
  const skeleton = { ...document };
  const collections: [string, Record<string, unknown> | unknown[]][] = [];
  for (const [field, value] of Object.entries(document)) {
    const given = schema.shape[field];
    const expected = given instanceof z.ZodOptional ? given.unwrap() : given;
    const isCollection =
      expected instanceof z.ZodRecord
        ? isObject(value)
        : expected instanceof z.ZodArray && Array.isArray(value);
    if (!isCollection || countValues(value, VALUES_PER_STEP) <= VALUES_PER_STEP) continue;
    collections.push([field, value as Record<string, unknown> | unknown[]]);
    skeleton[field] = Array.isArray(value) ? value.slice(0, 1) : {};
  }
  checkObject(schema, requireFewValues(skeleton));
  for (const [field, collection] of collections) yield* checkMembers(schema, field, collection);
  return document as z.input<Schema>;
}

function* checkMembers(
  schema: z.ZodObject,
  field: string,
  collection: Record<string, unknown> | unknown[],
): Sliced {
  const given = schema.shape[field];
  const expected = (given instanceof z.ZodOptional ? given.unwrap() : given) as z.ZodRecord | z.ZodArray;
  // A list is checked as a record by position, so that a fault is named by its place in the whole.
  const members = expected instanceof z.ZodArray ? z.record(z.string(), expected.element) : expected;
  const part = z.object({ [field]: members });
  let pending: [string | number, unknown][] = [];
  let values = 0;
  for (const key of Array.isArray(collection) ? collection.keys() : keysOf(collection)) {
    const member = requireFewValues(Reflect.get(collection, key), `${field}.${key}`);
    pending.push([key, member]);
    values += countValues(member, VALUES_PER_STEP);
    if (values < VALUES_PER_STEP) continue;
    checkObject(part, { [field]: Object.fromEntries(pending) });
    pending = [];
    values = 0;
    yield;
  }
  checkObject(part, { [field]: Object.fromEntries(pending) });
}
