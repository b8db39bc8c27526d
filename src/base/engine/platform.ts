import { createRequire } from 'node:module';
import { TallyhouseError } from '../errors/tallyhouse-error.js';

/** What `chdb` has builds for. */
const BUILDS: Readonly<Record<string, string>> = {
  'linux x64': '@chdb/lib-linux-x64-gnu',
  'linux arm64': '@chdb/lib-linux-arm64-gnu',
  'darwin x64': '@chdb/lib-darwin-x64',
  'darwin arm64': '@chdb/lib-darwin-arm64',
};

/** Without its engine a store would take writes, and never flush them or answer a query. */
export function requireEngineBuild(): void {
  const platform = `${process.platform} ${process.arch}`;
  const build = BUILDS[platform];
  const refusal = (reason: string): TallyhouseError =>
    new TallyhouseError(
      'unavailable',
      `A store cannot run here: its SQL engine, chdb, ${reason} Commands with --url work anywhere.`,
    );
  if (build === undefined)
    throw refusal(
      `has no build for ${platform}. Use Linux or macOS, on x64 or arm64; on Windows, WSL 2 or the Dockerfile.`,
    );
  try {
    createRequire(createRequire(import.meta.url).resolve('chdb')).resolve(build);
  } catch {
    throw refusal(
      `lacks its package ${build}. Install without --omit=optional; on Linux it needs glibc, which Alpine does not have.`,
    );
  }
}
