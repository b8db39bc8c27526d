import type { Bytes } from '../../base/engine/quote.js';
import { atOnce, type Sliced } from '../../base/jobs/slices.js';
import { SLOTS } from '../../base/model/columns.js';
import { fixedStartOf, outOfScope } from '../../base/model/globs.js';
import { slotSetFrom } from '../../base/model/slot-set.js';
import { type Catalog, namespacePartsOf, tenantParts } from '../../storage/state/catalog.js';
import { type Namespace, unwrittenNamespace } from '../../storage/state/namespace.js';
import { startOfNamespace } from '../../storage/state/namespace-defaults.js';
import { findNamespace, namespacesFrom, type State } from '../../storage/state/state.js';
import { type Actor, mayRead, mayWrite } from '../access/actor.js';
import type { Budget } from '../sql/budget.js';
import { type Range, type RangeSet, startingWith, successor, TEXTS } from './range-set.js';

const ALL_SLOTS = slotSetFrom(SLOTS);
/** Caches the number of parts that a token's patterns match. Counting visits each of those namespaces, which is too slow for every query. */
const PART_COUNTS = new WeakMap<Catalog, Map<string, number>>();

/** The namespaces as one actor may know them. Planning sees no others, so no answer or error can tell of them. */
export class VisibleNamespaces {
  readonly actor: Actor;
  readonly #state: State;
  readonly #budget: Budget | undefined;

  constructor(state: State, actor: Actor, budget?: Budget) {
    this.#budget = budget;
    this.#state = state;
    this.actor = actor;
  }

  get format1Through(): number {
    return this.#state.format1Through;
  }

  /** Fails if the actor may not read that name, whether or not there is such a namespace. */
  find(name: string): Namespace | undefined {
    if (!mayRead(this.actor, name)) throw outOfScope('read', name);
    return this.#shown(findNamespace(this.#state, name));
  }

  /** Like `find`, for a caller that shows only the columns, which a writer may know too. */
  findSchema(name: string): Namespace | undefined {
    return mayWrite(this.actor, name) ? this.#shown(findNamespace(this.#state, name)) : this.find(name);
  }

  /** A namespace that does not exist, as it would start. The caller checks that the actor may read or write that name. */
  asIfCreated(name: string): Namespace {
    const { schema, settings } = startOfNamespace(this.#state, name);
    return { ...unwrittenNamespace(name), ...schema, ...settings };
  }

  /** In order of name. It makes a search for each range, so a list of names, or a prefix, costs what it names. */
  *list(names: RangeSet<Bytes> = TEXTS.all): Sliced<Namespace[]> {
    const { admin, read } = this.actor;
    const readable = admin ? TEXTS.all : TEXTS.of(read.map(rangeOfGlob));
    const found: Namespace[] = [];
    for (const [from, to] of TEXTS.intersection([names, readable])) {
      this.#budget?.spend(4);
      for (const namespace of namespacesFrom(this.#state, from)) {
        if (namespace.name >= to) break;
        this.#budget?.spendTime(1 + read.length);
        yield;
        if (!mayRead(this.actor, namespace.name)) continue;
        this.#budget?.spend(1);
        found.push(this.#shown(namespace) as Namespace);
      }
    }
    return found;
  }

  /** Like `list`, without a pause. It is for drafts, where the budget bounds the work. */
  within(names?: RangeSet<Bytes>): Namespace[] {
    return atOnce(this.list(names));
  }

  /** Undefined for a token for one `index1`, since a count would tell of the other rows. */
  *partsStored(): Sliced<number | undefined> {
    const { catalog } = this.#state;
    if (this.actor.index !== undefined) return undefined;
    if (this.actor.admin) return tenantParts(catalog);
    const key = this.actor.read.join();
    const known = PART_COUNTS.get(catalog)?.get(key);
    if (known !== undefined) return known;
    let parts = 0;
    for (const { id } of yield* this.list()) {
      parts += namespacePartsOf(catalog, id).parts;
      yield;
    }
    PART_COUNTS.set(catalog, (PART_COUNTS.get(catalog) ?? new Map<string, number>()).set(key, parts));
    return parts;
  }

  /** A token for one `index1` sees every slot as used, since the real set would tell it about other customers' rows. */
  #shown(namespace: Namespace | undefined): Namespace | undefined {
    return namespace && this.actor.index !== undefined ? { ...namespace, usedSlots: ALL_SLOTS } : namespace;
  }
}

function rangeOfGlob(glob: string): Range<Bytes> {
  const start = fixedStartOf(glob);
  return start === glob ? [glob, successor(glob)] : startingWith(start);
}
