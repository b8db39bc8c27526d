/** Billing's records. Rollups, statements and the history of alerts are rows, since they grow without end. */

import type { PlanTerms } from './plan.js';
import type { SortedMap } from './sorted-map.js';
import { valuesUnder } from './sorted-map.js';

export const AGGREGATIONS = [
  'sum',
  'count',
  'uniqueCount',
  'min',
  'max',
  'average',
  'latest',
  'peakHourlySum',
] as const;
export type Aggregation = (typeof AGGREGATIONS)[number];

/** What is measured. Its texts are SQL expressions over the namespace's rows. */
export interface Measure {
  readonly namespace: string;
  readonly aggregation: Aggregation;
  readonly filter?: string;
  readonly value?: string;
  readonly subject: string;
  readonly groupBy: readonly (readonly [name: string, expression: string])[];
  readonly useSampleInterval: boolean;
  readonly backfill: boolean;
}

export interface Meter extends Measure {
  /** Its name. */
  readonly id: string;
  /** What its rollups call it: the index of the entry since which they count. */
  readonly serial: number;
  /** The namespace that it was made for. A later one of that name may be another tenant's. */
  readonly namespaceId: number;
  /** It counts only the rows logged later. */
  readonly seqAfter: number;
  readonly description: string;
  readonly metadata: Readonly<Record<string, string>>;
  readonly createdAt: number;
  readonly updatedAt: number;
}

/** How far a meter has got, in indexes of the log. */
export interface Watermark {
  /** Its namespace, a space and its serial, so that those of one namespace are neighbours. */
  readonly id: string;
  /** Each row logged up to here is in its rollups, once, and no later row is. */
  readonly through: number;
  /** The accounts know of its rollups up to here. */
  readonly noticed: number;
  /** Rows without a usable value or subject, or on which an expression throws. */
  readonly skippedRows: number;
  /** In order of day. */
  readonly lostDays?: readonly LostDay[];
  /** The days of which a salvage gave up rows that it had counted. Their rollups cannot be made again. */
  readonly daysLackingRows?: readonly number[];
}

/** A UTC day of which a salvage gave up some of a meter's rollups. */
export interface LostDay {
  readonly day: number;
  /** The index of that salvage. Once the watermark has reached it, the day has been rolled up again. */
  readonly index: number;
  /** Whether some of its rows were gone too, so that usage may be lost for good. */
  readonly isShort: boolean;
}

/** The days that the meter's next rollup must make again. */
export function daysToRebuild({ lostDays = [], through }: Watermark): number[] {
  return lostDays.filter(({ index }) => index > through).map(({ day }) => day);
}

export const watermarkIdOf = ({ namespace, serial }: Pick<Meter, 'namespace' | 'serial'>): string =>
  `${namespace} ${serial}`;

export interface PlanVersion {
  /** From 1. */
  readonly version: number;
  /** It prices the periods that start from here on. */
  readonly effectiveFromMs: number;
  /** It was given as a bare date, which each customer reaches in its own zone. */
  readonly isLocalDate?: boolean;
  readonly terms: PlanTerms;
}

export interface Plan {
  readonly id: string;
  readonly versions: readonly PlanVersion[];
  readonly hasStatements?: boolean;
}

export interface PlanChoice {
  readonly plan: string;
  readonly planVersion?: number;
}

export interface Subscription extends PlanChoice {
  readonly timeZone: string;
  readonly anchor?: string;
  readonly startMs: number;
  readonly endMs?: number;
  /** When it was made, or last came to cover more of the past. Only an admin closes a period that had ended by then. */
  readonly setAtMs?: number;
  /** Oldest first. Each prices the periods that had ended when it was replaced. */
  readonly former?: readonly (PlanChoice & { readonly untilMs: number })[];
}

export interface Customer extends Subscription {
  /** Its subject in the meters. */
  readonly id: string;
  readonly name?: string;
  readonly externalId?: string;
}

/** Both ends are included. */
export type UsageSpan = readonly [firstMs: number, lastMs: number];

/** What has been billed to one subject, and what is waiting. */
export interface Account {
  readonly id: string;
  /** The end of its latest statement. */
  readonly billedThroughMs: number;
  /** Its statements, with their adjustments, cover the rows logged up to here. */
  readonly settled: number;
  /** Where it has usage that is on no statement. Each lies within one period. */
  readonly unbilled: readonly UsageSpan[];
  /** When usage first turned up for a period that was closed. */
  readonly lateSinceMs?: number;
  /** Its periods have moved since `unbilled` was found, so all its usage must be looked at again. */
  readonly isStale?: boolean;
  /** When some of its past last fell to the default. It counts as the default's `setAtMs`, if it is later. */
  readonly defaultedAtMs?: number;
  /** How many of its periods wait for an admin to close them. */
  readonly waitingPeriods?: number;
  /** From here on, a period before `billedThroughMs` may still lack its statement. */
  readonly openFromMs?: number;
  /** The starts of its periods that were billed for usage which a restore or a salvage may have lost. */
  readonly restoredPeriods?: readonly number[];
}

/** There is one, with the id `billing`. */
export interface BillingPolicy {
  readonly id: 'billing';
  readonly grace?: string;
  readonly deadline?: string;
  readonly periodGrace?: string;
  /** For the subjects that are not listed. */
  readonly defaultSubscription?: Subscription;
}

export interface Run {
  /** The index at its start, padded so that it sorts. */
  readonly id: string;
  readonly trigger: 'schedule' | 'retry' | 'command';
  /** The UTC day that it was due on. */
  readonly day: number;
  readonly startedAt: number;
  readonly durationMs: number;
  readonly deadlineAt: number;
  readonly meters: number;
  readonly rollupRows: number;
  readonly statements: number;
  /** A failure of the run as a whole has no meter. */
  readonly failures: readonly { readonly meter: string | null; readonly message: string }[];
  /** Whose rows its rollups could not count. The subject is empty where it is itself at fault. */
  readonly skipped?: readonly { readonly meter: string; readonly subject: string; readonly rows: number }[];
}

/** The counter of how much a namespace has added to the rollups, before compression. */
export const ROLLUP_WEIGHTS = 'rollups ';

/** The counter of all accounts' `waitingPeriods`. */
export const WAITING_PERIODS = 'waiting periods';

/** The counter that holds the time through which periods were billed, by an admin's word. */
export const BILLED_THROUGH_MS = 'billed through';

/** The counter that holds the highest number whose statement was issued and is lost. */
export const LAST_LOST_STATEMENT = 'lost statement';

/** The least watermark of a namespace's meters. Infinity if it has none, and 0 while one needs its old rows again. */
export function billedThrough(watermarks: SortedMap<string, Watermark>, namespace: string): number {
  let least = Number.POSITIVE_INFINITY;
  if (watermarks.size === 0) return least;
  for (const watermark of valuesUnder(watermarks, `${namespace} `))
    least = Math.min(least, daysToRebuild(watermark).length > 0 ? 0 : watermark.through);
  return least;
}
