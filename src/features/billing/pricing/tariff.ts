/** A *tariff* is all that is needed to price one customer's period, except its usage. */

import type { State } from '../../../storage/state/state.js';
import { requireMeter } from '../meters/meters.js';
import { clip, countDayEnds, type Period } from '../plans/periods.js';
import type { PlanTerms } from '../plans/plan-types.js';
import { requirePlan } from '../plans/plans.js';
import type { Aggregation, PlanVersion, TermsSpan } from '../records.js';
import { type BillableItem, itemsOf, withFirstPrices } from './items.js';

export interface TariffSpan extends TermsSpan {
  readonly terms: PlanTerms;
  /** How many days of the cycle's period end in it. */
  readonly days: number;
}

export interface Tariff {
  readonly currency: string;
  readonly timeZone: string;
  /** In order of time. There are none if the period was cancelled after it had closed. */
  readonly spans: readonly TariffSpan[];
  /** The spans that earlier statements have billed in the same period of the cycle, in any currency. */
  readonly earlier: readonly TariffSpan[];
  /** How many days the cycle's whole period has. */
  readonly cycleDays: number;
  /** How long that is. Zero under the rules of format 1. */
  readonly cycleMs: number;
  /** The meters whose quantity is not the sum of its parts in time, with their aggregations: all but `sum` and `count`. */
  readonly levelMeters: ReadonlyMap<string, Aggregation>;
}

/** A period and its terms, as a statement records them. */
export interface PeriodTerms {
  readonly currency: string;
  readonly timeZone: string;
  readonly spans: readonly TermsSpan[];
  /** The cycle's whole period. Absent if it closed under format 1, which neither prorated nor priced a group later. */
  readonly cycle?: Period;
  /** The spans of the cycle's period that earlier statements have billed. */
  readonly earlier?: readonly TermsSpan[];
}

/** A quantity that a tariff needs: an item's usage in a span of time. */
export interface ItemMeasure extends Period {
  /** Unique in the tariff. */
  readonly key: string;
  readonly item: BillableItem;
}

/** A cache, by the last version that may give a first price, and then by the version that takes it. */
const extendedTerms = new WeakMap<PlanVersion, Map<number, PlanTerms>>();

/** A version's terms. The first price for a group reaches back, so later versions may add to them. */
function findTerms(
  state: State,
  { plan, planVersion, pricesThrough }: TermsSpan,
  reachesBack: boolean,
): PlanTerms {
  const { versions } = requirePlan(state, plan);
  const { terms } = versions[planVersion - 1] as PlanVersion;
  const later = reachesBack ? versions.slice(planVersion, pricesThrough) : [];
  const last = later.at(-1);
  if (last === undefined) return terms;
  const byVersion = extendedTerms.get(last) ?? new Map<number, PlanTerms>();
  const extended =
    byVersion.get(planVersion) ??
    withFirstPrices(
      terms,
      later.map((version) => version.terms),
    );
  extendedTerms.set(last, byVersion.set(planVersion, extended));
  return extended;
}

export function tariffOf(state: State, period: PeriodTerms): Tariff {
  const { currency, timeZone, spans: given, cycle } = period;
  const daysIn = (span: Period): number => {
    if (cycle === undefined) return 1;
    const [within] = clip(span, cycle);
    return within === undefined ? 0 : countDayEnds(within, timeZone);
  };
  const withTerms = (span: TermsSpan): TariffSpan => ({
    ...span,
    terms: findTerms(state, span, cycle !== undefined),
    days: daysIn(span),
  });
  const spans = given.map(withTerms);
  const earlier = (period.earlier ?? []).map(withTerms);
  const levelMeters = new Map<string, Aggregation>();
  for (const meter of listMeters({ earlier, spans })) {
    const { aggregation } = requireMeter(state, meter);
    if (aggregation !== 'sum' && aggregation !== 'count') levelMeters.set(meter, aggregation);
  }
  const cycleDays = cycle === undefined ? 1 : daysIn(cycle);
  const cycleMs = cycle === undefined ? 0 : cycle.endMs - cycle.startMs;
  return { currency, timeZone, spans, earlier, cycleDays, cycleMs, levelMeters };
}

/** The meters that it must measure. */
export const listMeters = ({ earlier, spans }: Pick<Tariff, 'earlier' | 'spans'>): string[] =>
  [...earlier, ...spans].flatMap(({ terms }) => terms.charges.flatMap((charge) => charge.meter ?? []));

/** The part of the cycle's period that earlier statements have billed, as a tariff of its own. */
export const earlierPartOf = (tariff: Tariff): Tariff => ({ ...tariff, spans: tariff.earlier, earlier: [] });

/** From the start of the first to the end of the last. There must be one. */
export const extentOf = (spans: readonly Period[]): Period => ({
  startMs: (spans[0] as Period).startMs,
  endMs: (spans.at(-1) as Period).endMs,
});

export const measureKeyOf = (spanStartMs: number, itemKey: string): string => `${spanStartMs} ${itemKey}`;

/** Sums and counts are measured in each span. A level is measured over the whole period. */
export function measureOf(tariff: Tariff, span: TariffSpan, item: BillableItem): ItemMeasure {
  const { startMs, endMs } = tariff.levelMeters.has(item.meter) ? extentOf(tariff.spans) : span;
  return { key: measureKeyOf(span.startMs, item.key), item, startMs, endMs };
}

/** The quantities that a tariff bills: a list for each span and metered charge, in the order of the charge's items. */
export function listMeasures(tariff: Tariff): ItemMeasure[][] {
  return tariff.spans.flatMap((span) =>
    span.terms.charges
      .filter(({ meter }) => meter !== undefined)
      .map((charge) => itemsOf(charge).map((item) => measureOf(tariff, span, item))),
  );
}

/** The quantities that pricing needs: those that it bills, and the earlier ones that it counts on from. */
export const listNeededMeasures = (tariff: Tariff): ItemMeasure[][] => [
  ...listMeasures(earlierPartOf(tariff)),
  ...listMeasures(tariff),
];
