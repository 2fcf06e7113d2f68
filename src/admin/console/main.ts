import type { Approval } from '../../approvals/approval.ts';
import type { Pause } from '../../controls/pause.ts';
import type { Status } from '../shapes.ts';
import { ApiError, api, messageOf, token } from './api.ts';
import { BudgetsView } from './budgets.ts';
import { DecisionsView } from './decisions.ts';
import { arrange, byId, setText } from './dom.ts';
import { Idle } from './idle.ts';
import { openPause, setUpPauses } from './pauses.ts';
import { setUpSettings } from './settings.ts';
import { setUpSignIn, signOut, takeTokenFromUrl } from './sign-in.ts';
import { StatusBar } from './status.ts';
import type { View } from './view.ts';
import { WaitingView } from './waiting.ts';

const POLL = 1000;
/** The status asks Ollama and the store about themselves, so it is read only at every so many polls. */
const STATUS_EVERY = 5;

takeTokenFromUrl();
const status = new StatusBar();
const decisions = new DecisionsView();
const idle = new Idle((decision) => {
  location.assign('#decisions');
  decisions.open(decision);
});
const waiting = new WaitingView(() => status.now(), idle);
const views = new Map<string, View>([
  ['#waiting', waiting],
  ['#decisions', decisions],
  ['#budgets', new BudgetsView()],
]);
const showPauses = setUpPauses();
const openSettings = setUpSettings();
let view: View = waiting;
let wake = () => {};

function navigate(): void {
  takeTokenFromUrl();
  view = views.get(location.hash) ?? waiting;
  arrange(byId('view'), [view.element]);
  for (const link of document.querySelectorAll<HTMLAnchorElement>('nav a')) {
    link.ariaCurrent = views.get(link.hash) === view ? 'page' : null;
  }
  wake();
}

function onKey(event: KeyboardEvent): void {
  const { target, key } = event;
  if (byId('app').hidden || document.querySelector('dialog[open]')) return;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target instanceof HTMLElement && target.matches('input, textarea, select')) {
    if (key === 'Escape') target.blur();
    return;
  }
  // Neither Caps Lock nor a key that is held down decides a call.
  const capital = /^[A-Z]$/.test(key);
  if (capital && (event.repeat || !event.shiftKey)) return;
  const tabs = Object.fromEntries([...views.keys()].map((hash, i) => [i + 1, () => location.assign(hash)]));
  const actions: View['keys'] = { ...tabs, p: () => openPause(), '?': openSettings, ...view.keys };
  if (!Object.hasOwn(actions, key)) return;
  event.preventDefault();
  actions[key]?.();
}

async function poll(withStatus: boolean): Promise<void> {
  if (withStatus) status.show(await api<Status>('GET', '/api/status'));
  const [approvals, pauses] = await Promise.all([
    api<Approval[]>('GET', '/api/approvals'),
    api<Pause[]>('GET', '/api/pauses'),
  ]);
  waiting.update(approvals);
  showPauses(pauses);
  setText(byId('count'), approvals.length > 0 ? `${approvals.length}` : '');
  document.title = approvals.length > 0 ? `(${approvals.length}) tollcall` : 'tollcall';
  if (!document.hidden) await view.refresh();
}

async function run(): Promise<never> {
  for (let polls = 0; ; ) {
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    byId('app').hidden = !token.get();
    byId('sign-in').hidden = !!token.get();
    try {
      if (token.get()) {
        await poll(polls++ % STATUS_EVERY === 0);
        status.connected();
      }
    } catch (error) {
      polls = 0;
      if (error instanceof ApiError && error.status === 401) signOut('That token is not valid here.');
      else status.disconnected(messageOf(error));
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL))]);
  }
}

setUpSignIn(() => wake());
addEventListener('hashchange', navigate);
addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', () => wake());
navigate();
void run();
