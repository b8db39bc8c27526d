import {
  type ClientRequest,
  request as httpRequest,
  type IncomingMessage,
  type RequestOptions,
} from 'node:http';
import { request as httpsRequest } from 'node:https';

interface HttpRequest extends RequestOptions {
  readonly body?: string | Uint8Array | undefined;
  /** Gets the request before it is sent, to listen to its events. */
  readonly onStart?: (request: ClientRequest) => void;
}

/**
 * Sends one request, and resolves once the headers of an answer of any status have come. It follows no redirect.
 * Not `fetch`, which gives up on a slow answer, and refuses credentials in a URL and the ports that browsers shun.
 */
export function sendRequest(
  url: string,
  { body, onStart, ...options }: HttpRequest,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const send = new URL(url).protocol === 'https:' ? httpsRequest : httpRequest;
    const request = send(url, options, resolve).on('error', reject);
    // An answer that switches protocols closes the request with neither a response nor an error.
    request.on('close', () => reject(new Error('no answer')));
    onStart?.(request);
    request.end(body);
  });
}
