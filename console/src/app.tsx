import type { ReactNode } from 'react';
import { SWRConfig, type SWRConfiguration } from 'swr';
import { Router } from 'wouter';
import { BASE_PATH, keepingLongOptionsLocal } from './address.js';
import { useRefusal, useSignInId } from './api/credentials.js';
import { CallerContext, useAnswer } from './api/hooks.js';
import { hasType } from './api/request.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';

const CACHING: SWRConfiguration = {
  provider: () => new Map(),
  revalidateOnFocus: false,
  // A page that is shown again always asks again.
  dedupingInterval: 0,
  shouldRetryOnError: (error) =>
    hasType(error, 'network', 'unexpected-response', 'unavailable', 'overloaded', 'rate-limited'),
};

function SignedIn(): ReactNode {
  const { data: caller, error } = useAnswer('GET /v1/whoami', {});
  if (caller === undefined) return error !== undefined && <SignIn error={error} />;
  return (
    <CallerContext value={caller}>
      <Router base={BASE_PATH} aroundNav={keepingLongOptionsLocal}>
        <Shell />
      </Router>
    </CallerContext>
  );
}

/** Each sign-in gets a cache of its own. */
export function App(): ReactNode {
  const signIn = useSignInId();
  const refusal = useRefusal();
  if (signIn === null || refusal !== undefined) return <SignIn error={refusal} />;
  return (
    <SWRConfig key={signIn} value={CACHING}>
      <SignedIn />
    </SWRConfig>
  );
}
