import { expect, test } from 'vitest';
import { writeOnce } from '../../src/api/target.js';
import { SqlApi } from '../../src/cli/pull/sql-api.js';
import { TallyhouseError } from '../../src/index.js';
import { listenWith } from '../support/listen.js';
import { failureOf } from '../support/store.js';
import { lower } from '../support/thresholds.js';

test.each([
  ['overloaded', 5],
  ['unavailable', 3],
])('an import gives up on a store that stays %s, after %i tries', async (type, expected) => {
  lower({ 'target BUSY_RETRIES_MAX': 4, 'target UNAVAILABLE_RETRIES_MAX': 2 });
  let tries = 0;
  async function write() {
    tries++;
    throw new TallyhouseError(type, 'Not now.', { retryAfterMs: 1 });
  }
  expect((await failureOf(writeOnce({ write }, 'web', Buffer.alloc(0), {}))).type).toBe(type);
  expect(tries).toBe(expected);
});

test('a pull gives up on a service that keeps failing', async () => {
  // Crosses 'sql-api FAULT_RETRIES_MAX'.
  const api = await listenWith((_, response) => response.writeHead(500).end());
  const service = new SqlApi({ api, account: 'abc', token: 't', requestsPerSecond: 1e6, async pause() {} });
  expect((await failureOf(service.ask('SELECT 1'))).message).toContain('500');
  expect(service.requests).toBe(4);
});
