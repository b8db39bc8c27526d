// The library's types are derived from schemas and operations, so their text says little. The record in library.snap is
// compiled instead, and the type checker says whether each of its exports still means the same.
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tempDirectory } from '../../support/store.js';
import { publicTypes } from './public-types.js';
import { printExports } from './type-printer.js';

const NODE_MODULES = fileURLToPath(new URL('../../../node_modules', import.meta.url));
/** Before each member of a printed interface, and before its closing brace. */
const MEMBER_START = /\n(?= {4}[\w[(<]|\}$)/;

/** Writes a record as a `.d.ts` file, and gives its path. */
export function writeAsModule(record) {
  const directory = tempDirectory();
  symlinkSync(NODE_MODULES, join(directory, 'node_modules'));
  const text = record
    .replace(/^export (\w+)$/gm, 'export { $1 };')
    .replace(/^import (\w+) of (.+)$/gm, "import type { $1 } from '$2';")
    .replace(/^(?=class |function |const )/gm, 'declare ')
    .replace(/\n\n/g, '\n');
  const path = join(directory, 'record.d.ts');
  writeFileSync(path, text);
  return path;
}

/** Without a declaration, it takes the export away. */
function replaceExport(record, name, declaration) {
  const declares = new RegExp(`^(export|interface|type|class|function|const) ${name}\\b`);
  const others = record
    .trim()
    .split(/\n(?=[a-z])/)
    .filter((statement) => !declares.test(statement));
  return [...others, ...(declaration === undefined ? [] : [`export ${name}`, declaration])].join('\n');
}

/** The members that an interface has gained, as a second declaration of it. Undefined if anything else has changed. */
function declareGains(before = '', after = '') {
  const [head, ...members] = after.split(MEMBER_START);
  const old = before.split(MEMBER_START);
  if (!head.startsWith('interface ') || !old.every((each) => each === head || members.includes(each)))
    return undefined;
  return [head, ...members.filter((each) => !old.includes(each)), '}'].join('\n');
}

/** The record itself if `entry` exports the same types. Otherwise a new one, in which an addition only adds lines. */
export function updateRecord(record, entry) {
  const actual = printExports(entry);
  const replaced = new Set();
  let updated = record;
  for (;;) {
    const path = writeAsModule(updated);
    const recorded = printExports(path);
    const names = [...new Set([...actual.keys(), ...recorded.keys()])].sort();
    const differing = names.filter((name) => actual.get(name) !== recorded.get(name));
    if (differing.length === 0) return replaced.size === 0 ? record : publicTypes(path);
    // New exports come first, since others may refer to them. Then one at a time, since others may extend it.
    const added = differing.filter((name) => !recorded.has(name));
    const next = differing.find((name) => !replaced.has(name));
    if (next === undefined) throw new Error(`Write these into the record by hand: ${differing.join(', ')}.`);
    for (const name of added.length > 0 ? added : [next]) {
      const gains = declareGains(recorded.get(name), actual.get(name));
      updated = gains ? `${updated.trim()}\n${gains}` : replaceExport(updated, name, actual.get(name));
      replaced.add(name);
    }
  }
}
