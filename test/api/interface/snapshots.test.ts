// What users' programs rely on. `npm run snapshots` records a change, which then shows in review: it may only add.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { commandsOf, helpOf, reference } from '../../../scripts/reference.js';
import { OPENMETER_ROUTES } from '../../../src/server/compat/openmeter/routes.js';
import { buildOpenApi } from '../../../src/server/openapi.js';
import { ROUTES } from '../../../src/server/routes/all.js';
import { SYSTEM_NAMESPACES } from '../../../src/storage/state/system-namespaces.js';
import { updateMethodTables } from './method-tables.js';
import { publicTypes } from './public-types.js';
import { updateRecord } from './recorded-types.js';

const built = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const WORDS = ['description', 'summary', 'version'];

test('the types of the library and of the client', async () => {
  const recorded = readFileSync(built('test/api/interface/library.snap'), 'utf8');
  await expect(updateRecord(recorded, built('dist/index.d.ts'))).toMatchFileSnapshot('library.snap');
  await expect(publicTypes(built('client/dist/index.d.ts'))).toMatchFileSnapshot('client.snap');
});

test('the routes, and the columns of the product’s own tables', async () => {
  const { paths, components } = JSON.parse(
    JSON.stringify(buildOpenApi(ROUTES), (key, value) =>
      WORDS.includes(key) && typeof value === 'string' ? undefined : value,
    ),
  );
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, operation]) => [
      `${method.toUpperCase()} ${path}`,
      ...Object.entries(operation).map(([key, value]) => `  ${key} ${JSON.stringify(value)}`),
    ]),
  );
  const others = OPENMETER_ROUTES.map(({ method, path }) => `${method} ${path}`);
  const tables = SYSTEM_NAMESPACES.map(
    ({ id, name, columns }) => `${id} ${name} ${[...columns].map((pair) => pair.join('='))}`,
  );
  await expect([...routes, stringify(components), ...others, ...tables, ''].join('\n')).toMatchFileSnapshot(
    'routes.snap',
  );
});

test('the commands, flags and settings, which are also their reference', async () => {
  await expect(reference()).toMatchFileSnapshot('../../../docs/reference.md');
});

test('the library’s methods, each of which is in its page', async () => {
  const recorded = readFileSync(built('docs/library.md'), 'utf8');
  const { page, names } = updateMethodTables(recorded, built('dist/index.d.ts'));
  await expect(page).toMatchFileSnapshot('../../../docs/library.md');
  expect(names).toContain('write');
  expect(names.filter((name) => !page.includes(`| \`${name}(`))).toEqual([]);
});

test('every command has an example of itself in its help, and can print JSON', () => {
  const commands = [...commandsOf()];
  expect(commands.length).toBeGreaterThan(50);
  expect(
    commands
      .filter(
        ([name, command]) => !new RegExp(`Examples?:\n.*tallyhouse ${name}\\b`, 's').test(helpOf(command)),
      )
      .map(([name]) => name),
  ).toEqual([]);
  expect(
    commands
      .filter(([, { options }]) => !options.some(({ long }) => long === '--json'))
      .map(([name]) => name),
  ).toEqual(['serve']);
});
