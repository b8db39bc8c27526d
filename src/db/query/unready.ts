/** The query needs something from another server, or from a planning thread. It must leave its turn, get that, and start again on the same snapshot. */
export class Unready extends Error {
  readonly prepare: () => Promise<void>;

  constructor(prepare: () => Promise<void>) {
    super();
    this.prepare = prepare;
  }
}
