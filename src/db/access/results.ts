import { z } from 'zod';
import { list, type Result, result, text, time, whole } from '../../base/contract/result-schemas.js';
import type { Limits, TokenLimits } from '../../storage/state/limits.js';
import { LIMITS, TOKEN_LIMITS } from './limit-changes.js';

/** The limits that are set, of those that `changes` can set. */
function limitsInForce(changes: z.ZodObject): z.ZodObject {
  const limit = whole.optional();
  return z.object(Object.fromEntries(Object.keys(changes.shape).map((name) => [name, limit])));
}

export const LIMITS_INFO: z.ZodType<Limits> = limitsInForce(LIMITS);
const TOKEN_LIMITS_INFO: z.ZodType<TokenLimits> = limitsInForce(TOKEN_LIMITS);

export const TOKEN_INFO = result({
  id: text,
  name: text,
  admin: z.boolean(),
  read: list(text),
  write: list(text),
  index: text.nullable(),
  trusted: z.boolean(),
  billing: z.boolean(),
  manage: list(text),
  ceilings: result({
    retention: text.optional(),
    tokens: whole.optional(),
    alerts: whole.optional(),
    views: whole.optional(),
  }),
  /** The id of the manager that made it, and with which it ends. */
  madeBy: text.nullable(),
  createdAt: time,
  expiresAt: time.nullable(),
  /** It no longer works, and is removed a day later. */
  expired: z.boolean(),
  limits: TOKEN_LIMITS_INFO,
  namespacesCreated: whole,
  /** After a restore or a salvage, it does not work until an admin resumes it. */
  suspended: z.boolean(),
});
/** A token as it is listed. Times are RFC 3339. */
export interface TokenInfo extends Result<typeof TOKEN_INFO> {}

export const NEW_TOKEN = result({
  ...TOKEN_INFO.shape,
  /** The secret. It is not stored, and cannot be shown again. */
  token: text,
});
export interface NewToken extends Result<typeof NEW_TOKEN> {}
