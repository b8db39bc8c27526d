import { DAY_MS } from '../../base/model/time.js';
import { type Call, call, type Expression, numberLiteral, stringLiteral } from './syntax.js';

/** The version of the embedded ClickHouse. A test checks it against the engine. */
export const ENGINE_VERSION = '26.7.2.1';
/** The revision of the Native format: the newest that ClickHouse's clients need, and that nothing newer is written for. */
const NATIVE_REVISION = 54_460;

/**
 * The constant that stands for a call that reads the clock or the machine, or undefined for any other call.
 * The planner and the engine must see one instant, or the bounds could cut off rows that the filter would keep.
 */
export function findFixedValue(name: string, { args, at }: Call, nowMs: number): Expression | undefined {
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
    case 'version':
      return stringLiteral(ENGINE_VERSION, at);
    case 'revision':
      return call('toUInt32', [numberLiteral(String(NATIVE_REVISION), at)], at);
    case 'displayName':
    case 'hostName':
      return stringLiteral('tallyhouse', at);
    case 'currentDatabase':
    case 'current_database':
    case 'currentUser':
    case 'current_user':
      return stringLiteral('default', at);
    default:
      return undefined;
  }
}
