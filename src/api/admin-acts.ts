import type { Actor } from '../db/access/actor.js';
import { OWNER, requireAdmin } from '../db/access/actor.js';
import type { Store } from '../storage/store.js';
import { note } from './note.js';

type Work<T> = (actor: Actor) => T | Promise<T>;

/** The ways to run an admin's method. Each refuses anyone else. */
export interface AdminActs {
  act<T>(work: Work<T>): Promise<T>;
  /** For an act without an entry of its own. It is noted first, so that one that fails midway is on record too. */
  audited<T>(action: string, target: string, work: Work<T>): Promise<T>;
  /** It changes no answer, so it is on record only if it was asked for with a token. */
  housekeeping<T>(action: string, work: Work<T>): Promise<T>;
}

export function adminActs(store: Store, actorNow: () => Actor): AdminActs {
  async function act<T>(work: Work<T>): Promise<T> {
    const actor = actorNow();
    requireAdmin(actor);
    return work(actor);
  }
  const audited = <T>(action: string, target: string, work: Work<T>): Promise<T> =>
    act(async (actor) => {
      await note(store, actor.id, { action, target });
      return work(actor);
    });
  return {
    act,
    audited,
    housekeeping: (action, work) =>
      act((actor) => (actor === OWNER ? work(actor) : audited(action, '', work))),
  };
}
