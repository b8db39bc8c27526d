import type { TokenLimits } from './limits.js';

export interface Token {
  readonly id: string;
  /** The SHA-256 of its text, in hex. The text is kept nowhere. */
  readonly hash: string;
  readonly name: string;
  readonly admin: boolean;
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** The one `index1` that it reads and writes. */
  readonly index?: string;
  /** With `index`: it may take free slots, and write what a meter could turn against a bill. */
  readonly trusted?: boolean;
  readonly createdAt: number;
  readonly expiresAt?: number;
  readonly limits: TokenLimits;
  readonly namespacesCreated: number;
  /** The entry that made or resumed it, while the tokens from before a restore or a salvage were suspended. */
  readonly vouchedIndex?: number;
}
