// A real ClickHouse server on the loopback interface, for the tests and the benchmark to attach.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePorts, Program } from './processes.js';

export const READER = { user: 'migration_reader', password: 'pa55/w@rd%?x' };

const userXml = (name, password, profile) =>
  `<${name}><password>${password}</password><profile>${profile}</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></${name}>`;

/** Its zone is not UTC, so its days and partitions are not ours. The reader may neither write nor change a setting. */
const configOf = (directory, port, profile) => `<yandex>
  <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port>
  <path>${directory}/data/</path><timezone>Asia/Tokyo</timezone><mark_cache_size>67108864</mark_cache_size>
  <logger><level>error</level><console>1</console></logger>
  <users_config>${directory}/config.xml</users_config><quotas><default/></quotas>
  <profiles><default/><reading><readonly>1</readonly>${profile}</reading></profiles>
  <users>${userXml('default', '', 'default')}${userXml(READER.user, READER.password, 'reading')}</users>
</yandex>`;

export async function startClickhouseServer(directory) {
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}`;
  const config = join(directory, 'config.xml');
  const program = new Program('clickhouse-server', [`--config-file=${config}`]);

  async function sql(text) {
    const response = await fetch(url, { method: 'POST', body: text, headers: { connection: 'close' } });
    const answer = await response.text();
    if (!response.ok) throw new Error(answer);
    return answer.trimEnd();
  }

  function writeConfig(settings) {
    const profile = Object.entries(settings).map(([name, value]) => `<${name}>${value}</${name}>`);
    writeFileSync(config, configOf(directory, port, profile.join('')));
  }

  const start = () => program.start(() => sql('SELECT 1').catch(() => false));
  writeConfig({});
  await start();
  return {
    url,
    sql,
    start,
    stop: () => program.stop(),
    pause: () => program.pause(),
    resume: () => program.resume(),
    async setReaderProfile(settings) {
      writeConfig(settings);
      await sql('SYSTEM RELOAD CONFIG');
    },
  };
}
