import { expect, it, vi } from 'vitest';
import { startHook } from '../support/hook.ts';
import { tool, until } from '../support/proxy.ts';
import { conversation, rig, scoped } from '../support/rig.ts';
import { call } from '../support/upstream.ts';

const tools = [tool('act', { what: 'string' })];
const act = (what) => call('act', { what });

/** A preview that can be made to hang. `stall()` catches the next one, and answers a function that lets it go. */
async function slowPreview() {
  let stalled;
  const hook = await scoped(
    startHook(() => {
      const caught = stalled;
      stalled = undefined;
      return caught ? new Promise((answer) => caught(() => answer({}))) : {};
    }),
  );
  return { yaml: `preview: { url: "${hook.url}", timeout: 20s }`, stall: () => new Promise((it) => (stalled = it)) };
}

it('dispatches nothing for a key that is revoked during a preview', async () => {
  const preview = await slowPreview();
  const { proxy } = await rig(`tools: { act: { risk: reversible, ${preview.yaml} } }`, act('this'));
  const { id, key } = await proxy.services.controls.createKey('acme');
  const stalled = preview.stall();
  const reply = proxy.chat({ tools }, { key });
  const goOn = await stalled;
  await proxy.services.controls.revokeKey(id);
  goOn();
  expect(await reply).toMatchObject({ status: 401, calls: [] });
});

it('dispatches nothing of a tool that is paused while its yes is looked up', async () => {
  const { proxy } = await rig('approvals: { wait: 50ms }\ntools: { act: { risk: irreversible } }', act('this'));
  const { approvals, controls } = proxy.services;
  const agent = conversation(proxy, tools);
  const [id] = (await agent.say('Do it')).report.approvals;
  await proxy.admin(`/api/approvals/${id}/approve`, 'POST');
  const get = approvals.get.bind(approvals);
  vi.spyOn(approvals, 'get').mockImplementationOnce((id) => controls.pause({}).then(() => get(id)));
  const reply = await agent.say('Again');
  expect([reply.calls, reply.reasons[0]]).toEqual([[], 'paused']);
});

it('does not let a slow twin of a yes use up the next question', async () => {
  const preview = await slowPreview();
  const policy = `tools: { act: { risk: irreversible, rules: [{ confirm: true }], ${preview.yaml} } }`;
  const { proxy } = await rig(policy, [act('first'), act('second')]);
  const agent = conversation(proxy, tools);
  await agent.say('Do it');
  const stalled = preview.stall();
  const twin = proxy.chat({ tools, messages: [...agent.messages, { role: 'user', content: 'yes' }] });
  const goOn = await stalled;
  expect((await agent.say('yes')).calls).toEqual(act('first').calls);
  expect((await agent.results('done')).report.outcome).toBe('awaiting_approval');
  goOn();
  expect(await twin).toMatchObject({ calls: [], reasons: ['already_dispatched'] });
  expect((await agent.say('yes')).calls).toEqual(act('second').calls);
});

it('keeps the words of a stream whole when it joins the wait of a twin', async () => {
  let arrived = 0;
  const { proxy } = await rig('tools: { act: { risk: irreversible } }', async () => {
    const isFirst = ++arrived === 1;
    await (isFirst ? until(() => arrived === 2) : proxy.waiting());
    return { content: isFirst ? 'I will do that for you right now.' : 'Sure.', ...act('this') };
  });
  const leaving = new AbortController();
  const first = proxy.chat({ tools, stream: true }, { signal: leaving.signal }).catch(() => {});
  await until(() => arrived === 1);
  const second = proxy.chat({ tools, stream: true });
  const [{ id }] = await proxy.waiting();
  leaving.abort();
  await first;
  await until(() => proxy.metric('tollcall_requests_total', { outcome: 'client_left' }));
  await proxy.admin(`/api/approvals/${id}/approve`, 'POST');
  expect(await second).toMatchObject({ content: 'Sure.', calls: act('this').calls });
});
