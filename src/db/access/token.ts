import { tokenGapOf } from '../../storage/state/gaps.js';
import type { TokenLimits } from '../../storage/state/limits.js';
import type { RecordMaps, TokenCount } from '../../storage/state/records.js';

declare module '../../storage/state/records.js' {
  interface FeatureRecords {
    tokens: Token;
  }
}

/** The most that a team may set or have. */
export interface Ceilings {
  readonly retention?: string;
  readonly tokens?: number;
  readonly alerts?: number;
  readonly views?: number;
}

export interface Token extends TokenCount {
  /** The SHA-256 of its text, in hex. The text is kept nowhere. */
  readonly hash: string;
  readonly name: string;
  readonly admin: boolean;
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** The one `index1` that it reads and writes. */
  readonly index?: string;
  /**
   * With `index`: it may use free slots, and write rows that could lower its bill or bill another customer.
   */
  readonly trusted?: boolean;
  /** It reads balances. With `index`, only that customer's, and its drafts and statements too. */
  readonly billing?: boolean;
  /** Patterns of the namespaces that it looks after. A token that has any is a *manager*. */
  readonly manage?: readonly string[];
  /** Only a manager that an admin made has them. They hold for its *team*: itself, and all tokens that come from it. */
  readonly ceilings?: Ceilings;
  /** The ids of the managers that it comes from, starting with the one that an admin made. */
  readonly makers?: readonly string[];
  readonly createdAt: number;
  readonly expiresAt?: number;
  readonly limits: TokenLimits;
  /**
   * The log index at which it was made or resumed, if older tokens were suspended then. It exempts this token
   * from that suspension.
   */
  readonly vouchedIndex?: number;
}

/** After a restore or a salvage, a token works only once an admin has resumed it. */
export function isSuspended(state: RecordMaps, { vouchedIndex = 0 }: Token): boolean {
  const gap = tokenGapOf(state);
  return gap !== undefined && vouchedIndex <= gap.index;
}
