import { Download } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import {
  buildCpuProfile,
  type CpuProfile,
  foldedStacks,
} from '../../../../src/base/observe/profile-formats.js';
import type { ProfileStack } from '../../../../src/index.js';
import { download } from '../../ui/download.js';
import { FlameGraph, signed } from '../../ui/flame-graph.js';
import { duration, percent } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Clipped, numberColumn, Table } from '../../ui/table.js';

const STACKS_LISTED = 100;

interface ProfileProps {
  readonly title: string;
  readonly stacks: readonly ProfileStack[];
  /** The V8 profile that the stacks came from, if any. */
  readonly original?: CpuProfile;
}

const changeOf = ({ micros, baseMicros = 0 }: ProfileStack): number => (micros - baseMicros) / 1000;

export function ProfileView({ title, stacks, original }: ProfileProps): ReactNode {
  const isDifference = stacks[0]?.baseMicros !== undefined;
  const total = stacks.reduce((sum, { micros }) => sum + micros, 0);
  const largest = useMemo(
    () => stacks.toSorted((a, b) => Math.abs(changeOf(b)) - Math.abs(changeOf(a))).slice(0, STACKS_LISTED),
    [stacks],
  );
  const actions = (
    <>
      <button type="button" onClick={() => download('tallyhouse.folded', foldedStacks(stacks))}>
        <Download aria-hidden />
        Folded stacks
      </button>
      <button
        type="button"
        onClick={() => download('tallyhouse.cpuprofile', JSON.stringify(original ?? buildCpuProfile(stacks)))}
      >
        <Download aria-hidden />
        .cpuprofile
      </button>
    </>
  );
  return (
    <>
      <Card title={title} note={`${duration(total / 1000)} in all`} actions={actions}>
        {total > 0 && <FlameGraph stacks={stacks} />}
      </Card>
      <Card
        title={isDifference ? 'The largest changes' : 'Where the most time goes'}
        note="The time of each frame itself, without what is under it"
      >
        <Table<ProfileStack>
          label="Frames"
          rows={largest}
          columns={[
            { title: 'Frame', cell: ({ frames }) => <Clipped text={frames.at(-1) ?? ''} /> },
            {
              title: 'Under',
              cell: ({ frames }) => <Clipped text={frames.slice(-3, -1).join(' › ')} isCode />,
            },
            numberColumn('Time', ({ micros }) => micros / 1000, duration),
            isDifference
              ? numberColumn('Change', changeOf, signed)
              : numberColumn('Share', ({ micros }) => micros / total, percent),
          ]}
        />
      </Card>
    </>
  );
}
