import Big from 'big.js';
import { expect, test } from 'vitest';
import { Decimal, decimalText, fixedText, quotient } from '../../../src/features/billing/decimal.js';
import { DECIMAL } from '../../../src/features/billing/decimal-schemas.js';
import { decimalsOf } from '../../../src/features/billing/plans/currencies.js';

test.each([
  [0.1, '0.1'],
  [4.35, '4.35'],
  [1e21, '1000000000000000000000'],
  [1e-9, '0.000000001'],
  [-0, '0'],
  ['-0.00', '0'],
  ['007.500', '7.5'],
])('%s is spelled %s', (value, text) => {
  expect(decimalText(value)).toBe(text);
  expect(String(new Decimal(value))).toBe(text);
});

test('ten of 0.1 are exactly 1', () => {
  expect(
    decimalText(
      Array(10)
        .fill(0.1)
        .reduce((sum, tenth) => sum.plus(tenth), new Decimal(0)),
    ),
  ).toBe('1');
});

test('halves round away from zero, and nothing rounds to minus zero', () => {
  const rounded = [1.005, -1.005, 1.00499, -0.001].map((value) => fixedText(new Decimal(value), 2));
  expect(rounded).toEqual(['1.01', '-1.01', '1.00', '0.00']);
});

test("a quotient is rounded once, and leaves others' settings alone", () => {
  const justUnderHalf = new Decimal(`0.014${'9'.repeat(40)}`);
  expect(decimalText(quotient(justUnderHalf, new Decimal(3), 2))).toBe('0');
  expect(decimalText(quotient(new Decimal('1e-40'), new Decimal(3), 0, 'up'))).toBe('1');
  expect([Big.DP, Big.PE, Decimal.DP]).toEqual([20, 21, 20]);
});

test.each([0, 1e-12, '0.000000000001', '1.5000000000000000', 2 ** 50, '9'.repeat(24)])(
  '%s is a decimal',
  (given) => {
    expect(DECIMAL.safeParse(given).success).toBe(true);
  },
);

// Crosses 'decimal-schemas DECIMALS_MAX', 'decimal-schemas WHOLE_DIGITS_MAX', 'decimal-schemas TEXT_LENGTH_MAX'.
test.each([
  ...['', ' 1', '1,5', '1e3', '.5', '0x10', null, true, Number.NaN, Number.POSITIVE_INFINITY].map((given) => [
    given,
    'a decimal such as',
  ]),
  ['1.'.padEnd(65, '0'), 'a decimal such as'],
  ['-1', 'zero or more'],
  [1e-13, '12 decimals'],
  [0.1 + 0.2, '12 decimals'],
  [1e24, '24 digits'],
  [2 ** 60, 'in quotes'],
])('%s is refused', (given, words) => {
  expect(DECIMAL.safeParse(given).error.issues[0].message).toContain(words);
});

test('currencies have the decimals of ISO 4217', () => {
  expect(['JPY', 'ISK', 'USD', 'HUF', 'MGA', 'KWD', 'IQD'].map(decimalsOf)).toEqual([0, 0, 2, 2, 2, 3, 3]);
  expect(() => decimalsOf('XAU')).toThrow('no currency "XAU"');
});
