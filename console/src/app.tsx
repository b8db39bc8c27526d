import type { ReactNode } from 'react';
import { SWRConfig, useSWRConfig } from 'swr';
import { Router } from 'wouter';
import { useToken } from './api/credentials.js';
import { CallerContext, cacheKey, useAnswer } from './api/hooks.js';
import { ApiError, isUnauthorized } from './api/request.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';

const WHOAMI = 'GET /v1/whoami';

const isPassing = (error: unknown): boolean =>
  error instanceof ApiError &&
  ['unreachable', 'unavailable', 'overloaded', 'rate-limited'].includes(error.problem.type);

function SignedIn(): ReactNode {
  const { data: caller, error } = useAnswer(WHOAMI, {});
  const { mutate } = useSWRConfig();
  if (isUnauthorized(error) || (error !== undefined && caller === undefined)) return <SignIn error={error} />;
  return (
    caller && (
      // A token may expire or be revoked at any time.
      <SWRConfig
        value={{ onError: (failure) => isUnauthorized(failure) && void mutate(cacheKey(WHOAMI, {})) }}
      >
        <CallerContext value={caller}>
          <Router base="/console">
            <Shell />
          </Router>
        </CallerContext>
      </SWRConfig>
    )
  );
}

/** Each token gets a cache of its own. */
export function App(): ReactNode {
  const token = useToken();
  if (token === null) return <SignIn />;
  return (
    <SWRConfig
      key={token}
      value={{ provider: () => new Map(), revalidateOnFocus: false, shouldRetryOnError: isPassing }}
    >
      <SignedIn />
    </SWRConfig>
  );
}
