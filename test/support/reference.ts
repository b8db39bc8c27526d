import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { ChildEngine } from '../../src/base/engine/child-engine.js';
import { selectBytes } from '../../src/base/engine/engine.js';
import { silentLogger } from '../../src/base/host/loggers.js';
import { systemHost } from '../../src/base/host/system-host.js';

const numbered = (prefix, type) =>
  Array.from({ length: 20 }, (_, n) => `${prefix}${n + 1} ${type}`).join(', ');

/** Plain ClickHouse, which reads each query as it was written. */
export function referenceEngine() {
  let directory = '';
  let engine = null;
  beforeAll(() => {
    directory = mkdtempSync(join(tmpdir(), 'tallyhouse-reference-'));
    const place = { workingDirectory: directory, scratchDirectory: directory };
    engine = new ChildEngine({
      ...place,
      sessions: 1,
      memoryBytesMax: 2 ** 31,
      host: systemHost,
      logger: silentLogger,
    });
  });
  afterAll(async () => {
    await engine.close();
    rmSync(directory, { recursive: true, force: true });
  });

  return {
    bytes: (sql, format) => selectBytes(engine, `${sql}\n`, format),
    async result(sql) {
      return comparable((await this.bytes(sql, 'JSONCompact')).toString());
    },

    /** One empty table, `_all`, with no key to prune by, and a view of it for each namespace. */
    async reset(namespaces, names = {}) {
      const aliases = Object.entries({ dataset: 'namespace', ...names }).map(
        ([name, slot]) => `\`${name}\` ALIAS ${slot}`,
      );
      await engine.execute(`CREATE OR REPLACE TABLE _all (
        namespace String, index1 String, timestamp DateTime DEFAULT toDateTime(_timestamp_ms),
        ${numbered('blob', 'String')}, ${numbered('double', 'Float64')},
        _sample_interval UInt32 DEFAULT 1, event_id String, _timestamp_ms DateTime64(3), ${aliases}) ENGINE = Log`);
      const extra = ['dataset', ...Object.keys(names)].map((name) => `\`${name}\``);
      for (const name of namespaces) {
        await engine.execute(
          `CREATE OR REPLACE VIEW \`${name}\` AS SELECT *, ${extra} FROM _all WHERE namespace = '${name}'`,
        );
      }
    },

    /** Takes flat rows whose `timestamp` is in milliseconds. */
    async insert(rows) {
      const lines = rows.map(({ timestamp, ...row }) =>
        JSON.stringify({ ...row, _timestamp_ms: new Date(timestamp) }),
      );
      await engine.execute(`INSERT INTO _all FORMAT JSONEachRow ${lines.join('\n')}`);
    },
  };
}

/** How far a query with a LIMIT reads depends on its blocks, so only whether it reports that is compared. */
export function comparable(json) {
  const { rows_before_limit_at_least: before, ...result } = JSON.parse(json);
  return { ...result, reportsLimit: before !== undefined };
}
