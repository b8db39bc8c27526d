import type { z } from 'zod';
import { TallyhouseError } from './tallyhouse-error.js';
import { didYouMean, nearestName, shown } from './wording.js';

/** Returns the value if it fits the schema, and otherwise fails with its first fault and that field's name. */
export function checkedObject<Schema extends z.ZodObject>(schema: Schema, value: unknown): z.input<Schema> {
  const issue = schema.safeParse(value).error?.issues[0];
  // The original, since a parsed copy would silently lack a key such as `__proto__`.
  if (issue === undefined) return value as z.input<Schema>;
  const known = Object.keys(schema.shape);
  const unknown = issue.code === 'unrecognized_keys' ? issue.keys[0] : undefined;
  const field = unknown ?? issue.path.join('.');
  const reason =
    unknown === undefined
      ? `${issue.message}.`
      : `there is no such setting; the known ones are ${known.join(', ')}.${didYouMean(nearestName(unknown, known))}`;
  throw new TallyhouseError('invalid-argument', field === '' ? reason : `Field ${shown(field)}: ${reason}`, {
    field,
    reason,
  });
}
