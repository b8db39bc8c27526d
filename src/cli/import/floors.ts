import type { NamespaceInfo } from '../../api/index.js';
import { FieldError } from '../../base/model/field-error.js';
import { firstDayNamedIn, firstWritableDay, whyTooOld } from '../../base/model/retention.js';
import { DAY_MS, dateOf, dayOf } from '../../base/model/time.js';

/** The problem of a row that is valid, but older than its namespace accepts. */
export class TooOldError extends FieldError {}

/** Tracks each namespace's floor: the first day for which it still accepts rows. */
export class Floors {
  /** The latest of all the floors. Every namespace accepts rows from this time on. */
  highestMs = 0;
  readonly #floors = new Map<string, { readonly day: number; readonly why: (day: number) => string }>();

  takeRetention({ name, effectiveRetention: retention }: NamespaceInfo, nowMs: number): void {
    const why = (day: number): string => whyTooOld(day, { retention }, undefined, nowMs);
    this.#raise(name, firstWritableDay({ retention }, undefined, nowMs), why);
  }

  /**
   * Raises a floor to the day that the store named in refusing a row. That is the only way to learn of closed days,
   * or of a retention that the token may not read. Returns whether the floor rose.
   */
  takeRefusal(namespace: string, reason: string): boolean {
    const why = (day: number): string => reason.replace(/^\S+/, dateOf(day));
    return this.#raise(namespace, firstDayNamedIn(reason) ?? 0, why);
  }

  check(field: string, namespace: string, timeMs: number): void {
    const floor = timeMs < this.highestMs ? this.#floors.get(namespace) : undefined;
    if (floor !== undefined && dayOf(timeMs) < floor.day)
      throw new TooOldError(field, floor.why(dayOf(timeMs)));
  }

  #raise(namespace: string, day: number, why: (day: number) => string): boolean {
    if (day <= (this.#floors.get(namespace)?.day ?? 0)) return false;
    this.#floors.set(namespace, { day, why });
    this.highestMs = Math.max(this.highestMs, day * DAY_MS);
    return true;
  }
}
