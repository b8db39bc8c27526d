import { timeText } from '../../base/model/time.js';
import { type RangeSet, TIMES } from '../../db/query/range-set.js';
import { recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { attachedOf } from '../../storage/state/attachments.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { State } from '../../storage/state/state.js';
import { timesPastRetention } from './attached-reads.js';
import type { AttachedNamespace, Attachment } from './records.js';

/** The times of a namespace's attached table that are past its retention, and that no sweep has recorded yet. */
export interface Expiry {
  readonly namespace: Namespace;
  readonly attached: AttachedNamespace;
  readonly times: RangeSet<number>;
}

export function listExpiries(state: State, nowMs: number): Expiry[] {
  return [...state.attachedNamespaces.values()].flatMap((attached) => {
    const namespace = state.namespaces.get(attached.namespaceId);
    if (namespace === undefined || attachedOf(state, namespace) !== attached) return [];
    const { cutoverMs } = state.attachments.get(attached.attachment as string) as Attachment;
    const times = TIMES.intersection([
      timesPastRetention(state, namespace, nowMs),
      TIMES.of([[0, cutoverMs]]),
      TIMES.complement(attached.expired),
    ]);
    return times.length === 0 ? [] : { namespace, attached, times };
  });
}

/** Records the attached days that are past their retention. They stay hidden if it is raised later, as dropped days stay gone. */
export async function expireAttachedDays(
  { metastore }: StoreWith<'metastore'>,
  tokenId: string,
  nowMs: number,
): Promise<Expiry[]> {
  let expiries: Expiry[] = [];
  if (metastore.applied.attachments.size === 0) return expiries;
  await metastore.administer(tokenId, (state) => {
    const isPaused = state.schedules.get('sweep')?.pausedBecause !== undefined;
    expiries = isPaused ? [] : listExpiries(state, nowMs);
    if (expiries.length === 0) return undefined;
    const changed = expiries.map(({ attached, times }) => ({
      ...attached,
      expired: TIMES.union([attached.expired, times]),
    }));
    const acts = changed.map(({ id, attachment, expired }) => ({
      action: 'drop.attached',
      target: id,
      details: { attachment, before: timeText(expired.at(-1)?.[1] ?? 0) },
    }));
    return { ...recording({ put: { attachedNamespaces: changed } }), acts };
  });
  return expiries;
}
