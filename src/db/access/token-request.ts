import { z } from 'zod';
import { checkObject, invalidField } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { DURATION_FORM, durationMs } from '../../base/model/duration.js';
import { withFieldChanges } from '../../base/model/field-changes.js';
import { GLOB, matchesAny } from '../../base/model/globs.js';
import { INDEX_BYTES_MAX } from '../../base/model/row.js';
import { parseDateTime } from '../../base/model/time.js';
import type { TokenLimits } from '../../storage/state/limits.js';
import { RETENTION } from '../namespaces/retention-schema.js';
import { changedLimits, type LimitChanges, TOKEN_LIMITS } from './limit-changes.js';
import type { Ceilings, Token } from './token.js';

const GLOBS_MAX = 256;
const NAME_LENGTH_MAX = 256;
/** Some programs that read a token cannot parse a later date. */
const EXPIRY_MS_MAX = Date.UTC(9999, 0);

export interface TokenChanges {
  /** For people. */
  readonly name?: string;
  readonly limits?: LimitChanges<TokenLimits>;
  /** For a token with an `index`: lets it take free slots, and write rows that could lower its bill or bill another. */
  readonly trusted?: boolean;
  /** For a token with `manage`: the most that its team may set or have. `null` removes one. */
  readonly ceilings?: { readonly [Name in keyof Ceilings]?: Ceilings[Name] | null };
}

export interface TokenRequest extends TokenChanges {
  /** Patterns of namespaces, with `*` and `?`. */
  readonly read?: readonly string[];
  readonly write?: readonly string[];
  /** Limits it to the rows with this `index1`. */
  readonly index?: string;
  /** It reads balances. With an `index`, only that customer's, and its drafts and statements too. */
  readonly billing?: boolean;
  /** Patterns of the namespaces that it looks after. It reads them too, and unless `read` or `write` is given, writes them. */
  readonly manage?: readonly string[];
  /** In place of the five above: it may do everything. */
  readonly admin?: boolean;
  /** A duration such as `"15m"`, or else a time in RFC 3339. Without either it never expires. */
  readonly expiresIn?: string;
  readonly expiresAt?: string;
}

const EXPECTED_GLOB = 'expected a namespace, or a pattern with * and ?, such as "team-*"';
const EXPECTED_INDEX = `expected text of 1 to ${INDEX_BYTES_MAX} bytes`;
const EXPECTED_TIME = 'expected a time such as "2030-01-01T00:00:00Z"';

const GLOBS = z
  .array(z.string(EXPECTED_GLOB).regex(GLOB, EXPECTED_GLOB), 'expected a list such as ["team-*"]')
  .max(GLOBS_MAX, `expected at most ${GLOBS_MAX} patterns`)
  .optional();

const COUNT = z.int('expected a whole number from 0, or null').min(0).nullish();

export const CEILINGS = z.strictObject({
  retention: RETENTION.nullish().describe('The longest that it may set.'),
  tokens: COUNT.describe('By default 10,000.'),
  alerts: COUNT.describe('By default 100.'),
  views: COUNT.describe('By default 100.'),
});

export const TOKEN_CHANGES = z.strictObject({
  ceilings: CEILINGS.optional().describe('With manage: the most that its team may set or have.'),
  name: z.string().max(NAME_LENGTH_MAX).optional(),
  limits: TOKEN_LIMITS.optional(),
  trusted: z
    .boolean()
    .optional()
    .describe(
      'With index: lets it take free slots, and write rows that could lower its bill or bill another.',
    ),
});

export const TOKEN_REQUEST = TOKEN_CHANGES.extend({
  read: GLOBS.describe('Patterns of the namespaces that it may read.'),
  write: GLOBS.describe('Patterns of those that it may write, and so create.'),
  index: z
    .string(EXPECTED_INDEX)
    .refine(
      (text) => text !== '' && text.isWellFormed() && Buffer.byteLength(text) <= INDEX_BYTES_MAX,
      EXPECTED_INDEX,
    )
    .optional()
    .describe('Limits it to the rows with this index1.'),
  billing: z
    .boolean()
    .optional()
    .describe("It reads balances. With index, only that customer's, and its drafts and statements too."),
  manage: GLOBS.describe(
    'Patterns of those that it looks after: their retention, columns, views, alerts, erasures and tokens.',
  ),
  admin: z
    .boolean()
    .optional()
    .describe('In place of read, write, manage, index and billing: it may do everything.'),
  expiresIn: z
    .string(`expected ${DURATION_FORM}`)
    .refine((text) => durationMs(text) > 0, `expected ${DURATION_FORM}`)
    .optional(),
  expiresAt: z
    .string(EXPECTED_TIME)
    .refine((text) => Number.isFinite(parseDateTime(text)), EXPECTED_TIME)
    .optional(),
});

export function changedCeilings(
  { manage, makers, ceilings }: Pick<Token, 'manage' | 'makers' | 'ceilings'>,
  changes: TokenChanges['ceilings'],
): Ceilings | undefined {
  if (changes === undefined) return ceilings;
  if (manage === undefined || makers !== undefined)
    throw invalidField('ceilings', 'they are for a token with manage that an admin has made.');
  return withFieldChanges(ceilings, changes);
}

/** Checks the request, and builds all of the token but its id and its hash. */
export function buildToken(request: TokenRequest, nowMs: number): Omit<Token, 'id' | 'hash'> {
  const {
    name = '',
    admin = false,
    manage = [],
    read = [],
    write = request.read === undefined ? manage : [],
    ceilings,
    index,
    trusted,
    billing = false,
    limits,
    expiresIn,
    expiresAt: time,
  } = checkObject(TOKEN_REQUEST, request);
  const refuse = (message: string): TallyhouseError => new TallyhouseError('invalid-argument', message);
  if (admin && (read.length + write.length + manage.length > 0 || index !== undefined || billing))
    throw refuse("An admin's token may do everything, so it takes no read, write, manage, index or billing.");
  if (!admin && !billing && read.length + write.length + manage.length === 0)
    throw refuse('Say what the token may read or write, such as {"read": ["team-*"]} or {"billing": true}.');
  if (manage.length > 0 && index !== undefined)
    throw refuse('A token with manage looks after whole namespaces, so it takes no index.');
  const managed = manage.length > 0 ? manage : undefined;
  if (expiresIn !== undefined && time !== undefined) throw refuse('Give expiresIn or expiresAt, not both.');
  const expiresAt = expiresIn === undefined ? parseDateTime(time ?? '') : nowMs + durationMs(expiresIn);
  if (expiresAt !== undefined && !(expiresAt > nowMs && expiresAt < EXPIRY_MS_MAX))
    throw refuse('A token must expire in the future, and before the year 9999.');
  return {
    name,
    admin,
    read: [...read, ...manage.filter((pattern) => !matchesAny(read, pattern))],
    write,
    manage: managed,
    ceilings: changedCeilings({ manage: managed }, ceilings),
    index,
    trusted,
    billing: billing || undefined,
    createdAt: nowMs,
    expiresAt,
    limits: changedLimits({}, limits),
    namespacesCreated: 0,
  };
}
