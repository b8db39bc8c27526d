import { basename } from 'node:path';

const DECLARATION = /^(export )?const ([A-Z][A-Z\d_]*)(: number)? = ([\d_A-Z *+/.-]+);$/gm;
const OF_A_SIZE = /(^|_)(MAX|MIN|PER|AT_ONCE|BYTES|ROWS|RECORDS|LINES|LENGTH|KEPT|LISTED|FAN_IN|WINDOW)(_|$)/;
const OF_A_TIME = /(^|_)(MS|MICROS|SECONDS|DAYS)(_|$)/;

const isSize = (name) => OF_A_SIZE.test(name) && !OF_A_TIME.test(name);

/** A threshold is known by its file's name and its own, as in `batch-builder ROWS_MAX`. */
const idOf = (path, name) => `${basename(path, '.ts')} ${name}`;

/** The constants of a source file that are sizes or counts. */
export function findThresholds(path, source) {
  return [...source.matchAll(DECLARATION)]
    .map((match) => match[2])
    .filter(isSize)
    .map((name) => idOf(path, name));
}

/** Makes each of those a variable while the tests run, so that `lower` can set it. No line moves. */
export const adjustableThresholds = {
  name: 'adjustable-thresholds',
  enforce: 'pre',
  transform(source, path) {
    if (!/\/src\/.*\.ts$/.test(path) || path.includes('node_modules')) return undefined;
    const code = source.replace(DECLARATION, (line, _, name) => {
      if (!isSize(name)) return line;
      const swap = `(value) => { const old = ${name}; ${name} = value; return old; }`;
      const register = `(globalThis.thresholds ??= []).push(['${idOf(path, name)}', ${swap}]);`;
      return `${line.replace('const ', 'let ')} ${register}`;
    });
    return { code, map: null };
  },
};
