import { isAbsolute } from 'node:path';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { checkedObject } from '../errors/checked-object.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../errors/wording.js';
import { BODY_BYTES_MAX } from '../events/batch.js';
import type { BodyFormat } from '../events/decode-batch.js';
import type { NamespaceChanges, Tallyhouse, WriteOptions } from '../index.js';
import { SQL_BYTES_MAX } from '../sql/limits.js';
import { BodyReader } from './bodies.js';
import { PROMETHEUS_TYPE, prometheusText } from './prometheus.js';

const SETTINGS_BYTES_MAX = 1024 * 1024;
const PARAMETER_PREFIX = 'param_';

interface InNamespace {
  Params: { namespace: string };
}

/** The URL's options. A misspelt one is refused, since ignoring it would change what the request means. */
function optionsOf(
  request: FastifyRequest,
  known: readonly string[],
  prefix?: string,
): Record<string, string> {
  const options = request.query as Record<string, string | string[]>;
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name) && (prefix === undefined || !name.startsWith(prefix))) {
      throw new TallyhouseError(
        'invalid-argument',
        `Unknown option ${shown(name)}.${didYouMean(nearestName(name, known))}`,
      );
    }
    if (Array.isArray(value))
      throw new TallyhouseError('invalid-argument', `The option ${shown(name)} is given twice.`);
  }
  return options as Record<string, string>;
}

/** Clients label bodies carelessly, so only a label that nobody gives by accident counts. */
const FORMATS_BY_TYPE: ReadonlyMap<string, BodyFormat> = new Map([
  ['text/csv', 'csv'],
  ['text/tab-separated-values', 'csv'],
  ['application/vnd.apache.arrow.stream', 'arrow'],
  ['application/vnd.apache.arrow.file', 'arrow'],
]);

function writeOptionsOf(request: FastifyRequest): WriteOptions {
  const { on_error: onError, columns, format } = optionsOf(request, ['on_error', 'columns', 'format']);
  const type = request.raw.headersDistinct['content-type']?.[0]?.split(';')[0]?.trim().toLowerCase() ?? '';
  const idempotencyKey = request.headers['idempotency-key'];
  return {
    onError,
    columns,
    format: format ?? FORMATS_BY_TYPE.get(type),
    idempotencyKey,
    givesBytes: true,
  } as WriteOptions;
}

const SERVER_PATH = z.string('expected a path on the server').refine(isAbsolute, 'expected an absolute path');
const BACKUP = z.strictObject({ to: SERVER_PATH, copy: z.boolean().optional() });
const REPAIR = z.strictObject({ from: SERVER_PATH });

export function addRoutes(app: FastifyInstance, store: Tallyhouse): void {
  const bodies = new BodyReader();

  app.post<InNamespace>('/v1/namespaces/:namespace/events', async (request, reply) => {
    const options = writeOptionsOf(request);
    return store.write(request.params.namespace, await bodies.bytes(request, reply, BODY_BYTES_MAX), options);
  });

  app.post('/v1/events', async (request, reply) => {
    const options = writeOptionsOf(request);
    return store.write(await bodies.bytes(request, reply, BODY_BYTES_MAX), options);
  });

  app.post('/v1/sql', async (request, reply) => {
    const { format, ...parameters } = optionsOf(request, ['format'], PARAMETER_PREFIX);
    const params = Object.fromEntries(
      Object.entries(parameters).map(([name, value]) => [name.slice(PARAMETER_PREFIX.length), value]),
    );
    const gone = new AbortController();
    reply.raw.once('close', () => reply.raw.writableFinished || gone.abort());
    const sql = await bodies.text(request, reply, SQL_BYTES_MAX);
    const result = await store.stream(sql, { format, params, signal: gone.signal, tokenId: 'admin' });
    return reply
      .type(result.contentType)
      .headers({ 'tallyhouse-format': result.format, 'tallyhouse-query-id': result.queryId })
      .headers({ 'tallyhouse-parts-read': result.partsRead, 'tallyhouse-parts-stored': result.partsStored })
      .send(result.body);
  });

  app.get('/v1/namespaces', async () => ({ namespaces: await store.namespaces() }));

  app.get<InNamespace>('/v1/namespaces/:namespace', async ({ params: { namespace } }) => {
    const info = await store.namespace(namespace);
    if (info === undefined)
      throw new TallyhouseError('not-found', `There is no namespace ${shown(namespace)}.`);
    return info;
  });

  app.patch<InNamespace>('/v1/namespaces/:namespace', async (request, reply) => {
    const changes = await bodies.json(request, reply, SETTINGS_BYTES_MAX);
    return store.configure(request.params.namespace, changes as NamespaceChanges);
  });

  app.post('/v1/admin/flush', () => store.flush().then(() => store.stats()));
  app.post('/v1/admin/compact', () => store.compact().then(() => store.stats()));
  app.post('/v1/admin/verify', () => store.verify());
  app.get('/v1/admin/marks', () => store.marksStats());

  app.post('/v1/admin/backup', async (request, reply) => {
    const { to, copy } = checkedObject(BACKUP, await bodies.json(request, reply, SETTINGS_BYTES_MAX));
    return store.backup(to, { copy });
  });

  app.post('/v1/admin/repair', async (request, reply) => {
    return store.repair(checkedObject(REPAIR, await bodies.json(request, reply, SETTINGS_BYTES_MAX)).from);
  });

  app.get('/v1/stats', () => store.stats());
  app.get('/metrics', async (_, reply) =>
    reply.type(PROMETHEUS_TYPE).send(prometheusText(await store.metrics())),
  );
}
