import type { StoreWith } from '../../storage/interfaces.js';
import { type Act, auditBlocks } from '../../storage/state/audit.js';

/**
 * Writes a row to `_audit` for an act that has no log entry of its own. A failure is only logged, since a
 * store whose log has failed must still allow a backup or a verification.
 */
export async function noteInAudit(
  store: StoreWith<'env' | 'metastore'>,
  tokenId: string,
  act: Act,
): Promise<void> {
  try {
    const time = store.env.host.clock.now();
    await store.metastore.commit({ kind: 'note', time, blocks: auditBlocks(tokenId, [act], time) });
  } catch (err) {
    store.env.logger.warn({ err, token: tokenId, ...act }, 'An act could not be recorded in _audit');
  }
}
