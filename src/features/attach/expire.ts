import { isDeepStrictEqual } from 'node:util';
import { timeText } from '../../base/model/time.js';
import { TIMES } from '../../db/query/range-set.js';
import { recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { attachedOf } from '../../storage/state/attachments.js';
import { expiredTimes } from './attached-reads.js';
import type { AttachedNamespace, Attachment } from './records.js';

/** Records the attached days that are past their retention. They stay hidden if it is raised later, as dropped days stay gone. */
export async function expireAttachedDays(
  { metastore }: StoreWith<'metastore'>,
  tokenId: string,
  nowMs: number,
): Promise<void> {
  if (metastore.applied.attachments.size === 0) return;
  await metastore.administer(tokenId, (state) => {
    const changed = [...state.attachedNamespaces.values()].flatMap((attached): AttachedNamespace[] => {
      const namespace = state.namespaces.get(attached.namespaceId);
      if (namespace === undefined || attachedOf(state, namespace) !== attached) return [];
      const { cutoverMs } = state.attachments.get(attached.attachment as string) as Attachment;
      const due = TIMES.intersection([
        expiredTimes(state, namespace, attached, nowMs),
        TIMES.of([[0, cutoverMs]]),
      ]);
      const expired = TIMES.union([attached.expired, due]);
      return isDeepStrictEqual(expired, attached.expired) ? [] : [{ ...attached, expired }];
    });
    if (changed.length === 0) return undefined;
    const acts = changed.map(({ id, attachment, expired }) => ({
      action: 'drop.attached',
      target: id,
      details: { attachment, before: timeText(expired.at(-1)?.[1] ?? 0) },
    }));
    return { ...recording({ put: { attachedNamespaces: changed } }), acts };
  });
}
