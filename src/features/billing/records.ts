/**
 * Billing's records. Rollups and statements are rows instead, since they grow without end.
 *
 * A meter turns a namespace's rows into usage by *subject*, and a *customer* pays for one subject or several. A plan
 * prices usage. A subscription gives a customer its terms through time, and its account remembers what has been billed. Usage that comes after
 * its period has closed is *late*, and becomes an adjustment on a later statement.
 */

import type { RecordMaps } from '../../storage/state/records.js';
import type { MeterScope, Watermark } from '../../storage/state/watermarks.js';
import type { Cycle, Period } from './plans/periods.js';
import type { PlanTerms } from './plans/plan-types.js';
import type { Invoicing } from './stripe/invoicing.js';

declare module '../../storage/state/records.js' {
  interface FeatureRecords {
    meters: Meter;
    plans: Plan;
    customers: Customer;
    memberships: Membership;
    grants: Grant;
    oneOffs: OneOff;
    accounts: Account;
    billing: BillingPolicy;
    runs: Run;
  }
}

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
  /** For a pattern: the old names of renamed columns. A namespace that was made since may still have one of those. */
  readonly renamed?: readonly (readonly [name: string, former: string])[];
}

/** How a meter counted the rows logged up to an index, before a change that applied only to later ones. */
export interface FormerMeasure extends Omit<Measure, 'namespace' | 'aggregation' | 'backfill'> {
  readonly through: number;
}

/** A void must take a row away as it was counted, so a meter keeps its earlier expressions. */
export interface MeterHistory {
  /** Oldest first. */
  readonly formers: readonly FormerMeasure[];
  /** Format 1 kept none. Rows that arrived by this time may have been counted by other expressions. */
  readonly unknownUntilMs: number;
}

export interface Meter extends Measure, MeterScope {
  /** Absent until it is changed. Read it through `historyOf`. */
  readonly history?: MeterHistory;
  /** For `latest`: whether a period without usage has the last value from before it. */
  readonly carryForward?: boolean;
  readonly description: string;
  readonly metadata: Readonly<Record<string, string>>;
}

export interface PlanVersion {
  /** From 1. */
  readonly version: number;
  /** It prices the usage from here on. */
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

export interface ChoiceSpan extends Period, PlanChoice {}

/** What a subscription may change from any time on. */
export interface DatedTerms extends PlanChoice {
  readonly discountPercent?: string;
  readonly spendLimit?: string;
  readonly prepaid?: true;
}

/** A span of time in which one version of a plan and one discount hold. */
export interface TermsSpan extends Period, Required<PlanChoice> {
  readonly discountPercent?: string;
  /** The last version that may give a group its first price. It is set when unpriced usage is closed as free. */
  readonly pricesThrough?: number;
}

/** Its own terms are the last that it has, which may be still to come. Read them through `termsAt`. */
export interface Subscription extends DatedTerms {
  readonly timeZone: string;
  readonly anchor?: string;
  readonly startMs: number;
  readonly endMs?: number;
  /** When it was made, or last came to cover more of the past. Only an admin closes a period that had ended by then. */
  readonly setAtMs?: number;
  /** The earlier terms, oldest first. */
  readonly former?: readonly (DatedTerms & { readonly untilMs: number })[];
}

export interface Customer extends Subscription, Invoicing {
  /** Its subject in the meters. */
  readonly id: string;
  readonly name?: string;
  readonly externalId?: string;
  /** Its `subjects` through time, as they were given. */
  readonly members?: readonly Member[];
  /** The last `from` that `apply` gave it. */
  readonly appliedFrom?: string;
  /** Its start and cycle as they were given, once it has come back after an end, or its zone or anchor has changed. */
  readonly origin?: Origin;
  /** It was deleted, and stays only until its last statement has closed. */
  readonly isDeleted?: boolean;
}

export interface Origin extends Cycle {
  readonly startMs: number;
}

export interface Member extends Period {
  readonly subject: string;
}

/** Both sides of the customers' `members`, cut to their starts and ends. */
export interface Membership {
  readonly id: string;
  readonly paysFor: readonly Member[];
  readonly billedTo: readonly (Period & { readonly customer: string })[];
}

export interface Grant extends Period {
  /** From `ownedKeyOf`. */
  readonly id: string;
  readonly customer: string;
  readonly name: string;
  readonly currency: string;
  readonly amount: string;
  /** The zone that its dates were given in. */
  readonly timeZone: string;
  readonly fee?: string;
  readonly feeStatement?: number;
  /** A use is negative, and a refill positive. */
  readonly ledger: readonly {
    readonly statement: number;
    readonly periodStartMs: number;
    readonly amount: string;
  }[];
}

/** What a statement says of itself beside its customer and its lines. */
export interface Heading extends Period, Required<PlanChoice> {
  readonly currency: string;
  readonly timeZone: string;
}

export interface OneOff {
  /** From `ownedKeyOf`. */
  readonly id: string;
  readonly name: string;
  readonly description: string;
  readonly amount: string;
  /** The statement that it cites. */
  readonly corrects?: number;
  /** That statement's, or that of the period in which it was added. */
  readonly heading: Heading;
  /** The statement that billed it. */
  readonly statement?: number;
}

/** Other terms for a span of closed time. Time in it that `spans` lacks is no longer billed. */
export interface Revision extends Period {
  readonly spans: readonly TermsSpan[];
  /** Statements with a higher number closed later, and knew of it. */
  readonly lastStatement: number;
}

/** Fees that a statement has billed in advance, for a period that is still open. */
export interface Advance extends Heading {
  readonly statement: number;
  readonly amount: string;
}

/** The period of a statement that is held. */
export interface HeldPeriod extends Period {
  /** The description of its first line without a price. */
  readonly unpriced: string;
}

/** Both ends are included. */
export type UsageSpan = readonly [firstMs: number, lastMs: number];

/** What has been billed to one customer, and what is waiting. */
export interface Account {
  readonly id: string;
  /** The end of its latest statement. */
  readonly billedThroughMs: number;
  /** An index of the log. Its closed periods have been billed, with adjustments, for every row logged up to here. */
  readonly settled: number;
  /** The spans of time in which it has usage that is on no statement. Each lies within one period. */
  readonly unbilled: readonly UsageSpan[];
  /** When a correction first turned up: late usage, other terms or a one-off line. */
  readonly lateSinceMs?: number;
  /** For a subject that is not listed, while a meter carries a value of it on: the time of its last such event. */
  readonly carriedMs?: number;
  /** Its closed periods in this span may owe another amount, even without late usage. */
  readonly toCorrect?: Period;
  /** Oldest first. */
  readonly revisions?: readonly Revision[];
  readonly advances?: readonly Advance[];
  /** The terms that have been billed of a period which its end cut short. It may yet come back for the rest. */
  readonly earlierTerms?: readonly TermsSpan[];
  /** The plans and versions that were chosen for it until it was deleted, which a reprice must keep to. */
  readonly deletedChoices?: readonly ChoiceSpan[];
  readonly held?: HeldPeriod;
  /** Its periods have moved since `unbilled` was found, so all its usage must be looked at again. */
  readonly isStale?: boolean;
  /**
   * When deleting the customer, or moving its start, last left past time to the default subscription. Periods that
   * had ended by then wait for an admin.
   */
  readonly defaultedAtMs?: number;
  /** How many of its periods wait for an admin to close them. */
  readonly waitingPeriods?: number;
  /** From here on, a period before `billedThroughMs` may still lack its statement. */
  readonly openFromMs?: number;
  /** The starts of its periods that were billed for usage which a restore or a salvage may have lost, until it has caught up. */
  readonly restoredPeriods?: readonly number[];
}

/** There is one, with the id `billing`. */
export interface BillingPolicy extends Invoicing {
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
  /** It was told to close only one customer's periods, or only earlier ones, so it has not done its day's work. */
  readonly isPartial?: true;
  readonly meters: number;
  readonly rollupRows: number;
  readonly statements: number;
  /** A failure of the run as a whole has no meter. */
  readonly failures: readonly { readonly meter: string | null; readonly message: string }[];
  /** Whose rows its rollups could not count. The subject is empty where it is itself at fault. */
  readonly skipped?: readonly { readonly meter: string; readonly subject: string; readonly rows: number }[];
}

/** The counter of all accounts' `waitingPeriods`. */
export const WAITING_PERIODS = 'waiting periods';

/** The counter of the accounts that have `held`. */
export const HELD_STATEMENTS = 'held statements';

/**
 * The counter that holds the `billedThrough` which an admin gave on resuming. Periods that had ended by then are
 * never closed.
 */
export const BILLED_THROUGH_MS = 'billed through';

/** The counter that holds the highest number whose statement was issued and is lost. */
export const LAST_LOST_STATEMENT = 'lost statement';

export function billingPolicyOf({ billing }: RecordMaps): BillingPolicy {
  return billing.get('billing') ?? { id: 'billing' };
}

export const accountOf = ({ accounts }: RecordMaps, id: string): Account =>
  accounts.get(id) ?? { id, billedThroughMs: 0, settled: 0, unbilled: [] };

/** Watermarks that make the accounts look at all usage again. Usage that no plan priced may be billable now. */
export function resetNoticed({ watermarks }: RecordMaps): Watermark[] {
  return [...watermarks.values()]
    .filter(({ noticed }) => noticed > 0)
    .map((each) => ({ ...each, noticed: 0 }));
}
