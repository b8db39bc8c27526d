// Runs the manual's tutorials, each in one shell, and holds each answer against the page.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { MAIN } from '../support/processes.js';
import { tempDirectory } from '../support/store.js';
import { startStripeStandIn } from '../support/stripe-stand-in.js';
import { blocksOf } from './pages.js';

const SEPARATOR = '-- the next block --';

/** The server takes a free port, and the page's "&" is in here, so that the walk waits until it listens. */
const SHELL = `set -euo pipefail
curl() { command curl --silent --show-error --fail-with-body "$@"; echo; }
tallyhouse() {
  if [ "$1" != serve ]; then node "${MAIN}" "$@"; return; fi
  node "${MAIN}" "$@" --port 0 >served.txt 2>&1 &
  trap "kill $!; wait $!" EXIT
  until grep -q listening served.txt 2>/dev/null; do kill -0 $!; sleep 0.1; done
  ADDRESS=$(grep -o -m 1 '127.0.0.1:[0-9]*' served.txt)
}
`;

const withAddress = (code) =>
  code
    .replace(/ &$/gm, '')
    .replaceAll("'localhost:7420", '"$ADDRESS"\'')
    .replaceAll('localhost:7420', '$ADDRESS');

/** Runs a page's `sh walk` blocks in an empty directory. A plain or `json` block is the output of the one before it. */
async function walk(page, variables = {}) {
  const cwd = tempDirectory();
  const blocks = blocksOf(page);
  const script = blocks
    .map(({ kind, code }) => (kind === 'sh walk' ? withAddress(code) : ''))
    .join(`echo '${SEPARATOR}'\n`);
  const env = { ...process.env, ...variables };
  const { stdout } = await promisify(execFile)('bash', ['-c', SHELL + script], { cwd, env });
  const outputs = stdout.split(SEPARATOR).map((output) => output.trim());

  for (const [at, { kind, code }] of blocks.entries()) {
    if (kind === '') expect(outputs[at - 1]).toContain(code.trim());
    if (kind === 'json')
      expect(JSON.parse(outputs[at - 1].split('\n').at(-1))).toEqual({
        ...JSON.parse(code),
        asOf: expect.any(String),
      });
  }
  return { cwd, stdout };
}

test('the README gets from the sample to a first bill, and on to a server', {
  timeout: 300_000,
}, async () => {
  const { stdout } = await walk('README.md');
  expect(stdout).toMatch(/"customer": ?"globex",\s*"count\(\)": ?"?1\b/);
  expect(stdout).toMatch(/Draft.* for globex.*plan pro/);
});

test('an LLM API gets from its first event to an invoice', { timeout: 300_000 }, async () => {
  const stripe = await startStripeStandIn();
  const { cwd } = await walk('docs/llm-api.md', {
    TALLYHOUSE_STRIPE_KEY: stripe.account.key,
    TALLYHOUSE_STRIPE_URL: stripe.account.url,
    STRIPE_CUSTOMER: 'cus_acme',
  });
  expect(stripe.invoices).toMatchObject([{ customer: 'cus_acme', status: 'open' }]);
  expect(stripe.items.map(({ amount }) => amount)).toEqual([3000, 3000, -2000]);
  expect(readFileSync(join(cwd, 'statements.html'), 'utf8')).toContain('40.00');
});
