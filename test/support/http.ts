import { afterAll, beforeAll } from 'vitest';
import { silentLogger } from '../../src/base/host/loggers.js';
import { startServer } from '../../src/server/server.js';
import { client, TOKEN } from './processes.js';
import { sharedStore } from './store.js';

/** One store and its server, in this process, for a whole file of tests. */
export function sharedServer(fill, settings, options) {
  const shared = sharedStore(fill, settings);
  let server = null;
  beforeAll(async () => {
    server = await startServer(shared.store, {
      host: '127.0.0.1',
      port: 0,
      adminToken: TOKEN,
      logger: silentLogger,
      ...options,
    });
    Object.assign(shared, { url: server.url }, client(server.url));
  });
  afterAll(() => server.close());
  return shared;
}

export const bearer = (token) => ({ authorization: `Bearer ${token}` });
