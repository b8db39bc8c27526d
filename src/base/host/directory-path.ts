import { resolve } from 'node:path';
import { TallyhouseError } from '../errors/tallyhouse-error.js';

/** The absolute path of a directory that a caller has given to `method`. */
export function resolveDirectory(directory: unknown, method: string): string {
  if (typeof directory === 'string' && directory !== '' && !directory.includes('\0'))
    return resolve(directory);
  throw new TallyhouseError('invalid-argument', `${method}() takes the path of a directory.`);
}
