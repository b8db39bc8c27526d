import type { Server } from 'node:http';
import { Readable } from 'node:stream';
import cors from '@fastify/cors';
import fastify, { type FastifyInstance, type FastifyReply, type RouteShorthandOptions } from 'fastify';
import type { Tallyhouse } from '../api/index.js';
import { unwrapIfWhole } from '../base/engine/result-stream.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import type { Logger } from '../base/host/host.js';
import { type Backend, standaloneBackend } from './backend.js';
import {
  ANALYTICS_ENGINE_PATH,
  answerAnalyticsEngine,
  refuseAsAnalyticsEngine,
} from './compat/analytics-engine.js';
import { refuseAsClickHouse } from './compat/clickhouse/exceptions.js';
import { answerClickHouse, findPassword } from './compat/clickhouse/http.js';
import { IbisViews } from './compat/clickhouse/ibis-views.js';
import { OPENMETER_ROUTES } from './compat/openmeter/routes.js';
import { answerOtlp, OTLP_SIGNALS, refuseAsOtlp, refuseMetrics } from './compat/otlp.js';
import { CONSOLE_PATH, serveConsole } from './console.js';
import { Dispatcher, readRequestHead } from './dispatcher.js';
import { sendJson } from './large-answers.js';
import { buildOpenApi } from './openapi.js';
import { type Refuse, refuseAsProblem, sendFailure } from './problems.js';
import type { Answer } from './request.js';
import { answerRoute } from './route.js';
import { ROUTES } from './routes/all.js';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

/** How long a client may take to send its request. */
const REQUEST_MS_MAX = 300_000;
/** How long it may go without sending any of that, or without reading any of an answer that waits for it. */
const CLIENT_IDLE_MS_MAX = 60_000;
/** SQL parameters travel in the URL. */
const HEADER_BYTES_MAX = 256 * 1024;
const PREFLIGHT_SECONDS = 7200;
const EXPOSED_HEADERS = [
  'Retry-After',
  'Tallyhouse-Format',
  'Tallyhouse-Query-Id',
  'Tallyhouse-Parts-Read',
  'Tallyhouse-Parts-Stored',
  'X-ClickHouse-Format',
  'X-ClickHouse-Query-Id',
  'X-ClickHouse-Summary',
  'X-ClickHouse-Exception-Code',
];

export interface AppOptions {
  readonly adminToken: string;
  readonly logger: Logger;
  /** The origins whose pages may call the server, or `*`. */
  readonly corsOrigins?: readonly string[];
  /** @internal */
  readonly clientIdleMsMax?: number;
  /** In PEM. */
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer };
}

export function buildApp(
  store: Tallyhouse | Backend,
  { adminToken, logger, corsOrigins = [], tls, clientIdleMsMax = CLIENT_IDLE_MS_MAX }: AppOptions,
): FastifyInstance {
  const limits = { maxHeaderSize: HEADER_BYTES_MAX };
  const app = fastify<Server>({
    ...(tls === undefined ? { http: limits } : ({ https: { ...limits, ...tls } } as object)),
    requestTimeout: REQUEST_MS_MAX,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1024, ignoreTrailingSlash: true },
    frameworkErrors: (error, _request, reply) => sendFailure(reply, error, logger, refuseAsProblem),
  });
  const backend = 'visit' in store ? store : standaloneBackend(store);
  const dispatcher = new Dispatcher(backend, adminToken);
  const ready = (): Promise<void> => backend.visit().then((visit) => visit.store.ready());
  app.addHook('onClose', async () => dispatcher.close());
  const refusing = (refuse: Refuse): RouteShorthandOptions => ({
    errorHandler: (error, _request, reply) => sendFailure(reply, error, logger, refuse),
  });

  // Each route reads its own body, after the token is checked.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _payload, done) => done(null));
  app.setErrorHandler((error, _request, reply) => sendFailure(reply, error, logger, refuseAsProblem));
  app.setNotFoundHandler(({ method, url }, reply) =>
    dispatcher.serve(reply, 'this', () => {
      const path = url.split('?')[0] as string;
      const others = METHODS.filter((other) => app.findRoute({ method: other, url: path }) !== null);
      const hint = others.length > 0 ? ` It takes ${others.join(' or ')}.` : '';
      throw new TallyhouseError('not-found', `There is no route ${method} ${shown(path)}.${hint}`);
    }),
  );
  app.addHook('onRequest', async (request, reply) => {
    // Clients label bodies carelessly, and Fastify would refuse a label that it cannot parse.
    request.raw.headers['content-type'] = 'application/octet-stream';
    reply.headers({ 'x-content-type-options': 'nosniff', 'cache-control': 'no-store' });
    // The timeout also fires while the server is working, so the connection is ended only if the client is the one
    // behind.
    reply.raw.setTimeout(clientIdleMsMax, () => {
      if (!request.raw.complete || reply.raw.writableLength > 0) reply.raw.destroy();
    });
  });
  if (corsOrigins.length > 0) {
    void app.register(cors, {
      origin: corsOrigins.includes('*') ? '*' : [...corsOrigins],
      methods: [...METHODS],
      exposedHeaders: EXPOSED_HEADERS,
      maxAge: PREFLIGHT_SECONDS,
    });
  }

  app.get('/healthz', () => ready().then(() => ({ status: 'ok' })));
  serveConsole(app);
  let openApi: object | undefined;
  app.get('/openapi.json', async () => {
    openApi ??= buildOpenApi(ROUTES);
    return openApi;
  });
  for (const route of ROUTES) {
    const url = route.path.replace(/\{(\w+)\}/g, ':$1');
    app.route({
      method: route.method,
      url,
      handler: (_, reply) =>
        dispatcher.serve(reply, route.answeredBy ?? 'leader', (request) =>
          answerRoute(route, request, reply, backend),
        ),
    });
  }

  app.route({
    ...refusing(refuseAsAnalyticsEngine),
    method: ['GET', 'POST'],
    url: ANALYTICS_ENGINE_PATH,
    handler: (_, reply) =>
      dispatcher.serve(reply, 'any', async (request) => send(reply, await answerAnalyticsEngine(request))),
  });
  for (const { method, path: url, handle } of OPENMETER_ROUTES) {
    app.route<{ Params: Parameters<typeof handle>[1] }>({
      method,
      url,
      handler: ({ params }, reply) =>
        dispatcher.serve(
          reply,
          method === 'GET' || url.endsWith('/query') ? 'any' : 'leader',
          async (request) =>
            sendJson(request, reply, await handle(request, params)) ?? reply.code(204).send(),
        ),
    });
  }
  for (const signal of OTLP_SIGNALS) {
    app.post(`/v1/${signal}`, refusing(refuseAsOtlp), (_, reply) =>
      dispatcher.serve(reply, 'leader', async (request) => send(reply, await answerOtlp(request, signal))),
    );
  }
  app.post('/v1/metrics', refusing(refuseAsOtlp), (_, reply) =>
    dispatcher.serve(reply, 'this', refuseMetrics),
  );
  const ibisViews = new IbisViews();
  app.get('/ping', refusing(refuseAsClickHouse), () => ready().then(() => 'Ok.\n'));
  app.route({
    ...refusing(refuseAsClickHouse),
    method: ['GET', 'POST'],
    url: '/',
    async handler({ method, headers }, reply) {
      // Only browsers send exactly this Accept. Java's clients name HTML too, but expect ClickHouse's answer.
      if (method !== 'POST' && !readRequestHead(reply).options.has('query'))
        return headers.accept?.startsWith('text/html,application/xhtml+xml')
          ? reply.redirect(CONSOLE_PATH)
          : 'Ok.\n';
      return dispatcher.serve(
        reply,
        'any',
        async (request) => send(reply, await answerClickHouse(request, ibisViews)),
        findPassword,
      );
    },
  });
  return app;
}

function send(reply: FastifyReply, { headers, body }: Answer): FastifyReply {
  return reply.headers(headers).send(body instanceof Readable ? unwrapIfWhole(body) : body);
}
