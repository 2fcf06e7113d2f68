import { expect, it } from 'vitest';
import { desk } from '../admin/desk.ts';
import { scratch, tollcall } from './run.ts';

it('takes an empty variable for an unset one', async () => {
  const names = ['HOST', 'ADMIN_HOST', 'DRAIN_TIMEOUT', 'LOG_LEVEL', 'ADMIN_URL'];
  const { proxy, tollcall } = await desk({ env: Object.fromEntries(names.map((name) => [`TOLLCALL_${name}`, ''])) });
  expect([proxy.url, proxy.adminUrl].map((url) => new URL(url).hostname)).toEqual(['127.0.0.1', '127.0.0.1']);
  expect((await tollcall('log')).stdout).toBe('No decisions.\n');
});

it.each(['--policy', '--redis'])('does not start without what an empty %s was to name', async (flag) => {
  await expect(desk({ args: [flag, ''] })).rejects.toThrow(new RegExp(`${flag}.*empty`));
});

it('reads the admin token as the CLI does', async () => {
  const { tollcall } = await desk({ env: { TOLLCALL_ADMIN_TOKEN: 'from-a-file\n' } });
  expect((await tollcall('log')).stdout).toBe('No decisions.\n');
  await expect(desk({ env: { TOLLCALL_ADMIN_TOKEN: 'naïve' } })).rejects.toThrow('printable ASCII');
});

it.each(['ftp://me:hunter2@127.0.0.1:1', 'http://me:hunter2%@127.0.0.1:1'])(
  'names the flag of %s, and not its password',
  async (url) => {
    const { code, stderr } = await tollcall('doctor', '--upstream', url, '--port', '0', '--data-dir', scratch('data'));
    expect([code, stderr]).toEqual([1, expect.stringContaining('--upstream')]);
    expect(stderr).not.toContain('hunter2');
  },
);

it('names a misspelt subcommand', async () => {
  expect(await tollcall('approvals', 'aprove', 'abc')).toMatchObject({
    code: 1,
    stderr: 'tollcall: "approvals" has no command "aprove". Use one of: list, approve, decline\n',
  });
});

it('spells out hidden characters in an error under --json', async () => {
  const file = scratch('gone\u202e.yaml');
  for (const command of ['check', 'test']) {
    const { stdout, json } = await tollcall(command, file, '--json');
    expect(stdout).not.toContain('\u202e');
    expect(json.file ?? json.error).toContain(file);
  }
});
