import { covers, type Pause } from '../../controls/pause.ts';
import type { Resumed } from '../shapes.ts';
import { describePause } from '../wording.ts';
import { api, messageOf, query } from './api.ts';
import { button, byId, fill, h, setText, toast, whenChanged } from './dom.ts';

export function openPause(tenant = ''): void {
  byId<HTMLInputElement>('pause-tenant').value = tenant;
  byId<HTMLInputElement>('pause-tool').value = '';
  setText(byId('pause-error'), '');
  byId<HTMLDialogElement>('pause').showModal();
  void suggestTenants();
}

/** Fills the list that tenant fields suggest from. They work without it. */
export async function suggestTenants(): Promise<void> {
  const tenants = await api<string[]>('GET', '/api/tenants').catch(() => []);
  fill(
    byId('tenant-names'),
    tenants.map((value) => h('option', { value })),
  );
}

/** Answers the function that shows the pauses in force. */
export function setUpPauses(): (pauses: Pause[]) => void {
  const dialog = byId<HTMLDialogElement>('pause');
  const show = whenChanged<Pause[]>(byId('pauses'), (pauses) => pauses.map((pause) => banner(pause, pauses)));

  function banner(pause: Pause, all: Pause[]): HTMLElement {
    const within = all.filter((other) => covers(pause, other));
    const resume = () =>
      api<Resumed>('DELETE', `/api/pauses${query({ ...pause })}`).then(
        ({ pauses }) => show(pauses),
        (error) => toast(`Not resumed. ${messageOf(error)}`),
      );
    const label = within.length > 1 ? `Resume, lifting ${within.length} pauses` : 'Resume';
    return h('p', 'notice warn', h('b', '', 'Paused:'), h('span', '', describePause(pause)), button(label, resume));
  }

  byId('open-pause').onclick = () => openPause();
  byId('pause-cancel').onclick = () => dialog.close();
  byId('pause-form').onsubmit = async (event) => {
    event.preventDefault();
    const field = (id: string) => byId<HTMLInputElement>(id).value.trim() || undefined;
    try {
      show(await api<Pause[]>('POST', '/api/pauses', { tenant: field('pause-tenant'), tool: field('pause-tool') }));
      dialog.close();
    } catch (error) {
      setText(byId('pause-error'), messageOf(error));
    }
  };
  return show;
}
