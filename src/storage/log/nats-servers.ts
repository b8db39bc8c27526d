/** What any client can learn of NATS's servers. How often they sync is not part of it: only the system account is told. */

import type { NatsConnection } from '@nats-io/transport-node';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

/** In older versions, a replica whose server has hung may stop storing messages and still pass as current. */
const REPLICAS_VERSION_MIN = '2.10.27';
/** Every account may send this, and every server of a cluster answers it. */
const PING_SUBJECT = '$SYS.REQ.ACCOUNT.PING.STATZ';
/** A server that is down never answers, so the wait ends by itself. */
const ANSWERS_MS_MAX = 500;

export interface NatsServer {
  readonly name: string;
  /** A server takes a new one each time that it starts. */
  readonly id: string;
  readonly version: string;
}

interface PingAnswer {
  readonly server?: {
    readonly name: string;
    readonly id: string;
    readonly ver: string;
    readonly jetstream?: boolean;
  };
}

/** The servers with JetStream that answer. With `names`, only those, which spares the wait once all have answered. */
export async function findServers(
  connection: NatsConnection,
  names?: readonly string[],
): Promise<NatsServer[]> {
  const { info } = connection;
  // A lone server that is given no name makes one up at each start.
  if (info !== undefined && !info.cluster && names === undefined)
    return [{ name: 'alone', id: info.server_id, version: info.version }];
  const found = new Map<string, NatsServer>();
  const question = JSON.stringify({ include_unused: true });
  for await (const answer of await connection.requestMany(PING_SUBJECT, question, {
    maxWait: ANSWERS_MS_MAX,
  })) {
    const { server } = answer.json<PingAnswer>();
    if (!server?.jetstream || names?.includes(server.name) === false) continue;
    found.set(server.name, { name: server.name, id: server.id, version: server.ver });
    if (found.size === names?.length) break;
  }
  if (found.size > 0) return [...found.values()];
  throw new Error('no server answered');
}

export function noServersError(reason: string): TallyhouseError {
  return new TallyhouseError(
    'unavailable',
    `NATS's servers did not give their versions: ${reason}. If NATS limits what this login may publish, allow ${PING_SUBJECT}.`,
  );
}

export function requireFitForReplicas(servers: readonly NatsServer[]): void {
  const old = servers.filter(
    ({ version }) => version.localeCompare(REPLICAS_VERSION_MIN, 'en', { numeric: true }) < 0,
  );
  if (old.length === 0) return;
  const versions = old.map(({ name, version }) => `${name} runs ${version}`).sort();
  throw new TallyhouseError(
    'invalid-argument',
    `A stream with replicas needs NATS ${REPLICAS_VERSION_MIN} or newer, since older ones can lose acknowledged messages. ` +
      `Upgrade these servers: ${versions.join(', ')}.`,
  );
}
