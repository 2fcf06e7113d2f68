import type { Call, Message } from '../conversation/conversation.ts';
import { isObject, type Json } from '../json/json.ts';
import type { PlanSettings, Policy } from '../policy/policy.ts';
import { type Piece, piecesOf } from './json-in-text.ts';
import { assertExact, BrokenPlan, foldKey, type Step, stepsOf, valueAt, withValue } from './plan-steps.ts';

export type Plan =
  | { kind: 'none' }
  /** Some agent might read a call in it, but which is not certain. The message is for the model. */
  | { kind: 'broken'; message: string }
  /** `write` takes one call for each of `calls`, and gives the whole text again with only the plan rewritten. */
  | { kind: 'calls'; calls: Call[]; write(calls: Call[]): string };

const NONE: Plan = { kind: 'none' };
const MESSAGE = '$message';

/** Where JSON may start: at a brace, or at a first key whose brace the agent supplies. */
const OPENING = /\{|^\s*"\w+"\s*:/;
const WORD = /[\p{L}\d_-]{1,1000}/gu;
/** What follows a key in any dialect of JSON, unless its value is plainly nothing. */
const AFTER_KEY = /(?![\\"']{0,9}\s*:\s*(?:null|None|""|'')\s*[,}])(?:[\\"'`“”‘’]|\s*(?:[:=]|\/[*/]))/y;
const ESCAPE = /\\(?:u([\da-f]{4})|x([\da-f]{2}))/gi;
const START =
  /\{|^\s*"\w*(?:$|"\s*(?::|$))|\[\s*(?:\{|$)|```(?:json\w?\s*|\s*)[{[]|(?:`{1,3}|```(?:j|js|jso|json\w?)?\s*)$/i;

/** The calls that an agent would read in the text of a reply. */
export function readPlan({ plans }: Policy, text: string): Plan {
  if (!plans || !OPENING.test(text)) return NONE;
  try {
    const pieces = piecesOf(text);
    if (namesToolLoosely(plans, text, pieces)) {
      throw new BrokenPlan(
        'It is not valid JSON. Use double quotes, each key once, no comments and no trailing commas.',
      );
    }
    const read = pieces.map((piece) => ({ piece, steps: stepsOf(plans, piece.value) }));
    const plan = read.find(({ steps }) => steps.length > 0);
    if (!plan) return NONE;
    if (read.length > 1) throw new BrokenPlan('It holds more than one piece of JSON.');
    const { piece, steps } = plan;
    assertExact(text.slice(piece.start, piece.end));
    const write = (calls: Call[]) =>
      text.slice(0, piece.start) + JSON.stringify(rewrite(plans, piece.value, steps, calls)) + text.slice(piece.end);
    return { kind: 'calls', calls: steps.map(({ call }) => call), write };
  } catch (error) {
    if (!(error instanceof BrokenPlan)) throw error;
    const message = `Your reply could not be used, and nothing was run. ${error.message} Send it again as one piece of JSON in the form you were given.`;
    return { kind: 'broken', message };
  }
}

/** Whether the name's key stands outside the valid pieces, where only a forgiving parser would find it. */
function namesToolLoosely(plans: PlanSettings, text: string, pieces: Piece[]): boolean {
  const gaps = pieces.map((piece, i) => text.slice(piece.end, pieces[i + 1]?.start));
  const rest = [text.slice(text.search(OPENING), pieces[0]?.start), ...gaps]
    .join('\n')
    .replace(ESCAPE, (_, long, short) => String.fromCharCode(Number.parseInt(long ?? short, 16)));
  const key = foldKey(plans.name.at(-1) ?? '');
  for (const { 0: word, index } of rest.matchAll(WORD)) {
    AFTER_KEY.lastIndex = index + word.length;
    if (AFTER_KEY.test(rest) && foldKey(word) === key) return true;
  }
  return false;
}

function rewrite(plans: PlanSettings, plan: Json, steps: Step[], calls: Call[]): Json {
  const final = new Map<Json, Call | undefined>(steps.map(({ object }, i) => [object, calls[i]]));
  const write = (step: Json): Json => {
    if (!final.has(step)) return step;
    const call = final.get(step);
    if (!call) throw new Error(`A plan of ${steps.length} calls cannot be written with ${calls.length}.`);
    const args = typeof valueAt(step, plans.arguments) === 'string' ? JSON.stringify(call.arguments) : call.arguments;
    return withValue(withValue(step, plans.name, call.name), plans.arguments, args);
  };
  return plans.list ? withValue(plan, plans.list, (valueAt(plan, plans.list) as Json[]).map(write)) : write(plan);
}

/** Whether the request ends in the start of a plan, past its opening brace, for the model to finish. */
export function prefillsPlan({ plans }: Policy, messages: readonly Message[]): boolean {
  const last = messages.at(-1);
  if (!plans || last?.role !== 'assistant') return false;
  const unfinished = last.content.slice(piecesOf(last.content).at(-1)?.end ?? 0);
  return (
    /\{\s*\S/.test(unfinished) ||
    last.content.split('{').length > last.content.split('}').length + Number(/\{\s*$/.test(unfinished))
  );
}

/** The index from which streamed text may be a plan, its fence included, and must be kept back; -1 if there is none. */
export function planStart(text: string): number {
  return text.search(START);
}

/** The proxy's own words, in the form in which the agent expects an answer. */
export function planAnswer({ plans }: Policy, message: string): string {
  if (plans?.answer === undefined) {
    // The words may quote the model, and the agent must find no plan in them.
    return plans ? message.replaceAll('{', '(').replaceAll('}', ')') : message;
  }
  return JSON.stringify(plans.answer, (_, value) => (value === MESSAGE ? message : value));
}

/** What the user will read: the answer inside a plan, with any words around it, or else the text itself. */
export function answerOf({ plans }: Policy, text: string): string {
  const path = plans?.answer === undefined ? undefined : pathOfMessage(plans.answer);
  if (!path) return text;
  let answer = '';
  let done = 0;
  for (const { value, start, end } of piecesOf(text)) {
    const words = path.reduce<Json | undefined>(
      (at, key) => valueAt(Array.isArray(at) ? { ...(at as object) } : at, [key]),
      value,
    );
    if (typeof words !== 'string') continue;
    answer += text.slice(done, start).replace(/```\w{0,5}\s{0,9}$/, '') + words;
    done = end + (/^\s{0,9}```/.exec(text.slice(end))?.[0].length ?? 0);
  }
  return done === 0 ? text : (answer + text.slice(done)).trim();
}

function pathOfMessage(form: Json): string[] | undefined {
  if (form === MESSAGE) return [];
  for (const [key, item] of isObject(form) || Array.isArray(form) ? Object.entries(form) : []) {
    const rest = pathOfMessage(item);
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** The same messages, with each plan as tool calls and the message after it, whatever its role, as their result. */
export function plansAsCalls(policy: Policy, messages: Message[]): Message[] {
  if (!policy.plans) return messages;
  let planned: Call[] = [];
  return messages.map((message) => {
    const answered = planned;
    const plan = message.role === 'assistant' && !message.tool_calls?.length ? readPlan(policy, message.content) : NONE;
    planned = plan.kind === 'calls' ? plan.calls : [];
    if (planned.length > 0) return { ...message, tool_calls: planned.map((call) => ({ function: call })) };
    if (answered.length === 0 || message.tool_calls?.length) return message;
    return { role: 'tool', content: message.content };
  });
}
