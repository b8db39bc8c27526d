import type { Lambda } from './syntax.js';

interface Level {
  readonly lambdas: Map<string, Lambda>;
  readonly commonTables: Set<string>;
}

/** What the WITH clauses around the parser's position have defined so far. */
export class WithNames {
  readonly #levels: Level[] = [];

  /** What `parse` defines ends with it. */
  within<T>(parse: () => T): T {
    this.#levels.push({ lambdas: new Map(), commonTables: new Set() });
    const result = parse();
    this.#levels.pop();
    return result;
  }

  define(name: string, lambda: Lambda): void {
    this.#levels.at(-1)?.lambdas.set(name, lambda);
  }

  defineTable(name: string): void {
    this.#levels.at(-1)?.commonTables.add(name);
  }

  findLambda(name: string): Lambda | undefined {
    return this.#levels.findLast(({ lambdas }) => lambdas.has(name))?.lambdas.get(name);
  }

  hasTable(name: string): boolean {
    return this.#levels.some(({ commonTables }) => commonTables.has(name));
  }
}
