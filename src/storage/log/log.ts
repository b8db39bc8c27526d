/** An ordered, durable sequence of entries, numbered from 1 without gaps. It knows nothing of their meaning. */
export interface Log {
  /**
   * Stores a group of entries and returns once all are durable. Calls must not overlap. After a failure
   * the group is absent, unless `failure` is set: then its fate is unknown until the log is opened again.
   */
  append(firstIndex: number, entries: readonly Buffer[]): Promise<void>;
  /** Set once the log can no longer tell what is durable. It then refuses all changes. */
  readonly failure: Error | undefined;
  /** Entries that are durable, and that no trim will reach meanwhile. Appends go on. */
  read(firstIndex: number, lastIndex: number): AsyncIterable<readonly [index: number, entry: Buffer]>;
  /** No earlier entry is stored any more. */
  readonly firstIndex: number;
  /** Allows the entries up to and including `index` to go. */
  trim(index: number): Promise<void>;
  close(): Promise<void>;
}

/** The log is scheduled as a tenant of its own, with its own share of the main thread, since every write waits for it. */
export const THE_LOG = { tenant: 'the log' };
