import { type Engine, selectBytes } from '../engine/engine.js';
import { EngineError } from '../engine/engine-error.js';
import { fractionMs } from '../events/time.js';
import { type Constants, timeOfText, type Value } from './constants.js';

const CONSTANTS_MAX = 256;
/** A constant can be made as large as memory. One that bounds a query is small. */
const RESULT_BYTES_MAX = 1024 * 1024;

/** Has the engine compute the constants that the planner could not. One that fails stays unknown. */
export async function askForConstants(
  engine: Pick<Engine, 'select'>,
  constants: Constants,
  signal: AbortSignal,
): Promise<void> {
  const wanted = [...constants.wanted];
  const asked = wanted.slice(0, CONSTANTS_MAX);
  const columns = asked.map((sql, position) => `${sql} AS c${position}`);
  const sizes = asked.map((_, position) => `c${position}`);
  const sql =
    `SELECT ${columns.join(', ')} WHERE byteSize(${sizes.join(', ')}) < ${RESULT_BYTES_MAX} ` +
    "SETTINGS date_time_output_format = 'unix_timestamp', output_format_json_validate_utf8 = 0";
  let values: (Value | undefined)[] = [];
  try {
    // Read byte for byte, the strings come out as Bytes.
    const text = (await selectBytes(engine, sql, 'JSONCompact', { signal, isSmall: true })).toString(
      'latin1',
    );
    const { meta, data }: { meta: { type: string }[]; data: unknown[][] } = JSON.parse(text);
    values = meta.map(({ type }, position) => decodeValue(type, data[0]?.[position]));
  } catch (error) {
    // The query itself will meet the same error, if it matters, and report it.
    if (!(error instanceof EngineError)) throw error;
  }
  for (const [position, constant] of wanted.entries()) constants.learn(constant, values[position]);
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
