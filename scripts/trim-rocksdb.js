// rocksdb-native comes with 160 MB of builds, most of them for phones, Windows and another runtime. This deletes all but
// the four that a store can use. The tarball bundles what is left, so users never download the others.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const BUILDS = fileURLToPath(new URL('../node_modules/rocksdb-native/prebuilds', import.meta.url));
/** The platforms that the SQL engine runs on. */
const NEEDED = /^(linux|darwin)-(x64|arm64)\/.*\.node$/;

for (const platform of readdirSync(BUILDS)) {
  for (const name of readdirSync(join(BUILDS, platform)))
    if (!NEEDED.test(`${platform}/${name}`)) rmSync(join(BUILDS, platform, name), { recursive: true });
}
