import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { unlessNotFound } from '../../base/errors/tallyhouse-error.js';
import type { Format } from '../../db/query/formats.js';
import type { ResultStream } from '../../db/query/query-runner.js';
import type { Tallyhouse } from '../../index.js';
import type { NamespaceInfo } from '../../storage/namespace-info.js';
import type { AttachMethods } from '../attach-methods.js';
import type { DiagnosisMethods } from '../diagnosis-methods.js';
import type { RetentionMethods } from '../retention-methods.js';
import type { AdminMethods } from '../session.js';
import type { ImportTarget } from '../target.js';
import type { RemoteBilling } from './remote-billing.js';
import { remoteBilling } from './remote-billing.js';
import { type RemoteServer, url, wholeBodyOf } from './remote-server.js';
import { remoteWrite } from './remote-write.js';

/** What commands need of a store, whether it is in this process or behind a URL. */
export interface Connection
  extends ImportTarget,
    Omit<AdminMethods, 'metrics' | 'marksStats'>,
    RetentionMethods,
    AttachMethods,
    RemoteBilling,
    DiagnosisMethods,
    Pick<Tallyhouse, 'stats' | 'queries' | 'cancelQuery' | 'namespaces' | 'close'> {
  configure: Tallyhouse['configure'];
  stream(
    sql: string,
    options: { format: string; params: Record<string, string> },
  ): Promise<Pick<ResultStream, 'format' | 'body'>>;
}

/** A server's routes as the library's methods. */
export function remoteStore(server: RemoteServer): Connection {
  return {
    namespace: (name) => server.json<NamespaceInfo>('GET', url`/v1/namespaces/${name}`).catch(unlessNotFound),
    configure: (name, changes) => server.json('PATCH', url`/v1/namespaces/${name}`, changes),
    write: remoteWrite(server),
    async stream(sql, { format, params }) {
      const search = new URLSearchParams({ format });
      for (const [name, value] of Object.entries(params)) search.set(`param_${name}`, value);
      const response = await server.send('POST', `/v1/sql?${search}`, sql);
      const given = response.headers['tallyhouse-format'] as Format | undefined;
      if (given !== undefined) return { format: given, body: Readable.from(wholeBodyOf(response)) };
      response.destroy();
      throw server.stranger('with something other than rows');
    },
    namespaces: () => server.list('/v1/namespaces'),
    createToken: (request) => server.json('POST', '/v1/tokens', request),
    tokens: () => server.list('/v1/tokens'),
    changeToken: (id, changes) => server.json('PATCH', url`/v1/tokens/${id}`, changes),
    revokeToken: (id) => server.json('DELETE', url`/v1/tokens/${id}`),
    resumeTokens: (id) => server.json('POST', '/v1/admin/resume-tokens', { id }),
    queries: () => server.list('/v1/queries'),
    cancelQuery: (id) => server.json('DELETE', url`/v1/queries/${id}`),
    stats: () => server.json('GET', '/v1/stats'),
    flush: () => server.json('POST', '/v1/admin/flush'),
    compact: () => server.json('POST', '/v1/admin/compact'),
    backup: (to, options) => server.json('POST', '/v1/admin/backup', { to: resolve(to), ...options }),
    verify: () => server.json('POST', '/v1/admin/verify'),
    repair: (from) => server.json('POST', '/v1/admin/repair', { from: resolve(from) }),
    sweep: () => server.json('POST', '/v1/admin/sweep'),
    previewSweep: (assumed) => server.json('POST', '/v1/admin/sweep?dry_run=true', assumed),
    storage: () => server.json('GET', '/v1/storage'),
    placeHold: (namespace, name, request) =>
      server.json('PUT', url`/v1/namespaces/${namespace}/holds/${name}`, request),
    liftHold: (namespace, name) => server.json('DELETE', url`/v1/namespaces/${namespace}/holds/${name}`),
    erase: (namespace, request) => server.json('POST', url`/v1/namespaces/${namespace}/erasures`, request),
    deleteNamespace: (namespace, request) =>
      server.json('DELETE', url`/v1/namespaces/${namespace}?reason=${request?.reason ?? ''}`),
    erasures: () => server.list('/v1/erasures'),
    erasure: (id) => server.json('GET', url`/v1/erasures/${id}`),
    purge: () => server.json('POST', '/v1/admin/purge'),
    attach: (name, definition, options) =>
      server.json(
        'PUT',
        url`/v1/attachments/${name}?dry_run=${String(options?.dryRun ?? false)}`,
        definition,
      ),
    attachments: () => server.list('/v1/attachments'),
    detach: (name) => server.json('DELETE', url`/v1/attachments/${name}`),
    backfill: (name, request) => server.json('POST', url`/v1/attachments/${name}/backfill`, request),
    profile: (request) => server.json('POST', '/v1/profile', request),
    cpuProfile: (request) => server.json('POST', '/v1/admin/cpu-profile?format=cpuprofile', request),
    doctor: () => server.list('/v1/doctor'),
    ...remoteBilling(server),
    async close() {},
  };
}
