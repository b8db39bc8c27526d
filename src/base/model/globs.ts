/** Patterns of namespaces: `*` is any run of characters, and `?` is one. None matches the product's own. */

import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';

export const GLOB = /^[A-Za-z0-9*?][A-Za-z0-9_*?-]{0,127}$/;

export function matchesAny(globs: readonly string[], name: string): boolean {
  return !name.startsWith('_') && globs.some((glob) => matches(glob, name));
}

/** What every name that it matches starts with. */
export function fixedStartOf(glob: string): string {
  return glob.split(/[*?]/, 1)[0] as string;
}

/** It goes back only to the latest `*`, where a regular expression could take exponential time. */
function matches(glob: string, name: string): boolean {
  let [inGlob, inName, afterStar, starEnd] = [0, 0, -1, 0];
  while (inName < name.length) {
    if (glob[inGlob] === '*') [afterStar, starEnd] = [++inGlob, inName];
    else if (glob[inGlob] === '?' || glob[inGlob] === name[inName])
      [inGlob, inName] = [inGlob + 1, inName + 1];
    else if (afterStar < 0) return false;
    else [inGlob, inName] = [afterStar, ++starEnd];
  }
  while (glob[inGlob] === '*') inGlob++;
  return inGlob === glob.length;
}

/** It depends on the token alone, so it tells nothing of what exists. */
export function outOfScope(verb: 'read' | 'write', namespace: string): TallyhouseError {
  return new TallyhouseError('forbidden', `This token may not ${verb} the namespace ${shown(namespace)}.`);
}
