import { z } from 'zod';
import { checkObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import type { Protocol } from '../../base/model/batch.js';
import type { Insert } from '../../base/model/clickhouse-insert.js';
import { outOfScope } from '../../base/model/globs.js';
import { requireNamespaceName } from '../../base/model/row.js';
import {
  BODY_FORMATS,
  type Body,
  type BodyFormat,
  bodyOf,
  type RowSource,
} from '../../formats/decode-batch.js';
import type { ReadOptions } from '../../formats/reader.js';
import { DECIMAL_MARKS } from '../../formats/values/numbers.js';
import { requireMayAddColumns } from '../../formats/writers-names.js';
import { type Actor, mayWrite } from '../access/actor.js';
import { copyRows } from './defensive-copy.js';
import { buildRequestKey, type Coverage, type RequestKey } from './request-keys.js';

const STRUCTURED_OPTIONS = z.object({
  names: z
    .record(z.string(), z.string('expected a slot such as "blob1", or a type such as "integer"'))
    .optional(),
  covers: z.strictObject({ length: z.uint32(), checksum: z.uint32() }).optional(),
});

/** How to read text that does not tell. All but `encoding` are for CSV and logs. */
const READING_OPTIONS = z.object({
  encoding: z.string().optional(),
  delimiter: z.string().optional(),
  quotes: z.boolean().optional(),
  decimal: z.enum(DECIMAL_MARKS).optional(),
  timezone: z.string().optional(),
  dateFormat: z.string().optional(),
});

export interface WriteOptions {
  /** Of text or bytes. By default `json`, unless the first bytes are those of `arrow` or `binary`. */
  readonly format?: BodyFormat;
  /** Of bytes, such as `windows-1251`. By default JSON is UTF-8, and the encoding of other text is detected. */
  readonly encoding?: string;
  /** Between the cells of CSV. By default it is detected. */
  readonly delimiter?: string;
  /** False makes every quote in CSV part of its cell. */
  readonly quotes?: boolean;
  /** The decimal mark of numbers in CSV, where its cells do not show it. */
  readonly decimal?: 'point' | 'comma';
  /** Of the times in CSV or a log that name no zone, such as `Europe/Berlin`. By default UTC. */
  readonly timezone?: string;
  /** Of the dates in CSV or a log: `dmy`, `mdy`, `ymd`, `excel`, or a pattern such as `DD/MM/YYYY HH:mm`. */
  readonly dateFormat?: string;
  /** `skip` stores the good rows and lists the others. By default one bad row refuses them all. */
  readonly onError?: 'refuse' | 'skip';
  /** `auto` makes a column of an unknown key. By default it makes its row bad. */
  readonly columns?: 'known' | 'auto';
  /** Slots or types by name, such as `{ path: 'blob2', order: 'integer' }`. Each namespace of the write gets those that it lacks. */
  readonly names?: Readonly<Record<string, string>>;
  /** Makes the whole write count once, however often it is sent within the dedup window. */
  readonly idempotencyKey?: string;
  /** What the rows were made from. The key is then held to this, and not to the body. */
  readonly covers?: Coverage;
  /** @internal The caller will not change the bytes, so they need no copy. */
  readonly givesBytes?: boolean;
  /** @internal */
  readonly insert?: Insert;
  /** @internal */
  readonly isFromShipper?: boolean;
  /** @internal */
  readonly protocol?: Protocol;
}

export interface CheckedWrite {
  /** The rows, which the caller can no longer change. */
  readonly source: Body | readonly unknown[];
  readonly request: RequestKey | undefined;
  readonly skipsBadRows: boolean;
  readonly namesNewKeys: boolean;
  readonly names: WriteOptions['names'];
}

/** Checks all of a write that can be checked without the store and without decoding its rows. */
export function checkWrite(
  actor: Actor,
  namespace: string | undefined,
  rows: RowSource,
  given: WriteOptions,
): CheckedWrite {
  if (namespace !== undefined) requireNamespaceName(namespace);
  if (namespace !== undefined && !mayWrite(actor, namespace)) throw outOfScope('write', namespace);
  const isBody = typeof rows === 'string' || rows instanceof Uint8Array;
  if (!isBody && !Array.isArray(rows)) {
    throw new TallyhouseError(
      'invalid-argument',
      `write() takes an array of rows, text or bytes, not ${shown(rows)}.`,
    );
  }
  const skipsBadRows = checkChoice('on_error', given.onError, ['refuse', 'skip']) === 'skip';
  const namesNewKeys = checkChoice('columns', given.columns, ['known', 'auto']) === 'auto';
  if (namesNewKeys) requireMayAddColumns(actor);
  const format = checkChoice('format', given.format, BODY_FORMATS);
  const copy = given.givesBytes ? rows : copyRows(rows);
  const reading = checkReading(given, isBody);
  const source =
    typeof copy === 'string' || copy instanceof Uint8Array ? bodyOf(copy, format, reading) : copy;
  const { idempotencyKey, names, covers } = given;
  if (names !== undefined || covers !== undefined) checkObject(STRUCTURED_OPTIONS, { names, covers });
  if (covers !== undefined && idempotencyKey === undefined)
    throw new TallyhouseError('invalid-argument', 'covers needs an idempotency key.');
  const request =
    idempotencyKey === undefined
      ? undefined
      : buildRequestKey(actor, namespace, idempotencyKey, copy, covers);
  return { source, request, skipsBadRows, namesNewKeys, names };
}

function checkReading(given: WriteOptions, isBody: boolean): ReadOptions | undefined {
  const entries = Object.entries(given).filter(
    ([option, value]) => option in READING_OPTIONS.shape && value !== undefined,
  );
  const [first] = entries;
  if (first === undefined) return undefined;
  if (!isBody)
    throw new TallyhouseError(
      'invalid-argument',
      `${first[0]} is for text or bytes, not for an array of rows.`,
    );
  return checkObject(READING_OPTIONS, Object.fromEntries(entries));
}

function checkChoice<T extends string>(
  option: string,
  value: T | undefined,
  allowed: readonly T[],
): T | undefined {
  if (value === undefined || allowed.includes(value)) return value;
  throw new TallyhouseError('invalid-argument', `${option} is ${allowed.join(' or ')}, not ${shown(value)}.`);
}
