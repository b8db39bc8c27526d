import { unlessAborted } from '../../base/host/pause.js';
import { ReplicatedLog } from '../../storage/log/replicated-log.js';
import type { Term } from '../../storage/log/term.js';
import type { Tallyhouse } from '../open.js';
import type { Member, Role } from './role.js';
import { StreamKeeper } from './stream-keeper.js';

/** Leads until the term ends or the node closes. `onReady` is called once the store is open. */
export async function lead(
  member: Member,
  term: Term,
  onReady: (role: Role | undefined) => void,
): Promise<void> {
  const { stream, logger, signal } = member;
  const keeper = new StreamKeeper(member, term);
  const whileLeading = (answer: () => Promise<string>) => (): Promise<string> =>
    term.failure === undefined ? answer() : Promise.reject(term.failure);
  const stops = [
    stream.listen(
      'alive',
      whileLeading(async () => ''),
    ),
    stream.listen(
      'end',
      whileLeading(() => term.confirm().then(() => String(term.seq))),
    ),
  ];
  let store: Tallyhouse | undefined;
  try {
    const opened = await member.open({
      role: 'leader',
      term: term.id,
      url: term.url,
      replicating: (local) => new ReplicatedLog(term, local, member.host.clock),
      confirm: () => term.confirm(),
      backedUpIndex: () => keeper.backedUpIndex,
      forgottenThrough: () => keeper.forgottenThrough,
    });
    store = opened;
    keeper.start(opened.replica);
    await keeper.mendStream();
    stops.push(stream.listen('relay', (entry) => opened.replica.commitRelayed(entry)));
    logger.info({ term: term.id, index: opened.replica.applied.appliedIndex }, 'This node leads');
    onReady({
      name: 'leader',
      store: opened,
      leaderUrl: term.url,
      visit: (until) =>
        unlessAborted(
          term.confirm().then(
            () => ({ store: opened }),
            () => undefined,
          ),
          until,
        ),
    });
    await unlessAborted(term.ended, signal).catch(() => {});
    if (term.failure !== undefined) logger.warn({ term: term.id }, term.failure.message);
  } finally {
    onReady(undefined);
    await Promise.all([keeper.close(), store?.close()]).finally(async () => {
      for (const stop of stops) stop();
      await term.resign();
    });
  }
}
