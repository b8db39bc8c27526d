/** A running period with its tariff, laid out so that new usage quickly finds its measures. Customers on the same terms share one. */

import { groupBy } from '../../../base/jobs/group-by.js';
import type { State } from '../../../storage/state/state.js';
import { requireMeter } from '../meters/meters.js';
import { measuredFromMs } from '../meters/usage-sql.js';
import { isHiddenBy } from '../plans/group-values.js';
import type { Period } from '../plans/periods.js';
import type { GroupValues } from '../plans/plan-types.js';
import {
  extentOf,
  type ItemMeasure,
  listNeededMeasures,
  type PeriodTerms,
  type Tariff,
  tariffOf,
} from '../pricing/tariff.js';
import type { Meter } from '../records.js';
import { showPeriod } from '../statements/statement.js';
import type { Piece } from './running-quantities.js';

/** What some rows of one subject, quarter hour and group have added to a meter. */
export interface NewUsage {
  readonly meter: Meter;
  readonly subject: string;
  readonly timeMs: number;
  readonly groups: GroupValues;
  readonly piece: Piece;
}

export class RunningPeriod implements Period {
  readonly startMs: number;
  readonly endMs: number;
  readonly periodStart: string;
  readonly periodEnd: string;
  readonly tariff: Tariff;
  readonly meters: ReadonlyMap<string, Meter>;
  /** By the meter's name: the measures of each charge and span. */
  readonly #charges: ReadonlyMap<string, readonly (readonly ItemMeasure[])[]>;
  readonly #positions: ReadonlyMap<string, number>;

  constructor(state: State, terms: PeriodTerms) {
    ({ startMs: this.startMs, endMs: this.endMs } = extentOf(terms.spans));
    ({ periodStart: this.periodStart, periodEnd: this.periodEnd } = showPeriod(this));
    this.tariff = tariffOf(state, terms);
    const charges = listNeededMeasures(this.tariff);
    this.#charges = groupBy(charges, ([first]) => (first as ItemMeasure).item.meter);
    this.#positions = new Map(charges.flat().map(({ key }, position) => [key, position]));
    this.meters = new Map([...this.#charges.keys()].map((name) => [name, requireMeter(state, name)]));
  }

  get measureCount(): number {
    return this.#positions.size;
  }

  positionOf({ key }: ItemMeasure): number {
    return this.#positions.get(key) as number;
  }

  /** Of each charge that counts the usage, the first item that matches it. The last item matches all. */
  findMeasures({ meter, timeMs, groups }: NewUsage): ItemMeasure[] {
    const found: ItemMeasure[] = [];
    for (const measures of this.#charges.get(meter.id) ?? []) {
      const last = measures.at(-1) as ItemMeasure;
      if (timeMs < measuredFromMs(meter, last.startMs) || timeMs >= last.endMs) continue;
      found.push(measures.find(({ item }) => isHiddenBy(groups, item.when)) ?? last);
    }
    return found;
  }
}
