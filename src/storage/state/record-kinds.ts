/** Each is a map of the state, under the same name. */
export const PLAIN_KINDS = [
  ...(['tokens', 'erasures', 'deletedNamespaces', 'policies', 'schedules'] as const),
  ...(['meters', 'watermarks', 'plans', 'customers', 'accounts', 'billing', 'runs'] as const),
  ...(['alerts', 'firings', 'webhooks', 'counters', 'retries'] as const),
  ...(['attachments', 'attachedNamespaces', 'leaders', 'gaps'] as const),
] as const;

/** The kinds of a checkpoint's records, in the order in which they are read. */
export const RECORD_KINDS = ['progress', 'namespace', 'part', 'damage', ...PLAIN_KINDS] as const;

export type RecordKind = (typeof RECORD_KINDS)[number];
