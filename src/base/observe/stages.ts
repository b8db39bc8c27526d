export const JOBS = ['flush', 'merge', 'checkpoint', 'sweep', 'purge', 'rollup', 'statements'] as const;
export type JobStage = (typeof JOBS)[number];

/** `write` and `query` are whole requests. Users' dashboards rely on these names. */
export const STAGES = [
  'write',
  'decode',
  'admission',
  'fsync',
  'apply',
  ...JOBS,
  'query',
  'parse',
  'queue',
  'plan',
  'engine',
  'event_loop',
] as const;

export type Stage = (typeof STAGES)[number];
