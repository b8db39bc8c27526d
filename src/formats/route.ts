import type { Target } from '../base/model/target.js';

/** Where the cells of a RowSink's columns go, under one revision of a namespace's columns. All arrays are by column. */
export class Route {
  /** Only of the columns that have their place to themselves. A row has each column once, so these need no check. */
  readonly soleTargets: (Target | undefined)[] = [];
  /** Of all that have been asked for. Null stands for none. */
  readonly targets: (Target | null | undefined)[] = [];
  /** By role, the first column that had it. */
  readonly #firstColumns: (number | undefined)[] = [];

  /** False if it takes the place of a column that had it to itself. The current row may then have set it unchecked. */
  add(column: number, target: Target | undefined): boolean {
    this.targets[column] = target ?? null;
    if (target === undefined) return true;
    const first = this.#firstColumns[target.role];
    if (first === undefined) {
      this.#firstColumns[target.role] = column;
      this.soleTargets[column] = target;
      return true;
    }
    const wasShared = this.soleTargets[first] === undefined;
    this.soleTargets[first] = undefined;
    return wasShared;
  }
}
