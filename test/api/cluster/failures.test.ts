import { setTimeout as sleep } from 'node:timers/promises';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { faultsOf } from '../../../scripts/cluster/faults.js';
import { TOKEN } from '../../support/processes.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { DAY, failureOf } from '../../support/store.js';
import { canRunReplicas, newCluster, sharedServers, until } from './support.js';

const ROWS = 20;
const SETTINGS = {
  flushIntervalMs: 1500,
  sharedPartAgeMsMax: 4000,
  mergeIntervalMs: 2000,
  clusterBackupIntervalMs: 4000,
};
const BILLING = {
  meters: { calls: { namespace: 'api', aggregation: 'sum', value: 'double1' } },
  plans: {
    flat: { currency: 'USD', charges: [{ name: 'Calls', meter: 'calls', model: 'perUnit', price: 1 }] },
  },
  billing: { default: { plan: 'flat' } },
};

describe.skipIf(!canRunReplicas('a cluster under faults'))('a cluster under faults', () => {
  const servers = sharedServers({ natsServers: 3, ownS3: true });

  test('asks NATS for another leader when the stream seems short, unless a node still leads', async () => {
    const { name, nodes } = await newCluster(servers, 2);
    const [ahead, behind] = nodes;
    const connection = await connect({
      servers: servers.nats.servers.map(({ port }) => `127.0.0.1:${port}`),
    });
    onTestFinished(() => connection.close());
    const { streams } = await jetstreamManager(connection, { checkAPI: false });
    let asks = 0;
    connection.subscribe(`$JS.API.STREAM.LEADER.STEPDOWN.${name}`, { callback: () => asks++ });

    await ahead.restart();
    await behind.restart();
    await behind.stop();
    await ahead.send('POST', '/v1/namespaces/api/events', '[{"double1":1}]');
    expect(asks).toBe(0);

    // Emptied under a leader, it looks like a replica that has stopped storing.
    const { config } = await streams.info(name);
    await streams.delete(name);
    const elected = (await streams.add(config)).cluster.leader;
    await until(
      async () => ((await streams.info(name).catch(() => {}))?.cluster.leader ?? elected) !== elected,
    );

    const refusals = [];
    await until(() => {
      ahead.json('POST', '/v1/sql', 'SELECT 1').then(
        (answer) => refusals.push(answer.detail),
        () => {},
      );
      return sleep(1000, refusals.join().includes("NATS's stream lacks entries"));
    });
    asks = 0;
    await until(() => asks > 0);

    await ahead.stop();
    await behind.restart(['--reseed']);
    asks = 0;
    expect((await failureOf(ahead.restart())).message).toContain('--reseed');
    await connection.flush();
    expect(asks).toBe(0);
  });

  test('loses no acknowledged row, counts none twice, bills each once, and never answers from the past', {
    timeout: scaled(400_000),
  }, async () => {
    const random = new Random(seedFor('cluster faults'));
    const cluster = { ...servers, ...(await newCluster(servers, 3, SETTINGS)) };
    await cluster.start();
    const now = new Date();
    const lastMonthMs = Date.UTC(now.getUTCFullYear(), now.getUTCMonth(), 1) - 2 * DAY;

    /** To any node, until one answers. A paused node is given up on, and may act on the request when it wakes. */
    async function resend(path, body, headers) {
      for (;;) {
        const request = { method: 'POST', body, headers: { authorization: `Bearer ${TOKEN}`, ...headers } };
        const answer = await fetch(random.pick(cluster.nodes).url + path, {
          ...request,
          signal: AbortSignal.timeout(2500),
        })
          .then(async (response) => ({ status: response.status, json: await response.json() }))
          .catch(() => ({ status: 503 }));
        if (answer.status === 200) return answer.json;
        expect([429, 503], JSON.stringify(answer)).toContain(answer.status);
        await sleep(50);
      }
    }
    const sql = async (text) => (await resend('/v1/sql?format=JSONCompact', text)).data;

    let sent = 0;
    let acknowledged = 0;
    let isOver = false;
    async function write() {
      const batch = sent++;
      const rowOf = (n) => ({
        timestamp: lastMonthMs,
        index1: `customer${batch >> 3}`,
        blob1: `${batch}.${n}`,
        double1: 1,
      });
      const rows = Array.from({ length: ROWS }, (_, n) => ({
        ...rowOf(n),
        ...(batch % 2 && { event_id: `${batch}.${n}` }),
      }));
      const send = () =>
        resend(
          '/v1/namespaces/api/events',
          JSON.stringify(rows),
          batch % 2 ? {} : { 'idempotency-key': `${batch}` },
        );
      const { accepted, duplicates } = await send();
      expect(accepted + duplicates).toBe(ROWS);
      acknowledged++;
      if (random.chance(0.2)) expect(await send()).toEqual({ accepted: 0, duplicates: ROWS });
    }
    async function read() {
      const before = acknowledged;
      const [[rows, distinct]] = await sql('SELECT count(), uniqExact(blob1) FROM api');
      expect(rows).toBe(distinct);
      expect(Number(rows)).toBeGreaterThanOrEqual(before * ROWS);
    }
    const close = () => resend('/v1/billing/close', '{}');
    async function repeat(work, pauseMs) {
      while (!isOver) await work().then(() => sleep(pauseMs));
    }

    await write();
    await resend('/v1/apply', JSON.stringify(BILLING));
    const load = Promise.all([
      repeat(write, 50),
      repeat(write, 50),
      repeat(read, 30),
      repeat(read, 30),
      repeat(close, 2000),
    ]);
    const writesGoOn = () => {
      const goal = acknowledged + 10;
      return Promise.race([until(() => acknowledged >= goal), load]);
    };
    try {
      for (let round = 0; round < scaled(1); round++) {
        for (const [name, start] of Object.entries(faultsOf(cluster))) {
          const end = await start();
          // In the outage of S3, a flush must come due.
          await Promise.all([writesGoOn(), sleep(name.startsWith('S3') ? 2 * SETTINGS.flushIntervalMs : 0)]);
          await end();
          await writesGoOn();
        }
      }
    } finally {
      isOver = true;
    }
    await load;

    const leader = await cluster.leader();
    expect(await leader.json('POST', '/v1/billing/close', '{}')).toMatchObject({ failures: [] });
    for (const node of cluster.nodes)
      expect(await node.sql('SELECT count(), uniqExact(blob1) FROM api')).toEqual([
        [`${sent * ROWS}`, `${sent * ROWS}`],
      ]);
    expect(await leader.json('POST', '/v1/admin/verify')).toMatchObject({ rows: sent * ROWS, problems: [] });
    expect(
      Number((await sql("SELECT count() FROM _audit WHERE action = 'cluster.lead'"))[0][0]),
    ).toBeGreaterThanOrEqual(3);

    // What came after a customer's close is an adjustment in the running period.
    const statements = [];
    for (let after = -1; after < statements.length; ) {
      after = statements.length;
      statements.push(...(await leader.json('GET', `/v1/statements?after=${after}`)).statements);
    }
    const adjustments = [];
    for (const { customer } of statements)
      adjustments.push(await leader.json('GET', `/v1/customers/${customer}/draft`));
    expect(cluster.nodes.map(({ output }) => output).join()).not.toContain('Warning:');
    const customers = Math.ceil(sent / 8);
    expect(statements.map(({ number }) => number)).toEqual(
      Array.from({ length: customers }, (_, at) => at + 1),
    );
    expect(new Set(statements.map(({ customer }) => customer)).size).toBe(customers);
    expect([...statements, ...adjustments].reduce((sum, { total }) => sum + Number(total), 0)).toBe(
      sent * ROWS,
    );
  });
});
