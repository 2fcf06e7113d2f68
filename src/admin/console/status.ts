import type { Status } from '../shapes.ts';
import { byId, h, multiline, setText, whenChanged } from './dom.ts';

type Notice = [tone: 'bad' | 'warn' | 'info', title: string, text: string];

/** The connection light, and a notice for each thing that is wrong with the proxy. */
export class StatusBar {
  #status: Status | undefined;
  #skew = 0;
  readonly #showNotices = whenChanged<Notice[]>(byId('notices'), (notices) =>
    notices.map(([tone, title, text]) => h('p', `notice ${tone}`, h('b', '', title), h('span', '', multiline(text)))),
  );
  readonly #showTools = whenChanged<string[]>(byId('tool-names'), (tools) =>
    tools.map((value) => h('option', { value })),
  );

  /** The proxy's time, which is the one that deadlines are set by. */
  now(): number {
    return Date.now() + this.#skew;
  }

  show(status: Status): void {
    this.#status = status;
    const skew = Date.parse(status.now) - Date.now();
    // Small changes are the network's, and would make countdowns stutter.
    if (Math.abs(skew - this.#skew) > 1000) this.#skew = skew;
    this.#showTools(status.policy.tools);
    const store = status.store.kind === 'redis' ? 'Redis' : 'embedded store';
    setText(byId('about'), `tollcall ${status.version} · ${store} · Ollama at ${status.upstream.url}`);
  }

  connected(): void {
    this.#light('Live', false);
    this.#showNotices(this.#status ? noticesOf(this.#status) : []);
  }

  disconnected(why: string): void {
    this.#light('Disconnected', true);
    this.#showNotices([['bad', why, 'What you see may be out of date. Trying again every second.']]);
  }

  #light(text: string, stale: boolean): void {
    setText(byId('connection'), text);
    byId('app').dataset.connection = stale ? 'lost' : 'live';
  }
}

function noticesOf({ upstream, policy, store, draining }: Status): Notice[] {
  const notices: (Notice | false)[] = [
    !upstream.up && ['bad', 'Ollama does not answer', `at ${upstream.url}. Agents get errors until it does.`],
    !!policy.error && ['bad', 'The policy did not reload; the last good one is in force.', policy.error],
    draining && ['warn', 'This replica is shutting down.', ''],
    store.warnings.length > 0 && ['warn', 'The store may lose data.', store.warnings.join(' ')],
    policy.mode === 'observe' && ['info', 'Observe mode.', 'Verdicts are recorded, and not enforced.'],
  ];
  return notices.filter((notice) => notice !== false);
}
