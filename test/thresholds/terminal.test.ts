import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { remoteWrite } from '../../src/api/remote/remote-write.js';
import { drawResult } from '../../src/cli/output/result-table.js';
import { drawTable } from '../../src/cli/output/table.js';
import { readYaml } from '../../src/cli/yaml-file.js';
import { flipBit } from '../support/damage.js';
import { cli } from '../support/processes.js';
import { failureOf, openStore, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

async function expectTwoTables() {
  const drawn = await text(drawResult([Buffer.from('name\nString\nada\nbob\neve\n')]));
  expect(drawn.match(/name|ada|bob|eve|3 rows/g)).toEqual(['name', 'ada', 'bob', 'name', 'eve', '3 rows']);
}

test('a result of many rows is drawn as several tables', async () => {
  lower({ 'result-table TABLE_ROWS_MAX': 2 });
  await expectTwoTables();
});

test('so is one of long rows', async () => {
  lower({ 'result-table TABLE_LENGTH_MAX': 5 });
  await expectTwoTables();
});

test('a long cell is shown whole, and does not widen its column', () => {
  // Crosses 'table COLUMN_WIDTH_MAX'.
  const lines = drawTable([{ name: 'a', isNumeric: false }], [['x'.repeat(200)]]).split('\n');
  expect([lines[0].length, lines[3].length]).toEqual([124, 204]);
});

test("a file of options, and the columns' names in a URL, have a greatest size", async () => {
  lower({ 'yaml-file FILE_BYTES_MAX': 4, 'remote-write OPTIONS_LENGTH_MAX': 10 });
  const path = join(tempDirectory(), 'options.yaml');
  writeFileSync(path, 'a: 12');
  expect((await failureOf(readYaml(path))).type).toBe('too-large');
  const writing = remoteWrite(undefined)('web', Buffer.alloc(0), { names: { path: 'blob1' } });
  expect((await failureOf(writing)).message).toContain('Shorten them');
});

test('a salvage lists the first 20 entries that it lost', async () => {
  // Crosses 'damage-commands INDEXES_SHOWN_MAX'.
  const directory = tempDirectory();
  const store = await openStore(directory);
  const texts = Array.from({ length: 21 }, (_, at) => `lost ${at};`);
  for (const blob1 of [...texts, 'kept']) await store.write('web', [{ blob1 }]);
  await store.close();
  const log = join(directory, 'log', readdirSync(join(directory, 'log'))[0]);
  for (const lost of texts) flipBit(log, readFileSync(log).indexOf(lost));
  expect((await cli(['salvage', '--data', directory])).stdout).toContain(' 18, 19, 20, …. ');
});

test("an import's sample cuts long cells, and a pull's page has a greatest size", async () => {
  // Crosses 'import-report SAMPLE_CELL_LENGTH_MAX', 'pull-command PAGE_ROWS_MAX'.
  const input = `note\n${'x'.repeat(41)}\n`;
  expect((await cli(['import', '-', '--namespace', 'web', '--dry-run'], { input })).stdout).toContain(
    ` ${'x'.repeat(40)}… `,
  );
  expect((await cli(['pull', 'web', '--page-rows', '100001'])).stderr).toContain('from 1 to 100,000');
});
