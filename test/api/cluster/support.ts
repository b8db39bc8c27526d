import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { afterAll, beforeAll, inject, onTestFailed, onTestFinished, vi } from 'vitest';
import {
  BUCKET,
  connectToS3,
  envFor,
  hasNewNats,
  newNode,
  startNats,
  startS3,
} from '../../../scripts/cluster/local-cluster.js';
import { PATH } from '../../../scripts/processes.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { parseBucketUrl } from '../../../src/storage/bucket/object-store.js';
import { S3Objects } from '../../../src/storage/bucket/s3-objects.js';
import { canRun, skip } from '../../support/outside.js';
import { client, TOKEN } from '../../support/processes.js';
import { tempDirectory } from '../../support/store.js';

process.env.PATH = PATH;
export const canRunS3 = (suite) => canRun(suite, ['weed', 'version']);
export const canRunCluster = (suite) => canRunS3(suite) && canRun(suite, ['nats-server', '--version']);
export const canRunReplicas = (suite) =>
  canRunCluster(suite) && (hasNewNats() || skip(suite, 'nats-server is older than 2.10.27'));

export const until = (isTrue) => vi.waitUntil(isTrue, { timeout: 60_000, interval: 50 });

let names = 0;
/** All workers of a run use one S3 server. */
export const newName = () => `t${process.pid}n${names++}`;
export const newPrefix = () => `s3://${BUCKET}/${newName()}`;

/** Stands before the S3 server, and lists what passes. `fault` may answer a request in its place. */
async function startGate(endpoint) {
  const gate = { requests: [], fault: undefined };
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    gate.requests.push(`${method} ${url}`);
    const fault = gate.fault?.(incoming);
    if (fault === 'down') return incoming.destroy();
    if (fault === 'unsupported')
      return incoming
        .resume()
        .on('end', () => outgoing.writeHead(501).end('<Error><Code>NotImplemented</Code></Error>'));
    if (fault === 'throttle') {
      const refusal = '<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>';
      return incoming.resume().on('end', () => outgoing.writeHead(503).end(refusal));
    }
    const onward = request(endpoint, { method, path: url, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (fault !== 'cut') answer.pipe(outgoing);
      else answer.once('data', (chunk) => outgoing.write(chunk.subarray(0, 20), () => outgoing.destroy()));
    });
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(gate, { server, url: `http://127.0.0.1:${server.address().port}` });
}

/** The S3 server that `set-up.ts` has started for the whole run, if any. */
function s3OfRun() {
  const endpoint = inject('s3Endpoint');
  return endpoint && { endpoint, client: connectToS3(endpoint) };
}

/**
 * For a whole file of tests: a real S3 server, which this process and its children use, and perhaps NATS. Other files
 * use that S3 server too, so one that stops it must ask for `ownS3`.
 */
export function sharedServers({ natsServers = 0, ownS3 = false } = {}) {
  const shared = {};
  beforeAll(async () => {
    shared.directory = mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
    [shared.s3, shared.nats] = await Promise.all([
      (!ownS3 && s3OfRun()) || startS3(join(shared.directory, 's3')),
      startNats(join(shared.directory, 'nats'), natsServers),
    ]);
    shared.gate = await startGate(shared.s3.endpoint);
    for (const [name, value] of Object.entries(envFor(shared.gate.url))) vi.stubEnv(name, value);
  }, 120_000);
  afterAll(async () => {
    vi.unstubAllEnvs();
    shared.gate?.server.close().closeAllConnections();
    await Promise.all([shared.s3, ...(shared.nats?.servers ?? [])].map((server) => server?.stop?.()));
    rmSync(shared.directory, { recursive: true, force: true, maxRetries: 5 });
  });
  shared.failWith = (fault) => {
    shared.gate.fault = fault;
    onTestFinished(() => void Object.assign(shared.gate, { fault: undefined }));
  };
  return shared;
}

export async function objectsAt(url, patienceMs = 10_000) {
  const objects = await S3Objects.open(systemHost, parseBucketUrl(url), patienceMs);
  onTestFinished(() => objects.close());
  return objects;
}

export async function keysIn(url, folder = 'parts') {
  const keys = [];
  for await (const key of (await objectsAt(url)).list(folder)) keys.push(key);
  return keys;
}

export function filesHolding(directory, text) {
  return readdirSync(directory, { recursive: true }).filter((name) => {
    const path = join(directory, name);
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(text);
  });
}

/** NATS servers for one test. */
export async function ownNats(count, options) {
  const nats = await startNats(tempDirectory(), count, '', options);
  onTestFinished(() => Promise.all(nats.servers.map((server) => server.stop())));
  return nats;
}

/** NATS's own interface to its streams. */
export async function streamsOf({ servers }) {
  const connection = await connect({
    servers: servers.map(({ port }) => `127.0.0.1:${port}`),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
  });
  onTestFinished(() => connection.close());
  return (await jetstreamManager(connection, { checkAPI: false, timeout: 2000 })).streams;
}

export const settingFlags = (settings) =>
  Object.entries(settings).flatMap(([name, value]) => ['--set', `${name}=${value}`]);

/** Nodes of a new cluster, not yet started. A test that fails prints their logs. */
export async function newCluster({ s3, nats, query = '' }, count, settings = {}, flags = []) {
  const name = newName();
  const directory = tempDirectory();
  const parts = `s3://${BUCKET}/${name}`;
  const all = ['--parts', parts, '--log', `${nats.url}/${name}${query}`, ...settingFlags(settings), ...flags];
  const env = { ...envFor(s3.endpoint), TALLYHOUSE_ADMIN_TOKEN: TOKEN };
  const nodes = [];
  for (let at = 0; at < count; at++) {
    const node = await newNode(join(directory, `node${at}`), all, env);
    const { send, sql } = client(node.url);
    const json = async (...call) => (await send(...call)).json();
    nodes.push(Object.assign(node, { send, sql, json, info: () => json('GET', '/v1/cluster') }));
  }
  onTestFailed(() =>
    console.log(nodes.map(({ url, output }) => `== ${url}\n${output.slice(-8000)}`).join('\n')),
  );
  onTestFinished(() => Promise.all(nodes.map((node) => node.stop())));
  const leader = (among = nodes) =>
    until(async () => {
      for (const node of among) if (node.isRunning && (await node.info()).role === 'leader') return node;
    });
  return { name, parts, nodes, leader, start: () => Promise.all(nodes.map((node) => node.restart())) };
}
