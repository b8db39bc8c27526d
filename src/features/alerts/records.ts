/** The records that alerts keep in the store's state. */

declare module '../../storage/state/records.js' {
  interface FeatureRecords {
    alerts: Alert;
    firings: Firing;
  }
}

export type AlertRule =
  | { readonly kind: 'sql'; readonly sql: string }
  | { readonly kind: 'spend'; readonly threshold: string; readonly plan?: string; readonly customer?: string }
  | { readonly kind: 'fraud'; readonly meter: string; readonly sensitivity: 'low' | 'normal' | 'high' };

export type Alert = AlertRule & {
  /** Its name. */
  readonly id: string;
  readonly every: string;
  readonly description: string;
};

/** One thing that an alert has found, and that has not resolved. */
export interface Firing {
  /** The alert's name, a space, and the key. */
  readonly id: string;
  readonly alert: string;
  readonly key: string;
  readonly summary: string;
  readonly firedAt: number;
}
