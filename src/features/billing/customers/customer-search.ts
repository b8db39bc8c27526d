import { z } from 'zod';
import { INDEX_BYTES_MAX } from '../../../base/model/row.js';
import type { State } from '../../../storage/state/state.js';

/** How many a page of a search has. */
export const FOUND_MAX = 100;

export const SEARCH_TEXT = z.string('expected text').max(INDEX_BYTES_MAX).optional();
export const FOUND_LIMIT = z.int().min(1).max(FOUND_MAX).optional();

/** Tests whether some texts, such as a subject and a name, contain what is searched for, in any case. */
export function textMatcher(search = ''): (...texts: readonly (string | undefined)[]) => boolean {
  const wanted = search.trim().toLowerCase();
  return (...texts) => wanted === '' || texts.some((text) => text?.toLowerCase().includes(wanted));
}

/** Tests a customer by its subject, its name, and the further subjects that it pays for. */
export function customerMatcher({ customers }: State, search = ''): (subject: string) => boolean {
  const matches = textMatcher(search);
  return (subject) => {
    if (matches(subject)) return true;
    const { name, members = [] } = customers.get(subject) ?? {};
    return matches(name) || members.some((member) => matches(member.subject));
  };
}
