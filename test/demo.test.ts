import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

it('plays the demo with no model, and prints each verdict', async () => {
  const { stdout } = await promisify(execFile)('npm', ['run', '--silent', 'demo']);
  expect(stdout).toContain('SCRIPTED');
  const reasons = [...stdout.matchAll(/^ +(\w+) {2}\w+ \{.*\[(\w+)/gm)].map(
    ([, verdict, reason]) => `${verdict} ${reason}`,
  );
  expect(reasons).toEqual([
    'deny ungrounded',
    'allow risk',
    'deny rule',
    'allow rule',
    'allow risk',
    'ask rule',
    'allow approved',
    'allow risk',
    'deny budget',
    'deny rule',
  ]);
});
