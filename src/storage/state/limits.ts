/** What one query may take. A limit can only lower the store's own setting. */
export interface QueryLimits {
  readonly queryMsMax?: number;
  readonly queryMemoryBytesMax?: number;
  readonly resultBytesMax?: number;
}

/** Of a namespace, or of a token. Bytes are those of the rows as the log encodes them. */
export interface Limits extends QueryLimits {
  readonly rowsPerSecond?: number;
  /** How many rows may arrive at once after a pause. By default ten seconds' worth. */
  readonly rowsBurst?: number;
  readonly bytesPerSecond?: number;
  readonly bytesBurst?: number;
  readonly queriesAtOnce?: number;
}

export interface TokenLimits extends Limits {
  /** How many namespaces its writes may create. */
  readonly namespacesMax?: number;
}
