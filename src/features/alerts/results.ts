import { z } from 'zod';
import { type Result, record, result, text, time, whole } from '../../base/contract/result-schemas.js';

const FOUND = {
  alert: text,
  key: text,
  summary: text,
};

export const FIRING_INFO = result({
  ...FOUND,
  firedAt: time,
});
export interface FiringInfo extends Result<typeof FIRING_INFO> {}

export const ALERT_EVENT = result({
  ...FOUND,
  number: whole,
  time,
  state: z.enum(['firing', 'resolved']),
  details: record(z.unknown()),
});
/** An alert has found something, or no longer finds it. */
export interface AlertEvent extends Result<typeof ALERT_EVENT> {}
