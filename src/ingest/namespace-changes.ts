import { z } from 'zod';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../errors/wording.js';

export interface NamespaceChanges {
  /** Names for slots, such as `{ path: 'blob2' }`, beside those it has. `null` removes a name. */
  readonly columns?: Readonly<Record<string, string | null>>;
}

const CHANGES = z.strictObject({
  columns: z.record(z.string(), z.string('expected a slot such as "blob1", or null').nullable()).optional(),
});

export function checkedChanges(changes: unknown): NamespaceChanges {
  const issue = CHANGES.safeParse(changes).error?.issues[0];
  // The original, since a parsed copy would silently lack a key such as `__proto__`.
  if (issue === undefined) return changes as NamespaceChanges;
  const known = Object.keys(CHANGES.shape);
  const unknown = issue.code === 'unrecognized_keys' ? issue.keys[0] : undefined;
  const field = unknown ?? issue.path.join('.');
  const reason =
    unknown === undefined
      ? `${issue.message}.`
      : `a namespace has no such setting; it has ${known.join(', ')}.${didYouMean(nearestName(unknown, known))}`;
  throw new TallyhouseError('invalid-argument', field === '' ? reason : `Field ${shown(field)}: ${reason}`, {
    field,
    reason,
  });
}
