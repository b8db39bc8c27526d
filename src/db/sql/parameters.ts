import { bytesOf, textOf } from '../../base/engine/quote.js';
import { nearestName, shown } from '../../base/errors/wording.js';
import { unescapeText } from '../../formats/clickhouse/escapes.js';
import { type Budget, STEPS_PER_BYTE } from './budget.js';
import { Cursor } from './cursor.js';
import { type DataType, parseDataType } from './data-types.js';
import { NAME_LENGTH_MAX, NESTING_MAX, requireSqlSize, stepsOf } from './limits.js';
import { SqlError } from './sql-error.js';
import { call, type Expression, numberLiteral, stringLiteral } from './syntax.js';
import { descendantsOf } from './walk.js';

/** Text is read as the parameter's type says, so `"42"` fits `UInt8` and `"['a']"` fits `Array(String)`. */
export type ParameterValue = string | number | bigint | boolean | Date | null | readonly ParameterValue[];
export type QueryParameters = Readonly<Record<string, ParameterValue>>;

const INTEGER_TYPE = /^(U?)Int(\d+)$/;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;
const WRAPPERS: ReadonlySet<string> = new Set(['Nullable', 'LowCardinality']);

export interface Parameter {
  readonly name: string;
  /** Undefined for an Identifier. */
  readonly type: DataType | undefined;
}

function parseParameter(cursor: Cursor): Parameter {
  cursor.expect('{');
  const name = cursor.name('the name of a parameter');
  cursor.expect(':');
  const type = cursor.take('IDENTIFIER') ? undefined : parseDataType(cursor);
  cursor.expect('}');
  return { name, type };
}

/** Each `{name:Type}` of a text, in order. */
export function listParameters(sql: string): Parameter[] {
  const cursor = new Cursor(sql);
  const parameters: Parameter[] = [];
  while (cursor.peek().kind !== 'end') {
    if (cursor.sees('{')) parameters.push(parseParameter(cursor));
    else cursor.next();
  }
  return parameters;
}

const refusalFor =
  (name: string, at: number) =>
  (wanted: string, found: unknown): SqlError =>
    new SqlError(`Parameter ${shown(name)} must be ${wanted}, not ${shown(found)}.`, at);

const withType = (value: Expression, { text }: DataType): Expression =>
  text === 'String' && value.kind === 'string'
    ? value
    : call('CAST', [value, stringLiteral(text, value.at)], value.at);

/** Puts values in the tree as literals, so that they are checked, bounded and printed like any other. */
export class ParameterBinder {
  readonly #values: QueryParameters;
  /** The size of the statement with the values so far written out. */
  #bytes: number;
  /** ClickHouse's clients write a backslash before a quote, and for a tab or a line break. */
  readonly #isEscaped: boolean;
  readonly #budget: Budget;
  /** For a view: its arguments, which come before the statement's values. */
  readonly #given: ReadonlyMap<string, Expression> | undefined;

  constructor(
    values: QueryParameters,
    sqlBytes: number,
    isEscaped: boolean,
    budget: Budget,
    given?: ReadonlyMap<string, Expression>,
  ) {
    this.#given = given;
    this.#budget = budget;
    this.#isEscaped = isEscaped;
    this.#values = values;
    this.#bytes = sqlBytes;
  }

  /** Reads `{name:Type}`. */
  bind(cursor: Cursor): Expression {
    const { at } = cursor;
    const { name, type } = parseParameter(cursor);
    const argument = this.#given?.get(name);
    if (argument !== undefined && type !== undefined) return this.#bindArgument(name, argument, type, at);
    const value = Object.hasOwn(this.#values, name) ? this.#values[name] : undefined;
    if (value === undefined) {
      throw new SqlError(
        `Parameter ${shown(name)} has no value.`,
        at,
        nearestName(name, Object.keys(this.#values)),
      );
    }
    const refuse = refusalFor(name, at);
    if (type === undefined) {
      if (typeof value !== 'string' || !/^\P{Cc}+$/u.test(value) || value.length > NAME_LENGTH_MAX) {
        throw refuse('a name', value);
      }
      this.#count(value);
      return { kind: 'identifier', parts: [value.toWellFormed()], at };
    }
    // Unescaping comes before the value is counted.
    if (typeof value === 'string') this.#budget.spendTime(value.length);
    const isScalar = typeof value === 'string' && !/Array|Tuple|Map/.test(type.text);
    const isNull = value === '\\N' && type.text.includes('Nullable');
    const given = this.#isEscaped && isScalar ? (isNull ? null : unescapeText(value)) : value;
    return withType(this.#literal(given, type, at, refuse), type);
  }

  /** A literal is checked against the type, as a value is. Any other constant is cast to it. */
  #bindArgument(name: string, argument: Expression, type: DataType, at: number): Expression {
    if (argument.kind === 'number' || argument.kind === 'string') {
      const text = argument.kind === 'number' ? argument.text : textOf(argument.value);
      return withType(this.#literal(text, type, at, refusalFor(name, at)), type);
    }
    this.#budget.spend([...descendantsOf(argument)].reduce((steps, node) => steps + stepsOf(node), 0));
    return withType(structuredClone(argument), type);
  }

  #literal(
    value: unknown,
    type: DataType,
    at: number,
    refuse: (wanted: string, found: unknown) => SqlError,
  ): Expression {
    const { family, inner } = type;
    this.#count(typeof value === 'string' ? value : ' ');
    if (family === 'Nullable' && (value === null || (value === '\\N' && !this.#isEscaped)))
      return { kind: 'keyword', word: 'NULL', at };
    if (WRAPPERS.has(family) && inner[0] !== undefined) return this.#literal(value, inner[0], at, refuse);
    if (family === 'Array' || family === 'Tuple') {
      const items = typeof value === 'string' ? readList(value) : value;
      const fits =
        Array.isArray(items) && (family === 'Array' ? inner.length === 1 : items.length === inner.length);
      if (!fits) throw refuse(`of type ${type.text}`, value);
      const typeOf = (position: number): DataType => inner[family === 'Array' ? 0 : position] as DataType;
      const elements = Array.from(items, (item, position) =>
        this.#literal(item, typeOf(position), at, refuse),
      );
      return call(family.toLowerCase(), elements, at);
    }
    const text = scalarText(value, family);
    if (text === undefined || !text.isWellFormed() || !fitsNumberType(text, family)) {
      throw refuse(`of type ${type.text}`, value);
    }
    return INTEGER_TYPE.test(family) && text.length < 19
      ? numberLiteral(BigInt(text).toString(), at)
      : stringLiteral(bytesOf(text), at);
  }

  #count(text: string): void {
    const bytes = Buffer.byteLength(text);
    this.#bytes += bytes;
    requireSqlSize(this.#bytes);
    this.#budget.spend(bytes * STEPS_PER_BYTE);
  }
}

function scalarText(value: unknown, family: string): string | undefined {
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) return undefined;
    // With its zone, so that the instant is the same for DateTime('Asia/Tokyo').
    return family === 'Date' || family === 'Date32' ? value.toISOString().slice(0, 10) : value.toISOString();
  }
  if (typeof value === 'boolean' && INTEGER_TYPE.test(family)) return value ? '1' : '0';
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof value) ? String(value) : undefined;
}

/** The engine would wrap 300 around to fit a UInt8. */
function fitsNumberType(text: string, family: string): boolean {
  const integer = INTEGER_TYPE.exec(family);
  if (integer === null) return !/^(Float|Decimal)/.test(family) || (text.length <= 400 && DECIMAL.test(text));
  if (!/^[+-]?\d{1,80}$/.test(text)) return false;
  const value = BigInt(text);
  return value === (integer[1] === 'U' ? BigInt.asUintN : BigInt.asIntN)(Number(integer[2]), value);
}

/** `[1, 2]`, `('a', 1)` or JSON's `["a"]`, with numbers left as their text. Undefined if it is no list. */
function readList(text: string): unknown {
  const read = (cursor: Cursor, depth: number): unknown => {
    const open = depth < NESTING_MAX ? cursor.takeOneOf('[', '(') : undefined;
    if (open !== undefined) return cursor.listUntil(open === '[' ? ']' : ')', () => read(cursor, depth + 1));
    if (cursor.take('NULL')) return null;
    const sign = cursor.take('-') ? '-' : '';
    const token = cursor.peek();
    if (token.kind === 'number' || (sign === '' && /^(TRUE|FALSE)$/.test(token.key))) {
      return sign + cursor.next().text.toLowerCase();
    }
    return textOf(cursor.string('a value'));
  };
  try {
    if (/^\s*\[\s*"/.test(text)) return JSON.parse(text);
    const cursor = new Cursor(text);
    const list = read(cursor, 0);
    return cursor.peek().kind === 'end' ? list : undefined;
  } catch {
    return undefined;
  }
}
