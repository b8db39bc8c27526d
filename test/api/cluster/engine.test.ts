import { expect, onTestFinished, test } from 'vitest';
import { selectBytes } from '../../../src/base/engine/engine.js';
import { parseEngineAddress } from '../../../src/base/engine/engine-address.js';
import { RemoteEngine } from '../../../src/base/engine/remote-engine.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { failureOf, openStore } from '../../support/store.js';
import { startClickHouse } from './clickhouse-stand-in.js';

function engineAt(url) {
  const address = parseEngineAddress(url);
  const engine = new RemoteEngine({
    address,
    sessions: 1,
    memoryBytesMax: 2 ** 30,
    statementMsMax: 60_000,
    host: systemHost,
  });
  onTestFinished(() => engine.close());
  return engine;
}

test('a profile that would cut the engine’s answers short is overruled', async () => {
  const profile = {
    limit: '2',
    offset: '1',
    additional_result_filter: 'n != 2',
    group_by_overflow_mode: 'any',
  };
  const engine = engineAt((await startClickHouse({ profile })).url);
  await engine.start();
  expect(String(await selectBytes(engine, 'SELECT number AS n FROM numbers(5)', 'CSV'))).toBe(
    '0\n1\n2\n3\n4\n',
  );
});

test('a profile that may not be overruled is refused by name, at the start and later', async () => {
  const fixed = [];
  const { url } = await startClickHouse({ profile: { limit: '2' }, fixed });
  const engine = engineAt(url);
  await engine.start();
  fixed.push('limit');
  const message = expect.stringMatching(/Setting limit should not be changed.*free to change settings/);
  expect(await failureOf(selectBytes(engine, 'SELECT 1', 'CSV'))).toMatchObject({
    type: 'unavailable',
    message,
  });
  expect(await failureOf(openStore(undefined, { engine: url }))).toMatchObject({
    type: 'invalid-argument',
    message,
  });
});
