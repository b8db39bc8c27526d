/** Each option of `serve` comes from its flag, or else its variable, or else the file that `--config` names. */

import { dirname, resolve } from 'node:path';
import type { Command, Option } from 'commander';
import { CONFIGURATION } from '../../api/apply/configuration.js';
import { DEFAULT_SETTINGS, resolveSettings } from '../../api/open-options.js';
import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown, snakeCase } from '../../base/errors/wording.js';
import { readYaml } from '../yaml-file.js';

const PREFIX = 'TALLYHOUSE_';
const SECRETS = ['ADMIN_TOKEN', 'STRIPE_KEY'].map((name) => PREFIX + name);
/** These have no flag, or belong to other commands. */
const OTHER_VARIABLES = [...SECRETS, ...['STRIPE_URL', 'TOKEN', 'URL'].map((name) => PREFIX + name)];
const PATHS = ['data', 'tlsCert', 'tlsKey', 'urlFile'];
const LISTS = ['corsOrigin'];
const SETTINGS = Object.keys(DEFAULT_SETTINGS);

export const variableOf = (name: string): string => PREFIX + snakeCase(name).toUpperCase();

/**
 * Switches such as `--reseed` are for one start, so they have no variable. `--set` has one for each setting
 * instead.
 */
export const hasVariable = (option: Option): boolean => option.required && option.name() !== 'set';

const refusal = (message: string, field?: string): TallyhouseError =>
  new TallyhouseError('invalid-argument', message, { field });

/**
 * Parses texts as the flag would. An error names their `field` but never repeats them, since they may hold a
 * password.
 */
function parseOption(option: Option, texts: readonly string[], field: string): unknown {
  try {
    return texts.reduce(
      (earlier: unknown, text) => (option.parseArg ? option.parseArg(text, earlier) : text),
      undefined,
    );
  } catch (error) {
    throw refusal(`${field}: ${messageOf(error)}`, field);
  }
}

function parseSetting(name: string, text: unknown, field: string): [string, number] {
  if (!/^(\d+|Infinity)$/.test(String(text)))
    throw refusal(`${field}: Write it as a whole number, or as Infinity.`, field);
  try {
    resolveSettings({ [name]: Number(text) });
  } catch (error) {
    throw refusal(`${field}: ${messageOf(error)}`, field);
  }
  return [name, Number(text)];
}

function fromVariables(options: readonly Option[], env: NodeJS.ProcessEnv): Record<string, unknown> {
  const values = options.flatMap((option) => {
    const name = option.attributeName();
    const text = env[variableOf(name)];
    // Kubernetes sets this for a Service that is named tallyhouse.
    if (name === 'port' && text?.startsWith('tcp://')) return [];
    const texts = LISTS.includes(name) ? text?.trim().split(/[\s,]+/) : [text];
    return text ? [[name, parseOption(option, texts as string[], variableOf(name))]] : [];
  });
  const set = SETTINGS.filter((name) => env[variableOf(name)]).map((name) =>
    parseSetting(name, env[variableOf(name)], variableOf(name)),
  );
  const known = [...options.map((option) => option.attributeName()), ...SETTINGS]
    .map(variableOf)
    .concat(OTHER_VARIABLES);
  // Kubernetes makes many with this prefix, so only near misses are mentioned.
  for (const name of Object.keys(env).filter((each) => each.startsWith(PREFIX) && !known.includes(each))) {
    const meant = nearestName(
      name.slice(PREFIX.length),
      known.map((each) => each.slice(PREFIX.length)),
    );
    if (meant !== undefined)
      console.error(`warning: ${shown(name)} means nothing.${didYouMean(PREFIX + meant)}`);
  }
  return { ...Object.fromEntries(values), set: Object.fromEntries(set) };
}

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function hintFor(key: string, options: readonly Option[]): string {
  if (SETTINGS.includes(key)) return ' It belongs under "set".';
  const variable = variableOf(key.replaceAll('-', '_'));
  if (SECRETS.includes(variable)) return ` A secret comes only from its variable, ${variable}.`;
  if (Object.hasOwn(CONFIGURATION.shape, key)) return ' It belongs in a file for "tallyhouse apply".';
  const names = options.map((each) => each.name());
  return didYouMean(nearestName(key, names) ?? names.find((name) => name.split('-').includes(key)));
}

function parseFileEntry(
  options: readonly Option[],
  path: string,
  key: string,
  value: unknown,
): [string, unknown] {
  if (key === 'set') {
    if (!isMap(value)) throw refusal('set: Write each setting below it, as in "queryMsMax: 600000".', key);
    return [
      key,
      Object.fromEntries(
        Object.entries(value).map(([name, text]) => parseSetting(name, text, `set.${name}`)),
      ),
    ];
  }
  const option = options.find((each) => each.name() === key || each.attributeName() === key);
  if (option === undefined) {
    throw refusal(`Unknown option ${shown(key)}.${hintFor(key, options)}`, key);
  }
  const name = option.attributeName();
  const items = LISTS.includes(name) ? [value].flat() : [value];
  if (items.some((item) => typeof item !== 'string' && typeof item !== 'number'))
    throw refusal(`${key}: Write it as it would be after --${option.name()}.`, key);
  return [
    name,
    PATHS.includes(name)
      ? resolve(dirname(path), String(value))
      : parseOption(option, items.map(String), key),
  ];
}

async function fromFile(options: readonly Option[], path: string): Promise<Record<string, unknown>> {
  const file = await readYaml(path);
  try {
    if (!isMap(file.value)) throw refusal(`${path} must hold options, as in "port: 7420".`);
    const given = Object.entries(file.value).filter(([, value]) => value !== null);
    return Object.fromEntries(given.map(([key, value]) => parseFileEntry(options, path, key, value)));
  } catch (error) {
    throw file.locate(error);
  }
}

export async function resolveServeOptions(
  command: Command,
  env: NodeJS.ProcessEnv,
): Promise<Record<string, unknown>> {
  const all = command.opts();
  const given = Object.fromEntries(
    Object.entries(all).filter(([name]) => command.getOptionValueSource(name) === 'cli'),
  );
  // A variable that a flag overrules need not make sense.
  const overruled = Object.fromEntries(Object.keys(given).map((name) => [variableOf(name), '']));
  const options = command.options.filter(hasVariable);
  const variables = fromVariables(options, { ...env, ...overruled });
  const path = given.config ?? variables.config;
  const inFile =
    path === undefined
      ? {}
      : await fromFile(
          options.filter((option) => option.name() !== 'config'),
          path,
        );
  const set = Object.assign({}, inFile.set, variables.set, given.set);
  return { ...all, ...inFile, ...variables, ...given, set };
}
