/** A wide table of page views, with 64-bit ids, dates and times. Once imported, it answers as the engine does from the file. */
import { describe, expect, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { referenceEngine } from '../../support/reference.js';
import { rowsOf } from '../../support/store.js';
import { fileWith, importFiles } from './support.js';

const reference = referenceEngine();
const shared = sharedServer();

const hashOf = (salt) => `cityHash64(number, '${salt}')`;
const oneOf = (salt, values) =>
  `${JSON.stringify(values).replaceAll('"', "'")}[1 + ${hashOf(salt)} % ${values.length}]`;
const numbered = (prefix, length, make) =>
  Object.fromEntries(Array.from({ length }, (_, at) => [`${prefix}${at}`, make(`${prefix}${at}`)]));

/** Each column's type, and its value in the row `number`. */
const COLUMNS = {
  ViewID: ['Int64', hashOf('view')],
  ViewTime: ['DateTime', '1372636800 + number * 977'],
  ViewDate: ['Date', 'toDate(ViewTime)'],
  BrowserTime: ['DateTime', `1372636800 + ${hashOf('clock')} % 5000000`],
  VisitorID: ['Int64', `cityHash64(${hashOf('visitor')} % 40)`],
  PageHash: ['Int64', `${oneOf('page', [0, 1, 2])} + 2868000000000000001`],
  SiteID: ['Int32', oneOf('site', [7, 7, 7, 12, 400])],
  Address: ['Int32', `cityHash64(${hashOf('address')} % 90)`],
  Source: ['Int16', oneOf('source', [-1, 0, 0, 3, 6])],
  Width: ['Int16', oneOf('width', [0, 1024, 1368, 1917])],
  Page: [
    'String',
    oneOf('path', ['', 'http://a.example/x?q=1,2', 'https://www.b.example/shop/', 'http://a.example/é']),
  ],
  Phrase: ['String', oneOf('phrase', ['', '', 'red shoes', 'погода', ' 2 for 1 ', 'NULL', 'a\nb'])],
  ...numbered('Flag', 50, (name) => ['Int16', `${hashOf(name)} % 2`]),
  ...numbered('Timing', 20, (name) => ['Int32', `${hashOf(name)} % 100000`]),
  ...numbered('Label', 23, (name) => ['String', oneOf(name, ['', '', 'ru', '15', 'x y'])]),
};
const STRUCTURE = Object.entries(COLUMNS).map(([name, [type]]) => `${name} ${type}`);
const VALUES = Object.entries(COLUMNS).map(([name, [type, value]]) => `CAST(${value} AS ${type}) AS ${name}`);
const IN_JULY = "SiteID = 7 AND ViewDate >= '2013-07-03' AND ViewDate <= '2013-07-15'";

const QUERIES = [
  `SELECT ${Object.keys(COLUMNS)} FROM views ORDER BY ViewTime`,
  'SELECT COUNT(*), SUM(Source), AVG(Width), AVG(VisitorID), MIN(ViewDate), MAX(ViewDate) FROM views',
  'SELECT COUNT(DISTINCT VisitorID), COUNT(DISTINCT Phrase), COUNT(DISTINCT ViewID) FROM views WHERE Source <> 0',
  "SELECT Phrase, MIN(Page), COUNT(DISTINCT VisitorID) AS n FROM views WHERE Page LIKE '%a.example%' AND Page NOT LIKE '%é' AND Phrase <> '' GROUP BY Phrase ORDER BY n DESC, Phrase",
  'SELECT VisitorID, extract(minute FROM ViewTime) AS part, COUNT(*) FROM views GROUP BY VisitorID, part ORDER BY COUNT(*) DESC, VisitorID, part LIMIT 9',
  'SELECT COUNT(*) FROM views WHERE PageHash = 2868000000000000002 AND Source IN (-1, 6)',
  "SELECT SiteID, AVG(length(Page)) AS size FROM views WHERE Page <> '' GROUP BY SiteID HAVING COUNT(*) > 400 ORDER BY size DESC",
  String.raw`SELECT REGEXP_REPLACE(Page, '^\\w+://(?:www\.)?([^/]*).*', '\1') AS host, COUNT(*) FROM views GROUP BY host ORDER BY host`,
  `SELECT ${Array.from({ length: 90 }, (_, at) => `SUM(Width + ${at})`)} FROM views`,
  'SELECT 1, Address, Address - 5, COUNT(*) AS n FROM views GROUP BY 1, Address, Address - 5 ORDER BY n DESC, Address LIMIT 9',
  `SELECT CASE WHEN (Flag1 = 0 AND Flag40 = 0) THEN Page ELSE '' END AS entry, PageHash, ViewDate, COUNT(*) AS n FROM views WHERE ${IN_JULY} GROUP BY entry, PageHash, ViewDate ORDER BY n DESC, entry, PageHash, ViewDate LIMIT 9 OFFSET 20`,
  `SELECT DATE_TRUNC('hour', BrowserTime) AS start, COUNT(*) FROM views WHERE ${IN_JULY} GROUP BY DATE_TRUNC('hour', BrowserTime) ORDER BY DATE_TRUNC('hour', BrowserTime) LIMIT 9 OFFSET 20`,
];

/** A whole number is a double here, and a date or a time has milliseconds. */
const comparable = (rows) =>
  rows.map((row) =>
    row.map((value) => String(value).replace(/(?<=^\d{4}-\d\d-\d\d.*?)( 00:00:00)?(\.000)?$/, '')),
  );

describe.each([
  ['parquet', 'Parquet'],
  ['csv', 'CSVWithNames'],
])('from %s', (ending, format) => {
  test('105 columns are imported whole, and give the answers of the engine', async () => {
    const path = fileWith(
      await reference.bytes(`SELECT ${VALUES} FROM numbers(2000)`, format),
      `views.${ending}`,
    );
    const imported = await importFiles(shared.store, [path], { namespace: ending, timestamp: 'ViewTime' });
    expect(imported.columns).toHaveLength(105);
    for (const sql of QUERIES) {
      // The engine's own average of 64-bit ids wraps around.
      const exact = sql.replace('AVG(VisitorID)', 'AVG(toInt128(VisitorID))');
      const expected = await reference.result(
        exact.replace('views', `file('${path}', ${format}, '${STRUCTURE}')`),
      );
      expect(expected.data.length, sql).toBeGreaterThan(0);
      expect(comparable(await rowsOf(shared.store, sql.replace('views', ending))), sql).toEqual(
        comparable(expected.data),
      );
    }
  });
});
