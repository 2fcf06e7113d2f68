import { posix, win32 } from 'node:path';
import { ANY, type Type } from './cel/term.ts';
import type { Place } from './place.ts';
import type { ArgumentPath, GroundedArgument, PathArgument } from './policy.ts';
import { suggest } from './problems.ts';
import { toList } from './scalars.ts';
import type { ToolFile } from './shape.ts';
import { GLOB_RULE, NO_GLOB, overlap } from './tool-keys.ts';

/** Reads `items[].id`, and checks it against the type of the tool's arguments. */
export function readArgument(argument: string, args: Type, place: Place): ArgumentPath {
  const path = argument.replace(/\[\*?\]/g, '').split('.');
  if (path.some((key) => !/^[^[\]]+$/.test(key))) {
    place.keyProblem("write an argument's name, or a path such as address.zip or items[].id.");
    return { path };
  }
  let type = args;
  for (const key of path) {
    for (let depth = 0; type.item && depth < 8; depth++) type = type.item();
    const field = type.field?.(key);
    if (!field && (type.names || (type.kind && type.kind !== 'map'))) {
      place.keyProblem(`the schema has no argument ${place.show(key)}. ${suggest(key, type.names ?? [])}`);
    }
    type = field?.type ?? ANY;
  }
  return { path };
}

export function readGrounded(grounded: ToolFile['grounded'] = [], args: Type, place: Place): GroundedArgument[] {
  const read = (item: Extract<typeof grounded, unknown[]>[number], at: Place): GroundedArgument[] =>
    typeof item === 'string'
      ? [readArgument(item, args, at)]
      : Object.entries(item).map(([name, options]) => ({
          ...readArgument(name, args, at.at(name)),
          ...(options === true ? {} : options),
        }));
  return Array.isArray(grounded) ? grounded.flatMap((item, at) => read(item, place.at(at))) : read(grounded, place);
}

export const WINDOWS_ABSOLUTE = /^[a-z]:[\\/]|^\\\\/i;
const isAbsolute = (path: string) => path.startsWith('/') || WINDOWS_ABSOLUTE.test(path);

export function readPaths(paths: ToolFile['paths'] = {}, args: Type, parent: Place): PathArgument[] {
  return Object.entries(paths).map(([name, value]) => {
    const place = parent.at(name);
    const given = typeof value === 'string' || Array.isArray(value) ? { roots: value } : value;
    const { base, outside = 'deny' } = given;
    if (base !== undefined && !isAbsolute(base)) place.at('base').problem('must be a full path, such as /srv/project.');
    const roots = toList(given.roots).map((root) => {
      if (root.includes('*')) place.problem('a root is a folder, not a glob. It covers everything below it.');
      if (isAbsolute(root)) return root;
      if (base !== undefined && !root.startsWith('~'))
        return (WINDOWS_ABSOLUTE.test(base) ? win32 : posix).resolve(base, root);
      place.problem('a root must be a full path, such as /srv/project, or be relative to a `base`.');
      return root;
    });
    const except = toList(given.except);
    for (const [index, entry] of except.entries()) {
      checkException(entry, outside === 'deny' ? roots : [], place.at('except', index));
    }
    return { ...readArgument(name, args, place), roots, except, base, outside };
  });
}

/** Reports an entry that would protect nothing. `only` holds the roots, if no other place can be reached. */
function checkException(entry: string, only: string[], place: Place): void {
  const top = (path: string) => path.toLowerCase().split('/').find(Boolean) ?? '*';
  if (NO_GLOB.test(entry)) place.problem(GLOB_RULE);
  else if (/^(?:~|\$HOME|%\w+%)[\\/]|(?:^|[\\/])\.\.(?:[\\/]|$)/.test(entry)) {
    place.problem('~, variables and .. are not resolved here. Write the full path.');
  } else if (entry.startsWith('/') && only.length > 0 && !only.some((root) => overlap(top(entry), top(`${root}/*`)))) {
    place.warn('this full path is outside the roots. For a path from the root, start it with ./ instead.');
  }
}
