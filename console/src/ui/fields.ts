/** Between a form's fields and those of the API. */

import { FOREVER } from '../../../src/base/model/retention.js';
import { TallyhouseError } from '../api/request.js';

/** A form's labels, by the API's names for its fields. */
export type Labels = Readonly<Record<string, string>>;

/** Names the field of an error as the form does. The API's name may be a path, such as `columns.price`. */
export function withLabels(error: unknown, labels: Labels): unknown {
  if (!(error instanceof TallyhouseError)) return error;
  const { field = '', reason } = error.details;
  const key = field.split('.').find((part) => Object.hasOwn(labels, part));
  if (key === undefined || reason === undefined) return error;
  return new TallyhouseError(error.type, `${labels[key]}: ${reason}`);
}

/**
 * Gives `7d` for "7D" or "7 days", and `forever` for "Forever" or "never". The rest is left for the server to refuse,
 * such as "1M", which could be a minute or a month.
 */
export function readDuration(typed: string | undefined): string | undefined {
  const text = typed?.trim();
  if (!text) return undefined;
  if (/^(for ?ever|never)$/i.test(text)) return FOREVER;
  const [, amount, unit] =
    /^(\d+) *(min(?:ute)?s?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?)$/i.exec(text) ?? [];
  return unit === undefined ? text : `${amount}${unit[0]?.toLowerCase()}`;
}
