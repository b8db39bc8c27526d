/** A follower passes a request that it cannot answer on to the leader. */

import { type ClientRequest, Agent as HttpAgent, type IncomingMessage } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { FastifyReply } from 'fastify';
import type { LeaderPlace } from '../api/cluster/role.js';
import { codeOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { sendRequest } from '../base/host/http-request.js';
import { onAbort } from '../base/host/on-abort.js';

/**
 * Marks a request as forwarded, so that it is never forwarded again. A node that gets such a request but is not the
 * leader sets it on its answer, to say that nothing was done.
 */
export const FORWARDED_HEADER = 'tallyhouse-forwarded';
/** Shorter than the time for which a server keeps an idle connection. */
const IDLE_MS_MAX = 30_000;
const HOP_BY_HOP_HEADERS = /^(connection|keep-alive|te|trailer|transfer-encoding|upgrade|proxy-.*)$/;
/** These no longer apply, since the request goes to another host, with its body already read and decompressed. */
const BODY_HEADERS = /^(host|expect|content-length|content-encoding)$/;

const without = <Value>(headers: NodeJS.Dict<Value>, ...patterns: RegExp[]): NodeJS.Dict<Value> =>
  Object.fromEntries(
    Object.entries(headers).filter(([name]) => !patterns.some((pattern) => pattern.test(name))),
  );

export class Forwarder {
  readonly #plain = new HttpAgent({ keepAlive: true, timeout: IDLE_MS_MAX });
  readonly #secure = new HttpsAgent({ keepAlive: true, timeout: IDLE_MS_MAX });

  /**
   * Sends the request to the leader, and relays its answer. Returns false if it got none and may safely be sent
   * again.
   */
  async forward(reply: FastifyReply, body: Buffer, leader: LeaderPlace, gone: AbortSignal): Promise<boolean> {
    const { method, headers } = reply.request;
    const progress = { mayHaveArrived: false };
    let answer: IncomingMessage;
    try {
      answer = await this.#send(reply, body, leader, gone, progress);
    } catch (error) {
      if (gone.aborted) throw new TallyhouseError('cancelled', 'The client went away.');
      if (!progress.mayHaveArrived || method === 'GET') return false;
      if (headers['idempotency-key'] !== undefined && /\/events(\?|$)/.test(reply.request.url)) return false;
      const message = 'The leader was lost under this request, which may or may not have taken effect.';
      throw new TallyhouseError(
        'unavailable',
        `${message} Send a write again under the same key.`,
        {},
        codeOf(error),
      );
    }
    if (answer.headers[FORWARDED_HEADER] !== undefined) {
      answer.resume();
      return false;
    }
    await reply
      .code(answer.statusCode ?? 502)
      .headers(without(answer.headers, HOP_BY_HOP_HEADERS))
      .send(answer);
    return true;
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }

  #send(
    { request: { method, url, raw } }: FastifyReply,
    body: Buffer,
    leader: LeaderPlace,
    gone: AbortSignal,
    progress: { mayHaveArrived: boolean },
  ): Promise<IncomingMessage> {
    const isSecure = leader.url.startsWith('https:');
    const headers = {
      ...without(raw.headersDistinct, HOP_BY_HOP_HEADERS, BODY_HEADERS),
      'content-length': body.length,
      [FORWARDED_HEADER]: '1',
    };
    const onStart = (request: ClientRequest): void => {
      // A leader that is frozen would keep the connection open for ever, so the request ends when another node
      // takes over.
      const stopListening = onAbort([leader.signal], () =>
        request.destroy(new Error('The leader has changed')),
      );
      request.once('close', stopListening);
      request.once('socket', (socket) => {
        const note = (): unknown => Object.assign(progress, { mayHaveArrived: true });
        if (socket.connecting) socket.once(isSecure ? 'secureConnect' : 'connect', note);
        else note();
      });
    };
    const agent = isSecure ? this.#secure : this.#plain;
    return sendRequest(leader.url, { method, path: url, headers, body, signal: gone, agent, onStart });
  }
}
