import { z } from 'zod';
import { type Result, result, text, time, whole } from '../../base/contract/result-schemas.js';

export const QUERY_INFO = result({
  /** Its `query_id` in `_queries`. */
  id: text,
  /** The `query_id` that a ClickHouse client gave it. */
  clientId: text.nullable(),
  /** The id of its token. */
  token: text,
  state: z.enum(['waiting', 'running']),
  /** RFC 3339. */
  startedAt: time,
  elapsedMs: whole,
  /** With `?` for each value. */
  sql: text,
});
/** A query as it is listed. */
export interface QueryInfo extends Result<typeof QUERY_INFO> {}
