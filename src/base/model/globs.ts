/**
 * Patterns of namespaces: `*` is any run of characters, and `?` is one. None matches a system namespace such
 * as `_audit`.
 */

import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';

export const GLOB = /^[A-Za-z0-9*?][A-Za-z0-9_*?-]{0,127}$/;

export const isPattern = (name: string): boolean => /[*?]/.test(name);

export function matchesAny(globs: readonly string[], name: string): boolean {
  return !name.startsWith('_') && globs.some((glob) => matches(glob, name));
}

/** Whether `globs` match every name that `others` do. It may say no if that takes several of them together. */
export const coversAll = (globs: readonly string[], others: readonly string[]): boolean =>
  others.every((other) => matchesAny(globs, other));

/** What every name that it matches starts with. */
export function fixedStartOf(glob: string): string {
  return glob.split(/[*?]/, 1)[0] as string;
}

/**
 * Backtracks only to the latest `*`. A regular expression could take exponential time. `name` may be a pattern too, whose
 * `*` only a `*` matches.
 */
function matches(glob: string, name: string): boolean {
  let inGlob = 0;
  let inName = 0;
  let afterStar = -1;
  let starEnd = 0;
  while (inName < name.length) {
    if (glob[inGlob] === '*') {
      afterStar = ++inGlob;
      starEnd = inName;
    } else if ((glob[inGlob] === '?' && name[inName] !== '*') || glob[inGlob] === name[inName]) {
      inGlob++;
      inName++;
    } else if (afterStar < 0) {
      return false;
    } else {
      // Let the latest `*` take one more character, and try again from there.
      inGlob = afterStar;
      inName = ++starEnd;
    }
  }
  while (glob[inGlob] === '*') inGlob++;
  return inGlob === glob.length;
}

/** The error is the same whether or not the namespace exists, so that a token cannot probe for names. */
export function outOfScope(verb: 'read' | 'write' | 'manage', namespace: string): TallyhouseError {
  return new TallyhouseError('forbidden', `This token may not ${verb} the namespace ${shown(namespace)}.`);
}
