import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { Actor } from '../api/access.js';
import { tokenChecker } from '../api/admin-token.js';
import type { ClusterNode } from '../api/cluster/cluster-node.js';
import { type LeaderPlace, VISIT_MS_MAX, type Visit } from '../api/cluster/role.js';
import type { Tallyhouse } from '../api/index.js';
import { PIECE_BYTES } from '../base/engine/statement.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { systemHost } from '../base/host/system-host.js';
import { inSlices } from '../base/jobs/slices.js';
import { BODY_BYTES_MAX } from '../base/model/batch.js';
import type { AnsweredBy } from '../base/model/route.js';
import { BodyReader, requireSize } from './bodies.js';
import { ClientMemory } from './client-memory.js';
import type { Request } from './compat/exchange.js';
import { FORWARDED_HEADER, Forwarder } from './forward.js';

type Envelope = Pick<Request, 'header' | 'options'>;

/** Finds a token where another product's clients put it. */
export type TokenFinder = (request: Envelope) => string | undefined;

export function envelopeOf({ request }: FastifyReply): Envelope {
  const search = request.url.indexOf('?');
  return {
    options: new URLSearchParams(search < 0 ? '' : request.url.slice(search + 1)),
    header: (name) => request.raw.headersDistinct[name]?.join(', '),
  };
}

/** What stands behind a server: one store, or a node of a cluster. */
export type Backing = Pick<ClusterNode, 'visit' | 'ownStore' | 'info'>;

export function alone(store: Tallyhouse): Backing {
  const visit = Promise.resolve({ store });
  return {
    visit: () => visit,
    ownStore: async () => store,
    info: async () => ({
      role: 'alone',
      leader: null,
      appliedIndex: store.internals.applied.appliedIndex,
      stream: null,
    }),
  };
}

/** A request that began as a read has turned out to write. */
class ForTheLeader extends Error {}

const FORWARD_RETRY_MS = 100;
/** A result that its client does not read keeps about this much in memory, also once its query has ended. */
const UNREAD_BYTES = 2 * PIECE_BYTES;
const UNREAD_CHECK_MS = 1000;

/** Checks a request's token before anything else of it is read, and brings it to the node that may answer it. */
export class FrontDoor {
  readonly #backing: Backing;
  readonly #isAdminToken: (offered: string) => boolean;
  readonly #memory = new ClientMemory();
  readonly #bodies = new BodyReader(this.#memory);
  readonly #forwarder = new Forwarder();

  constructor(backing: Backing, adminToken: string) {
    this.#backing = backing;
    this.#isAdminToken = tokenChecker(adminToken);
  }

  async serve(
    reply: FastifyReply,
    by: AnsweredBy,
    handle: (request: Request) => Promise<unknown>,
    findToken?: TokenFinder,
  ): Promise<unknown> {
    const envelope = envelopeOf(reply);
    const token = tokenIn(envelope, findToken);
    const gone = new AbortController();
    reply.raw.once('close', () => reply.raw.writableFinished || gone.abort());
    const { signal } = gone;
    const startMs = performance.now();
    let body: Promise<Buffer> | undefined;
    for (;;) {
      const { store, leader }: Visit =
        by === 'this' ? { store: await this.#backing.ownStore(signal) } : await this.#backing.visit(signal);
      const session = this.#isAdminToken(token) ? store.asServerAdmin() : store.withToken(token);
      const actor = session.actor();
      const request: Request = {
        ...{ ...envelope, session, signal, method: reply.request.method },
        body(bytesMax) {
          body ??= read(bytesMax);
          return body.then((bytes) => requireSize(bytes, bytesMax));
        },
        inSlices: (work) => inSlices(systemHost.clock, work, { tenant: actor.tenant }),
        requireLeader() {
          if (leader !== undefined) throw new ForTheLeader();
        },
      };
      const read = (bytesMax: number): Promise<Buffer> =>
        this.#bodies.bytes(session.actor(), reply, bytesMax);
      if (reply.raw.listenerCount('pipe') === 0)
        reply.raw.once('pipe', () => this.#watchReader(actor, reply));
      try {
        if (leader === undefined || by !== 'leader') return await handle(request);
      } catch (error) {
        if (!(error instanceof ForTheLeader)) throw error;
      }
      const isSecondHop = envelope.header(FORWARDED_HEADER) !== undefined;
      if (isSecondHop) reply.header(FORWARDED_HEADER, '1');
      if (isSecondHop || performance.now() - startMs > VISIT_MS_MAX)
        throw new TallyhouseError('unavailable', 'The leader cannot be reached. Try again.', {}, leader?.url);
      if (
        await this.#forwarder.forward(
          reply,
          await request.body(BODY_BYTES_MAX),
          leader as LeaderPlace,
          signal,
        )
      )
        return reply;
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
      const holding = this.#memory.open(actor, () => raw.destroy());
      raw.once('close', holding.release);
      if (!holding.take(UNREAD_BYTES)) raw.destroy();
    });
    raw.once('close', stopWatching);
  }
}

function tokenIn(envelope: Envelope, findToken: TokenFinder | undefined): string {
  const token =
    /^Bearer +(\S+) *$/i.exec(envelope.header('authorization') ?? '')?.[1] ?? findToken?.(envelope);
  if (token !== undefined) return token;
  const how = findToken === undefined ? ': "Authorization: Bearer TOKEN"' : ' as the password';
  throw new TallyhouseError('unauthorized', `Send a token${how}.`);
}
