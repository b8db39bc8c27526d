/** Checks a plan's terms as a user gives them, and brings them into the one form that is stored. */

import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import type { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../../base/errors/wording.js';
import { Decimal, decimalText } from '../decimal.js';
import { DECIMAL } from '../decimal-schemas.js';
import { CURRENCY, parseAmount } from './currencies.js';
import { isHiddenBy } from './group-values.js';
import type { Charge, GroupValues, PlanTerms, Price, SpendLimits, Tier } from './plan-types.js';

const CHARGES_MAX = 50;
/** In all the charges of a plan together. */
const PRICES_MAX = 200;
const TIERS_MAX = 50;
const WHEN_COLUMNS_MAX = 8;
/** In all the `when`s of a plan together. */
const WHEN_VALUES_MAX = 2000;
const NAME_LENGTH_MAX = 128;
const GROUP_VALUE_LENGTH_MAX = 256;

const MODELS = [
  'flat',
  'perUnit',
  'graduated',
  'volume',
  'package',
  'percentage',
  'graduatedPercentage',
] as const;

/** The fields that each model needs, and those that it may have besides. */
const MODEL_FIELDS: Readonly<Record<Price['model'], readonly [readonly string[], readonly string[]]>> = {
  flat: [['price'], []],
  perUnit: [['price'], ['per', 'freeUnits', 'when']],
  graduated: [['tiers'], ['per', 'freeUnits', 'when']],
  volume: [['tiers'], ['per', 'freeUnits', 'when']],
  package: [
    ['price', 'per'],
    ['freeUnits', 'when'],
  ],
  percentage: [['percent'], ['freeUnits', 'when']],
  graduatedPercentage: [['tiers'], ['freeUnits', 'when']],
};

const EXPECTED_NAME = `expected one line of 1 to ${NAME_LENGTH_MAX} characters`;
const EXPECTED_VALUE = `expected text of at most ${GROUP_VALUE_LENGTH_MAX} characters; put a number in quotes`;

export const LINE_OF_TEXT = z
  .string(EXPECTED_NAME)
  .min(1, EXPECTED_NAME)
  .max(NAME_LENGTH_MAX, EXPECTED_NAME)
  .refine((text) => !/[\p{Cc}\p{Cs}]/u.test(text), EXPECTED_NAME);

const GROUP_VALUE = z
  .string(EXPECTED_VALUE)
  .max(GROUP_VALUE_LENGTH_MAX, EXPECTED_VALUE)
  .refine((text) => text.isWellFormed(), EXPECTED_VALUE);

function listOf<Element extends z.ZodType>(element: Element, max: number, noun: string): z.ZodArray<Element> {
  const expected = `expected a list of 1 to ${count(max, noun)}`;
  return z.array(element, expected).min(1, expected).max(max, expected);
}

const TIER = z.strictObject({
  upTo: DECIMAL.optional().describe('The last quantity in the tier. The last tier has none.'),
  price: DECIMAL.optional(),
  percent: DECIMAL.optional().describe('In place of price, for graduatedPercentage.'),
  flatFee: DECIMAL.optional().describe('Charged once if the tier is used.'),
});

// One object for all models, not a union: that lets a fault be named by its field.
const PRICE = z.strictObject({
  when: z
    .record(
      LINE_OF_TEXT,
      z.union([GROUP_VALUE, listOf(GROUP_VALUE, WHEN_VALUES_MAX, 'value')], EXPECTED_VALUE),
      'expected group columns and their values, such as {"blob1": "input"}',
    )
    .optional()
    .describe("Values of the meter's group columns, or lists of them. Without it, all other usage matches."),
  model: z.enum(MODELS, `expected one of ${MODELS.join(', ')}`),
  price: DECIMAL.optional().describe('For flat, perUnit and package.'),
  percent: DECIMAL.optional().describe('For percentage: 2 is 2%.'),
  tiers: listOf(TIER, TIERS_MAX, 'tier')
    .optional()
    .describe('For graduated, volume and graduatedPercentage.'),
  per: DECIMAL.optional().describe('How many units a price is for: 1 by default, or the size of a package.'),
  freeUnits: DECIMAL.optional().describe('Taken off the quantity first.'),
});

const SPEND_LIMITS = {
  minimumSpend: DECIMAL.optional().describe('The least that a period costs.'),
  maximumSpend: DECIMAL.optional().describe('The most that a period costs.'),
};

const CHARGE = z.strictObject({
  name: LINE_OF_TEXT,
  meter: LINE_OF_TEXT.optional().describe('For every model but flat.'),
  ...PRICE.omit({ when: true }).partial().shape,
  prices: listOf(PRICE, PRICES_MAX, 'price')
    .optional()
    .describe("In place of one price's fields. Usage takes the first that it matches."),
  inAdvance: z.boolean().optional().describe('For flat: it is billed when its period starts.'),
  ...SPEND_LIMITS,
});

/** The shape alone. `parsePlanTerms` also checks how the fields fit together. */
export const PLAN_TERMS = z.strictObject({
  currency: CURRENCY,
  charges: listOf(CHARGE, CHARGES_MAX, 'charge'),
  prorate: z
    .boolean()
    .optional()
    .describe('With false, a short period has whole fees, limits and free units.'),
  ...SPEND_LIMITS,
});

export type PlanTermsInput = z.input<typeof PLAN_TERMS>;
type Given = string | number | undefined;

const refusal = (field: string, cause: string): TallyhouseError => invalidField(field, `${cause}.`);

/** A decimal in its one spelling. Undefined if it equals the default, which is never stored. */
function normalizeDecimal(given: Given, byDefault?: string): string | undefined {
  const text = given === undefined ? undefined : decimalText(given);
  return text === byDefault ? undefined : text;
}

/** Without its undefined fields, so that it equals its own copy through JSON. */
function withoutUndefined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}

function parseTiers(tiers: readonly z.input<typeof TIER>[], model: Price['model'], at: string): Tier[] {
  const rate = model === 'graduatedPercentage' ? 'percent' : 'price';
  const other = rate === 'percent' ? 'price' : 'percent';
  return tiers.map((tier, position) => {
    const field = `${at}.tiers.${position}`;
    const isLast = position === tiers.length - 1;
    const floor = decimalText(tiers[position - 1]?.upTo ?? 0);
    if (tier[other] !== undefined)
      throw refusal(`${field}.${other}`, `a tier of ${model} takes ${rate} instead`);
    if (tier[rate] === undefined)
      throw refusal(`${field}.${rate}`, 'a tier needs it; write 0 if its units are free');
    if (isLast && tier.upTo !== undefined)
      throw refusal(`${field}.upTo`, 'the last tier takes no bound, or usage beyond it would have no price');
    if (!isLast && (tier.upTo === undefined || new Decimal(tier.upTo).lte(floor)))
      throw refusal(`${field}.upTo`, `expected a bound above ${floor}, since another tier follows`);
    return withoutUndefined({
      upTo: normalizeDecimal(tier.upTo),
      [rate]: normalizeDecimal(tier[rate]),
      flatFee: normalizeDecimal(tier.flatFee, '0'),
    });
  });
}

function parseWhen(when: GroupValues, at: string): GroupValues | undefined {
  const entries = Object.entries(when).sort(([one], [other]) => (one < other ? -1 : 1));
  if (entries.length > WHEN_COLUMNS_MAX)
    throw refusal(`${at}.when`, `expected at most ${WHEN_COLUMNS_MAX} columns`);
  // Zod skips this key, so its value has not been checked.
  if (Object.hasOwn(when, '__proto__')) throw refusal(`${at}.when`, 'no column is called "__proto__"');
  const normalized = entries.map(([column, given]) => {
    const values = [...new Set([given].flat())].sort();
    return [column, values.length === 1 ? values[0] : values];
  });
  return entries.length === 0 ? undefined : Object.fromEntries(normalized);
}

function parsePrice({ model, ...fields }: Partial<z.input<typeof PRICE>>, at: string): Price {
  if (model === undefined)
    throw refusal(`${at}.model`, `expected one of ${MODELS.join(', ')}, or a list of prices`);
  const [needed, optional] = MODEL_FIELDS[model];
  const given = Object.keys(withoutUndefined(fields));
  const stray = given.find((field) => !needed.includes(field) && !optional.includes(field));
  if (stray !== undefined)
    throw refusal(`${at}.${stray}`, `the model ${model} takes only ${[...needed, ...optional].join(', ')}`);
  const missing = needed.find((field) => !given.includes(field));
  if (missing !== undefined) throw refusal(`${at}.${missing}`, `the model ${model} needs it`);
  if (normalizeDecimal(fields.per) === '0') throw refusal(`${at}.per`, 'expected more than zero');
  return withoutUndefined({
    when: parseWhen(fields.when ?? {}, at),
    model,
    price: normalizeDecimal(fields.price),
    percent: normalizeDecimal(fields.percent),
    tiers: fields.tiers && parseTiers(fields.tiers, model, at),
    per: normalizeDecimal(fields.per, model === 'package' ? undefined : '1'),
    freeUnits: normalizeDecimal(fields.freeUnits, '0'),
  }) as Price;
}

/** Usage takes the first price that it matches, so refuse a price that an earlier one hides. */
function requireReachable(prices: readonly Price[], at: string): void {
  const whens = prices.map((price): GroupValues => (price.model === 'flat' ? {} : (price.when ?? {})));
  for (const [position, when] of whens.entries()) {
    const first = whens.findIndex((wider) => isHiddenBy(when, wider));
    if (first < position)
      throw refusal(
        `${at}.prices.${position}`,
        `it can never match, since prices.${first} takes all its usage`,
      );
  }
}

function parseSpendLimits(
  given: Partial<Record<keyof SpendLimits, Given>>,
  currency: string,
  prefix: string,
): SpendLimits {
  const limits = withoutUndefined({
    minimumSpend: normalizeDecimal(given.minimumSpend, '0'),
    maximumSpend: normalizeDecimal(given.maximumSpend),
  });
  for (const [field, amount = 0] of Object.entries(limits)) parseAmount(prefix + field, amount, currency);
  if (limits.maximumSpend !== undefined && new Decimal(limits.minimumSpend ?? 0).gt(limits.maximumSpend))
    throw refusal(`${prefix}minimumSpend`, 'it is above maximumSpend');
  return limits;
}

function parseCharge(given: z.input<typeof CHARGE>, currency: string, at: string): Charge {
  const { name, meter, prices: listed, minimumSpend, maximumSpend, inAdvance, ...inline } = given;
  const stray = listed && Object.keys(withoutUndefined(inline)).find((field) => field !== 'freeUnits');
  if (stray !== undefined)
    throw refusal(`${at}.${stray}`, 'with a list of prices, it belongs in each of them');
  const prices = listed?.map((price, position) => parsePrice(price, `${at}.prices.${position}`)) ?? [
    parsePrice(inline, at),
  ];
  if (meter !== undefined && prices.some(({ model }) => model === 'flat'))
    throw refusal(`${at}.meter`, 'a flat price takes no meter; make it a charge of its own');
  if (meter === undefined && prices.some(({ model }) => model !== 'flat'))
    throw refusal(`${at}.meter`, 'every model but flat needs a meter');
  if (inAdvance && meter !== undefined)
    throw refusal(`${at}.inAdvance`, 'only a flat charge is known in advance');
  const freeUnits = listed && normalizeDecimal(inline.freeUnits, '0');
  if (
    freeUnits !== undefined &&
    prices.some((price) => price.model === 'flat' || price.freeUnits !== undefined)
  )
    throw refusal(`${at}.freeUnits`, 'it is shared by prices for usage that have none of their own');
  requireReachable(prices, at);
  return withoutUndefined({
    name,
    meter,
    prices,
    freeUnits,
    inAdvance: inAdvance || undefined,
    ...parseSpendLimits({ minimumSpend, maximumSpend }, currency, `${at}.`),
  });
}

/** Terms that differ only in spelling give equal values, with the same JSON. The result is valid input. */
export function parsePlanTerms(input: unknown): PlanTerms {
  const given = checkObject(PLAN_TERMS, input);
  const currency = given.currency.toUpperCase();
  if (given.charges.reduce((sum, { prices }) => sum + (prices?.length ?? 1), 0) > PRICES_MAX)
    throw refusal('charges', `expected at most ${PRICES_MAX} prices in all`);
  const whens = given.charges.flatMap(({ prices = [] }) => prices.map(({ when = {} }) => when));
  if (whens.flatMap((when) => Object.values(when).flat()).length > WHEN_VALUES_MAX)
    throw refusal('charges', `expected at most ${count(WHEN_VALUES_MAX, 'group value')} in all`);
  const charges = given.charges.map((charge, position) => {
    if (given.charges.findIndex(({ name }) => name === charge.name) < position)
      throw refusal(`charges.${position}.name`, `another charge is called ${shown(charge.name)}`);
    return parseCharge(charge, currency, `charges.${position}`);
  });
  const prorate = given.prorate === false ? false : undefined;
  return withoutUndefined({ currency, charges, prorate, ...parseSpendLimits(given, currency, '') });
}
