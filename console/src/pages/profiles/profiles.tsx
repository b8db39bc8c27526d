import { type ReactNode, useState } from 'react';
import { type CpuProfile, stacksOfCpuProfile } from '../../../../src/base/observe/profile-formats.js';
import type { ProfileStack } from '../../../../src/index.js';
import { useAction } from '../../api/hooks.js';
import { send } from '../../api/request.js';
import { Form, Input, Segments } from '../../ui/controls.js';
import { Page } from '../../ui/layout.js';
import { Empty, Problem, Skeleton } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { ProfileView } from './profile-view.js';
import { Traces } from './traces.js';

const KINDS = { wall: 'Wall clock', cpu: 'CPU', v8: 'V8 samples' };
const NOTES = {
  wall: 'Where queries, writes and jobs spend their time, with each wait as a frame of its own.',
  cpu: 'The same in processor time, which hides all waiting.',
  v8: "The JavaScript that the server's main thread runs.",
};

function Samples(): ReactNode {
  const sampling = useAction();
  const [taken, setTaken] = useState<{
    readonly original: CpuProfile;
    readonly stacks: readonly ProfileStack[];
  }>();
  async function sample(seconds: number): Promise<void> {
    const response = await send('POST /v1/admin/cpu-profile', {
      query: { format: 'cpuprofile' },
      body: { seconds },
    });
    const original: CpuProfile = await response.json();
    setTaken({
      original,
      stacks: stacksOfCpuProfile(original).filter(({ frames }) => frames[0] !== '(idle)'),
    });
  }
  const result = taken ? (
    <ProfileView title="V8 samples, without idle time" {...taken} />
  ) : (
    <Empty title="Take a profile while the server is busy" />
  );
  return (
    <>
      <Form className="card row" onSubmit={(field) => sampling.run(() => sample(Number(field('seconds'))))}>
        <Input
          label="Seconds"
          name="seconds"
          type="number"
          step="any"
          min={0.1}
          max={120}
          required
          defaultValue={5}
        />
        <button type="submit" className="primary">
          {sampling.isBusy ? 'Sampling…' : 'Take a profile'}
        </button>
      </Form>
      <Problem title="Cannot take the profile" error={sampling.error} />
      {sampling.isBusy ? <Skeleton height={320} /> : result}
    </>
  );
}

export function Profiles(): ReactNode {
  const [options, setOptions] = useOptions({ kind: 'wall' });
  const kind = oneOf(KINDS, options.kind, 'wall');
  return (
    <Page
      title="Flame graphs"
      note={NOTES[kind]}
      actions={
        <Segments label="Kind" value={kind} choices={KINDS} onChange={(next) => setOptions({ kind: next })} />
      }
    >
      {kind === 'v8' ? <Samples /> : <Traces kind={kind} title={KINDS[kind]} />}
    </Page>
  );
}
