// NATS, SeaweedFS and Tallyhouse nodes on the loopback interface, for the tests, the benchmark and `npm run cluster`.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { freePorts, PATH, Program } from '../processes.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

export const BUCKET = 'tallyhouse';
export const CREDENTIALS = { accessKeyId: 'local', secretAccessKey: 'local-secret-of-the-bucket' };

/** What a Tallyhouse needs to reach an S3 server, and nothing of the user's own AWS set-up. */
export const envFor = (endpoint) => ({
  AWS_ENDPOINT_URL_S3: endpoint,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
  AWS_SESSION_TOKEN: '',
  AWS_PROFILE: '',
  AWS_EC2_METADATA_DISABLED: 'true',
});

export const connectToS3 = (endpoint) =>
  new S3Client({ endpoint, region: 'us-east-1', credentials: CREDENTIALS, maxAttempts: 1 });

export async function startS3(directory) {
  mkdirSync(directory, { recursive: true });
  const config = join(directory, 's3.json');
  const credentials = [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }];
  writeFileSync(
    config,
    JSON.stringify({
      identities: [{ name: 'local', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }],
    }),
  );
  const ports = await freePorts(8);
  const flags = {
    dir: directory,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.electionTimeout': '200ms',
    'master.heartbeatInterval': '50ms',
    'master.volumeSizeLimitMB': 20_000,
    'volume.max': 64,
    'volume.preStopSeconds': 0,
    's3.config': config,
    's3.port.iceberg': 0,
    'filer.localSocket': join(directory, 'f'),
    's3.localSocket': join(directory, 's'),
  };
  for (const [at, part] of ['s3', 'master', 'volume', 'filer'].entries())
    Object.assign(flags, { [`${part}.port`]: ports[2 * at], [`${part}.port.grpc`]: ports[2 * at + 1] });
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = connectToS3(endpoint);
  const takesObjects = async () => {
    await client.send(new CreateBucketCommand({ Bucket: BUCKET })).catch(() => {});
    const put = () => client.send(new PutObjectCommand({ Bucket: BUCKET, Key: 'ready', Body: 'yes' }));
    // SeaweedFS 4.18 takes one object, and then none until it is 15 s old.
    return put()
      .then(put)
      .catch(() => false);
  };
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const server = new Program('weed', ['server', '-s3', ...args]);
  const restart = () => server.start(takesObjects);
  return Object.assign(await restart(), { endpoint, client, restart });
}

/** Whether the NATS on the PATH is new enough for replicas. */
export function hasNewNats() {
  const { stdout } = spawnSync('nats-server', ['--version'], { env: { PATH }, encoding: 'utf8' });
  const [version = '0'] = /\d[\d.]+/.exec(stdout ?? '') ?? [];
  return version.localeCompare('2.10.27', 'en', { numeric: true }) >= 0;
}

async function startNatsServers(directory, count, config, { extra = '', programs = [] }) {
  mkdirSync(directory, { recursive: true });
  const ports = await freePorts(2 * count);
  const monitorPorts = await freePorts(count);
  const routes = ports.slice(count).map((port) => `nats://127.0.0.1:${port}`);
  const servers = [];
  // In turn: servers of 2.10 that dial each other at the same moment may lose a route, and never form a cluster.
  for (const [at, port] of ports.slice(0, count).entries()) {
    const name = `nats${at + 1}`;
    const path = join(directory, `${at + 1}.conf`);
    const cluster = `cluster { name: local, listen: "127.0.0.1:${ports[count + at]}", routes: ${JSON.stringify(routes)} }`;
    const store = `jetstream { store_dir: ${JSON.stringify(join(directory, name))}, ${config} }`;
    writeFileSync(
      path,
      [
        `server_name: ${name}`,
        `listen: "127.0.0.1:${port}"`,
        `http: "127.0.0.1:${monitorPorts[at]}"`,
        store,
        count > 1 ? cluster : '',
        extra,
      ].join('\n'),
    );
    const server = new Program(programs[at] ?? 'nats-server', ['-c', path]);
    const restart = () => server.start((said) => said.includes('Server is ready'));
    servers.push(
      Object.assign(await restart(), {
        name,
        port,
        monitorPort: monitorPorts[at],
        restart,
        directory: join(directory, name),
      }),
    );
  }
  return { servers, url: `nats://${servers.map(({ port }) => `127.0.0.1:${port}`)}` };
}

/** Whether one of the servers leads, and all the others follow it. */
async function hasFormedCluster(servers) {
  for (const { monitorPort } of servers) {
    const status = await (await fetch(`http://127.0.0.1:${monitorPort}/jsz`)).json();
    const followers = status.meta_cluster?.replicas?.filter(({ current }) => current) ?? [];
    if (followers.length === servers.length - 1) return true;
  }
  return false;
}

/** `config` is added to each server's `jetstream` block, and `extra` to its file. `programs` has each one's command. */
export async function startNats(directory, count = 3, config = '', options = {}) {
  // Even servers that start in turn now and then form no cluster, and only a new start mends that.
  for (let attempt = 1; attempt <= 3; attempt++) {
    const nats = await startNatsServers(directory, count, config, options);
    for (const deadline = Date.now() + 15_000; Date.now() < deadline; await sleep(100))
      if (count < 2 || (await hasFormedCluster(nats.servers))) return nats;
    await Promise.all(nats.servers.map((server) => server.stop()));
    for (const server of nats.servers) rmSync(server.directory, { recursive: true, force: true });
  }
  throw new Error('The NATS servers did not form a cluster.');
}

/** A `tallyhouse serve` that is not started yet. It keeps its port. */
export async function newNode(directory, flags, env, port) {
  const [ownPort] = port === undefined ? await freePorts(1) : [port];
  const node = new Program(
    process.execPath,
    [MAIN, 'serve', '--data', directory, '--port', ownPort, ...flags],
    env,
  );
  const restart = (extra) => node.start((said) => said.includes('is listening'), extra);
  return Object.assign(node, { directory, port: ownPort, url: `http://127.0.0.1:${ownPort}`, restart });
}
