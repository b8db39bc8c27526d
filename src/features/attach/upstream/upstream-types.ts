/** What the type of an upstream table's column allows. */

const WRAPPED = /^(?:Nullable|LowCardinality)\((.*)\)$|^SimpleAggregateFunction\(\w+, (.*)\)$/s;
/** A double holds every decimal of so many digits. */
const EXACT_DIGITS = 15;

export function plainTypeOf(type: string): string {
  const [, inner, kept] = WRAPPED.exec(type) ?? [];
  return inner || kept ? plainTypeOf((inner ?? kept) as string) : type;
}

export const isNullable = (type: string): boolean => /^(LowCardinality\(|Simple.*, )?Nullable\(/.test(type);
export const isDate = (type: string): boolean => /^Date(32)?$/.test(plainTypeOf(type));
export const isDateTime = (type: string): boolean => plainTypeOf(type).startsWith('DateTime');
export const hasFractions = (type: string): boolean => plainTypeOf(type).startsWith('DateTime64');
export const isInteger = (type: string): boolean => /^U?Int\d+$/.test(plainTypeOf(type));

export const isNumber = (type: string): boolean =>
  isInteger(type) || /^(B?Float\d|Decimal|Bool$)/.test(plainTypeOf(type));

/** From this size on, a double may change one of its numbers. Undefined if it never does. */
export function inexactFrom(type: string): number | undefined {
  const plain = plainTypeOf(type);
  if (/^U?Int(64|128|256)$/.test(plain)) return 2 ** 53;
  const scale = /^Decimal.*?(\d+)\)$/.exec(plain)?.[1];
  return scale === undefined ? undefined : 10 ** (EXACT_DIGITS - Number(scale));
}
