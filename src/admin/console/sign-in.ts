import { api, messageOf, token } from './api.ts';
import { byId, setText } from './dom.ts';

/** Keeps the token of a link from `tollcall console`, and takes it out of the address bar at once. */
export function takeTokenFromUrl(): void {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given === null) return;
  history.replaceState(null, '', location.pathname);
  token.set(given);
}

export function setUpSignIn(signedIn: () => void): void {
  const input = byId<HTMLInputElement>('token');
  if (!token.get()) signOut('');
  byId('sign-in').addEventListener('submit', async (event) => {
    event.preventDefault();
    const given = input.value.trim();
    try {
      await api('GET', '/api/status', undefined, given);
      token.set(given);
      input.value = '';
      signedIn();
    } catch (error) {
      setText(byId('sign-in-error'), messageOf(error));
      input.select();
    }
  });
}

export function signOut(why: string): void {
  token.clear();
  document.title = 'tollcall';
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  byId('app').hidden = true;
  byId('sign-in').hidden = false;
  setText(byId('sign-in-error'), why);
  byId('token').focus();
}
