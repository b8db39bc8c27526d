/** Decimals as users give them, and as the store answers. */

import { z } from 'zod';
import { Decimal, decimalsIn, ZERO } from './decimal.js';

const DECIMALS_MAX = 12;
const WHOLE_DIGITS_MAX = 24;
const TEXT_LENGTH_MAX = 64;
/** A double gives back any decimal with this many digits. One with more may not be what its writer typed. */
const DOUBLE_DIGITS = 15;
const DECIMAL_TEXT = /^-?\d+(\.\d+)?$/;

const EXPECTED = 'expected a decimal such as "0.25"';

function findProblem(given: string | number, isSigned: boolean): string | undefined {
  if (typeof given === 'string' && (given.length > TEXT_LENGTH_MAX || !DECIMAL_TEXT.test(given)))
    return EXPECTED;
  const value = new Decimal(given);
  if (!isSigned && value.lt(ZERO)) return 'expected zero or more';
  if (decimalsIn(value) > DECIMALS_MAX) return `expected at most ${DECIMALS_MAX} decimals`;
  if (value.e >= WHOLE_DIGITS_MAX) return `expected at most ${WHOLE_DIGITS_MAX} digits before the point`;
  if (typeof given === 'number' && value.c.length > DOUBLE_DIGITS && !Number.isSafeInteger(given))
    return `a number with over ${DOUBLE_DIGITS} digits may have lost some, so put it in quotes`;
  return undefined;
}

const decimalSchema = (isSigned: boolean) =>
  z.union([z.string(), z.number()], EXPECTED).superRefine((given, context) => {
    const message = findProblem(given, isSigned);
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  });

/** A price, a bound or a sum of money as a user gives it. It is never negative. */
export const DECIMAL = decimalSchema(false);
export const SIGNED_DECIMAL = decimalSchema(true);

/** A quantity or an amount as the store gives it. */
export const DECIMAL_OUTPUT = z.string().regex(DECIMAL_TEXT);
