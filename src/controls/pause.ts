// The browser loads this file too.
import { matchesGlob } from '../text/glob.ts';

/** With neither field, everything is paused. `tool` may be a glob. */
export interface Pause {
  tenant?: string;
  tool?: string;
}

/** Whether `outer` takes in every call that `inner` does. */
export function covers(outer: Pause, inner: Pause): boolean {
  return (outer.tenant ?? inner.tenant) === inner.tenant && matchesGlob(outer.tool ?? '*', inner.tool ?? '*');
}
