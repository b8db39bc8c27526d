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
  /** Names and types, as they were when it was set. A view with parameters has none. */
  readonly columns: readonly (readonly [name: string, type: string])[];
}
