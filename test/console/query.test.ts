import { describe, expect, test } from 'vitest';
import { eventually, TOKEN } from '../support/processes.js';
import { DAY, ENDLESS_QUERY, repeated } from '../support/store.js';
import {
  downloaded,
  expectRefusals,
  expectRows,
  go,
  POLL,
  press,
  rowsOf,
  runSql,
  seriousFindings,
  settled,
  sharedConsole,
  shows,
  sqlPath,
  typeSql,
} from './support.js';

const consoles = sharedConsole();

describe.runIf(consoles.isThere)('the page Query', () => {
  test('completes SQL, marks its errors, keeps every digit, and shares, recalls, cancels and downloads', async () => {
    const { store, visit } = await consoles.serve();
    await store.write(
      'web-1',
      [
        { 'the path': '=1+1', size: -2 },
        { 'the path': 'a\t"b"\\n\n', size: 3 },
      ],
      { columns: 'auto' },
    );
    const page = await visit('query');
    const editor = page.getByRole('textbox', { name: 'SQL' });
    const complete = async (typed, option) => {
      await page.keyboard.type(typed);
      await page.getByRole('option', { name: option }).first().click();
    };
    await editor.press('Control+a');
    await complete('SELECT 1 FROM we', 'web-1');
    await complete(' WHERE the', 'the path');
    expect(await editor.textContent()).toBe('SELECT 1 FROM "web-1" WHERE "the path"');

    await runSql(page, `SELECT 1,\n '😀😀', sise FROM "web-1"`);
    expect([
      await page.locator('.cm-lintRange-error').textContent(),
      await page.getByRole('alert').textContent(),
    ]).toEqual(['sise', expect.stringContaining('Did you mean "size"?')]);
    expectRefusals(page, ['400']);

    await runSql(page, ENDLESS_QUERY);
    await eventually(async () => (await store.queries()).length === 1);
    await press(page, 'Cancel');
    await eventually(async () => (await store.queries()).length === 0);

    const sql = `SELECT "the path", size, toDecimal128('0.123456789012345678901', 21) AS exact, NULL AS none FROM "web-1" WHERE length('%41') = 3 ORDER BY size`;
    await runSql(page, sql);
    const rows = [
      ['=1+1', '-2', '0.123456789012345678901', 'NULL'],
      ['a\t"b"\\n', '3', '0.123456789012345678901', 'NULL'],
    ];
    await expectRows(page, 'Result', rows);
    expect(await downloaded(page, 'CSV')).toBe(
      `\ufeffthe path,size,exact,none\r\n'=1+1,-2,0.123456789012345678901,\r\n"a\t""b""\\n\n",3,0.123456789012345678901,\r\n`,
    );
    await press(page, 'Copy link');
    const link = await page.evaluate(() => navigator.clipboard.readText());
    expect(link).not.toContain(TOKEN);

    await runSql(page, 'SELECT arrayJoin(range(30000)) AS n');
    await shows(page, 'cut after its first 10,000 rows');
    expect((await downloaded(page, 'CSV')).split('\r\n').slice(-2)).toEqual(['29999', '']);
    await press(page, 'History');
    expect(await seriousFindings(page)).toEqual([]);
    await press(page, sql);
    await expectRows(page, 'Result', rows);
    await page.getByRole('radio', { name: 'Engine steps' }).check();
    await page.getByRole('button', { name: /^Sorting: / }).waitFor();
    await page.goto(link);
    await expectRows(page, 'Result', rows);
  });

  test('explores without SQL, counting sampled rows for what they stand for', async () => {
    const { store, visit } = await consoles.serve();
    const rows = [
      { events: "o'k\\", size: 1, _sample_interval: 10 },
      { events: "o'k\\", size: 5 },
      { events: 'b', size: 7 },
    ];
    await store.write('web', rows, { columns: 'auto' });
    const page = await visit('query?mode=explore');
    await shows(page, 'Engine steps');
    await page.getByLabel('Step', { exact: true }).selectOption('In total');
    await page.getByLabel('Split by').selectOption('events');
    await expectRows(page, 'Result', [
      ["o'k\\", '11'],
      ['b', '1'],
    ]);
    await page.getByLabel('Measure').selectOption('Sum');
    await press(page, 'Filter');
    await page.getByLabel('Where').selectOption('events');
    await page.getByLabel('Value').fill("o'k\\");
    await page.keyboard.press('Enter');
    await expectRows(page, 'Result', [["o'k\\", '15']]);
    await page.getByRole('link', { name: 'Open as SQL' }).click();
    await shows(page, 'GROUP BY events');
  });

  test('shows, completes and explores typed and nested columns, among a thousand', async () => {
    const { store, visit } = await consoles.serve();
    const fillers = Array.from({ length: 995 }, (_, at) => [`filler.n${at}`, at]);
    await store.write('llm', [{ ...Object.fromEntries(fillers), timestamp: Date.now() - 3 * DAY }], {
      columns: 'auto',
    });
    const rows = [
      { usage: { tokens: 3, id: 9223372036854775806n, ok: true, tags: ["it's", 'b'] } },
      { usage: { id: 9223372036854775807n, ok: false } },
    ];
    await store.write('llm', [...rows, ...Array(48).fill({})], { columns: 'auto' });

    const page = await visit('namespaces/llm');
    await shows(page, '120 of 1,003 columns');
    await page.getByLabel('Find a column').fill('usage.');
    await shows(page, '4 of 1,003 columns');
    await press(page, 'usage.id');
    await expect
      .poll(async () => (await rowsOf(page, 'Recent rows')).slice(0, 3), POLL)
      .toEqual([
        ['NULL', '9223372036854775807', 'false', '[]'],
        ['3', '9223372036854775806', 'true', "['it\\'s','b']"],
        ['NULL', 'NULL', 'NULL', '[]'],
      ]);
    await go(page, 'namespaces/llm?tab=columns');
    await page.getByLabel('Find a column').fill('tags');
    await expectRows(page, 'Columns', [
      ['usage.tags', 'Array(String)', 'automatic text[]', '', 'RenameDrop'],
    ]);

    await go(page, 'query');
    const editor = page.getByRole('textbox', { name: 'SQL' });
    await editor.press('Control+a');
    await page.keyboard.type('SELECT 1 FROM llm WHERE usage.tok');
    await page.getByRole('option', { name: 'usage.tokens' }).click();
    expect(await editor.textContent()).toBe('SELECT 1 FROM llm WHERE usage.tokens');

    const explore = (options, ...filter) => {
      const filters = new URLSearchParams(filter.map((value) => ['f', value]));
      return go(page, `query?mode=explore&step=none&${options}&${new URLSearchParams({ filters })}`);
    };
    await explore('measure=sum&of=usage.id');
    await expectRows(page, 'Result', [['18446744073709551613']]);
    await explore('measure=average&of=usage.tokens', 'usage.tags', '=', "it's");
    await expectRows(page, 'Result', [['3']]);
    await explore('measure=max&of=usage.id', 'usage.ok', '=', 'true');
    await expectRows(page, 'Result', [['9223372036854775806']]);
    await explore('measure=average&of=usage.id&by=usage.ok', 'usage.id', '=', '9223372036854775807');
    await expectRows(page, 'Result', [['false', '9223372036854776000']]);
  });

  test('Enter starts a line, Tab completes, and what is typed outlasts a visit to the explorer', async () => {
    const { store, visit } = await consoles.serve();
    await store.write('web', [{ bytes: 1, größe_kb: 2 }], { columns: 'auto' });
    const page = await visit('query');
    const lines = () => page.locator('.cm-line').allTextContents();
    async function tab(option) {
      await page.getByRole('option', { name: option, selected: true }).waitFor();
      // The list takes no key in its first moments.
      await page.waitForTimeout(150);
      await page.keyboard.press('Tab');
    }
    await typeSql(page, 'SELECT sum(bytes) AS total');
    await page.keyboard.press('Control+Space');
    await page.getByRole('option').first().waitFor();
    await page.waitForTimeout(150);
    await page.keyboard.press('Enter');
    await page.keyboard.type('FROM web WHERE größe_');
    await tab('größe_kb');
    expect(await lines()).toEqual(['SELECT sum(bytes) AS total', 'FROM web WHERE "größe_kb"']);

    await typeSql(page, 'SELECT 1 FROM web WHERE bxyz');
    for (let left = 0; left < 3; left++) await page.keyboard.press('ArrowLeft');
    await page.keyboard.type('yte');
    await tab(/^bytes/);
    expect(await lines()).toEqual(['SELECT 1 FROM web WHERE bytes']);

    await page.getByRole('radio', { name: 'Explorer' }).check();
    await shows(page, 'Open as SQL');
    await page.getByRole('radio', { name: 'SQL' }).check();
    await expect.poll(lines, POLL).toEqual(['SELECT 1 FROM web WHERE bytes']);
  });

  test('CSV saves the question on the screen, also while its answer is on the way', async () => {
    const { store, visit } = await consoles.serve();
    await store.write('web', [{ path: '/a' }, { path: '/b' }, { path: '/b' }], { columns: 'auto' });
    const page = await visit('query?mode=explore&step=none&by=path');
    await press(page, 'Filter');
    await page.getByLabel('Where').selectOption('path');
    await settled(page);
    await page.route('**/v1/sql*', (route) => setTimeout(() => route.continue().catch(() => {}), 500));
    await page.getByLabel('Value').fill('/a');
    expect(await downloaded(page, 'CSV')).toBe('\ufeffpath,events\r\n/a,1\r\n');
  });

  test('a long query ends when it is cancelled or left, and Back does not start it again', async () => {
    const { store, visit } = await consoles.serve();
    await store.write('web', [{}]);
    // The page also lists the tables and their columns, whenever it opens.
    const listLong = async () => (await store.queries()).filter(({ sql }) => !sql.includes('FROM system.'));
    const runs = (count) => eventually(async () => (await listLong()).length === count);
    const isAsked = (text) => page.waitForRequest((request) => request.postData()?.includes(text));
    const page = await visit('query');

    await runSql(page, ENDLESS_QUERY);
    await press(page, 'Cancel');
    await runs(0);
    await go(page, 'namespaces');
    await page.goBack();
    await shows(page, 'The query was cancelled.');
    expect(await listLong()).toEqual([]);
    await press(page, 'Try again');
    await runs(1);
    await go(page, 'namespaces');
    await runs(0);

    await store.setView('slow', {
      sql: `SELECT sipHash64(r0, r1, r2, r3, r4, r5) AS n FROM web ${repeated(6)}`,
    });
    await go(page, 'query?mode=explore&table=web');
    await Promise.all([isAsked('FROM slow'), page.getByLabel('Namespace or view').selectOption('slow')]);
    await Promise.all([isAsked('max(n)'), page.getByLabel('Measure').selectOption('Maximum')]);
    await press(page, 'Cancel');
    await shows(page, 'The query was cancelled.');
    await runs(0);

    // Only the second run, under EXPLAIN ANALYZE, is long.
    await go(page, sqlPath('SELECT 1'));
    await page.route('**/v1/sql*', (route) =>
      route.continue(
        route.request().postData().startsWith('EXPLAIN')
          ? { postData: `EXPLAIN ANALYZE ${ENDLESS_QUERY}` }
          : {},
      ),
    );
    const view = (name) => page.getByRole('radio', { name }).check();
    await view('Engine steps');
    await runs(1);
    await view('Table');
    await runs(0);
    await view('Engine steps');
    await runs(1);
    await press(page, 'Cancel');
    await runs(0);
    await view('Table');
    await view('Engine steps');
    await shows(page, 'The query was cancelled.');
    expect(await listLong()).toEqual([]);
  });

  test('a bad filter or link gets a plain message, and a long query outlasts a reload', async () => {
    const { store, visit } = await consoles.serve();
    await store.write('web', [{ status: 200 }], { columns: 'auto' });
    const page = await visit();
    const filters = new URLSearchParams({ filters: 'f=status&f=%3D&f=abc' });
    for (const [options, message] of [
      [`${filters}`, 'The filter on status needs a number, such as 404 or 0.5, not "abc".'],
      ['table=gone', 'There is no namespace or view "gone" that this token may read. Choose another.'],
      ['by=gone', 'web has no column "gone". It may have been renamed or dropped. Choose another.'],
      [
        'measure=sum&of=gone',
        'web has no column "gone". It may have been renamed or dropped. Choose another.',
      ],
      ['span=2 DAY', 'There is no period "2 DAY". Choose another.'],
    ]) {
      await go(page, `query?mode=explore&${options}`);
      expect([await page.getByRole('alert').textContent(), await page.getByLabel('Result').count()]).toEqual([
        message,
        0,
      ]);
    }

    await go(page, 'query');
    await runSql(page, `SELECT length('${'ö '.repeat(70_000)}') AS bytes`);
    await expectRows(page, 'Result', [['210000']]);
    await page.reload();
    await expectRows(page, 'Result', [['210000']]);
  });

  test('explores a view, which may have no time and no weight, and a column of times', async () => {
    const { store, visit } = await consoles.serve();
    await store.configure('web', { columns: { due: 'time', seats: 'integer' } });
    await store.write('web', [
      { due: '2026-03-01T10:00:00Z', seats: 2 },
      { due: '2026-03-02T10:00:00Z', seats: 5 },
      {},
    ]);
    await store.setView('a_view', { sql: 'SELECT toDecimal64(seats, 1) AS seats FROM web' });
    const page = await visit('query?mode=explore&step=none');
    await expectRows(page, 'Result', [['3']]);
    const filter = (...parts) =>
      new URLSearchParams({ filters: new URLSearchParams(parts.map((part) => ['f', part])) });
    await go(page, `query?mode=explore&step=none&${filter('due', '>', '2026-03-01 10:00')}`);
    await expectRows(page, 'Result', [['1']]);
    await go(page, `query?mode=explore&step=none&${filter('seats', '!=', ' 5')}`);
    await expectRows(page, 'Result', [['2']]);
    await go(page, 'query?mode=explore&table=a_view&measure=sum');
    await expectRows(page, 'Result', [['7']]);
  });
});
