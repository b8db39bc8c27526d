import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import type { Clock } from '../../base/host/host.js';
import type { Limits } from '../../storage/state/limits.js';

const BURST_SECONDS = 10;
const SWEEP_MS = 60_000;

/** An amount to be taken from a bucket that fills at a steady rate. */
export interface Charge {
  readonly key: string;
  readonly amount: number;
  readonly perSecond: number;
  readonly burst: number;
  /** For the error message: whose limit it is, and what it counts. */
  readonly owner: string;
  readonly unit: string;
}

/** The charges for a write against one token's or namespace's limits. */
export function writeCharges(
  owner: string,
  key: string,
  limits: Limits,
  rows: number,
  bytes: number,
): Charge[] {
  return (['rows', 'bytes'] as const).flatMap((unit) => {
    const perSecond = limits[`${unit}PerSecond`];
    if (perSecond === undefined) return [];
    const burst = limits[`${unit}Burst`] ?? BURST_SECONDS * perSecond;
    return { key: `${unit} ${key}`, amount: unit === 'rows' ? rows : bytes, perSecond, burst, owner, unit };
  });
}

interface Bucket {
  /** How far the bucket was below full at `atMs`. */
  readonly taken: number;
  readonly atMs: number;
  readonly perSecond: number;
}

/** Limits rates with token buckets. A full bucket is forgotten, so only recent users take memory. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #buckets = new Map<string, Bucket>();
  #sweptAtMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * Takes all the charges, or throws `rate-limited` and takes none. A charge larger than the burst passes
   * once its bucket is full, and leaves a debt that later requests wait for.
   */
  take(charges: readonly Charge[]): void {
    if (charges.length === 0) return;
    const nowMs = this.#clock.micros() / 1000;
    let slowest: Charge | undefined;
    let waitMs = 0;
    for (const charge of charges) {
      const excess = this.#taken(charge, nowMs) - Math.max(0, charge.burst - charge.amount);
      const chargeWaitMs = (1000 * excess) / charge.perSecond;
      if (chargeWaitMs > waitMs) {
        slowest = charge;
        waitMs = chargeWaitMs;
      }
    }
    if (slowest !== undefined) throw tooFast(slowest, Math.ceil(waitMs));
    for (const charge of charges) {
      const { key, amount, perSecond } = charge;
      this.#buckets.set(key, { taken: this.#taken(charge, nowMs) + amount, atMs: nowMs, perSecond });
    }
    if (nowMs - this.#sweptAtMs >= SWEEP_MS) this.#forgetFullBuckets(nowMs);
  }

  #forgetFullBuckets(nowMs: number): void {
    this.#sweptAtMs = nowMs;
    for (const [key, { perSecond }] of this.#buckets)
      if (this.#taken({ key, perSecond }, nowMs) === 0) this.#buckets.delete(key);
  }

  #taken({ key, perSecond }: Pick<Charge, 'key' | 'perSecond'>, nowMs: number): number {
    const bucket = this.#buckets.get(key);
    return bucket === undefined ? 0 : Math.max(0, bucket.taken - (perSecond * (nowMs - bucket.atMs)) / 1000);
  }
}

function tooFast({ owner, perSecond, unit }: Charge, retryAfterMs: number): TallyhouseError {
  const again = `Nothing was done; try again in ${count(Math.ceil(retryAfterMs / 1000))} s.`;
  const message = `${owner} is limited to ${count(perSecond)} ${perSecond === 1 ? unit.replace('s', '') : unit} a second. ${again}`;
  return new TallyhouseError('rate-limited', message, { retryAfterMs });
}
