import { quoteText } from '../../../base/engine/quote.js';
import { invalidField } from '../../../base/errors/checked-object.js';
import { shown } from '../../../base/errors/wording.js';

const STEP = /\.([^.[\]*\s]+)|\[(\d{1,6})\]|\['([^']*)'\]|\["([^"]*)"\]/gy;
const STEPS_MAX = 16;

export type JsonPath = readonly (string | number)[];

/** Keys and positions only, since a meter needs one value. */
export function parseJsonPath(field: string, text: string): JsonPath {
  const steps = [...text.slice(1).matchAll(STEP)];
  if (
    text[0] === '$' &&
    steps.length > 0 &&
    steps.length <= STEPS_MAX &&
    steps.map(([step]) => step).join('') === text.slice(1)
  )
    return steps.map(([, key, position, single, double]) => key ?? single ?? double ?? Number(position));
  throw invalidField(
    field,
    `expected a JSONPath to one value, such as "$.tokens" or "$.items[0].size", not ${shown(text)}.`,
  );
}

/** Text as it is, any other value as its JSON, and '' for null or none. */
export function jsonPathSql(path: JsonPath): string {
  const args = ['data', ...path.map((step) => (typeof step === 'number' ? step + 1 : quoteText(step)))].join(
    ', ',
  );
  return `multiIf(JSONType(${args}) = 'String', JSONExtractString(${args}), JSONType(${args}) = 'Null', '', JSONExtractRaw(${args}))`;
}

export function valueAt(data: unknown, path: JsonPath): unknown {
  return path.reduce(
    (value, step) =>
      typeof value === 'object' && value !== null && Object.hasOwn(value, step)
        ? Reflect.get(value, step)
        : undefined,
    data,
  );
}
