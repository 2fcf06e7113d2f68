import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, parse, sep } from 'node:path';

// The gate's only I/O.

const MAX_LINKS = 40;
const SEPARATOR = sep === '/' ? '/' : /[\\/]/;

/** Whether `root` is a place on this machine. */
export function isVisible(root: string): boolean {
  return isAbsolute(root) && existsSync(root);
}

/**
 * Where the system would arrive from the absolute `path`; undefined if links go round in circles or cannot be read.
 * Unlike `realpath`, it follows a dangling link and accepts names that do not exist yet, since a write creates both.
 */
export function followLinks(path: string): string | undefined {
  let here = '';
  let links = 0;
  const ahead: string[] = [];
  const enter = (target: string) => {
    const { root } = parse(target);
    if (root) here = root;
    ahead.push(...target.slice(root.length).split(SEPARATOR).reverse());
  };
  enter(path);
  try {
    for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
      const next = name === '..' ? dirname(here) : join(here, name);
      if (!lstatSync(next, { throwIfNoEntry: false })?.isSymbolicLink()) here = next;
      else if (++links > MAX_LINKS) return undefined;
      else enter(readlinkSync(next));
    }
    return here;
  } catch {
    return undefined;
  }
}
