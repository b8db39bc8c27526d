import { invalidField } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { SystemReader } from '../../db/query/system-reader.js';
import type { Decide } from '../../storage/decision.js';
import type { State } from '../../storage/state/state.js';
import type { ConfigurationChange } from './results.js';

/** One thing to set. */
export interface Step {
  readonly kind: ConfigurationChange['kind'];
  readonly name: string;
  /** Where the document has it, if not under its kind and name. */
  readonly path?: string;
  /** Reads the rows that `decide` needs. */
  load?(reader: SystemReader, state: State): Promise<void>;
  readonly decide: Decide;
  /** What a diff shows of it. Undefined if it does not exist. */
  view(state: State, nowMs: number): object | undefined;
  /** Has the engine check its SQL. `readerAt` reads in another state than the one before the step. */
  check?(reader: SystemReader, state: State, readerAt: (state: State) => SystemReader): Promise<void>;
  /** What follows from it, given the state before it. */
  describeEffect?(before: State): string | null;
}

/** Names the part of the document that a failure is about. */
export function withFieldPath(
  error: unknown,
  { kind, name, path = kind === 'billing' ? kind : `${kind}s.${name}` }: Pick<Step, 'kind' | 'name' | 'path'>,
): unknown {
  if (
    !(error instanceof TallyhouseError) ||
    !['invalid-argument', 'not-found', 'conflict', 'too-large'].includes(error.type)
  )
    return error;
  const { field, reason = error.message } = error.details;
  const type = error.type === 'not-found' ? 'invalid-argument' : error.type;
  return invalidField(field ? `${path}.${field}` : path, reason, type);
}
