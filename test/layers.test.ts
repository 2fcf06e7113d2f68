import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';

const sources = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
const importsOf = (file) =>
  [...readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, path]) =>
    relative('src', join('src', dirname(file), path)),
  );

it('imports only downwards in the table of folders', () => {
  const table = readFileSync('docs/architecture.md', 'utf8').split('## Folders')[1].split('##')[0];
  const rows = [...table.matchAll(/^\| (`.*?`) +\|/gm)].map(([, cell]) => cell.match(/[\w/]+/g));
  const folder = (file) =>
    file
      .split(sep)
      .slice(0, -1)
      .slice(0, file.startsWith('proxy') ? 2 : 1)
      .join('/');
  const level = (file) => rows.findIndex((row) => row.includes(folder(file)));
  const wrong = sources.flatMap((file) =>
    importsOf(file).flatMap((other) =>
      folder(other) === folder(file) || (level(file) >= 0 && level(other) > level(file)) ? [] : `${file} -> ${other}`,
    ),
  );
  expect(wrong).toEqual([]);
});

it('makes a dispatched call in one place only', () => {
  const seal = join('conversation', 'seal.ts');
  expect(sources.filter((file) => importsOf(file).includes(seal))).toEqual([join('proxy', 'clearing', 'dispatch.ts')]);
  expect(sources.filter((file) => /as DispatchedCall/.test(readFileSync(join('src', file), 'utf8')))).toEqual([seal]);
});
