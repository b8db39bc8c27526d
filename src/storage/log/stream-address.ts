import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

const ADDRESS = /^(nats|tls):\/\/(?:([^:@/]*)(?::([^@/]*))?@)?([^@/?]+)(?:\/([\w-]{1,64})?)?(?:\?(.+))?$/;
const OPTION = /^(?:replicas=[1-5]|max_bytes=[1-9]\d{0,14})$/;
/** A write is stored whole before the stream can be trimmed, so a stream must hold a few large ones. */
const STREAM_BYTES_MIN = 16 * 1024 * 1024;
const SERVER = /^(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?$/i;

export interface StreamAddress {
  /** Each is `host:port`. */
  readonly servers: readonly string[];
  readonly needsTls: boolean;
  readonly login: { readonly user?: string; readonly pass?: string; readonly token?: string };
  readonly name: string;
  /** For a new stream. By default 3 on a cluster. */
  readonly replicas: number | undefined;
  /** For a new stream. By default it has no size, unless NATS's account asks for one. */
  readonly bytesMax: number | undefined;
}

export function parseStreamAddress(text: string): StreamAddress {
  // NATS's own tools give each server its scheme.
  const [, scheme, user, pass, hosts = '', name = 'tallyhouse', query] =
    ADDRESS.exec(text.replace(/,\s*(?:(?:nats|tls):\/\/)?/g, ',')) ?? [];
  const servers = hosts.split(',');
  const options = new URLSearchParams(query);
  const replicas = Number(options.get('replicas')) || undefined;
  const bytesMax = Number(options.get('max_bytes')) || undefined;
  if (bytesMax !== undefined && bytesMax < STREAM_BYTES_MIN)
    throw new TallyhouseError('invalid-argument', `A log's max_bytes must be at least ${STREAM_BYTES_MIN}.`);
  const hasKnownOptions = query?.split('&').every((option) => OPTION.test(option)) ?? true;
  try {
    if (hasKnownOptions && servers.every((server) => SERVER.test(server))) {
      const first = user && decodeURIComponent(user);
      const second = pass && decodeURIComponent(pass);
      const login = second === undefined ? { token: first } : { user: first, pass: second };
      return { servers, needsTls: scheme === 'tls', login, name, replicas, bytesMax };
    }
  } catch {}
  // The text may hold a password.
  const message =
    'A log is written as nats://[user:password@]host:4222[,host:4222…][/stream][?replicas=3][&max_bytes=2000000000].';
  throw new TallyhouseError('invalid-argument', message);
}
