import { z } from 'zod';
import { MAX_UNITS } from '../budgets/amount.ts';
import type { Json } from '../json/json.ts';

/** A mapping with fixed keys. An unknown one's error carries the known ones, for a suggestion. */
function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape).join();
  return z.strictObject(shape, { error: (issue) => (issue.code === 'unrecognized_keys' ? known : undefined) });
}

const maybe = <T extends z.ZodType>(type: T, description: string) => type.optional().describe(description);
/** For sections whose entries may all be commented out. */
const emptiable = <T extends z.ZodType>(type: T, description: string) => type.nullish().describe(description);
const named = <T extends z.ZodType>(type: T) => z.record(z.string(), type);

const text = z.string().min(1);
const texts = z.array(text);
const oneOrMore = z.union([text, texts.min(1)]);
const data = z.unknown() as z.ZodType<Json>;
const count = z.int().min(1);
const amount = z.number().min(0).max(MAX_UNITS);
const duration = z.union([z.string(), z.number()]);
const expression = z.union([z.string(), z.number(), z.boolean()]);
const mode = z.enum(['enforce', 'observe']);
const lets = emptiable(named(z.union([expression, z.array(data)])), 'Named expressions, evaluated when used.');
const vars = emptiable(named(data), 'Values that expressions read as vars.NAME.');
const url = text.describe('An http or https URL.');

const rule = section({
  allow: maybe(expression, 'When the call runs by itself.'),
  hold: maybe(expression, 'When the call waits out a recall window.'),
  confirm: maybe(expression, 'When the user must confirm the call in the chat.'),
  ask: maybe(expression, 'When an operator must approve the call.'),
  deny: maybe(expression, 'When the call is refused.'),
  reason: maybe(text, 'What the model or the approver is told.'),
  for: maybe(duration, 'The recall window of a hold: a duration, or an expression that picks one.'),
  evenIfTainted: maybe(z.boolean(), 'Keep this verdict in a tainted session.'),
  mode: maybe(mode, "observe records this rule's verdict and does not enforce it."),
});

const prefixes = named(
  z.union([section({ prefix: maybe(text, 'The part that the source may leave out.') }), z.literal(true), z.null()]),
);

const roots = section({
  roots: oneOrMore.describe('The folders that the path must stay in.'),
  except: maybe(z.union([text, texts]), 'Names, paths or globs that are off limits inside the roots.'),
  base: maybe(text, 'The folder against which the tool resolves relative paths.'),
  outside: maybe(z.enum(['deny', 'ask']), 'The verdict for a path outside the roots. Default: deny.'),
});

const preview = section({
  url: url.optional(),
  timeout: maybe(duration, 'Default: 2s.'),
  diff: maybe(z.union([section({ old: text, new: text }), z.tuple([text, text])]), 'The arguments to show as a diff.'),
});

const tool = section({
  risk: z.enum(['read', 'reversible', 'irreversible']).describe('With no matching rule, only irreversible asks.'),
  parameters: maybe(z.union([text, named(data)]), 'The JSON Schema of the arguments, or the path of a file with it.'),
  let: lets,
  rules: emptiable(z.array(rule), 'Each has one verdict. The strictest match wins.'),
  spends: emptiable(named(expression), 'What a call costs, by unit.'),
  release: maybe(expression, 'When a result (text, result) proves that nothing ran, so that the spend is given back.'),
  grounded: maybe(z.union([z.array(z.union([text, prefixes])), prefixes]), 'Arguments that the model may not invent.'),
  paths: maybe(named(z.union([text, texts.min(1), roots])), 'Arguments that are paths, each with its roots.'),
  untrusted: maybe(z.boolean(), 'Once this tool is dispatched, the session is tainted.'),
  repeats: maybe(count, 'Replaces limits.repeats for this tool.'),
  preview: maybe(z.union([text, preview]), 'A URL whose answer is effect, a diff of two arguments, or none.'),
  deliver: maybe(
    z.union([url, section({ url, timeout: maybe(duration, 'Default: 10s.') })]),
    'Where a held call is posted when it is due.',
  ),
});

const budget = section({
  unit: text.describe('A unit that a tool spends, or calls, requests or tokens.'),
  per: z.enum(['run', 'session', 'tenant']).describe('Who has a count of their own.'),
  limit: amount.describe('The most that may be spent, to six decimals.'),
  window: maybe(duration, 'day, week or month by the calendar, or a sliding duration. Default: it never resets.'),
  timezone: maybe(text, 'The time zone of a calendar window.'),
});

const tenant = section({
  key: maybe(text, "The tenant's key, best taken from an environment variable."),
  keys: maybe(texts, 'Several keys, for rotation.'),
  mode: maybe(mode, "Replaces the policy's mode."),
  budgets: emptiable(named(amount), "Limits that replace the policy's, by budget name."),
  tools: maybe(texts, 'The tools that the tenant may call. Default: all.'),
  models: maybe(texts, 'The models that the tenant may use. Default: all that the policy allows.'),
  vars,
});

const limits = section({
  turns: maybe(count, 'Tool turns per run. Default: 100.'),
  repeats: maybe(count, 'Same call and same result in a row, before the next is refused. Default: 10.'),
  reasks: maybe(z.int().min(0), 'How often the model is asked again after a refusal. Default: 2.'),
  reaskTimeout: maybe(duration, 'How long the model may stay silent in a re-ask.'),
  outputTokens: maybe(count, 'The output cap that a token budget reserves. Default: 8192.'),
  sessionIdle: maybe(duration, 'How long an idle session is kept. Default: 24h.'),
});

const approvals = section({
  wait: maybe(duration, 'How long a request waits for a decision. Default: 2m.'),
  expires: maybe(duration, 'How long a question stays open and a yes stays usable. Default: 1h.'),
  notify: maybe(url, 'A webhook that is told of each waiting call.'),
  secret: maybe(text, 'Signs webhooks, previews and deliveries.'),
  yes: maybe(texts.min(1), 'The messages that count as a yes to confirm.'),
});

const plans = section({
  name: maybe(text, "The dotted path of the tool's name. Default: toolName."),
  arguments: maybe(text, 'The dotted path of the arguments. Default: arguments.'),
  list: maybe(z.string(), 'The dotted path of an array of steps; "." if the reply is that array.'),
  when: maybe(expression, 'Whether a step, seen as plan, is a call.'),
  answer: maybe(data, 'The form of the proxy\'s own replies, with "$message" for its words.'),
});

const match = text.describe('An RE2 pattern.');

const input = section({
  empty: maybe(text, 'The reply to an empty message.'),
  maxLength: maybe(count, 'The longest message, in characters.'),
  tooLong: maybe(text, 'The reply to a longer one.'),
  rules: emptiable(z.array(section({ match, reply: text })), 'Patterns with a fixed reply.'),
  arithmetic: maybe(z.boolean(), 'Answer plain arithmetic exactly, with no model.'),
});

const redact = section({
  secrets: maybe(z.boolean(), 'Mask keys, tokens and passwords. Default: true.'),
  patterns: maybe(z.array(match), 'More to mask.'),
});

const answers = section({
  grounded: maybe(z.array(z.enum(['ids', 'figures', 'links'])), 'What must come from the conversation.'),
  claims: maybe(z.array(section({ match, needs: oneOrMore })), 'Statements that need a result from a tool.'),
  maxLength: maybe(count, 'The longest answer, in characters.'),
  systemPrompt: maybe(z.boolean(), 'true forbids reciting the system prompt.'),
  fallback: maybe(text, 'The answer when re-asks run out.'),
});

/** The file as it is written. What a shape cannot say is checked while compiling. */
export const policyShape = section({
  $schema: maybe(text, 'For editors.'),
  mode: maybe(mode, 'observe records verdicts and blocks nothing. Default: enforce.'),
  unlisted: maybe(
    z.enum(['deny', 'hide', 'ask', 'allow']),
    'What happens to a tool that is not listed. Default: deny.',
  ),
  models: maybe(texts, 'Names or globs. Default: any local model.'),
  repair: maybe(z.boolean(), 'Repair slips that have one reading. Default: true.'),
  notes: maybe(z.boolean(), 'Tell the model the constraints that Ollama drops from schemas. Default: true.'),
  routes: maybe(
    z.array(z.enum(['pull', 'push', 'create', 'copy', 'delete', 'blobs', 'account', 'web'])),
    "Ollama's routes to pass on, which are otherwise refused.",
  ),
  timezone: maybe(text, 'The time zone of calendar windows, such as Europe/Paris. Default: UTC.'),
  limits: emptiable(limits, 'Bounds on loops and re-asks.'),
  vars,
  let: lets,
  tools: emptiable(named(tool), 'By name or glob. An exact name wins.'),
  budgets: emptiable(named(budget), 'Limits on what is spent, by name.'),
  approvals: emptiable(approvals, 'How people are asked.'),
  tenants: emptiable(named(tenant.nullable()), 'Who may use the proxy, by name.'),
  plans: maybe(plans, 'Where a call stands in a reply that is JSON.'),
  input: maybe(input, 'Messages that are answered before any model call.'),
  redact: maybe(redact, 'What is masked before it reaches the model.'),
  answers: maybe(answers, "Checks on the model's final text."),
});

export type PolicyFile = z.infer<typeof policyShape>;
export type ToolFile = z.infer<typeof tool>;
export type RuleFile = z.infer<typeof rule>;

/** The JSON Schema of the file, for editors. A variable may stand for any number, boolean or choice. */
export function policyJsonSchema(): object {
  const schema = z.toJSONSchema(policyShape, {
    target: 'draft-7',
    override({ jsonSchema }) {
      const { description, ...rest } = jsonSchema;
      if (!rest.enum && !['number', 'integer', 'boolean'].includes(String(rest.type))) return;
      for (const key of Object.keys(rest)) delete jsonSchema[key];
      jsonSchema.anyOf = [rest, { type: 'string', pattern: '^\\$\\{.+\\}$' }];
    },
  });
  return { title: 'tollcall policy', ...schema };
}
