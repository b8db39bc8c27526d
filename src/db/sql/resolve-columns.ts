/** The second half of the checker: every name must mean something, and each table learns which are used. */

import { nearestName, shown } from '../../base/errors/wording.js';
import type { Budget } from './budget.js';
import { firstSelectOf, hasName, type Outline, type Reference, type Scope, type Source } from './outline.js';
import { writeName } from './replace-names.js';
import { SqlError } from './sql-error.js';
import type { Identifier, Query, Star, TableName } from './syntax.js';

const WIDE_COLUMNS_MIN = 64;

/** The columns of a stored table. */
export interface TableColumns {
  has(name: string): boolean;
  names(): Iterable<string>;
  /** What `*` stands for, in order. */
  star(): readonly string[];
  /** Explains why the table lacks this name, if there is more to say than that it is unknown. */
  explainMissing(name: string): string | undefined;
}

export interface Resolution {
  /** What each stored table must supply. Under a `*`, its own columns come first and in order. */
  readonly columnsOf: ReadonlyMap<TableName, readonly string[]>;
  /** Columns that a table supplies for some other clause, and that a `*` must leave out. */
  readonly hiddenFrom: ReadonlyMap<Star, readonly string[]>;
  /** Those that stand for many columns, in a SELECT with `ORDER BY ALL`. */
  readonly wideStars: ReadonlySet<Star>;
}

interface Outputs {
  readonly names: ReadonlySet<string>;
  /** Whether it has columns that the engine names after their expressions, such as `count()`. */
  readonly hasUnnamed: boolean;
}

export function resolveColumns(
  outline: Outline,
  tables: ReadonlyMap<TableName, TableColumns>,
  budget: Budget,
): Resolution {
  const resolver = new Resolver(outline, tables, budget);
  for (const star of outline.stars) resolver.useStar(star);
  for (const identifier of outline.identifiers) resolver.useIdentifier(identifier);
  return {
    columnsOf: new Map([...resolver.used].map(([table, names]) => [table, [...names]])),
    hiddenFrom: new Map(outline.stars.map((star) => [star.node, resolver.hiddenFrom(star)])),
    wideStars: new Set(
      outline.stars
        .filter((star) => star.scope.select.ordersByAll && resolver.isWide(star))
        .map(({ node }) => node),
    ),
  };
}

/** Where a name might be valid, it is accepted, and the engine decides. */
class Resolver {
  readonly used: Map<TableName, Set<string>>;
  readonly #outline: Outline;
  readonly #tables: ReadonlyMap<TableName, TableColumns>;
  readonly #outputs = new Map<Query, Outputs>();
  readonly #budget: Budget;

  constructor(outline: Outline, tables: ReadonlyMap<TableName, TableColumns>, budget: Budget) {
    this.#budget = budget;
    this.#outline = outline;
    this.#tables = tables;
    this.used = new Map([...tables.keys()].map((table) => [table, new Set()]));
  }

  useStar({ node, scope }: Reference<Star>): void {
    const sources = this.#sourcesOf(node, scope);
    if (sources.length === 0) {
      const reason =
        node.qualifier === undefined ? '"*" needs a FROM.' : `Unknown table ${shown(node.qualifier)}.`;
      throw new SqlError(reason, node.at);
    }
    for (const source of sources) for (const name of this.#starOf(source)) this.#use(source, name);
  }

  isWide({ node, scope }: Reference<Star>): boolean {
    return this.#sourcesOf(node, scope).some(
      (source) => this.#starOf(source).length - node.except.length >= WIDE_COLUMNS_MIN,
    );
  }

  hiddenFrom({ node, scope }: Reference<Star>): string[] {
    const sources = this.#sourcesOf(node, scope);
    const hidden = sources.flatMap((source) => {
      const shownNames = new Set(this.#starOf(source));
      this.#budget.spend((this.used.get(source.table as TableName)?.size ?? 0) / 4);
      return [...(this.used.get(source.table as TableName) ?? [])].filter((name) => !shownNames.has(name));
    });
    const clash = hidden.find((name) => sources.some((source) => this.#starOf(source).includes(name)));
    if (clash === undefined) return hidden;
    throw new SqlError(
      `"*" would show ${shown(clash)} for only one of these tables. Write t.* for each.`,
      node.at,
    );
  }

  useIdentifier(reference: Reference<Identifier>): void {
    const { parts } = reference.node;
    const [first] = parts;
    let isKnown = false;
    for (let scope: Scope | undefined = reference.scope; scope !== undefined; scope = scope.parent) {
      isKnown ||=
        scope.aliases.has(first) && (scope !== reference.scope || !hasName(reference.inAliases, first));
      this.#budget.spend(1 + scope.sources.length * parts.length);
      let isColumn = false;
      for (const source of scope.sources) {
        const isQualified = source.qualifier === first && this.#usePath(source, parts.slice(1));
        // The engine prefers a column `usage.tokens` to the column `tokens` of a table `usage`, so it must get both.
        if (this.#usePath(source, parts) || isQualified) isColumn = true;
      }
      if (isColumn) return;
    }
    if (!isKnown) throw this.#unknown(reference);
  }

  /** `a.b.c` may be a column, or the element `c` of a column `a.b`, and so on. The longest name wins. */
  #usePath(source: Source, parts: readonly string[]): boolean {
    for (let length = parts.length; length > 0; length--) {
      this.#budget.spend(length - 1);
      if (this.#use(source, parts.slice(0, length).join('.'))) return true;
    }
    return false;
  }

  #use(source: Source, name: string): boolean {
    if (source.query !== undefined) {
      const { names, hasUnnamed } = this.#outputsOf(source.query);
      return names.has(name) || (hasUnnamed && !/^[A-Za-z_][\w.]*$/.test(name));
    }
    const table = source.table as TableName;
    if (this.#tables.get(table)?.has(name) !== true) return false;
    this.used.get(table)?.add(name);
    return true;
  }

  #sourcesOf(star: Star, scope: Scope): Source[] {
    this.#budget.spend(scope.sources.length);
    return scope.sources.filter(
      (source) => star.qualifier === undefined || source.qualifier === star.qualifier,
    );
  }

  #starOf(source: Source): readonly string[] {
    const names =
      source.query === undefined
        ? (this.#tables.get(source.table as TableName)?.star() ?? [])
        : [...this.#outputsOf(source.query).names];
    this.#budget.spend(1 + names.length);
    return names;
  }

  #outputsOf(query: Query): Outputs {
    const known = this.#outputs.get(query);
    if (known !== undefined) return known;
    const scope = this.#outline.scopes.get(firstSelectOf(query)) as Scope;
    const outputs = { names: new Set<string>(), hasUnnamed: false };
    for (const item of scope.select.items) {
      if (item.kind === 'alias') outputs.names.add(item.name);
      else if (item.kind === 'identifier')
        for (const from of [0, 1, -1]) outputs.names.add(item.parts.slice(from).join('.'));
      else if (item.kind !== 'star') outputs.hasUnnamed = true;
      else {
        const except = new Set(item.except);
        outputs.hasUnnamed ||= item.transform !== undefined;
        for (const source of this.#sourcesOf(item, scope)) {
          outputs.hasUnnamed ||= source.query !== undefined && this.#outputsOf(source.query).hasUnnamed;
          for (const name of this.#starOf(source)) if (!except.has(name)) outputs.names.add(name);
        }
      }
    }
    this.#outputs.set(query, outputs);
    return outputs;
  }

  #unknown({ node, scope }: Reference<Identifier>): SqlError {
    const qualified = scope.sources.filter(
      (source) => node.parts.length > 1 && source.qualifier === node.parts[0],
    );
    const name = node.parts.slice(qualified.length > 0 ? 1 : 0).join('.');
    const candidates = qualified.length > 0 ? [] : [...scope.aliases.keys()];
    for (const source of qualified.length > 0 ? qualified : scope.sources) {
      const table = this.#tables.get(source.table as TableName);
      const explanation = table?.explainMissing(name);
      if (explanation !== undefined) return new SqlError(explanation, node.at);
      for (const candidate of table?.names() ?? this.#starOf(source)) candidates.push(candidate);
    }
    // Comparing two names costs the product of their lengths.
    this.#budget.spend(candidates.length * (1 + name.length ** 2 / 1024));
    const written = node.parts.join('.');
    const field = candidates.find((candidate) => candidate.startsWith(`${written}.`));
    if (field !== undefined) {
      const reason = `${shown(written)} is an object. Name one of its fields, such as ${shown(field)}`;
      return new SqlError(`${reason}${writeName(field) === field ? '' : ', in double quotes'}.`, node.at);
    }
    const hyphenated = candidates.find((candidate) => candidate.startsWith(`${written}-`));
    if (hyphenated !== undefined)
      return new SqlError(
        `Unknown column ${shown(written)}. Put ${shown(hyphenated)} in double quotes.`,
        node.at,
      );
    const others = candidates.filter((candidate) => candidate !== name);
    // In a table `usage`, `usage.tokns` may be meant as a dotted name.
    const dotted = others.filter((candidate) => candidate.startsWith(`${node.parts[0]}.`));
    const nearest = nearestName(written, dotted) ?? nearestName(name, others);
    return new SqlError(`Unknown column ${shown(written)}.`, node.at, nearest);
  }
}
