import { Temporal } from 'temporal-polyfill';
import { shown } from '../../base/errors/wording.js';
import { DAY_MS, dayOf, type FromLocal } from '../../base/model/time.js';
import { refusal } from '../files/refusal.js';

const CACHED_DAYS_MAX = 100_000;

/** Converts local times, which name no zone, to instants. */
export class TimeZone {
  readonly name: string;
  /** Whether it has met a time that the clocks repeat, and taken its first occurrence. */
  hasMetRepeatedTime = false;
  /** The offsets a day before and a day after each local day. Temporal is too slow to ask for each row. */
  readonly #offsets = new Map<number, readonly [number, number]>();

  constructor(name = 'UTC') {
    this.name = name;
    try {
      if (name !== 'UTC') this.#offsetAt(0);
    } catch {
      throw refusal(
        `--timezone takes a name such as Europe/Berlin, or an offset such as +02:00, not ${shown(name)}.`,
      );
    }
  }

  get repeatedTimeNote(): string {
    return `Times in an hour that the clocks repeat in ${this.name} were taken as the first.`;
  }

  /** NaN for a time that the clocks skip. */
  readonly fromLocal: FromLocal = (localMs) => {
    if (this.name === 'UTC') return localMs;
    const [before, after] = this.#offsetsAround(dayOf(localMs));
    if (before === after) return localMs - before;
    const [first, second] = [before, after].filter((offset) => this.#offsetAt(localMs - offset) === offset);
    if (second !== undefined) this.hasMetRepeatedTime = true;
    return localMs - (first ?? Number.NaN);
  };

  #offsetsAround(day: number): readonly [number, number] {
    let offsets = this.#offsets.get(day);
    if (offsets === undefined) {
      if (this.#offsets.size === CACHED_DAYS_MAX) this.#offsets.clear();
      offsets = [this.#offsetAt((day - 1) * DAY_MS), this.#offsetAt((day + 2) * DAY_MS)];
      this.#offsets.set(day, offsets);
    }
    return offsets;
  }

  #offsetAt(timeMs: number): number {
    return (
      Temporal.Instant.fromEpochMilliseconds(timeMs).toZonedDateTimeISO(this.name).offsetNanoseconds / 1e6
    );
  }
}
