import { describe, expect, it } from 'vitest';
import { needs, provided } from '../support/programs.ts';
import { CLI } from '../support/proxy.ts';
import { desk, start } from './desk.ts';

const hasTerminal = provided(process.platform === 'linux', "they need util-linux's script") && needs('script');

/** `approvals --watch` in a pseudo-terminal, with a refund of each amount waiting. */
async function watching(...amounts) {
  const { agent, proxy, env } = await desk();
  const replies = [];
  for (const amount of amounts) await proxy.waiting(replies.push(agent('refundOrder', { amount })));
  const command = `'${process.execPath}' '${CLI}' approvals --watch`;
  return { proxy, replies, terminal: start('script', ['-qfec', command, '/dev/null'], env) };
}

describe.skipIf(!hasTerminal)('approvals --watch in a terminal', () => {
  it('takes y, n with a note, s, and Enter for no', async () => {
    const { proxy, replies, terminal } = await watching(101, 102, 103, 104);
    for (const keys of ['yep\r', 'y\r', 'n Too much.\r', 's\r', '\r']) {
      await terminal.prints('[y/N]');
      terminal.type(keys);
    }
    await terminal.prints('was declined by ops');
    const [approved, declined, , byEnter] = replies;
    expect((await approved).calls).toHaveLength(1);
    expect([(await declined).reasons, (await byEnter).reasons]).toEqual([['declined'], ['declined']]);
    expect(await proxy.journal('event=declined')).toMatchObject([{ by: 'ops', note: 'Too much.' }, {}]);
    expect(await proxy.waiting()).toMatchObject([{ arguments: { amount: 103 } }]);
    terminal.type('\x03');
    expect((await terminal.closed)[0]).toBe(0);
  });

  it('lets no keystroke meant for one call answer another', async () => {
    const { proxy, terminal } = await watching(101, 102, 103);
    await terminal.prints('[y/N]');
    terminal.type('y\ry\ry\r');
    await terminal.prints('amount: 102');
    await terminal.prints('[y/N]');

    // Half an answer, and then someone else is quicker.
    terminal.type('y');
    await terminal.prints('y');
    const [second] = await proxy.waiting(2);
    await proxy.admin(`/api/approvals/${second.id}/decline`, 'POST', { by: 'other' });
    await terminal.prints('Decided elsewhere. refundOrder');
    await terminal.prints('amount: 103');
    await terminal.prints('[y/N]');
    terminal.type('\r');
    await terminal.prints('[y/N]');
    expect(await proxy.waiting()).toMatchObject([{ arguments: { amount: 103 } }]);
    terminal.type('\x03');
    expect((await terminal.closed)[0]).toBe(0);
    expect(await proxy.journal('event=approved')).toHaveLength(1);
  });
});

it('only lists when there is no terminal, whatever is piped in', async () => {
  const { agent, proxy, env } = await desk();
  const watcher = start(process.execPath, [CLI, 'approvals', '--watch'], env);
  watcher.type('y\n'.repeat(100));
  for (const amount of [101, 102]) {
    agent('refundOrder', { amount });
    await watcher.prints(`amount: ${amount}`);
  }
  expect(await proxy.waiting()).toHaveLength(2);
});
