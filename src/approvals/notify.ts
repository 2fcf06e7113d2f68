import { setTimeout as sleep } from 'node:timers/promises';
import { maskJson, maskSecrets } from '../text/secrets.ts';
import { clip, visible } from '../text/visible.ts';
import type { Approval } from './approval.ts';
import { post } from './post.ts';

const PAUSES = [1000, 5000];

/** Tells `url` that a call waits. A Slack-style hook shows `text` and ignores the rest. Rejects after three tries. */
export async function notify(approval: Approval, url: string, secret: string | undefined): Promise<void> {
  const { id, tenant, tool, verdict, createdAt, dueAt, expiresAt, spends } = approval;
  const args = maskJson(approval.arguments);
  const reason = maskSecrets(approval.reason);
  const [waits, command] = verdict === 'ask' ? ['needs approval', 'approve'] : [`goes at ${dueAt}`, 'decline'];
  const text = [
    `\`${inert(tool, 100)}\` for ${tenant} ${waits}. ${inert(reason, 300)}`,
    `\`\`\`${inert(JSON.stringify(args), 1500)}\`\`\``,
    `tollcall approvals ${command} ${id}`,
  ].join('\n');
  const details = { id, tenant, tool, arguments: args, effect: maskJson(approval.effect), reason, verdict, spends };
  const body = JSON.stringify({
    text,
    unfurl_links: false,
    type: 'approval.waiting',
    approval: { ...details, createdAt, dueAt, expiresAt },
  });
  for (const pause of [...PAUSES, undefined]) {
    try {
      await post({ url, body, id, secret, timeout: 10_000 });
      return;
    } catch (error) {
      if (pause === undefined) throw error;
      await sleep(pause, undefined, { ref: false });
    }
  }
}

/** A model's words, such that chat tools make no mention, link or formatting of them. */
function inert(text: string, length: number): string {
  return clip(visible(text), length)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll('`', '\\u0060');
}
