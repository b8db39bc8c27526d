import { type Engine, selectBytes } from '../../base/engine/engine.js';
import { EngineError } from '../../base/engine/engine-error.js';
import { quoteText } from '../../base/engine/quote.js';
import { fractionMs } from '../../base/model/time.js';
import { type Constants, timeOfText, type Value } from './constants.js';
import { type QuerySettings, valueSettings } from './query-settings.js';

const CONSTANTS_MAX = 256;
/** A constant can be made as large as memory. One that bounds a query is small. */
const RESULT_BYTES_MAX = 1024 * 1024;

/** What the engine made of some constants. */
export interface ConstantsAnswer {
  readonly asked: readonly string[];
  /** As JSONCompact, read byte for byte, so that strings come out as Bytes. Undefined if it failed. */
  readonly text: string | undefined;
  /** The answer to the statement's first question, if this is the second. */
  readonly earlier?: ConstantsAnswer | undefined;
}

/** Constants past the limit stay unknown, which only makes the bounds wider. */
export function constantsToAsk({ wanted }: Constants): string[] {
  return [...wanted].slice(0, CONSTANTS_MAX);
}

/** Has the engine compute the constants that the planner could not. */
export async function askForConstants(
  engine: Pick<Engine, 'select'>,
  asked: readonly string[],
  signal: AbortSignal,
  querySettings: QuerySettings = {},
): Promise<ConstantsAnswer> {
  const columns = asked.map((sql, position) => `${sql} AS c${position}`);
  const sizes = asked.map((_, position) => `c${position}`);
  // The constants are computed with the query's own format of times, and only their answer is written in another.
  const { date_time_output_format: timeFormat = 'simple', ...settings } = valueSettings(querySettings);
  const sql =
    `SELECT * FROM (SELECT ${columns.join(', ')} WHERE byteSize(${sizes.join(', ')}) < ${RESULT_BYTES_MAX} ` +
    `SETTINGS date_time_output_format = ${quoteText(String(timeFormat))}) ` +
    "SETTINGS date_time_output_format = 'unix_timestamp', output_format_json_validate_utf8 = 0";
  try {
    const bytes = await selectBytes(engine, sql, 'JSONCompact', { signal, isSmall: true, settings });
    return { asked, text: bytes.toString('latin1') };
  } catch (error) {
    // The query itself will meet the same error, if it matters, and report it.
    if (error instanceof EngineError) return { asked, text: undefined };
    throw error;
  }
}

export function learnConstants(constants: Constants, { asked, text, earlier }: ConstantsAnswer): void {
  if (earlier !== undefined) learnConstants(constants, earlier);
  for (const sql of asked) constants.learn(sql, undefined);
  if (text === undefined) return;
  constants.budget.spend(text.length);
  const { meta, data }: { meta: { type: string }[]; data: unknown[][] } = JSON.parse(text);
  for (const [position, { type }] of meta.entries())
    constants.learn(asked[position] as string, decodeValue(type, data[0]?.[position]));
}

function decodeValue(type: string, json: unknown): Value | undefined {
  const [, family, inner = ''] = /^(\w+)(?:\((.*)\))?$/s.exec(type) ?? [];
  if (json === null || json === undefined) return undefined;
  const text = String(json);
  switch (family) {
    case 'Nullable':
    case 'LowCardinality':
      return decodeValue(inner, json);
    case 'Array': {
      const items = (json as unknown[]).map((item) => decodeValue(inner, item));
      return items.every((item) => item !== undefined) ? { type: 'List', items } : undefined;
    }
    case 'String':
      // JSON writes U+2028 and U+2029 as escapes, which are no bytes.
      return /[\u0100-\uffff]/.test(text) ? undefined : { type: 'String', bytes: text };
    case 'Date': {
      const timeMs = timeOfText(text);
      return timeMs === undefined ? undefined : { type: 'Date', timeMs, isUtc: true };
    }
    case 'DateTime':
    case 'DateTime64': {
      const [, seconds, fraction] = /^(\d{1,10})(?:\.(\d+))?$/.exec(text) ?? [];
      if (seconds === undefined) return undefined;
      // Half a millisecond compares with whole ones just as any other fraction does.
      const timeMs =
        Number(seconds) * 1000 + fractionMs(fraction) + (/[1-9]/.test(fraction?.slice(3) ?? '') ? 0.5 : 0);
      return { type: family, timeMs, isUtc: !inner.includes("'") || /'(Etc\/)?UTC'/.test(inner) };
    }
    default:
      return /^(U?Int\d+|Float64)$/.test(type) && Math.abs(Number(json)) <= Number.MAX_SAFE_INTEGER
        ? { type: 'Number', number: Number(json) }
        : undefined;
  }
}
