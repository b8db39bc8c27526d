/** One attempt to deliver a message, signed as the Standard Webhooks specification lays down. */
import { createHmac } from 'node:crypto';
import type { OutgoingHttpHeaders } from 'node:http';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { z } from 'zod';
import { codeOf } from '../../base/errors/tallyhouse-error.js';
import type { Random } from '../../base/host/host.js';

const WEBHOOK_TIMEOUT_MS = 15_000;
const URL_LENGTH_MAX = 2048;
const SECRET_PREFIX = 'whsec_';
const SECRET_BYTES = { min: 24, made: 32, max: 64 } as const;

export interface WebhookTarget {
  /** A user and password in it are sent as basic authentication. */
  readonly url: string;
  readonly secret: string;
}

export interface WebhookMessage {
  /** The same in every attempt, so that the receiver can drop repeats. */
  readonly id: string;
  /** JSON. */
  readonly body: string;
  /** The time of this attempt. Receivers refuse an old one as a replay. */
  readonly nowMs: number;
}

const keyOf = (secret: string): Buffer => Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64');
const secretOf = (key: Buffer): string => SECRET_PREFIX + key.toString('base64');

function isSecret(text: string): boolean {
  const key = keyOf(text);
  return secretOf(key) === text && key.length >= SECRET_BYTES.min && key.length <= SECRET_BYTES.max;
}

function isUrl(text: string): boolean {
  return text.length <= URL_LENGTH_MAX && URL.canParse(text) && /^https?:$/.test(new URL(text).protocol);
}

const EXPECTED_URL = `expected an http or https URL of at most ${URL_LENGTH_MAX} characters`;
const EXPECTED_SECRET = `expected "${SECRET_PREFIX}" and then ${SECRET_BYTES.min} to ${SECRET_BYTES.max} bytes in base64`;

export const WEBHOOK_URL = z.string(EXPECTED_URL).refine(isUrl, EXPECTED_URL);
export const WEBHOOK_SECRET = z.string(EXPECTED_SECRET).refine(isSecret, EXPECTED_SECRET);

export function newWebhookSecret(random: Random): string {
  return secretOf(random.bytes(SECRET_BYTES.made));
}

function headersOf(secret: string, { id, body, nowMs }: WebhookMessage): OutgoingHttpHeaders {
  const timestamp = Math.floor(nowMs / 1000);
  const signature = createHmac('sha256', keyOf(secret)).update(`${id}.${timestamp}.${body}`).digest('base64');
  return {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(body),
    'user-agent': 'tallyhouse',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  };
}

/** Not `fetch`, which refuses credentials in a URL, and the ports that browsers shun. */
function statusOfPost(
  url: URL,
  headers: OutgoingHttpHeaders,
  body: string,
  signal: AbortSignal,
): Promise<number> {
  return new Promise((resolve, reject) => {
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
    const request = send(url, { method: 'POST', headers, signal }, (answer) => {
      resolve(answer.statusCode ?? 0);
      answer.destroy();
    });
    // An answer that switches protocols closes the request with neither a response nor an error.
    request.on('error', reject).on('close', reject).end(body);
  });
}

/** Succeeds on any 2xx answer. A failure's message is fit to keep and show: it holds nothing of the target. */
export async function sendWebhook(
  { url, secret }: WebhookTarget,
  message: WebhookMessage,
  signal?: AbortSignal,
  timeoutMs: number = WEBHOOK_TIMEOUT_MS,
): Promise<void> {
  if (!isUrl(url)) throw new Error(`The URL is not valid: ${EXPECTED_URL}.`);
  if (!isSecret(secret)) throw new Error(`The secret is not valid: ${EXPECTED_SECRET}.`);
  const [attempt, timeout] = [new AbortController(), AbortSignal.timeout(timeoutMs)];
  const abort = (): void => attempt.abort();
  // By hand, since on Node 20 `AbortSignal.any` leaves a trace of each call in a long-lived signal.
  for (const source of [signal, timeout]) source?.addEventListener('abort', abort);
  let status: number;
  try {
    signal?.throwIfAborted();
    status = await statusOfPost(new URL(url), headersOf(secret, message), message.body, attempt.signal);
  } catch (error) {
    if (signal?.aborted) throw new Error('The attempt was cancelled.');
    if (timeout.aborted) throw new Error(`There was no answer within ${timeoutMs / 1000} s.`);
    throw new Error(`The request failed (${codeOf(error) ?? 'no answer'}).`);
  } finally {
    for (const source of [signal, timeout]) source?.removeEventListener('abort', abort);
  }
  if (status >= 300 && status < 400)
    throw new Error(`The answer was ${status}, and redirects are not followed.`);
  if (status < 200 || status >= 300) throw new Error(`The answer was ${status}.`);
}
