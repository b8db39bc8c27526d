import { type ErrorDetails, TallyhouseError } from './error.js';
import { isRecord } from './values.js';

const PROBLEM_BYTES_MAX = 1024 * 1024;
const DETAILS: readonly (keyof ErrorDetails)[] = ['line', 'column', 'field', 'reason', 'suggestion'];

type Json = Record<string, unknown>;

/**
 * Returns the JSON object of a 2xx answer, or `{}` if its body is anything else. Any other answer is thrown as an
 * error.
 */
export async function readAnswer(response: Response, bytesMax: number): Promise<Json> {
  if (response.ok) return readObject(response, bytesMax);
  // The status must still be reported if the body is cut off.
  const problem = await readObject(response, PROBLEM_BYTES_MAX).catch((): Json => ({}));
  if (typeof problem.type !== 'string' || typeof problem.detail !== 'string')
    throw unexpectedAnswer(response);
  const details = Object.fromEntries(
    DETAILS.filter((key) => key in problem).map((key) => [key, problem[key]]),
  );
  const { status } = response;
  throw new TallyhouseError(problem.type, problem.detail, {
    status,
    details: { ...details, ...retryAfter(response) },
  });
}

/** The error for an answer that did not come from Tallyhouse, such as a proxy's error page. */
export function unexpectedAnswer(response: Response): TallyhouseError {
  const { status } = response;
  const message = `The answer, with status ${status}, is not one of Tallyhouse's.`;
  return new TallyhouseError('unexpected-response', message, {
    status,
    details: retryAfter(response),
  });
}

function retryAfter({ headers }: Response): ErrorDetails {
  const header = headers.get('retry-after') ?? '';
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms >= 0 ? { retryAfterMs: ms } : {};
}

async function readObject(response: Response, bytesMax: number): Promise<Json> {
  const text = await readText(response, bytesMax);
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}

async function readText(response: Response, bytesMax: number): Promise<string> {
  const reader = response.body?.getReader();
  if (reader === undefined) return response.text();
  const decoder = new TextDecoder();
  let text = '';
  let bytes = 0;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    bytes += piece.value.length;
    if (bytes > bytesMax) {
      await reader.cancel();
      throw new TallyhouseError('too-large', `The answer is over ${bytesMax / 2 ** 20} MiB.`);
    }
    text += decoder.decode(piece.value, { stream: true });
  }
  return text + decoder.decode();
}
