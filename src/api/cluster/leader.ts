import { unlessAborted } from '../../base/host/pause.js';
import { ReplicatedLog } from '../../storage/log/replicated-log.js';
import type { Term } from '../../storage/log/term.js';
import { decodeEntry } from '../../storage/state/entry-codec.js';
import { isOwnNamespace } from '../../storage/state/own-namespaces.js';
import type { Store } from '../../storage/store.js';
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
    keeper.start(opened.internals);
    await keeper.mendStream();
    stops.push(stream.listen('relay', (entry) => commitRelayed(opened.internals, entry)));
    logger.info({ term: term.id, index: opened.internals.applied.appliedIndex }, 'This node leads');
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

/** A follower decides nothing, so it may only add to the product's own records of what happened. */
async function commitRelayed(store: Store, bytes: Buffer): Promise<string> {
  const entry = decodeEntry(bytes);
  if (entry.kind === 'note') await store.commit(entry);
  else if (entry.kind === 'rows' && entry.blocks.every(({ namespaceId }) => isOwnNamespace(namespaceId))) {
    await store.workshop.room.measure();
    if (store.headBytes >= 2 * store.workshop.settings.headBytesMax) return 'The head is not being flushed';
    await store.commitRows(entry, []);
  } else return `Only the leader may log an entry of the kind "${entry.kind}"`;
  return '';
}
