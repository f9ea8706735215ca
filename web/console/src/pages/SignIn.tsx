// Asks for a token.
import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { useTitle } from '../route';
import { clientFor, hasCode, signIn } from '../session';
import { Notice } from '../ui/parts';

export function SignIn({ expired }: { expired: boolean }) {
  useTitle('Sign in');
  const [token, setToken] = useState('');
  const { mutate, error, isPending } = useMutation({
    mutationFn: () => clientFor(token).listRuns({ limit: 1 }),
    onSuccess: () => signIn(token.trim()),
  });
  return (
    <main className="sign-in">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to convene</h1>
        {error && (
          <Notice tone="failed">
            {hasCode(error, 'UNAUTHORIZED') ? "The daemon doesn't know this token." : error.message}
          </Notice>
        )}
        {expired && !error && (
          <Notice tone="waiting">
            Your token is no longer accepted. Enter another to go on; your drafts are kept.
          </Notice>
        )}
        <label>
          Token
          <input
            type="password"
            autoFocus
            required
            autoComplete="off"
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </label>
        <button className="primary" disabled={isPending}>
          Sign in
        </button>
        <p className="muted">
          Use one from <code>tokens</code> in the config. With none there, the daemon keeps one in{' '}
          <code>convene.token</code>, beside its database.
        </p>
      </form>
    </main>
  );
}
