import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDirectory } from './support/store.js';

function check(files) {
  const root = tempDirectory();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const { status, stderr } = spawnSync(process.execPath, ['scripts/check-imports.js', root], {
    encoding: 'utf8',
  });
  return { status, problems: stderr.split('\n').slice(0, -1) };
}

const importing = (path) => `import type { A } from '${path}.js';\n`;

test.each([
  [{ 'storage/a.ts': importing('../db/b') }, 'storage/a.ts may not import db/b.ts'],
  [{ 'storage/a.ts': importing('../formats/b') }, 'storage/a.ts may not import formats/b.ts'],
  [{ 'cli/a.ts': "await import('../storage/b.js');" }, 'cli/a.ts may not import storage/b.ts'],
  [{ 'server/a.ts': importing('../db/sql/b') }, 'server/a.ts may not import db/sql/b.ts'],
  [{ 'features/x/a.ts': importing('../y/b') }, 'features/x/a.ts may not import features/y/b.ts'],
  [{ 'storage/a.ts': 'Date.now();' }, 'storage/a.ts: Date.now( must go through the host'],
  [{ 'tools/a.ts': '' }, 'tools/a.ts: "tools" is not one of the listed folders'],
  [{ 'db/a.ts': importing('./b'), 'db/b.ts': importing('./a') }, 'A cycle: db/a.ts -> db/b.ts -> db/a.ts'],
])('the check on imports refuses %j', (files, problem) => {
  expect(check(files)).toEqual({ status: 1, problems: [problem] });
});

test('it allows what the layout does', () => {
  const files = {
    'db/a.ts': importing('../storage/b'),
    'features/x/a.ts': importing('../y/index'),
    'server/compat/a.ts': importing('../../db/sql/b'),
    'cli/a.ts': 'Date.now();',
  };
  expect(check(files)).toEqual({ status: 0, problems: [] });
});
