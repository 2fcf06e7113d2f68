import type { Risk } from '../policy/policy.ts';
import { mapOf } from '../schemas/keywords.ts';
import type { Definition } from './definitions.ts';

/** The mildest first. */
export const RISKS: readonly Risk[] = ['read', 'reversible', 'irreversible'];

const words = (text: string) => new Set(text.split(' '));

const READS = words(
  'get list read search find lookup look fetch describe show view retrieve count calculate think inspect browse',
);
/** Verbs that no name of a lookup holds. */
const DESTROYS = words(
  'delete remove destroy drop purge wipe erase kill terminate truncate overwrite replace revoke cancel reset clear ' +
    'send write execute exec eval evaluate pay submit approve consume pop ack acknowledge rid create set',
);
/** These may be nouns too: `get_transfer` is a lookup, and `transfer_list` may not be. */
const CHANGES = words(
  'add update put post patch edit modify insert upsert move rename save store upload push run start stop book ' +
    'refund transfer charge buy sell mark close merge deploy publish install apply exchange subscribe lock download ' +
    'append attach assign archive restore sort increment sync share invite',
);
/** These may name what is changed: `list_add`. */
const THINGS = words('list search view count lookup show');
const JOINS = words('and or then');
/** Arguments that let the caller choose what is done. */
const OPEN_ENDED = /^(sql|command|cmd|script|method|action|operation|statement)$/i;
const OUTSIDE = words(
  'web webpage url urls http browse browser internet website crawl scrape mail emails inbox tweets news wiki wikipedia',
);

export interface Assessment {
  risk: Risk;
  /** What it rests on, in our own words. */
  why: string;
  /** It seems to bring in text that strangers wrote. */
  untrusted: boolean;
}

/** Proposes a risk. A tool runs unasked only if something says that it may and nothing says otherwise. */
export function assess({ name, description, parameters, annotations = {} }: Definition): Assessment {
  const all = wordsOf(name);
  // A namespace comes before the verb: `github__get_issue`, `orders.list`.
  const [first = ''] = wordsOf(name.split(/__|[./:]/).at(-1) ?? '');
  const [said = ''] = wordsOf(description.slice(0, 40));
  const says = (verbs: Set<string>) =>
    [said, said.replace(/s$/, ''), said.replace(/es$/, '')].some((w) => verbs.has(w));
  const names = (verbs: Set<string>) => all.some((word) => verbs.has(word));
  const { readOnlyHint, destructiveHint, openWorldHint } = annotations;
  const argumentNames = Object.keys(mapOf(parameters?.properties));
  const untrusted = openWorldHint === true || names(OUTSIDE) || (names(READS) && argumentNames.includes('url'));
  const as = (risk: Risk, why: string) => ({ risk, why, untrusted });

  if (destructiveHint === true && readOnlyHint !== true) return as('irreversible', 'its server marks it destructive');
  if (names(DESTROYS) || says(DESTROYS)) return as('irreversible', 'it seems to change something');
  if (argumentNames.some((key) => OPEN_ENDED.test(key))) return as('irreversible', 'an argument chooses what it does');
  if (readOnlyHint !== true && destructiveHint === false && openWorldHint === false) {
    return as('reversible', 'its server says that it only adds, in a closed system');
  }
  const leadsWithRead = READS.has(first) && !names(JOINS) && !(THINGS.has(first) && names(CHANGES));
  if (readOnlyHint === false || says(CHANGES) || (names(CHANGES) && !leadsWithRead)) {
    return as('irreversible', 'it seems to change something');
  }
  if (readOnlyHint === true) return as('read', 'its server marks it read-only');
  if (leadsWithRead || (names(READS) && !names(JOINS) && says(READS))) return as('read', 'it is named like a lookup');
  return as('irreversible', 'nothing shows that it is safe');
}

function wordsOf(text: string): string[] {
  return text.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g)?.map((word) => word.toLowerCase()) ?? [];
}
