/** The SQL API of Cloudflare's Workers Analytics Engine. */
import type { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { SQL_BYTES_MAX } from '../../db/sql/limits.js';
import { type Answer, PLAIN_TEXT, type Refusal, type Request, textOfBytes } from '../request.js';

export const ANALYTICS_ENGINE_PATH = '/client/v4/accounts/:account/analytics_engine/sql';

export async function answerAnalyticsEngine(request: Request): Promise<Answer> {
  const { session, options, signal } = request;
  const body = request.method === 'POST' ? textOfBytes(await request.body(SQL_BYTES_MAX)) : '';
  const sql = body.trim() === '' ? (options.get('query') ?? '') : body;
  const result = await session.stream(sql, { signal, compat: { dialect: 'analytics-engine' } });
  return {
    headers: { 'content-type': result.contentType, 'tallyhouse-query-id': result.queryId },
    body: result.body,
  };
}

export function refuseAsAnalyticsEngine({ type, message }: TallyhouseError, status: number): Refusal {
  if (status === 400) return { status: 422, headers: PLAIN_TEXT, body: `Input was invalid: ${message}` };
  if (type !== 'unauthorized' && type !== 'forbidden') return { status, headers: PLAIN_TEXT, body: message };
  const errors = [{ code: 10_000, message: type === 'forbidden' ? message : 'Authentication error' }];
  return {
    status,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ success: false, errors }),
  };
}
