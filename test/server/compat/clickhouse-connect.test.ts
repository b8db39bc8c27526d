import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { canRun } from '../../support/outside.js';

const PYTHON = process.env.TEST_PYTHON ?? 'python3';
const SCRIPT = fileURLToPath(new URL('clickhouse_connect_check.py', import.meta.url));
const isThere = canRun("Python's clickhouse-connect", [PYTHON, '-c', 'import clickhouse_connect']);

const shared = sharedServer((store) =>
  store.configure('app', { columns: { customer: 'index1', path: 'blob1', bytes: 'double1' } }),
);

test.runIf(isThere)(
  "Python's clickhouse-connect connects, inserts and queries, with its defaults",
  async () => {
    const { token } = await shared.store.createToken({ read: ['app*'], write: ['app*'] });
    const env = { ...process.env, TZ: 'UTC', no_proxy: '127.0.0.1' };
    const { stdout } = await promisify(execFile)(PYTHON, [SCRIPT, new URL(shared.url).port, token], { env });
    const totalsOf = (customer) => {
      const numbers = Array.from({ length: 50_000 }, (_, n) => n).filter((n) => n % 3 === customer);
      const sum = (value) => numbers.reduce((total, n) => total + value(n), 0);
      return [`c${customer}`, numbers.length, sum((n) => n), sum((n) => 2 * (n % 40)), '2026-03-10 11:00:00'];
    };
    expect(JSON.parse(stdout)).toEqual({
      ping: true,
      revision: 54_405,
      written: 50_000,
      totals: [totalsOf(0), totalsOf(1)],
      typed: [['a', [1, null], { k: 1.5 }, '1.25', [1, 'b']]],
      all: (50_000 * 49_999) / 2,
      none: [],
      tables: 'app\napp_new',
      refusal: expect.stringContaining('(ACCESS_DENIED)'),
    });
  },
);
