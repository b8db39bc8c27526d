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

/** What is numbered from 1, and delivered in that order. Each is also the id of its counter. */
export const FEEDS = ['statements', 'alerts'] as const;
export type Feed = (typeof FEEDS)[number];

export interface Webhook {
  /** Its name. */
  readonly id: string;
  readonly url: string;
  readonly secret: string;
  readonly feeds: readonly Feed[];
}

/** The last number that a feed has given out, or, under `FEED TARGET`, that a target has been offered. */
export interface Counter {
  readonly id: string;
  readonly last: number;
}

/** A message that a target has not taken yet. */
export interface Retry {
  /** `FEED TARGET NUMBER`. */
  readonly id: string;
  readonly feed: Feed;
  readonly target: string;
  readonly number: number;
  readonly attempts: number;
  readonly nextAt: number;
  readonly error: string;
  /** Whether somebody must change something first. */
  readonly isPermanent: boolean;
}
