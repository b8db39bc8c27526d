/** Statements whose answers have been reused. Parsing and drafting one again would cost more than finding its answer. */

import type { State } from '../../../storage/state/state.js';
import type { Actor } from '../../access/actor.js';
import { findFixedValue } from '../../sql/fixed-calls.js';
import { findFunction } from '../../sql/functions.js';
import { descendantsOf } from '../../sql/walk.js';
import type { Draft } from '../draft.js';
import { type ParsedStatement, type StatementText, type Summary, summarize } from '../parsed-statement.js';
import { FairCache, type Weighed } from './fair-cache.js';
import { scopeOf } from './keys.js';

const STATEMENTS_BYTES_MAX = 16 * 1024 * 1024;
const SQL_LENGTH_MAX = 8192;
/** What a tree costs in memory for each character of its statement, and a draft for each of its JSON. */
const TREE_BYTES_PER_CHARACTER = 64;
const DRAFT_BYTES_PER_CHARACTER = 4;

export interface KnownStatement extends Weighed {
  readonly parsed: ParsedStatement;
  readonly summary: Summary;
  /** Absent if the statement reads the clock. Beside that, only a change of the namespaces can change its draft. */
  readonly drafted?: { readonly draft: Draft; readonly namespaces: WeakRef<State['namespaces']> };
}

/** Undefined for a long statement or one that reads views, and unless all its parameters are text, as they are over HTTP. */
export function findStatementKey(actor: Actor, text: StatementText): string | undefined {
  const isText = [text.sql, ...Object.values(text.params ?? {})].every((value) => typeof value === 'string');
  if (!isText || text.views !== undefined || text.sql.length > SQL_LENGTH_MAX) return undefined;
  return scopeOf(actor) + JSON.stringify(text);
}

export function findDraft({ drafted }: KnownStatement, { namespaces }: State): Draft | undefined {
  return drafted?.namespaces.deref() === namespaces ? drafted.draft : undefined;
}

export class StatementCache {
  readonly #statements = new FairCache<KnownStatement>(() => STATEMENTS_BYTES_MAX);

  find({ tenant }: Actor, key: string): KnownStatement | undefined {
    return this.#statements.get(tenant, key);
  }

  /** The draft must have been made from this state. */
  keep(actor: Actor, key: string, parsed: ParsedStatement, draft: Draft, state: State): void {
    const known = this.find(actor, key);
    if (known !== undefined && (known.drafted?.draft ?? draft) === draft) return;
    const drafted = readsClock(parsed) ? undefined : { draft, namespaces: new WeakRef(state.namespaces) };
    const bytes =
      TREE_BYTES_PER_CHARACTER * key.length +
      DRAFT_BYTES_PER_CHARACTER * JSON.stringify(drafted ?? '').length;
    this.#statements.set(actor.tenant, key, { parsed, summary: summarize(parsed), drafted, bytes });
  }
}

function readsClock({ command }: ParsedStatement): boolean {
  for (const node of 'query' in command ? descendantsOf(command.query) : []) {
    if (node.kind === 'call' && findFixedValue(findFunction(node.name)?.name ?? '', node, 0)) return true;
  }
  return false;
}
