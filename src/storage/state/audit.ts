import type { Blocks } from './entry.js';
import { AUDIT_NAMESPACE } from './system-namespaces.js';
import { encodeSystemRows } from './system-rows.js';

/** A row's texts may have 32 KiB together, and a character takes up to three bytes. */
const DETAILS_LENGTH_MAX = 8000;
const TARGET_LENGTH_MAX = 1024;

/** The token id under which the store's own jobs are audited. */
export const SYSTEM_ID = 'system';

/** An administrative act. */
export interface Act {
  /** Such as `token.create`. Users' queries rely on these names. */
  readonly action: string;
  readonly target?: string;
  readonly details?: object;
  /** What it deleted. */
  readonly rows?: number;
  readonly bytes?: number;
}

/** The rows of `_audit` for an entry to carry. */
export function auditBlocks(tokenId: string, acts: readonly Act[], nowMs: number): Blocks {
  const rows = acts.map(({ target = '', details = {}, ...rest }) => ({
    ...rest,
    token: tokenId,
    target: target.slice(0, TARGET_LENGTH_MAX).toWellFormed(),
    details: detailsText(details),
  }));
  return encodeSystemRows(AUDIT_NAMESPACE, rows, nowMs);
}

/** Details as JSON. If that is too long, its start is wrapped as `{"cut": "…"}`, so that it still parses. */
export function detailsText(details: object): string {
  const text = JSON.stringify(details);
  return text.length <= DETAILS_LENGTH_MAX
    ? text
    : JSON.stringify({ cut: text.slice(0, DETAILS_LENGTH_MAX) });
}
