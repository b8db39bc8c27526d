/** Each test goes past a size at which import or pull does something else. */
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Dataset } from '../../../src/cli/pull/dataset.js';
import { ALL_INDEXES } from '../../../src/cli/pull/index-range.js';
import { Pager } from '../../../src/cli/pull/pager.js';
import { pullDataset } from '../../../src/cli/pull/pull-dataset.js';
import { SqlApi } from '../../../src/cli/pull/sql-api.js';
import { TimeZone } from '../../../src/formats/values/time-zone.js';
import { sharedServer } from '../../support/http.js';
import { answerWithoutEnd, listenWith } from '../../support/listen.js';
import { TOKEN } from '../../support/processes.js';
import { countOf, DAY, failureOf, NOW, rowsOf, sharedStore, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { importerFor, importFiles, newNamespace } from './support.js';

const shared = sharedStore();
const importText = importerFor(shared);
const lines = (count, lineOf) => Array.from({ length: count }, (_, at) => `${lineOf(at)}\n`).join('');
const refusalOf = async (...call) => (await failureOf(importText(...call))).message;

/** The store, with a list of the writes that held rows. */
function notingWrites() {
  const { store } = shared;
  const writes = [];
  async function write(...call) {
    const result = await store.write(...call);
    if (result.accepted > 0) writes.push(result.accepted);
    return result;
  }
  return { writes, write, namespace: (name) => store.namespace(name) };
}

describe('an import', () => {
  test('takes up to 10,000 files and 100,000 namespaces', async () => {
    // Crosses 'with-sources FILES_MAX', 'survey NAMESPACES_MAX'.
    const files = importFiles(shared.store, Array(10_001).fill('absent'), { namespace: 'a' });
    expect((await failureOf(files)).message).toContain('up to 10,000 files');
    const text = `team\n${lines(100_001, (at) => `team${at}`)}`;
    expect(await refusalOf(text, { namespaceFrom: 'team' })).toContain('at most 100,000 namespaces');
  });

  test('fills more namespaces than it asks about at once, and shows five rows', async () => {
    // Crosses 'plan REQUESTS_AT_ONCE', 'survey KEPT_ROWS', 'import-files SAMPLE_ROWS'.
    const text = `team,n\n${lines(40, (at) => `wide${at},${at}`)}`;
    expect((await importText(text, { namespaceFrom: 'team', dryRun: true })).sample).toHaveLength(5);
    expect((await importText(text, { namespaceFrom: 'team' })).namespaces).toHaveLength(40);
    expect(await rowsOf(shared.store, 'SELECT n FROM wide39')).toEqual([[39]]);
  });

  test('cuts long rows into batches of 2 MiB, also past the 4 MiB that it samples', async () => {
    // Crosses 'batches BATCH_LENGTH', 'survey SAMPLE_LENGTH_MAX'.
    lower({ 'batches BATCHES_PER_GROUP': 1 });
    const target = notingWrites();
    const { accepted } = await importerFor({ store: target })(
      `n,text\n${lines(600, (at) => `${at},${'x'.repeat(10_000)}`)}`,
    );
    expect([accepted, target.writes]).toEqual([600, [210, 210, 180]]);
  });

  test('keeps text whole that has no ASCII for longer than a chunk', async () => {
    // Crosses 'input CHUNK_BYTES', 'utf8-transcoder SAMPLE_BYTES'.
    const text = '語'.repeat(10_000);
    const result = await importText(`text\n${lines(8, () => text)}`);
    expect(await result.select('DISTINCT text')).toEqual([[text]]);
  });

  test('keeps JSON below the eighth level as text', async () => {
    const nested = [...'abcdefghijk'].reduceRight((inner, key) => ({ [key]: inner }), 1);
    const { columns, select } = await importText(JSON.stringify(nested));
    expect(await select(columns[0].slot)).toEqual([['{"i":{"j":{"k":1}}}']]);
  });

  test('knows an access log by one of its first ten lines', async () => {
    // Crosses 'log-lines SAMPLE_LINES'.
    const line = '1.2.3.4 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 5\n';
    const columnsAfter = async (junk) =>
      (
        await importText(lines(junk, () => 'junk') + line, {
          dryRun: true,
          rejects: join(tempDirectory(), 'rejects'),
        })
      ).columns.map(({ name }) => name);
    expect(await columnsAfter(9)).toContain('status');
    expect(await columnsAfter(10)).toEqual(['junk']);
  });

  test('finds a header below 29 rows of titles, and not below 31', async () => {
    // Crosses 'csv-layout TITLE_RECORDS_MAX'.
    const titled = (titles) =>
      `${lines(titles, (at) => `Title ${at}`)}city,n\n${lines(300, (at) => `Oslo,${at}`)}`;
    expect(await (await importText(titled(29))).select('count(), max(n)', '')).toEqual([['300', 299]]);
    expect(await refusalOf(titled(31))).toMatch(/Line 32/);
  });

  test('keeps a number as text that follows a thousand words', async () => {
    // Crosses 'column-survey WORDS_TRIED_MAX', 'survey SAMPLE_ROWS', 'csv-layout SAMPLE_RECORDS'.
    const result = await importText(`word\n${lines(1001, () => 'many')}007\n`);
    expect(await result.select('min(word)', '')).toEqual([['007']]);
  });

  test('finds an index of 86 wide characters too long before it stores a row', async () => {
    const target = notingWrites();
    const text = `key\n${lines(9000, () => 'a')}${'語'.repeat(85)}\n${'語'.repeat(86)}\n`;
    const { message } = await failureOf(importerFor({ store: target })(text, { index: 'key' }));
    expect([message, target.writes]).toEqual([expect.stringMatching(/Line 9003.*the limit is 256/), []]);
  });

  test('lists 50 columns in a refusal, and takes up to 1,100', async () => {
    // Crosses 'find-column LISTED_NAMES_MAX'.
    const wide = (columns) =>
      lines(2, (row) => Array.from({ length: columns }, (_, at) => (row ? at : `c${at}`)));
    expect(await refusalOf(wide(53), { index: 'nothing like it' })).toContain('"c49" and 3 more');
    expect(await refusalOf(wide(1101))).toMatch(/1,?100 columns/);
  });

  test('places local times rightly after more days than it keeps offsets for', () => {
    const zone = new TimeZone('+02:00');
    const days = Array.from({ length: 100_001 }, (_, day) => day * DAY);
    expect([...days, 0].filter((localMs) => zone.fromLocal(localMs) !== localMs - 7_200_000)).toEqual([]);
  });
});

describe('a pull', () => {
  const source = sharedServer();
  const apiAt = (api) => new SqlApi({ api, account: 'abc', token: TOKEN, requestsPerSecond: 1e6 });

  test('ends a write at the first whole second past 8 MiB', async () => {
    // Crosses 'pull-dataset WRITE_BYTES'.
    const rowOf = (_, at) => ({ timestamp: NOW - 3_600_000 + 1000 * (at >> 1), blob1: 'x'.repeat(10_000) });
    await source.store.write('long', Array.from({ length: 900 }, rowOf));
    const target = notingWrites();
    const namespace = newNamespace();
    const options = { namespace, fromMs: NOW - 3_600_000, toMs: NOW, pageRows: 1000 };
    await pullDataset(new Dataset(apiAt(source.url), 'long'), target, options);
    expect(target.writes).toEqual([838, 62]);
    expect(await countOf(shared.store, namespace)).toBe(900);
  });

  test('takes 200,000 rows of one second, and refuses more', async () => {
    // Crosses 'pager SECOND_ROWS_MAX'.
    const pageOf = (count) => {
      const rows = Array(count).fill({ second: 0, sampleInterval: 1 });
      const rowsBetween = async (_from, _to, most) => ({
        rows: rows.slice(0, most + 1),
        hasMore: count > most,
      });
      return new Pager({ rowsBetween }, 100, ALL_INDEXES).pageFrom(0, 60);
    };
    expect((await pageOf(200_000)).rows).toHaveLength(200_000);
    expect((await failureOf(pageOf(200_001))).type).toBe('too-large');
  });

  test('refuses an answer of over 256 MiB, and quotes 300 characters of an error', async () => {
    // Crosses 'sql-api ANSWER_BYTES_MAX', 'sql-api EXCERPT_LENGTH'.
    const endless = await listenWith((_, response) => answerWithoutEnd(response));
    expect((await failureOf(apiAt(endless).ask('SELECT 1'))).message).toContain('over 256 MiB');
    const wordy = await listenWith((_, response) => response.writeHead(400).end('x'.repeat(400)));
    expect((await failureOf(apiAt(wordy).ask('SELECT 1'))).message).toMatch(/: x{300}\.$/);
  });
});
