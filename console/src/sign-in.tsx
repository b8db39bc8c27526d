import { type ReactNode, useState } from 'react';
import { setToken, storedToken } from './api/credentials.js';
import logo from './logo.svg';
import { Form, Input } from './ui/controls.js';
import { Problem } from './ui/states.js';

export function SignIn({ error }: { readonly error?: unknown }): ReactNode {
  const [mistake, setMistake] = useState<string>();
  function signIn(token = ''): void {
    if (!/^[!-~]+$/.test(token)) setMistake('A token has no spaces, and only ASCII characters.');
    else if (token === storedToken()) location.reload();
    else setToken(token);
  }
  return (
    <main className="sign-in">
      <Form className="card" onSubmit={(field) => signIn(field('token')?.trim())}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Tallyhouse</h1>
        <Input label="Token" name="token" type="password" required autoFocus />
        <Problem error={mistake ?? error} />
        <button type="submit" className="primary">
          Sign in
        </button>
        <p className="note">
          The admin's token is in <code>admin-token</code> in the data directory, or is{' '}
          <code>TALLYHOUSE_ADMIN_TOKEN</code>. A tenant's token works too.
        </p>
      </Form>
    </main>
  );
}
