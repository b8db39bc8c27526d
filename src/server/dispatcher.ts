import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { Actor } from '../api/access.js';
import { tokenChecker } from '../api/admin-token.js';
import { type LeaderPlace, VISIT_MS_MAX, type Visit } from '../api/cluster/role.js';
import type { AnsweredBy } from '../base/contract/route.js';
import { PIECE_BYTES } from '../base/engine/output.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { systemHost } from '../base/host/system-host.js';
import { inSlices } from '../base/jobs/slices.js';
import { BODY_BYTES_MAX } from '../base/model/batch.js';
import type { Backend } from './backend.js';
import { BodyReader, requireSize } from './bodies.js';
import { ClientMemory } from './client-memory.js';
import { FORWARDED_HEADER, Forwarder } from './forward.js';
import { watchClient, withSignal } from './gone-signal.js';
import type { Request } from './request.js';

type RequestHead = Pick<Request, 'header' | 'options'>;

/** Finds a token where another product's clients put it. */
export type TokenFinder = (request: RequestHead) => string | undefined;

export function readRequestHead({ request }: FastifyReply): RequestHead {
  const search = request.url.indexOf('?');
  return {
    options: new URLSearchParams(search < 0 ? '' : request.url.slice(search + 1)),
    header: (name) => request.raw.headersDistinct[name]?.join(', '),
  };
}

/**
 * Thrown on a follower when a request that might have been a read turns out to write, such as ClickHouse's INSERT.
 */
class NeedsLeader extends Error {}

const FORWARD_RETRY_MS = 100;
/** A result that its client does not read keeps about this much in memory, also once its query has ended. */
const UNREAD_BYTES = 2 * PIECE_BYTES;
const UNREAD_CHECK_MS = 1000;

/** Checks a request's token before its body is read, then runs its handler here or forwards it to the leader. */
export class Dispatcher {
  readonly #backend: Backend;
  readonly #isAdminToken: (offered: string) => boolean;
  readonly #memory = new ClientMemory();
  readonly #bodies = new BodyReader(this.#memory);
  readonly #forwarder = new Forwarder();

  constructor(backend: Backend, adminToken: string) {
    this.#backend = backend;
    this.#isAdminToken = tokenChecker(adminToken);
  }

  async serve(
    reply: FastifyReply,
    answeredBy: AnsweredBy,
    handle: (request: Request) => Promise<unknown>,
    findToken?: TokenFinder,
  ): Promise<unknown> {
    const head = readRequestHead(reply);
    const token = requireToken(head, findToken);
    const signalOf = watchClient(reply.raw);
    const startMs = performance.now();
    let body: Promise<Buffer> | undefined;
    // Each round asks anew who leads, since that may have changed while a forwarded request failed.
    for (;;) {
      const { store, leader }: Visit =
        this.#backend.alone ??
        (answeredBy === 'this'
          ? { store: await this.#backend.ownStore(signalOf()) }
          : await this.#backend.visit(signalOf()));
      const session = this.#isAdminToken(token) ? store.asServerAdmin() : store.withToken(token);
      const actor = session.actor();
      const request = withSignal<Omit<Request, 'signal'>>(signalOf, {
        header: head.header,
        options: head.options,
        session,
        method: reply.request.method,
        // The leader gets a forwarded body in its inner encoding, since the URL still says so.
        body: async (bytesMax, inner) => {
          body ??= this.#bodies.bytes(session.actor(), reply, bytesMax, inner === undefined);
          const bytes = requireSize(await body, bytesMax);
          return inner === undefined ? bytes : this.#bodies.unpack(actor, reply, bytesMax, inner, bytes);
        },
        inSlices: (work) => inSlices(systemHost.clock, work, { tenant: actor.tenant }),
        requireLeader() {
          if (leader !== undefined) throw new NeedsLeader();
        },
      });
      if (reply.raw.listenerCount('pipe') === 0)
        reply.raw.once('pipe', () => this.#watchReader(actor, reply));
      try {
        if (leader === undefined || answeredBy !== 'leader') return await handle(request);
      } catch (error) {
        if (!(error instanceof NeedsLeader)) throw error;
      }
      const isSecondHop = head.header(FORWARDED_HEADER) !== undefined;
      if (isSecondHop) reply.header(FORWARDED_HEADER, '1');
      if (isSecondHop || performance.now() - startMs > VISIT_MS_MAX)
        throw new TallyhouseError('unavailable', 'The leader cannot be reached. Try again.', {}, leader?.url);
      const bytes = await request.body(BODY_BYTES_MAX);
      if (await this.#forwarder.forward(reply, bytes, leader as LeaderPlace, signalOf())) return reply;
      await sleep(FORWARD_RETRY_MS);
    }
  }

  close(): void {
    this.#forwarder.close();
  }

  /** Counts a streamed answer against its tenant's memory once its client falls behind, and breaks it off if there is none. */
  #watchReader(actor: Actor, { raw }: FastifyReply): void {
    if (raw.closed) return;
    const stopWatching = systemHost.clock.every(UNREAD_CHECK_MS, () => {
      if (raw.writableLength === 0) return;
      stopWatching();
      const reservation = this.#memory.open(actor, () => raw.destroy());
      raw.once('close', reservation.release);
      if (!reservation.take(UNREAD_BYTES)) raw.destroy();
    });
    raw.once('close', stopWatching);
  }
}

function requireToken(head: RequestHead, findToken: TokenFinder | undefined): string {
  const token = /^Bearer +(\S+) *$/i.exec(head.header('authorization') ?? '')?.[1] ?? findToken?.(head);
  if (token !== undefined) return token;
  const how = findToken === undefined ? ': "Authorization: Bearer TOKEN"' : ' as the password';
  throw new TallyhouseError('unauthorized', `Send a token${how}.`);
}
