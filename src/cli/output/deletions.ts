/** Prints what a sweep, or a change of retention, deletes. */

import type { ApplyResult, ChangePreview, Deletion, SweepResult } from '../../api/index.js';
import { byteSize, count } from '../../base/errors/wording.js';
import { drawList, listFirstFew } from './list.js';

type Days = Omit<Deletion, 'reason'> & { readonly reason: string };

/** `staying` are the days that are past their retention, and are kept. */
function describeDeletions(
  verb: string,
  { deletions, attached, rows, bytes }: SweepResult | ChangePreview,
  staying: readonly Days[],
): string {
  const lines = [
    ...deletions.map((days) => ({ ...days, why: days.reason === 'unbilled' ? 'once billed' : days.reason })),
    ...staying.map((days) => ({ ...days, why: `stays: ${days.reason}` })),
  ];
  const table = drawList(lines, '', {
    namespace: ({ namespace }) => namespace,
    why: ({ why }) => why,
    from: ({ from }) => from,
    to: ({ to }) => to,
    days: ({ days }) => days,
    rows: (line) => line.rows,
    size: (line) => byteSize(line.bytes),
  });
  const amount = rows === 0 ? 'nothing' : `${count(rows, 'row')}, ${byteSize(bytes)}`;
  const { size } = new Set(deletions.map(({ namespace }) => namespace));
  const where = size > 1 ? `, in ${count(size, 'namespace')}` : '';
  const expiring = attached.map(
    ({ namespace, from, to }) => `${namespace} ${from === null ? 'up' : `from ${from}`} to ${to}`,
  );
  const alsoHidden =
    expiring.length === 0 ? '' : `\nDays of attached tables that expire: ${listFirstFew(expiring)}.`;
  return `${table}${verb} ${amount}${where}.${alsoHidden}`;
}

export const describeSweep = (sweep: SweepResult): string =>
  describeDeletions(sweep.dryRun ? 'A sweep would delete' : 'Deleted', sweep, sweep.spared);

/** Undefined if the document lets no rows go sooner. */
export function describeShortening({ shortened, preview, sweep }: ApplyResult): string | undefined {
  if (sweep === null) return undefined;
  const deletions =
    preview === null ? describeSweep(sweep) : describeDeletions('It would delete', preview, preview.held);
  return `This shortens the retention of ${listFirstFew(shortened)}.\n${deletions}`;
}
