import { z } from 'zod';
import {
  list,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';

const FIELDS = {
  namespace: text,
  reason: text,
  where: text.nullable(),
  /** The first few of those that were given. */
  eventIds: list<string>(text),
  allowResend: z.boolean(),
  /** How many rows it took back. */
  rows: whole,
  /** How many of those a legal hold keeps. They stay in queries, and count in no meter. */
  heldRows: whole,
};

export const VOID_INFO = result({
  id: text,
  ...FIELDS,
  voidedAt: time,
  /** The id of the token that asked for it. */
  token: text,
});
export interface VoidInfo extends Result<typeof VOID_INFO> {}

export const VOID_RESULT = result({
  /** Null for a dry run. */
  id: text.nullable(),
  dryRun: z.boolean(),
  ...FIELDS,
  /**
   * How much more all customers owe after it, in each currency, before prepaid credit. It is negative if they owe less.
   * Null if a meter fails, so that their usage cannot be priced.
   */
  change: list(nested({ currency: text, amount: DECIMAL_OUTPUT })).nullable(),
});
export interface VoidResult extends Result<typeof VOID_RESULT> {}
