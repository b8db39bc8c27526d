/** A reader may not change its settings, so an upstream server whose profile would cut an answer short is refused. */

import { quoteText } from '../../../base/engine/quote.js';
import { WHOLE_ANSWER_SETTINGS } from '../../../base/engine/whole-answers.js';
import { printable } from '../../../base/errors/wording.js';
import type { Endpoint } from '../records.js';
import { UpstreamError } from './upstream-request.js';

const VALUE_LENGTH_MAX = 100;
/** How one version or another shows a setting that is off. */
const HARMLESS_VALUES = ['throw', '0', 'false', '', '{}'];

const listSql = (texts: readonly string[]): string => texts.map(quoteText).join(', ');
const IS_HARMFUL =
  `(name LIKE '%overflow_mode%' OR name IN (${listSql(Object.keys(WHOLE_ANSWER_SETTINGS))})) ` +
  `AND value NOT IN (${listSql(HARMLESS_VALUES)})`;

/** The profile applies to this statement too. So it gives a single row, whose count shows that the settings were read. */
const PROFILE_SQL =
  `SELECT toString(count()), groupArrayIf(name, ${IS_HARMFUL}), groupArrayIf(value, ${IS_HARMFUL}), ` +
  "toString(countIf(name = 'limit' AND changed)) FROM system.settings";

type AskTable = (sql: string) => Promise<readonly (readonly unknown[])[]>;

async function findHarmfulSettings(query: AskTable): Promise<string[]> {
  const [row] = await query(PROFILE_SQL);
  if (row === undefined) return ['an offset, or a result_overflow_mode or read_overflow_mode of break'];
  const [settingsRead, names, values, changedLimits] = row as [string, string[], string[], string];
  if (Number(settingsRead) === 0) return ['a read_overflow_mode or timeout_overflow_mode of break'];
  if (names.length > 0)
    return names.map((name, at) => printable(`${name} = ${values[at]?.slice(0, VALUE_LENGTH_MAX)}`));
  // A current server moves `limit` into the query's plan, and then shows the setting as changed to 0.
  const hasLimit = Number(changedLimits) > 0 && /\bLimit\b/.test(String(await query('EXPLAIN SELECT 1')));
  return hasLimit ? ['a limit'] : [];
}

export async function requireWholeAnswers(endpoint: Endpoint, query: AskTable): Promise<void> {
  const harmful = await findHarmfulSettings(query);
  if (harmful.length === 0) return;
  throw new UpstreamError(
    endpoint,
    `may give part of an answer as if it were all, since the user's profile has ${harmful.join(', ')}. ` +
      'Take that out of the profile, or attach as another user',
    true,
  );
}
