import { token } from './api.ts';
import { byId } from './dom.ts';

const NAME = 'tollcall-name';
const THEME = 'tollcall-theme';

/** Who the journal says decided. */
export function operatorName(): string {
  return localStorage.getItem(NAME)?.trim() || 'console';
}

/** Answers the function that opens the settings. */
export function setUpSettings(): () => void {
  const name = byId<HTMLInputElement>('name');
  const theme = byId<HTMLSelectElement>('theme');
  name.value = localStorage.getItem(NAME) ?? '';
  theme.value = localStorage.getItem(THEME) ?? '';
  document.documentElement.dataset.theme = theme.value;
  name.oninput = () => localStorage.setItem(NAME, name.value);
  theme.onchange = () => {
    localStorage.setItem(THEME, theme.value);
    document.documentElement.dataset.theme = theme.value;
  };
  byId('sign-out').onclick = () => {
    token.clear();
    // So that no call's arguments stay in the page.
    location.reload();
  };
  const open = () => byId<HTMLDialogElement>('settings').showModal();
  byId('open-settings').onclick = open;
  return open;
}
