/** The records that alerts keep in the store's state. */

import type { Owner } from '../../db/access/teams.js';

declare module '../../storage/state/records.js' {
  interface FeatureRecords {
    alerts: Alert;
    firings: Firing;
  }
}

/** It has exactly one of `threshold`, `percentOfLimit` and `creditLeft`. */
export interface SpendRule {
  readonly kind: 'spend';
  readonly threshold?: string;
  readonly percentOfLimit?: string;
  readonly creditLeft?: string;
  readonly plan?: string;
  readonly customer?: string;
}

export type AlertRule =
  | { readonly kind: 'sql'; readonly sql: string }
  | SpendRule
  | { readonly kind: 'fraud'; readonly meter: string; readonly sensitivity: 'low' | 'normal' | 'high' };

export type Alert = AlertRule & {
  /** Its name. */
  readonly id: string;
  readonly every: string;
  readonly description: string;
  readonly owner?: Owner;
};

/** One thing that an alert has found, and that has not resolved. */
export interface Firing {
  /** The alert's name, a space, and the key. */
  readonly id: string;
  readonly alert: string;
  readonly key: string;
  readonly summary: string;
  readonly firedAt: number;
  /** For a team's alert: the patterns whose managers may see it. */
  readonly manage?: readonly string[];
  /** It stays until this time though no check finds it, for as long as its alert has this rule. */
  readonly kept?: { readonly untilMs: number; readonly rule: string };
}
