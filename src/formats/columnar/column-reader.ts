/** Makes the cells of one column of Parquet or Arrow from its raw values (see `shape.ts`). */
import { shown } from '../../base/errors/wording.js';
import type { ColumnType, ScalarType } from '../../base/model/column-types.js';
import { FieldError } from '../../base/model/field-error.js';
import { jsonTextOf } from '../../base/model/nested.js';
import { DAY_MS } from '../../base/model/time.js';
import type { ItemKind } from '../lines/line-syntax.js';
import type { Cell, TableColumn } from '../reader.js';
import { isRounded, parseDecimal } from '../values/rounding.js';
import type { TimeZone } from '../values/time-zone.js';
import { bytesOfMarked, looksLikeText, markedTextOf } from './bytes.js';
import { type FlatColumn, type Leaf, leavesOf, type Shape } from './shape.js';
import { dateTextOf, floorDivide, timeTextOf } from './time-text.js';

/** So many values of a column of bytes decide whether it is text. */
const SAMPLES_MAX = 1000;
const FIRST_MS = Date.parse('0001-01-01T00:00:00Z');
const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');
/** Times outside these stand for "always" and "never", and are on nobody's clock. */
const FIRST_LOCAL_MS = Date.parse('1000-01-01T00:00:00Z');
const LAST_LOCAL_MS = Date.parse('9999-01-01T00:00:00Z');
const PAST_MILLISECONDS = /\.\d{3}0*[1-9]/;
const CUT_TIMES = 'its times are cut to the millisecond';

const SCALAR_TYPES: Readonly<Partial<Record<Shape['kind'], ScalarType>>> = {
  boolean: 'boolean',
  integer: 'number',
  float: 'number',
  decimal: 'number',
  text: 'text',
  bytes: 'text',
  date: 'time',
  time: 'time',
};

type Convert = (raw: unknown) => unknown;

export interface ColumnContext {
  readonly notes: Set<string>;
  readonly zone: TimeZone;
  /** For `import`, whose cells may be times without a zone, and whose flags the notes may name. */
  readonly isImport: boolean;
}

export interface ColumnChoice {
  readonly isText: boolean;
  /** It will not be stored, so a bad value in it does not make its row bad. */
  readonly isLeftOut: boolean;
}

export class ColumnReader implements FlatColumn, TableColumn {
  readonly name: string;
  readonly shape: Shape;
  readonly path: readonly number[];
  readonly type: ColumnType;
  readonly isLeftOut: boolean;
  readonly #context: ColumnContext;
  /** Whether the cell is text, in which decimals and times keep every digit. */
  readonly #isExact: boolean;
  readonly #isJson: boolean;
  readonly #convert: Convert;
  readonly #noted = new Set<string>();
  /** While its bytes are being judged: how many values were text, and how many were not. */
  #samples: { text: number; binary: number } | undefined;
  #isHex = false;

  constructor(
    { name, shape, path }: FlatColumn,
    { isText, isLeftOut }: ColumnChoice,
    context: ColumnContext,
  ) {
    this.name = name;
    this.shape = shape;
    this.path = path;
    this.isLeftOut = isLeftOut;
    this.#context = context;
    const scalar = SCALAR_TYPES[shape.kind];
    const item = shape.kind === 'list' && !isText ? SCALAR_TYPES[shape.item.kind] : undefined;
    this.#isJson = (scalar ?? item) === undefined;
    this.#isExact = isText || this.#isJson;
    this.type = this.#isExact ? 'text' : (scalar ?? `${item as ScalarType}[]`);
    this.#convert = this.#compile(shape);
    if (!isText && !isLeftOut && leavesOf(shape).some(({ kind }) => kind === 'bytes'))
      this.#samples = { text: 0, binary: 0 };
  }

  /** Whether `sample` should be given more values, before `endSampling` and the first `read`. */
  get needsSamples(): boolean {
    return this.#samples !== undefined && this.#samples.text + this.#samples.binary < SAMPLES_MAX;
  }

  /** What its values are in the engine's lines, for `import`. Undefined if only `read` can make its cells. */
  get itemKind(): ItemKind | undefined {
    const { shape } = this;
    if (this.#isJson) return undefined;
    if (shape.kind === 'float') return 'number';
    if ('decode' in shape && shape.decode !== undefined) return undefined;
    if (shape.kind === 'boolean' || shape.kind === 'integer' || shape.kind === 'text') return shape.kind;
    if (shape.kind === 'bytes') return this.#isHex ? undefined : 'text';
    if (this.#isExact) return undefined;
    if (shape.kind === 'decimal') return 'number';
    if (shape.kind !== 'time') return shape.kind === 'date' ? 'date' : undefined;
    const mayBeCut = this.isLeftOut || this.#noted.has(CUT_TIMES);
    if (shape.isLocal) return mayBeCut ? 'cutLocalTime' : 'localTime';
    return mayBeCut ? 'cutTime' : 'time';
  }

  sample(raw: unknown): void {
    try {
      if (this.needsSamples) this.#convert(raw);
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
    }
  }

  /** Old writers store text as plain bytes, so bytes are hex only if half of the values or more are not text. */
  endSampling(): void {
    const { text = 0, binary = 0 } = this.#samples ?? {};
    this.#samples = undefined;
    this.#isHex = binary > 0 && binary >= text;
    if (this.#isHex) this.#note('its bytes are not text, and are stored as hex');
  }

  /** It throws a FieldError for a bad value. */
  read(raw: unknown): Cell {
    try {
      const value = this.#convert(raw);
      if (!this.#isJson || value === null) return value as Cell;
      const text = jsonTextOf(this.name, value);
      // The engine gives a null list or map as an empty one.
      return text === '[]' || text === '{}' ? null : text;
    } catch (error) {
      if (this.isLeftOut && error instanceof FieldError) return null;
      throw error;
    }
  }

  #compile(shape: Shape): Convert {
    const convert = this.#compilePresent(shape);
    return (raw) => (raw === null || raw === undefined ? null : convert(raw));
  }

  #compilePresent(shape: Shape): Convert {
    if (shape.kind === 'list') {
      const item = this.#compile(shape.item);
      return (raw) => (raw as unknown[]).map(item);
    }
    if (shape.kind === 'struct') {
      const fields = shape.fields.map(({ name, shape: inner }) => ({ name, convert: this.#compile(inner) }));
      return (raw) =>
        Object.fromEntries(
          fields.map(({ name, convert }, at) => [
            name,
            convert(Array.isArray(raw) ? raw[at] : (raw as Record<string, unknown>)[name]),
          ]),
        );
    }
    if (shape.kind === 'map') return this.#compileMap(this.#compile(shape.key), this.#compile(shape.value));
    const convert = this.#compileLeaf(shape);
    const { decode } = shape;
    return decode === undefined ? convert : (raw) => convert(decode(raw));
  }

  #compileMap(convertKey: Convert, convertValue: Convert): Convert {
    return (raw) => {
      const pairs: [unknown, unknown][] = Array.isArray(raw) ? raw : Object.entries(raw as object);
      const entries = pairs.map(([rawKey, value]) => {
        const key = convertKey(rawKey);
        return [typeof key === 'string' ? key : jsonTextOf(this.name, key), convertValue(value)];
      });
      return Object.fromEntries(entries);
    };
  }

  #compileLeaf(leaf: Leaf): Convert {
    switch (leaf.kind) {
      case 'integer':
        return readInteger;
      case 'float':
        // NaN is how data frames write an empty cell.
        return (raw) => (Number.isNaN(raw) ? null : raw);
      case 'decimal':
        return (raw) => this.#readDecimal(raw as string);
      case 'text':
        return (raw) => this.#readText(raw as string);
      case 'bytes':
        return (raw) => this.#readBytes(raw as string | Buffer);
      case 'date':
        return (raw) => this.#readDate(raw as string | number);
      case 'time':
        return this.#compileTime(leaf.digits, leaf.isLocal);
      default:
        return (raw) => raw;
    }
  }

  #readDecimal(digits: string): Cell {
    if (this.#isExact && !this.#isJson) return digits;
    const value = parseDecimal(digits);
    if (typeof value === 'bigint' || !isRounded(digits, value)) return value;
    if (this.#isJson) return digits;
    this.#note(
      'decimals with more digits than a number holds were rounded to about 16',
      '--text keeps them all',
    );
    return value;
  }

  #readText(text: string): string {
    if (text.isWellFormed()) return text;
    throw new FieldError(this.name, 'the text is not valid UTF-8.');
  }

  #readBytes(raw: string | Buffer): string {
    if (this.#samples === undefined && !this.#isHex)
      return this.#readText(typeof raw === 'string' ? raw : markedTextOf(raw));
    const bytes = typeof raw === 'string' ? bytesOfMarked(raw) : raw;
    if (this.#samples !== undefined && bytes.length > 0)
      this.#samples[looksLikeText(bytes) ? 'text' : 'binary']++;
    return bytes.toString('hex');
  }

  #readDate(raw: string | number): Cell {
    const text = (): string => (typeof raw === 'string' ? raw : dateTextOf(raw));
    if (this.#isExact) return text();
    return this.#placeTime(typeof raw === 'string' ? Date.parse(raw) : raw * DAY_MS, true, text);
  }

  #compileTime(digits: number, isLocal: boolean): Convert {
    const unitsPerSecond = 10n ** BigInt(digits);
    return (given) => {
      const raw = given as string | bigint;
      const text = (): string => {
        const inUtc = typeof raw === 'string' ? raw : timeTextOf(raw, digits);
        return isLocal ? inUtc.slice(0, -1) : inUtc;
      };
      if (this.#isExact) return text();
      const isText = typeof raw === 'string';
      if (digits > 3 && (isText ? PAST_MILLISECONDS.test(raw) : (raw * 1000n) % unitsPerSecond !== 0n))
        this.#note(CUT_TIMES);
      const timeMs = isText ? Date.parse(raw) : Number(floorDivide(raw * 1000n, unitsPerSecond));
      return this.#placeTime(timeMs, isLocal, text);
    };
  }

  #placeTime(timeMs: number, isLocal: boolean, text: () => string): Cell {
    const { zone, isImport } = this.#context;
    if (!(timeMs >= FIRST_MS && timeMs <= LAST_MS)) {
      const advice = isImport ? ' --text keeps the column as text.' : '';
      throw new FieldError(this.name, `${shown(text())} is outside the years 1 to 9999.${advice}`);
    }
    if (!isLocal || timeMs < FIRST_LOCAL_MS || timeMs >= LAST_LOCAL_MS) return new Date(timeMs);
    if (isImport && this.type === 'time') return text();
    const placedMs = zone.fromLocal(timeMs);
    if (!Number.isNaN(placedMs)) return new Date(placedMs);
    throw new FieldError(this.name, `${shown(text())} is a time that the clocks skip in ${zone.name}.`);
  }

  #note(fact: string, importAdvice?: string): void {
    if (this.isLeftOut || this.#noted.has(fact)) return;
    this.#noted.add(fact);
    const advice = this.#context.isImport && importAdvice !== undefined ? `; ${importAdvice}` : '';
    this.#context.notes.add(`Column ${shown(this.name)}: ${fact}${advice}.`);
  }
}

/** A bigint only if a double would round it. */
export function readInteger(raw: unknown): number | bigint {
  const value = Number(raw);
  return Number.isSafeInteger(value) ? value : BigInt(raw as string | bigint);
}
