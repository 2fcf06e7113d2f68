import { Ollama } from 'ollama';
import { expect } from 'vitest';

/** A model that refunds 20 whatever it is told. */
export const REFUNDER = { otherwise: [{ call: 'refundOrder', arguments: { amount: 20 } }] };

/** Has room for one of those refunds. */
export const REFUND_POLICY = `
tools:
  refundOrder:
    risk: irreversible
    rules: [{ allow: args.amount <= 50 }]
    spends: { usd: args.amount }
budgets:
  refunds: { unit: usd, per: tenant, limit: 30 }
`;

const parameters = { type: 'object', required: ['amount'], properties: { amount: { type: 'number' } } };

export function askForRefund(host) {
  return new Ollama({ host }).chat({
    model: 'refunder',
    messages: [{ role: 'user', content: 'Refund my order.' }],
    tools: [{ type: 'function', function: { name: 'refundOrder', parameters } }],
  });
}

export async function untilOk(url) {
  await expect.poll(async () => (await fetch(url)).status, { timeout: 60_000, interval: 100 }).toBe(200);
}

/** For a proxy with `REFUND_POLICY`, in front of `REFUNDER`. `cli` runs the same install's command. */
export async function expectMainJob({ url, adminUrl, cli }) {
  await untilOk(`${adminUrl}/readyz`);
  expect((await askForRefund(url)).message.tool_calls).toMatchObject([{ function: { arguments: { amount: 20 } } }]);
  await expectBudgetExhausted(url);
  expect(await (await fetch(`${adminUrl}/metrics`)).text()).toMatch(/^tollcall_budget_used{.*"refunds".*} 20$/m);

  const link = new URL(await cli('console'));
  const headers = { authorization: `Bearer ${new URLSearchParams(link.hash.slice(1)).get('token')}` };
  const budgets = await fetch(new URL('api/tenants/default/budgets', link), { headers });
  expect(await budgets.json()).toMatchObject([{ name: 'refunds', limit: 30, used: 20 }]);
  const files = await loadPage(`${link.origin}/`);
  expect(files).toEqual(expect.arrayContaining([expect.stringMatching(/\.js$/), expect.stringMatching(/\.css$/)]));
}

export async function expectBudgetExhausted(url) {
  const reply = await askForRefund(url);
  expect(reply.message.tool_calls).toBeUndefined();
  expect(reply.tollcall.outcome).toBe('budget_exhausted');
}

/** Fetches a page and every script, style and module that it leads to. Answers their URLs. */
async function loadPage(page) {
  const urls = new Set([page]);
  for (const url of urls) {
    const response = await fetch(url);
    expect(response.status, url).toBe(200);
    const links = (await response.text()).matchAll(/(?:src=|href=|from |import )["']([\w./-]+\.(?:js|css|svg))["']/g);
    for (const [, link] of links) urls.add(new URL(link, url).href);
  }
  return [...urls];
}
