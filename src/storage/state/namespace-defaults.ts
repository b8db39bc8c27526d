/** The settings with which a namespace starts, by patterns of its name. */

import { changeColumns } from '../../base/model/column-editor.js';
import { isSlot } from '../../base/model/columns.js';
import { matchesAny } from '../../base/model/globs.js';
import { retentionMs } from '../../base/model/retention.js';
import { EMPTY_SCHEMA, type Schema } from '../../base/model/schema.js';
import type { NamespaceDefinition } from './entry.js';
import type { NamespaceDefaults } from './records.js';
import { findNamespace, type State } from './state.js';

/** So many different sets of matching patterns are remembered. */
const CACHED_STARTS_MAX = 1000;

type Settings = Omit<NamespaceDefinition, 'id' | 'name' | 'columns' | 'types' | 'holds' | 'formerNames'>;

interface Start {
  readonly settings: Settings;
  readonly schema: Schema;
}

const PLAIN_START: Start = { settings: {}, schema: EMPTY_SCHEMA };
const STARTS = new WeakMap<State['namespaceDefaults'], Map<string, Start>>();

/** If two patterns give a name, or a slot, the later one keeps it. */
function mergeColumns(matching: readonly NamespaceDefaults[]): [string, string][] {
  const columns = new Map<string, string>();
  for (const pattern of matching) {
    const given = Object.entries(pattern.columns ?? {});
    const slots = new Set<string>(given.map(([, slot]) => slot).filter(isSlot));
    for (const [name, slot] of columns) if (slots.has(slot)) columns.delete(name);
    for (const [name, slot] of given) columns.set(name, slot);
  }
  return [...columns];
}

function merge(matching: readonly NamespaceDefaults[]): Start {
  let settings: Settings = {};
  for (const { id: _, position: __, columns: ___, limits, ...given } of matching)
    settings = { ...settings, ...given, ...(limits && { limits: { ...settings.limits, ...limits } }) };
  if (settings.dedupWindow !== undefined) settings = { ...settings, hasOwnDedupWindow: true };
  const { retention, minRetention } = settings;
  if (minRetention && retentionMs(minRetention) > retentionMs(retention))
    settings = { ...settings, retention: minRetention };
  const columns = changeColumns(EMPTY_SCHEMA, mergeColumns(matching), 'declare');
  return { settings, schema: { ...EMPTY_SCHEMA, ...columns, retention: settings.retention, minRetention } };
}

/** How a namespace of this name would start, were it created now. */
export function startOfNamespace({ namespaceDefaults }: State, name: string): Start {
  if (namespaceDefaults.size === 0) return PLAIN_START;
  const matching = [...namespaceDefaults.values()].filter(({ id }) => matchesAny([id], name));
  const key = matching.map(({ id }) => id).join();
  const known = STARTS.get(namespaceDefaults) ?? new Map<string, Start>();
  const start = known.get(key) ?? merge(matching.sort((a, b) => a.position - b.position));
  if (known.size < CACHED_STARTS_MAX) STARTS.set(namespaceDefaults, known.set(key, start));
  return start;
}

/** What rows for this name are read by, whether or not the namespace exists. */
export function schemaForWrites(state: State, name: string): Schema {
  return findNamespace(state, name) ?? startOfNamespace(state, name).schema;
}
