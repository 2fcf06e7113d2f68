import type { Message } from '../conversation/conversation.ts';
import type { Json, JsonObject } from '../json/json.ts';
import type { Pattern, Span } from '../policy/pattern.ts';
import type { Policy } from '../policy/policy.ts';
import { MAX_ENCODINGS, origins, unescaped } from '../text/escapes.ts';
import { MASK, maskJson, maskSecrets } from '../text/secrets.ts';

/** The messages as the model may see them. The same array if the policy masks nothing. */
export function redact(policy: Policy, messages: Message[]): Message[] {
  const { secrets = false, patterns = [] } = policy.redact ?? {};
  if (!secrets && patterns.length === 0) return messages;
  const inArguments = (args: JsonObject) => {
    const masked = maskValues(args, patterns);
    return (secrets ? maskJson(masked) : masked) as JsonObject;
  };
  return messages.map((message) => {
    const masked = { ...message, content: redactText(policy, message.content) };
    if (message.thinking) masked.thinking = redactText(policy, message.thinking);
    if (message.tool_calls) {
      masked.tool_calls = message.tool_calls.map((call) => ({
        ...call,
        function: { name: call.function.name, arguments: inArguments(call.function.arguments) },
      }));
    }
    return masked;
  });
}

export function redactText({ redact }: Policy, text: string): string {
  if (!redact) return text;
  const masked = maskMatches(text, redact.patterns);
  return redact.secrets ? maskSecrets(masked) : masked;
}

/** Every pattern sees the original text, so that one's mask cannot hide a part of another's match. */
function maskMatches(text: string, patterns: Pattern[]): string {
  const spans = spansIn(text, patterns);
  let masked = '';
  let done = 0;
  for (const { start, end } of spans.sort((a, b) => a.start - b.start)) {
    if (end === start) continue;
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

/** The model reads through JSON's escapes, such as `\n` before a word or `\u00e9` in it, so the patterns must too. */
function spansIn(text: string, patterns: Pattern[], encodings = MAX_ENCODINGS): Span[] {
  const spans = patterns.flatMap((pattern) => (pattern.test(text) ? pattern.spans(text) : []));
  const plain = encodings === 0 || patterns.length === 0 ? text : unescaped(text);
  const hidden = plain === text ? [] : spansIn(plain, patterns, encodings - 1);
  if (hidden.length === 0) return spans;
  const origin = origins(text);
  return spans.concat(hidden.map(({ start, end }) => ({ start: origin[start] as number, end: origin[end] as number })));
}

function maskValues(value: Json, patterns: Pattern[]): Json {
  if (typeof value === 'string') return maskMatches(value, patterns);
  if (typeof value === 'number') return maskMatches(String(value), patterns) === String(value) ? value : MASK;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => maskValues(item, patterns));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [maskMatches(key, patterns), maskValues(item, patterns)]),
  );
}
