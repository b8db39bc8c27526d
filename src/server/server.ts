import type { AddressInfo } from 'node:net';
import type { Tallyhouse } from '../api/index.js';
import { codeOf, messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { type AppOptions, buildApp } from './app.js';
import type { Backend } from './backend.js';

/** How long requests under way get to finish at shutdown. */
const DRAIN_MS_MAX = 5000;
const IDLE_SWEEP_MS = 50;

export interface ServerOptions extends AppOptions {
  readonly host: string;
  readonly port: number;
}

export interface Server {
  readonly url: string;
  /** Whether only this machine can reach it. */
  readonly isOnLoopback: boolean;
  /** Stops listening and lets requests finish, for a few seconds. The store stays open. */
  close(): Promise<void>;
}

export async function startServer(store: Tallyhouse | Backend, options: ServerOptions): Promise<Server> {
  const { host, port } = options;
  const app = buildApp(store, options);
  try {
    // For this name Fastify would start a second server on ::1, whose requests `close` cannot reach.
    await app.listen({ host: host === 'localhost' ? '127.0.0.1' : host, port });
  } catch (error) {
    const reason =
      codeOf(error) === 'EADDRINUSE' ? 'the port is in use. Choose another with --port' : messageOf(error);
    throw new TallyhouseError('unavailable', `Cannot listen on ${host}:${port}: ${reason}.`);
  }
  const address = app.server.address() as AddressInfo;
  return {
    isOnLoopback: (app.addresses() as AddressInfo[]).every((each) =>
      /^(127\.|::1$|::ffff:127\.)/.test(each.address),
    ),
    url: `${options.tls === undefined ? 'http' : 'https'}://${host.includes(':') ? `[${host}]` : host}:${address.port}`,
    async close(): Promise<void> {
      // A connection that is busy now would stay alive after its request, so idle ones are closed again and again.
      const sweep = setInterval(() => app.server.closeIdleConnections(), IDLE_SWEEP_MS);
      const deadline = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS_MAX);
      await app.close();
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
