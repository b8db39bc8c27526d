// `npm run cluster`: three nodes, three NATS servers and an S3 server on this machine, until Ctrl-C.
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PATH } from '../processes.js';
import { BUCKET, envFor, hasNewNats, newNode, startNats, startS3 } from './local-cluster.js';

const FIRST_PORT = 7421;

const missing = [];
if (!hasNewNats()) missing.push('nats-server 2.10.27 or newer is not on the PATH. Debian 13 has it.');
if (spawnSync('weed', ['version'], { env: { PATH } }).status !== 0)
  missing.push('weed is not on the PATH. Install it with: micromamba install -c conda-forge seaweedfs');
for (const problem of missing) console.error(problem);
if (missing.length > 0) process.exit(1);

const directory = mkdtempSync(join(tmpdir(), 'tallyhouse-cluster-'));
process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 10 }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(0));

console.log('Starting NATS, SeaweedFS and three nodes, which takes half a minute …');
const [s3, nats] = await Promise.all([startS3(join(directory, 's3')), startNats(join(directory, 'nats'))]);
const token = process.env.TALLYHOUSE_ADMIN_TOKEN || `th_${randomBytes(12).toString('hex')}`;
const env = { ...envFor(s3.endpoint), TALLYHOUSE_ADMIN_TOKEN: token };
const flags = ['--parts', `s3://${BUCKET}/try`, '--log', nats.url];
const nodes = await Promise.all(
  [0, 1, 2].map(async (at) =>
    (await newNode(join(directory, `node${at + 1}`), flags, env, FIRST_PORT + at)).restart(),
  ),
);

const [first, second, third] = nodes.map(({ url }) => url);
const auth = `-H "Authorization: Bearer ${token}"`;
console.log(`
${nodes.map(({ url, pid }) => `  node     ${url}  (pid ${pid})`).join('\n')}
  NATS     ${nats.url}  (pids ${nats.servers.map(({ pid }) => pid).join(', ')})
  S3       ${s3.endpoint}  (pid ${s3.pid})
  console  ${first}/console/#token=${token}

Write to one node, read from another, and ask the third who leads:

  curl ${first}/v1/namespaces/api/events ${auth} -d '{"index1": "acme", "double1": 5}'
  curl ${second}/v1/sql ${auth} -d 'SELECT sum(double1) FROM api FORMAT CSV'
  curl ${third}/v1/cluster ${auth}

Then kill any of those processes, and do it again: any node that is left takes any of the three.
Ctrl-C stops them all, and removes ${directory}.`);
