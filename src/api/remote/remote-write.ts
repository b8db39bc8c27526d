import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import type { WriteOptions } from '../../db/ingest/admission.js';
import type { ImportTarget } from '../target.js';
import { type RemoteServer, url } from './remote-server.js';

/** A server takes 16 KiB of URL and headers together. */
const OPTIONS_LENGTH_MAX = 14 * 1024;

export function remoteWrite(server: RemoteServer): ImportTarget['write'] {
  return async (first: string | Uint8Array, second: Uint8Array | WriteOptions, third?: WriteOptions) => {
    const [path, body, { names, covers, idempotencyKey }] =
      typeof first === 'string'
        ? [url`/v1/namespaces/${first}/events`, second as Uint8Array, third as WriteOptions]
        : ['/v1/events', first, second as WriteOptions];
    const search = new URLSearchParams({
      ...(names && { names: JSON.stringify(names) }),
      ...(covers && { covers: `${covers.length}:${covers.checksum}` }),
    }).toString();
    if (search.length > OPTIONS_LENGTH_MAX) {
      const message = `With --url, the columns' names may take ${byteSize(OPTIONS_LENGTH_MAX)} once URL-encoded. Shorten them.`;
      throw new TallyhouseError('too-large', message);
    }
    const headers = idempotencyKey === undefined ? undefined : { 'idempotency-key': idempotencyKey };
    return server.jsonOf(await server.send('POST', `${path}?${search}`, body, headers));
  };
}
