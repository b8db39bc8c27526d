import { describe, test } from 'vitest';
import { RemoteServer } from '../../../src/api/remote/remote-server.js';
import { remoteStore } from '../../../src/api/remote/remote-store.js';
import { TOKEN } from '../../support/processes.js';
import { expectTeamKept, setUpTeam } from '../../support/team.js';
import { canRunCluster, newCluster, sharedServers } from './support.js';

describe.skipIf(!canRunCluster('teams in a cluster'))('a follower', () => {
  const servers = sharedServers({ natsServers: 1 });

  test("serves a team's changes and views at once, and keeps them when it takes over", async () => {
    const cluster = await newCluster(servers, 2);
    await cluster.start();
    const leader = await cluster.leader();
    const follower = cluster.nodes.find((node) => node !== leader);
    const connect = (token) => remoteStore(new RemoteServer(follower.url, token));
    const admin = connect(TOKEN);
    await expectTeamKept(admin, connect, await setUpTeam(admin, connect, 'team-a'));

    const team = await setUpTeam(admin, connect, 'team-b');
    await leader.stop();
    await cluster.leader([follower]);
    await expectTeamKept(admin, connect, team);
  });
});
