import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { call, decisions, parsePolicy } from './support.ts';

function judge(settings) {
  const policy = parsePolicy(`tools: { write: { risk: reversible, paths: { path: ${JSON.stringify(settings)} } } }`);
  return (path) => decisions(policy, [call('write', { path })])[0];
}
const table = (decide, verdict, paths) =>
  test.each(paths.map((path) => [path]))(`${verdict}: %j`, (path) => expect(decide(path).verdict).toBe(verdict));

describe('by text', () => {
  const except = ['.env', '*.pem', 'config/prod', '**/secrets/*.json', '/srv/app/private'];
  const decide = judge({ roots: ['/srv/app', '/srv/data/'], base: '/srv/app', except });
  table(decide, 'allow', [
    ...['/srv/app', '/srv/app/a.txt', '/srv/app//b/../c', '/srv/data/x', 'src/a.ts', './a', '../data/x', '..a'],
    ...['.env.example', 'docs/config/prod', 'routes/$id.tsx', 'a b/100%.txt', ['a', 'b']],
  ]);
  table(decide, 'deny', [
    ...['', ' ', '/', '/srv', '/srv/app2/a', '/srv/app/../etc', '../x', 'a/../../x', '/SRV/APP/a', 'a\0.txt', 'a\nb'],
    ...['~', '~/.ssh/id', '$HOME/x', 'file:///etc/passwd', 'C:\\Windows', '..\\..\\etc', '%2e%2e/x', '\\\\host\\a'],
    ...['.env', 'a/.ENV', '.env/', '.env ', 'a/../.env', 'k/x.pem', 'config/prod/db', 'a/secrets/b.json', 'private/x'],
    ...[7, { to: 'a' }, ['a', '../b'], 'a/'.repeat(3000)],
  ]);

  test('a relative path needs a base, and the model is told what to send', () => {
    expect(judge('/srv/app')('a.txt')).toMatchObject({
      reason: 'path',
      message: 'path "a.txt" is not a full path. Use a full path inside /srv/app.',
    });
  });

  test('outside: ask asks for other places, but not for exclusions or nonsense', () => {
    const asks = judge({ roots: ['/srv/app'], except: ['.env'], outside: 'ask' });
    const paths = ['/etc/hosts', '~/a', '/srv/app/.env', '/home/.env', '~/.env', '', ['/etc/hosts', '/srv/app/.env']];
    expect(paths.map((path) => asks(path).verdict)).toEqual(['ask', 'ask', 'deny', 'deny', 'deny', 'deny', 'deny']);
  });

  test('a path is allowed exactly when it resolves inside the root', () => {
    const inRoot = judge({ roots: ['/srv/app'], base: '/srv/app' });
    const names = fc.array(fc.constantFrom('..', '.', '', 'srv', 'app', 'app2', 'x'), { minLength: 2, maxLength: 7 });
    fc.assert(
      fc.property(names, (parts) => {
        const inside = `${posix.resolve('/srv/app', parts.join('/'))}/`.startsWith('/srv/app/');
        expect(inRoot(parts.join('/')).verdict).toBe(inside ? 'allow' : 'deny');
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe('on Windows', () => {
  const decide = judge({ roots: ['C:\\Work', '\\\\nas\\share\\team'], base: 'C:\\Work', except: ['.env'] });
  table(decide, 'allow', ['C:\\Work\\a.txt', 'c:/work/A', 'src\\a.ts', 'src/../a', '\\\\NAS\\share\\team\\a']);
  table(decide, 'deny', [
    ...['C:\\Work\\..\\x', 'C:\\Work2', 'D:\\Work\\a', 'C:a', '\\Work\\a', '/Work/a', '..\\x', '\\\\?\\C:\\Windows'],
    ...['.ENV', '.env.', '.env::$DATA', 'ENV~1', 'a\\.. \\..\\x', 'NUL', '%USERPROFILE%\\a', '\\\\nas\\share\\other'],
  ]);
});

describe('through links', () => {
  const top = mkdtempSync(join(tmpdir(), 'tollcall-paths-'));
  afterAll(() => rmSync(top, { recursive: true }));
  for (const folder of ['real/src/deep', 'outside/sub']) mkdirSync(join(top, folder), { recursive: true });
  writeFileSync(join(top, 'real/.env'), '');
  const links = {
    root: 'real',
    'real/out': '../outside/sub',
    'real/in': 'src',
    'real/deep': 'src/deep',
    'real/dangling': join(top, 'outside/new.txt'),
    'real/settings': '.env',
    'real/loop': 'loop',
    'outside/sub/back': join(top, 'real/src'),
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(top, name));
  const decide = judge({ roots: [join(top, 'root')], base: join(top, 'root'), except: ['.env'] });

  table(decide, 'allow', ['.', 'src/new/file.txt', 'in/a.ts', 'in/../b']);
  table(decide, 'deny', [
    ...['out', 'out/new/file.txt', 'dangling', 'out/../x', 'new/../out/x', 'deep/../out/x', 'settings', 'loop/a'],
    'out/back',
  ]);
});
