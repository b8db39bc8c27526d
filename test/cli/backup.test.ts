import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { flipBit } from '../support/damage.js';
import { cli, serve } from '../support/processes.js';
import { openStore, partFiles, tempDirectory } from '../support/store.js';

const printing = (code, text) => ({ code, stdout: expect.stringContaining(text) });

test('backup, verify and repair work on a live server, and restore makes a store of the backup', async () => {
  const [directory, backup, restored] = [tempDirectory(), tempDirectory(), tempDirectory()];
  const server = await serve(directory);
  const remote = (...args) => cli([...args, '--url', server.url]);
  await server.send('POST', '/v1/namespaces/web/events', '{"double1": 1}');
  await remote('flush');
  await server.send('POST', '/v1/namespaces/web/events', '{"double1": 2}');
  expect(await remote('backup', backup, '--copy')).toMatchObject(printing(0, 'Backed up 2 rows (1 part'));
  expect(await cli(['verify', '--backup', backup])).toMatchObject(printing(0, 'all is well'));

  flipBit(join(directory, 'parts', partFiles(directory)[0]));
  expect(await remote('verify')).toMatchObject(printing(1, 'tallyhouse repair'));
  expect(await remote('repair', backup)).toMatchObject(printing(0, 'Repaired 1 of 1'));
  expect(await remote('verify')).toMatchObject(printing(0, 'all is well'));

  expect(await cli(['restore', backup, '--data', restored])).toMatchObject(printing(0, 'Restored 2 rows'));
  const sum = await cli(['query', 'SELECT sum(double1) FROM web FORMAT CSV', '--data', restored]);
  expect(sum).toEqual({ code: 0, stdout: '3\n', stderr: '' });
});

test('the command that a damaged log names works as printed', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory);
  for (const blob1 of ['lost', 'kept']) await store.write('web', [{ blob1 }]);
  await store.close();
  const log = join(directory, 'log', readdirSync(join(directory, 'log'))[0]);
  flipBit(log, readFileSync(log).indexOf('lost'));
  const { code, stderr } = await cli(['serve', '--data', directory, '--port', '0']);
  expect(code).toBe(1);
  const command = /"tallyhouse (salvage .*)"/.exec(stderr)[1].split(' ');
  expect(await cli(command)).toMatchObject(printing(0, 'could not be read: 1.'));
  expect(await cli(['query', 'SELECT blob1 FROM _all FORMAT TSV', '--data', directory])).toMatchObject(
    printing(0, 'kept'),
  );
});
