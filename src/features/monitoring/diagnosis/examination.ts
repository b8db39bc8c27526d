import { timeSql } from '../../../base/engine/quote.js';
import type { OwnReader } from '../../../db/query/own-reader.js';
import type { Settings } from '../../../storage/settings.js';
import type { State } from '../../../storage/state/state.js';
import type { Store } from '../../../storage/store.js';

/** What each of the doctor's checks is given. */
export interface Examination {
  readonly store: Store;
  readonly reader: OwnReader;
  readonly state: State;
  readonly settings: Settings;
  readonly nowMs: number;
}

export const sinceSql = ({ nowMs }: Examination, hours: number): string =>
  `timestamp >= ${timeSql(nowMs - (nowMs % 1000) - hours * 3_600_000)}`;
