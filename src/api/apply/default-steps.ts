/** The steps of `apply` that set the defaults of namespaces that are created later. */

import { invalidField } from '../../base/errors/checked-object.js';
import { keysOf } from '../../base/jobs/sliced-json.js';
import { withFieldChanges } from '../../base/model/field-changes.js';
import { GLOB } from '../../base/model/globs.js';
import { isSameRecord, requireRoom } from '../../db/named-records.js';
import { buildNamespaceDefinition, type NamespaceChanges } from '../../db/namespaces/namespace-changes.js';
import { type Decide, recording } from '../../storage/decision.js';
import type { NamespaceDefaults } from '../../storage/state/records.js';
import { EMPTY_STATE, type State } from '../../storage/state/state.js';
import type { Step } from './step.js';

/** Each new namespace is matched against all of them. */
const DEFAULT_PATTERNS_MAX = 1000;

function decideDefaults(id: string, position: number, given: NamespaceChanges | null): Decide {
  return ({ namespaceDefaults }) => {
    const act = { action: 'namespace.defaults', target: id, details: given ?? {} };
    if (given === null)
      return namespaceDefaults.has(id) ? recording({ remove: { namespaceDefaults: [id] } }, act) : undefined;
    requireRoom(namespaceDefaults, 'pattern of defaults', id, DEFAULT_PATTERNS_MAX);
    // They are valid if a namespace could be created with them.
    buildNamespaceDefinition(EMPTY_STATE, 'any', given);
    const { limits, columns } = given;
    const record: NamespaceDefaults = {
      ...withFieldChanges({}, given),
      ...(limits && { limits: withFieldChanges({}, limits) }),
      ...(columns && { columns: withFieldChanges({}, columns) }),
      id,
      position,
    };
    if (isSameRecord(namespaceDefaults.get(id), record)) return undefined;
    return recording({ put: { namespaceDefaults: [record] } }, act);
  };
}

/**
 * The document's patterns take their order from it. They share out the positions that they have, and new ones after all
 * others. So applying a document again changes nothing, whatever was applied in between.
 */
export function listDefaultSteps(
  { namespaceDefaults }: State,
  given: Readonly<Record<string, NamespaceChanges | null>>,
): Step[] {
  const patterns = keysOf(given);
  if (patterns.length > 2 * DEFAULT_PATTERNS_MAX)
    throw invalidField('namespaceDefaults', 'it has too many patterns.', 'too-large');
  let last = Math.max(0, ...Array.from(namespaceDefaults.values(), ({ position }) => position));
  const positions = patterns
    .map((pattern) => namespaceDefaults.get(pattern)?.position ?? ++last)
    .sort((a, b) => a - b);
  return patterns.map((pattern, at) => {
    const path = `namespaceDefaults.${pattern}`;
    if (!GLOB.test(pattern)) throw invalidField(path, 'expected a namespace, or a pattern with * and ?.');
    return {
      kind: 'defaults',
      name: pattern,
      path,
      decide: decideDefaults(pattern, positions[at] as number, given[pattern] ?? null),
      view: (state) => state.namespaceDefaults.get(pattern),
    };
  });
}
