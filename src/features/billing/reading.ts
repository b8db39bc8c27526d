import type { SystemReader } from '../../db/query/system-reader.js';
import type { State } from '../../storage/state/state.js';

/** The store at one moment. `reader` reads the snapshot that `state` belongs to. */
export interface Reading {
  readonly reader: SystemReader;
  readonly state: State;
  readonly nowMs: number;
}
