import { TallyhouseError } from '../errors/tallyhouse-error.js';

export interface EngineAddress {
  /** Without the credentials, so it may be shown. */
  readonly url: string;
  readonly username: string;
  readonly password: string;
  /** A name in the server's `remote_servers`. */
  readonly cluster: string | undefined;
}

export function parseEngineAddress(text: unknown): EngineAddress {
  try {
    const { protocol, origin, pathname, username, password, searchParams } = new URL(String(text));
    const isPlain = pathname === '/' && [...searchParams.keys()].every((key) => key === 'cluster');
    if (/^https?:$/.test(protocol) && isPlain) {
      return {
        url: origin,
        username: decodeURIComponent(username) || 'default',
        password: decodeURIComponent(password),
        cluster: searchParams.get('cluster') || undefined,
      };
    }
  } catch {}
  // The message does not quote the text, which may hold a password.
  const message = 'An engine is written as https://user:password@host:8443, and may end in ?cluster=NAME.';
  throw new TallyhouseError('invalid-argument', message);
}
