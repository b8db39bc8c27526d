import type { Act } from '../../storage/state/audit.js';
import { auditBlocks } from '../../storage/state/audit.js';
import type { Store } from '../../storage/store.js';

/** Audits an act that has no entry of its own. A store that cannot log must still be backed up and verified. */
export async function noteInAudit(store: Store, tokenId: string, act: Act): Promise<void> {
  try {
    const time = store.workshop.host.clock.now();
    await store.commit({ kind: 'note', time, blocks: auditBlocks(tokenId, [act], time) });
  } catch (err) {
    store.workshop.logger.warn({ err, token: tokenId, ...act }, 'An act could not be recorded in _audit');
  }
}
