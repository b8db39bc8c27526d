import { isDeepStrictEqual } from 'node:util';
import { timeText } from '../../base/model/time.js';
import { expiredTimes } from '../../db/query/attached-reads.js';
import { TIMES } from '../../db/query/range-set.js';
import { recording } from '../../storage/decision.js';
import type { AttachedNamespace, Attachment } from '../../storage/state/attachments.js';
import { attachedOf } from '../../storage/state/attachments.js';
import type { Store } from '../../storage/store.js';

/** A sweep's part in attached tables: what retention hides now stays hidden, as a dropped day stays gone. */
export async function expireAttachedDays(store: Store, tokenId: string, nowMs: number): Promise<void> {
  if (store.applied.attachments.size === 0) return;
  await store.administer(tokenId, (state) => {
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
