import { DAY_MS } from '../events/time.js';
import { type Call, call, type Expression, numberLiteral, stringLiteral } from './syntax.js';

/**
 * The constant that stands for a call that reads the clock, or undefined for any other call. The planner
 * and the engine must see one instant, or the bounds could cut off rows that the filter would keep.
 */
export function fixClock(name: string, { args, at }: Call, nowMs: number): Expression | undefined {
  const dayAt = (timeMs: number): Expression =>
    call('toDate', [stringLiteral(new Date(timeMs).toISOString().slice(0, 10), at), ...args], at);
  const seconds = (): Expression => numberLiteral(String(Math.floor(nowMs / 1000)), at);
  switch (name) {
    case 'now':
    case 'current_timestamp':
      return call('toDateTime', [seconds(), ...args], at);
    case 'UTCTimestamp':
    case 'UTC_timestamp':
      return call('toDateTime', [seconds(), stringLiteral('UTC', at)], at);
    case 'now64': {
      const scale = args.length === 0 ? [numberLiteral('3', at)] : args;
      return call('toDateTime64', [stringLiteral(new Date(nowMs).toISOString(), at), ...scale], at);
    }
    case 'today':
    case 'current_date':
      return dayAt(nowMs);
    case 'yesterday':
      return dayAt(nowMs - DAY_MS);
    default:
      return undefined;
  }
}
