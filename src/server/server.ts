import type { AddressInfo } from 'node:net';
import fastify, { type FastifyInstance } from 'fastify';
import { tokenChecker } from '../access/admin-token.js';
import { codeOf, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';
import type { Logger } from '../host/host.js';
import type { Tallyhouse } from '../index.js';
import { sendProblem } from './problems.js';
import { addRoutes } from './routes.js';

/** How long requests under way get to finish at shutdown. */
const DRAIN_MS_MAX = 5000;
const IDLE_SWEEP_MS = 50;
/** How long a client may take to send its request. */
const REQUEST_MS_MAX = 300_000;
/** SQL parameters travel in the URL. */
const HEADER_BYTES_MAX = 256 * 1024;

export interface ServerOptions {
  readonly host: string;
  readonly port: number;
  readonly adminToken: string;
  readonly logger: Logger;
}

export interface Server {
  readonly url: string;
  /** Stops listening and lets requests finish, for a few seconds. The store stays open. */
  close(): Promise<void>;
}

function buildApp(store: Tallyhouse, { adminToken, logger }: ServerOptions): FastifyInstance {
  const app = fastify({
    http: { maxHeaderSize: HEADER_BYTES_MAX },
    requestTimeout: REQUEST_MS_MAX,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1024, ignoreTrailingSlash: true },
    frameworkErrors: (error, _request, reply) => sendProblem(reply, error, logger),
  });
  // Each route reads its own body, after the token is checked.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _payload, done) => done(null));
  app.setErrorHandler((error, _request, reply) => sendProblem(reply, error, logger));
  app.setNotFoundHandler(({ method, url }) => {
    throw new TallyhouseError('not-found', `There is no route ${method} ${shown(url.split('?')[0])}.`);
  });

  const isAdminToken = tokenChecker(adminToken);
  app.addHook('onRequest', async (request, reply) => {
    // Clients label bodies carelessly, and Fastify would refuse a label that it cannot parse.
    request.raw.headers['content-type'] = 'application/octet-stream';
    reply.header('x-content-type-options', 'nosniff');
    if (request.routeOptions.url === '/healthz' || request.routeOptions.url === '/') return;
    const token = /^Bearer +(\S+) *$/i.exec(request.headers.authorization ?? '')?.[1];
    if (token === undefined)
      throw new TallyhouseError('unauthorized', 'Send a token: "Authorization: Bearer TOKEN".');
    if (!isAdminToken(token)) throw new TallyhouseError('unauthorized', 'The token is not valid.');
  });

  app.get(
    '/',
    async () => 'Tallyhouse is running. POST SQL to /v1/sql, with "Authorization: Bearer TOKEN".\n',
  );
  app.get('/healthz', () => store.ready().then(() => ({ status: 'ok' })));
  addRoutes(app, store);
  return app;
}

export async function startServer(store: Tallyhouse, options: ServerOptions): Promise<Server> {
  const { host, port } = options;
  const app = buildApp(store, options);
  try {
    await app.listen({ host, port });
  } catch (error) {
    const reason =
      codeOf(error) === 'EADDRINUSE' ? 'the port is in use. Choose another with --port' : messageOf(error);
    throw new TallyhouseError('unavailable', `Cannot listen on ${host}:${port}: ${reason}.`);
  }
  const address = app.server.address() as AddressInfo;
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${address.port}`,
    async close(): Promise<void> {
      // A connection that is busy now would be kept alive once it is done.
      const sweep = setInterval(() => app.server.closeIdleConnections(), IDLE_SWEEP_MS);
      const deadline = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS_MAX);
      await app.close();
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
