import type { Engine } from '../../../base/engine/engine.js';
import type { FairQueue } from '../../../base/jobs/fair-queue.js';
import type { StoreWith } from '../../../storage/interfaces.js';
import { ticketOf } from '../../access/actor.js';
import type { ActiveQuery } from '../active-query.js';
import { type EngineLanes, TooHeavy } from '../engine-lanes.js';
import type { RightOfWay } from '../right-of-way.js';

/** Runs `work` when its tenant has a turn, in an engine fit for so many rows. It may start the work again in another. */
export type InTurn = <Result>(
  query: ActiveQuery,
  rows: number,
  work: (engine: Pick<Engine, 'select'>) => Promise<Result>,
) => Promise<Result>;

/** A fill's statement queues as a query of its tenant does, and counts toward that tenant's load. */
export function takingTurns(
  store: StoreWith<'metastore'>,
  turns: FairQueue,
  lanes: EngineLanes,
  rightOfWay: RightOfWay,
): InTurn {
  return async ({ actor, signal }, rows, work) => {
    const tenant = ticketOf(actor, store.metastore.applied);
    for (let lane = lanes.chooseLane(tenant); ; lane = 'dedicated') {
      const ticket = { ...tenant, signal, lane };
      const turn = await turns.enter(ticket);
      const leaveLane = lanes.admit(ticket, rows);
      try {
        if (leaveLane === undefined) continue;
        const leave = await rightOfWay.yield(signal);
        return await work(lanes.engineFor(tenant, lane)).finally(leave);
      } catch (error) {
        if (!(error instanceof TooHeavy)) throw error;
      } finally {
        leaveLane?.();
        turn.leave();
      }
    }
  };
}
