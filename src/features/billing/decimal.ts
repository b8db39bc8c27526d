import Big from 'big.js';

export type Decimal = Big;

/**
 * A private copy of the library's constructor, so that no other user of it can change its settings. Sums and
 * products are exact.
 */
export const Decimal: Big.BigConstructor = Big();
Decimal.NE = -1e6;
Decimal.PE = 1e6;

export const ZERO: Decimal = new Decimal(0);

/** Another copy, for `quotient`, which sets its precision and rounding before each division. */
const Divided: Big.BigConstructor = Big();

/** The one spelling of a value: no exponent, no spare zeros, no "-0". A number counts as its shortest decimal. */
export function decimalText(value: Decimal | string | number): string {
  return new Decimal(value).toFixed();
}

/** With exactly so many decimals, and halves rounded away from zero. */
export function fixedText(value: Decimal, decimals: number): string {
  // `toFixed` alone would print -0.001 as "-0.00".
  return value.round(decimals, Big.roundHalfUp).toFixed(decimals);
}

/** Divides, and rounds once to `decimals`. Halves round away from zero; with `up`, any remainder does. */
export function quotient(
  dividend: Decimal,
  divisor: Decimal,
  decimals: number,
  rounding: 'halfUp' | 'up' = 'halfUp',
): Decimal {
  Divided.DP = decimals;
  Divided.RM = rounding === 'up' ? Big.roundUp : Big.roundHalfUp;
  return new Decimal(new Divided(dividend).div(divisor));
}

export const least = (a: Decimal, b: Decimal): Decimal => (a.lt(b) ? a : b);

export const greatest = (a: Decimal, b: Decimal): Decimal => (a.gt(b) ? a : b);

export const sumOf = (values: readonly (Decimal | string)[]): Decimal =>
  values.reduce<Decimal>((sum, value) => sum.plus(value), ZERO);

export function decimalsIn(value: Decimal): number {
  return Math.max(0, value.c.length - value.e - 1);
}
