import { createInterface } from 'node:readline/promises';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

/** Fails unless the user agrees, at a terminal or with `--yes`. */
export async function confirm(what: string, flags: { readonly yes?: boolean }): Promise<void> {
  if (flags.yes) return;
  console.error(what);
  if (!process.stdin.isTTY)
    throw new TallyhouseError('cancelled', 'Nothing was changed. Add --yes to go ahead.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const ended = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([terminal.question('Go ahead? [y/N] ').catch(() => ''), ended]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new TallyhouseError('cancelled', 'Nothing was changed.');
}
