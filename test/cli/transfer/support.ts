import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { importSources } from '../../../src/cli/import/import-files.js';
import { withSources } from '../../../src/formats/files/with-sources.js';
import { rowsOf, tempDirectory } from '../../support/store.js';

let serial = 0;
export const newNamespace = () => `import${++serial}`;

export function fileWith(content, name = 'data') {
  const path = join(tempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

export const importFiles = (target, origins, options) =>
  withSources(origins, options, (sources) => importSources(sources, target, options));

/** Imports one text, or several, into a new namespace unless the options name one. */
export function importerFor(shared) {
  return async (content, options = {}, name = 'data') => {
    const namespace = options.namespaceFrom ? undefined : newNamespace();
    const paths = (Array.isArray(content) ? content : [content]).map((each) => fileWith(each, name));
    const result = await importFiles(shared.store, paths, { namespace, ...options });
    return {
      ...result,
      said: [...result.notes, ...result.columns.map(({ note }) => note ?? '')].join('\n'),
      select: (columns, rest = 'ORDER BY ALL') =>
        rowsOf(shared.store, `SELECT ${columns} FROM ${result.namespaces[0]} ${rest}`),
    };
  };
}
