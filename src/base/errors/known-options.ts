import { TallyhouseError } from './tallyhouse-error.js';
import { didYouMean, nearestName, shown } from './wording.js';

export function unknownOption(name: string, known: Iterable<string>): TallyhouseError {
  const suggestion = nearestName(name, known);
  return new TallyhouseError('invalid-argument', `Unknown option ${shown(name)}.${didYouMean(suggestion)}`, {
    field: name,
    suggestion,
  });
}

/**
 * A misspelt option is refused, since ignoring it would change what the call means: `dryrun` would be a real run.
 * `names` has every option of the type, with false for an internal one, which is never suggested.
 */
export function knownOptions<Options extends object>(
  options: Options | null | undefined,
  names: Readonly<Record<keyof Options, boolean>>,
): Partial<Options> {
  if (options === undefined || options === null) return {};
  if (typeof options !== 'object')
    throw new TallyhouseError('invalid-argument', `Options are an object, unlike ${shown(options)}.`);
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(names, name));
  if (unknown === undefined) return options;
  throw unknownOption(
    unknown,
    Object.keys(names).filter((name) => names[name as keyof Options]),
  );
}
