/** Each is a map of the state, under the same name. Names and order are part of the format: a new kind goes last. */
export const PLAIN_KINDS = [
  'tokens',
  'erasures',
  'deletedNamespaces',
  'policies',
  'schedules',
  'meters',
  'watermarks',
  'plans',
  'customers',
  'accounts',
  'billing',
  'runs',
  'alerts',
  'firings',
  'webhooks',
  'counters',
  'retries',
  'attachments',
  'attachedNamespaces',
  'leaders',
  'gaps',
  'stripeModes',
  'memberships',
  'grants',
  'oneOffs',
  'namespaceDefaults',
  'views',
] as const;

export type PlainKind = (typeof PLAIN_KINDS)[number];

/** The kinds of a checkpoint's records, in the order in which they are read. */
export const RECORD_KINDS = ['progress', 'namespace', 'part', 'damage', ...PLAIN_KINDS] as const;

export type RecordKind = (typeof RECORD_KINDS)[number];
