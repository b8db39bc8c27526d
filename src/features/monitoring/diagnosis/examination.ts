import { timeSql } from '../../../base/engine/quote.js';
import { count } from '../../../base/errors/wording.js';
import type { OwnReader } from '../../../db/query/own-reader.js';
import type { Settings } from '../../../storage/settings.js';
import type { State } from '../../../storage/state/state.js';
import type { Store } from '../../../storage/store.js';

export const CONDITIONS = [
  'latency-follows-parts',
  'waiting',
  'recurring-spikes',
  'tombstone-skips',
  'merge-debt',
  'billing-margin',
  'damaged-parts',
  'paused',
  'suspended-tokens',
  'waiting-periods',
  'stalled',
  'disk-full',
  'over-share',
] as const;

export interface DoctorFinding {
  readonly condition: (typeof CONDITIONS)[number];
  /** What is wrong, and what to do about it. */
  readonly summary: string;
  readonly advice: string;
}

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

export const millis = (ms: number): string => `${count(Number(ms.toPrecision(3)))} ms`;
