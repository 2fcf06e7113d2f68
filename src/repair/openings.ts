/** What the start of a call written as text looks like, in the spelling of each model family. */

export const NAME = String.raw`[A-Za-z_][\w.\-/]*`;

const TAG_NAMES = [
  ...['tool_calls?', 'toolcall', 'TOOLCALL', 'tool_use', 'tools', 'function[_-]calls?'],
  ...['seed:tool_call', 'minimax:tool_call', 'longcat_tool_call', '｜DSML｜function_calls'],
].join('|');

/** Tokens that a model writes only to open a call. */
const OPENING_TOKENS = [
  String.raw`\[TOOL_(?:CALLS|REQUEST)\]`,
  String.raw`<\|(?:tool_calls?|tool_call_start|tool_call_begin|tool_calls_section_begin|python_tag|python_start)\|>`,
  String.raw`<\|(?:START_ACTION|action_start\|><\|plugin)\|>`,
  String.raw`<\|tool_call>|<start_function_call>|<[|｜]tool[▁_]calls?[▁_]begin[|｜]>`,
].join('|');

const CLOSING_TOKENS = [
  String.raw`\[END_TOOL_REQUEST\]|<tool_call\|>|<end_function_call>|<[|｜]tool[▁_]calls?[▁_]end[|｜]>`,
  String.raw`<\|(?:/tool_calls?|tool_calls_section_end|python_end|END_ACTION|action_end|call)\|>`,
  String.raw`<\|(?:eom_id|eot_id|eom|eot|im_end|end|endoftext|end_of_text)\|>|<end_of_turn>|</s>|<｜end▁of▁sentence｜>`,
].join('|');

const FENCE_LANGUAGES = 'json|JSON|tool_code|tool_calls?|tool|function_call|python|py|xml';
const FENCE = `\`\`\`(?:${FENCE_LANGUAGES})?`;

/** Everything that may stand around and between calls, and says nothing itself. */
export const WRAPPING = new RegExp(
  String.raw`[\s,;]+|</?(?:${TAG_NAMES})>|${OPENING_TOKENS}|${CLOSING_TOKENS}|functools(?=\s*\[)|${FENCE}`,
  'y',
);

/** gpt-oss puts the recipient before or after the channel. */
export const HARMONY = String.raw`(?:<\|start\|>assistant ?)?(?:<\|channel\|>(?:commentary|analysis) ?)?to=`;

const BODY = String.raw`\s*(?:[{\[<]|\`\`\`|${NAME}(?:[({\[<:\n]| ?\{))`;
const ELEMENT = `<function=${NAME}(?:[>(]|,? ?[{])|<(?:function|invoke) name=["']`;
const TOKEN = String.raw`(?:${OPENING_TOKENS})${BODY}|<\|(?:start\|>assistant ?(?:to=|<\|channel\|>(?:commentary|analysis) ?to=)|channel\|>(?:commentary|analysis) ?to=)`;
const TAG = String.raw`<(?:${TAG_NAMES})>${BODY}|${ELEMENT}|functools\s*\[\s*\{`;

export const NAME_KEYS = ['name', 'tool', 'tool_name', 'function', 'function_name', 'action', 'recipient_name'];
export const ARGUMENT_KEYS = [
  ...['arguments', 'parameters', 'args', 'params', 'input'],
  ...['tool_input', 'tool_args', 'action_input', 'kwargs'],
];
export const ENVELOPE_KEYS = ['tool_calls', 'tool_call', 'function_call', 'function', 'tool_uses'];

const key = (keys: string[]) => String.raw`["']?(?:${keys.join('|')})["']?\s*:\s*`;
const LABELS = String.raw`(?:(?:${key(['type'])}["'](?:function|tool_use|tool_call|function_call)["']|${key(['id', 'call_id', 'tool_call_id'])}["'][\w\-]*["'])\s*,\s*)*`;
const NAMED = String.raw`${key(NAME_KEYS)}["']${NAME}["']\s*(?:\}|,\s*${LABELS}${key(ARGUMENT_KEYS)})`;
const JSON_CALL = String.raw`(?:\[\s*)?\{\s*${LABELS}(?:${NAMED}|${key([...ARGUMENT_KEYS, ...ENVELOPE_KEYS])}[{\[])`;
const PYTHON_LIST = String.raw`\[\s*${NAME}\(`;
const HARMONY_TAIL = String.raw`to=functions\.`;

/** Stands in for the tools' names where only calls in a model's own markup, such as `<tool_call>`, are looked for. */
export const MARKED_ONLY = ['\0'];

/** `maybe`: the text ends before it is decided. */
export type Answer = 'yes' | 'no' | 'maybe';

/** An opening is decided within this many characters, which bounds the work at each place. */
export const LOOKAHEAD = 400;

/** Tests the start of a text against `source`, which may use classes, plain groups and `*+?` only. */
function opening(source: string): (head: string) => Answer {
  const whole = new RegExp(`^(?:${source})`);
  // With the end of the text accepted in place of any character, every beginning of a match matches.
  const open = source.replace(/\(\?:|[()|*+?]|(\\.|\[(?:\\.|[^\\\]])*\]|.)/g, (part, atom) =>
    atom ? `(?:${atom}|$)` : part,
  );
  const begun = new RegExp(`^(?:${open})`);
  return (head) => (!begun.test(head) ? 'no' : whole.test(head) ? 'yes' : head.length < LOOKAHEAD ? 'maybe' : 'no');
}

export const opensWithToken = opening(TOKEN);
/** A marked call: one that a tag or a token announces. It may follow prose. */
export const opensMarked = opening(`${TOKEN}|${TAG}`);
const opensBare = opening(`${JSON_CALL}|${PYTHON_LIST}|${HARMONY_TAIL}`);
const opensFence = opening(String.raw`${FENCE}\s*(?:[{\[<]|\s\w)`);
const FENCE_START = new RegExp(String.raw`^${FENCE}\s*`);

/** Whether `head` opens a call of a form that counts only as the whole reply: JSON, Python, or either in a fence. */
export function opensUnmarked(head: string, toolNames: readonly string[]): Answer {
  if (toolNames === MARKED_ONLY) return 'no';
  let body = head;
  if (head[0] === '`') {
    const fence = opensFence(head);
    if (fence !== 'yes') return fence;
    body = head.replace(FENCE_START, '');
  }
  const answers = [opensBare(body), opensWithName(body, toolNames), body === head ? 'no' : opensMarked(body)];
  if (answers.includes('yes')) return 'yes';
  return answers.includes('maybe') && head.length < LOOKAHEAD ? 'maybe' : 'no';
}

/** What follows the name in Python, and in Mistral's calls once their first token has been stripped. */
const AFTER_NAME = ['(', '{"', '[ARGS]'];

/** Outside a list, only an offered name opens a call, so that the first word of prose is not kept waiting. */
function opensWithName(head: string, toolNames: readonly string[]): Answer {
  let rest = head;
  let answer: Answer = 'no';
  for (const prefix of ['print(', 'default_api.', 'functions.', '']) {
    for (const name of toolNames) {
      if (name[0] !== rest[0]) continue;
      for (const start of AFTER_NAME.map((after) => name + after)) {
        if (rest.startsWith(start)) return 'yes';
        if (start.startsWith(rest)) answer = 'maybe';
      }
    }
    if (prefix.startsWith(rest)) return 'maybe';
    if (rest.startsWith(prefix)) rest = rest.slice(prefix.length);
  }
  return answer;
}
