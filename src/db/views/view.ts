import type { Owned } from '../access/teams.js';

declare module '../../storage/state/records.js' {
  interface FeatureRecords {
    views: View;
  }
}

/** A named SELECT. Its `id` is its name. */
export interface View extends Owned {
  readonly sql: string;
  readonly description: string;
  /** The namespaces and views that its text names, and `_all`. */
  readonly reads: readonly string[];
  /** Types by name. */
  readonly parameters: Readonly<Record<string, string>>;
}

export type ViewColumn = { readonly name: string; readonly type: string };

/** By the name of the view. */
export type ViewColumns = ReadonlyMap<string, readonly ViewColumn[]>;
