import type { Call } from '../conversation/conversation.ts';
import type { Situation } from './decision.ts';
import { Haystack, spelledOut } from './haystack.ts';
import { spellings } from './tokens.ts';

const SOURCE_ROLES = new Set(['system', 'developer', 'user', 'tool']);

/** What the user, the system prompt and the tools have said. The model's own words are not among it. */
export class Sources {
  readonly texts: string[] = [];
  readonly #situation: Situation;
  /** For each text, the index of its message. */
  readonly #at: number[] = [];
  readonly #exact: Haystack;
  #lowerCase: Haystack | undefined;
  #authors: Map<number, Call[]> | undefined;
  readonly #arguments = new Map<Call[], Haystack>();

  constructor(situation: Situation) {
    this.#situation = situation;
    // Newest first: that is where a value most often is.
    for (let at = situation.messages.length - 1; at >= 0; at--) {
      const message = situation.messages[at];
      if (!message || !SOURCE_ROLES.has(message.role)) continue;
      this.texts.push(message.content);
      this.#at.push(at);
    }
    this.#exact = new Haystack(this.texts);
  }

  /** Whether `value` stands in a source as a whole token, other than in a result that echoes it from its own call. */
  has(value: string): boolean {
    let known: string[] | undefined;
    const forms = () => (known ??= spellings(value));
    const counts = (text: number) => !this.#echoes(text, forms);
    if (this.#exact.has(value, counts) || forms().some((form, i) => i > 0 && this.#exact.has(form, counts)))
      return true;
    if (!value.includes('@')) return false;
    // Mail addresses are the same in any case.
    this.#lowerCase ??= new Haystack(this.texts.map((text) => text.toLowerCase()));
    return this.#lowerCase.has(value.toLowerCase(), counts);
  }

  #echoes(text: number, forms: () => string[]): boolean {
    const at = this.#at[text] as number;
    if (this.#situation.messages[at]?.role !== 'tool') return false;
    this.#authors ??= authorsOfResults(this.#situation);
    const calls = this.#authors.get(at) ?? [];
    const sent =
      this.#arguments.get(calls) ?? new Haystack(calls.map((call) => spelledOut(call.arguments).toLowerCase()));
    this.#arguments.set(calls, sent);
    return forms().some((form) => sent.has(form.toLowerCase()));
  }
}

/** For each result, by the index of its message, the calls that it may answer. */
function authorsOfResults({ messages, history, memory }: Situation): Map<number, Call[]> {
  const authors = new Map<number, Call[]>();
  let turn: Call[] = [];
  let answered = false;
  let next = 0;
  messages.forEach((message, at) => {
    if (answered && history[next]?.at === at) [turn, answered] = [[], false];
    for (let call = history[next]; call?.at === at; call = history[++next]) {
      turn.push(call);
      if (call.resultAt !== undefined && !call.candidates) authors.set(call.resultAt, [call]);
    }
    if (message.role !== 'tool' || authors.has(at)) {
      answered ||= message.role === 'tool';
      return;
    }
    answered = true;
    // With no call before it, the result's call has been trimmed from the history.
    authors.set(at, next > 0 ? turn : memory.calls.filter((call) => call.text === message.content));
  });
  return authors;
}
