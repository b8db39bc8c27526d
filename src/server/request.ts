import { isUtf8 } from 'node:buffer';
import type { Readable } from 'node:stream';
import type { Session } from '../api/session.js';
import { messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { requireFewValues } from '../base/jobs/sliced-check.js';
import { slicedParse } from '../base/jobs/sliced-json.js';
import type { Sliced } from '../base/jobs/slices.js';

const JSON_BYTES_MAX = 1024 * 1024;
const TELEGRAF_START = Buffer.from('{"metrics":[{"fields":');
const SHIPPER_AGENT = /^(fluent-?bit|fluentd|vector|telegraf|logstash)\b/i;
const UTF8 = new TextDecoder();
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

export interface Encoding {
  readonly name: string;
  unpack(body: Buffer): AsyncIterable<Buffer>;
}

/** A request whose token has been checked. Our own routes and the compatible APIs both get one. */
export interface Request {
  readonly session: Session;
  readonly method: string;
  readonly options: URLSearchParams;
  readonly header: (name: string) => string | undefined;
  /** Aborted when the client goes away. */
  readonly signal: AbortSignal;
  /** Reads the whole body, and decompresses it. `inner` is an encoding that the route knows of, and no header names. */
  body(bytesMax: number, inner?: Encoding): Promise<Buffer>;
  /** Runs long work within its tenant's share of the main thread. */
  inSlices<Result>(work: Sliced<Result>): Promise<Result>;
  /** On a follower, this throws, and the whole request goes to the leader. */
  requireLeader(): void;
}

export interface Answer {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | Buffer | Readable;
}

/** The answer to a failure, in the form that the route's clients expect. */
export interface Refusal extends Answer {
  readonly status: number;
  readonly body: string | Buffer;
}

export const PLAIN_TEXT = { 'content-type': 'text/plain; charset=utf-8' } as const;

/** Whether the client is a log shipper, which passes on what other programs have written. */
export function isFromShipper(header: Request['header']): boolean {
  return SHIPPER_AGENT.test(header('user-agent') ?? '');
}

/** Telegraf's HTTP output wraps its rows in an object. Any other body is returned as it is. */
export function unwrapRows(body: Buffer): Buffer {
  if (!body.subarray(0, TELEGRAF_START.length).equals(TELEGRAF_START)) return body;
  const end = body.lastIndexOf('}');
  const isWrapped = body.toString('latin1', end - 1, end + 3).trimEnd() === ']}' && end + 3 >= body.length;
  return isWrapped ? body.subarray(TELEGRAF_START.indexOf('['), end) : body;
}

function requireText(bytes: Buffer): void {
  if (!isUtf8(bytes)) throw new TallyhouseError('invalid-argument', 'The body is not valid UTF-8.');
}

export function textOfBytes(bytes: Buffer): string {
  requireText(bytes);
  return UTF8.decode(bytes);
}

/** An empty text is an empty object. */
export function* parseJsonBody(bytes: Buffer): Sliced<unknown> {
  requireText(bytes);
  const hasMark = bytes.subarray(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK);
  const json = bytes.subarray(hasMark ? BYTE_ORDER_MARK.length : 0);
  if (json.length <= JSON_BYTES_MAX && json.toString().trim() === '') return {};
  try {
    return yield* slicedParse(json);
  } catch (error) {
    throw new TallyhouseError('invalid-argument', `The body is not valid JSON: ${messageOf(error)}.`);
  }
}

/** The body of a request that is small enough for a schema to check at once. */
export async function readJson({ body, inSlices }: Pick<Request, 'body' | 'inSlices'>): Promise<unknown> {
  return requireFewValues(await inSlices(parseJsonBody(await body(JSON_BYTES_MAX))));
}
