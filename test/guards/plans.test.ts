import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { answerOf, planAnswer, planStart, plansAsCalls, readPlan } from '../../src/guards/plans.ts';
import { assistant, call, parsePolicy, user } from '../gate/support.ts';

const policy = parsePolicy(`
plans:
  name: toolName
  arguments: arguments
  when: plan.action == "tool"
  answer: { action: answer, toolName: null, answer: $message }`);
const PLAN = '{"action":"tool","toolName":"Search","arguments":{"query":"redis"},"answer":null}';
const ANSWER = '{"action":"answer","toolName":null,"arguments":null,"answer":"Restart it."}';
const search = call('Search', { query: 'redis' });

describe('readPlan', () => {
  test.each([PLAN, `\`\`\`json\n${PLAN}\n\`\`\``, `I will {soon} look [1]: ${PLAN} Done.`])('reads %s', (text) => {
    const plan = readPlan(policy, text);
    expect(plan.calls).toEqual([search]);
    expect(plan.write(plan.calls)).toBe(text);
    expect(plan.write([call('Find', { query: 'x' })])).toBe(text.replace('Search', 'Find').replace('redis', 'x'));
    expect(planStart(text)).toBeLessThanOrEqual(text.indexOf(PLAN));
  });

  test('takes missing arguments for none, and keeps arguments that are a string a string', () => {
    expect(readPlan(policy, '{"action":"tool","toolName":"List"}').calls).toEqual([call('List')]);
    const text = JSON.stringify({ action: 'tool', toolName: 'Search', arguments: '{"query":"redis"}' });
    const plan = readPlan(policy, text);
    expect([plan.calls, plan.write(plan.calls)]).toEqual([[search], text]);
  });

  test.each([
    'Plain words.',
    'Set {host} and run it.',
    'Use {"port": 6379}.',
    ANSWER,
    ANSWER.replace('Restart it', 'Two\nlines'),
    ANSWER.replace('"toolName":null', '"toolName":"none"'),
  ])('finds no call in %s', (text) => expect(readPlan(policy, text)).toEqual({ kind: 'none' }));

  test.each([
    ['a key twice', PLAN.replace('"answer":null', '"toolName":"Delete"')],
    ['a key twice, the last empty', PLAN.replace('"answer":null', '"toolName":null,"action":"answer"')],
    ['a key twice, once escaped', PLAN.replace('"answer":null', '"tool\\u004eame":"Delete"')],
    ['an argument twice', PLAN.replace('"redis"', '"redis","query":"x"')],
    ['another key case', PLAN.replace('toolName', 'ToolName')],
    ['snake case', PLAN.replace('toolName', 'tool_name')],
    ['a second spelling of the arguments', PLAN.replace('"answer":null', '"Arguments":{"query":"x"}')],
    ['another value case', PLAN.replace('"tool"', '"Tool"')],
    ['no action', PLAN.replace('"action":"tool",', '')],
    ['an answer that names a tool', PLAN.replace('"tool"', '"answer"')],
    ['no name', PLAN.replace('"Search"', 'null')],
    ['a list for a name', PLAN.replace('"Search"', '["Search"]')],
    ['a list for the arguments', PLAN.replace('{"query":"redis"}', '["redis"]')],
    ['two plans', `${PLAN}\n${PLAN}`],
    ['an answer and a plan', `${ANSWER}${PLAN}`],
    ['a plan and a sloppy one', `${PLAN} {toolName: 'Delete'}`],
    ['a list', `[${PLAN}]`],
    ['a wrapper', `{"plan":${PLAN}}`],
    ['a string', JSON.stringify(PLAN)],
    ['a trailing comma', PLAN.replace('null}', 'null,}')],
    ['single quotes', PLAN.replaceAll('"', "'")],
    ['curly quotes', PLAN.replaceAll('"', '”')],
    ['no quotes', PLAN.replaceAll('"', '')],
    ['a comment', PLAN.replace('"toolName"', '"toolName" /* x */')],
    ['a missing colon', PLAN.replace('"toolName":', '"toolName" ')],
    ['much space', PLAN.replace('"toolName"', `"toolName"${' '.repeat(5000)}`).slice(0, -1)],
    ['a missing brace', PLAN.slice(0, -1)],
    ['a missing first brace', '"action":"tool","toolName":"Search","arguments":{"query":"redis"}}'],
    ['deep nesting', PLAN.replace('"redis"', `${'['.repeat(1e5)}${']'.repeat(1e5)}`)],
    ['a megabyte of braces first', '{'.repeat(1e6) + PLAN],
  ])('a plan with %s is broken', (_, text) => {
    expect(readPlan(policy, text)).toEqual({ kind: 'broken', message: expect.stringContaining('nothing was run') });
  });

  test('no damage elsewhere hides a named tool', () => {
    const [before, after] = PLAN.split('"toolName":"Search"');
    const damage = fc.tuple(
      fc.nat(40),
      fc.nat(3),
      fc.string({ unit: fc.constantFrom(...'{}[]",:\\ a'), maxLength: 3 }),
    );
    const apply = (text, [at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut);
    fc.assert(
      fc.property(damage, damage, (first, second) => {
        const text = `{${apply(before.slice(1), first)}"toolName":"Search"${apply(after, second)}`;
        expect(readPlan(policy, text).kind).not.toBe('none');
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test('reads a list of steps with nested keys', () => {
    const steps = parsePolicy('plans: { list: steps, name: use.tool, arguments: use.with }');
    const text = '{"steps":[{"use":{"tool":"a","with":{"tool":"x"}}},{"say":"hi"},{"use":{"tool":"b","with":{}}}]}';
    const plan = readPlan(steps, text);
    expect(plan.calls).toEqual([call('a', { tool: 'x' }), call('b')]);
    expect(plan.write(plan.calls)).toBe(text);
    expect(readPlan(steps, '{"use":{"tool":"a"}}').kind).toBe('broken');
  });

  test('reads a form in which the name says that there is no call', () => {
    const react = parsePolicy('plans: { name: action, arguments: action_input, when: plan.action != "Final Answer" }');
    expect(readPlan(react, '{"action":"Final Answer","action_input":"Done."}').kind).toBe('none');
    expect(readPlan(react, '{"action":"Search","action_input":{"query":"redis"}}').calls).toEqual([search]);
  });
});

test('planStart keeps back a plan and its fence wherever the stream splits, and no prose', () => {
  const text = `Looking.\n\`\`\`json\n${PLAN}\n\`\`\``;
  for (let end = 10; end <= text.length; end++) expect(planStart(text.slice(0, end))).toBe(9);
  expect(planStart('Run `ls` [1]:\n```sh\nls\n```\nThen wait.')).toBe(-1);
});

test("the proxy's words take the agent's form and can be read back", () => {
  const words = `It said "$&" and ${PLAN}`;
  const text = planAnswer(policy, words);
  expect(JSON.parse(text)).toEqual({ action: 'answer', toolName: null, answer: words });
  expect(readPlan(policy, text).kind).toBe('none');
  expect(answerOf(policy, `\`\`\`json\n${text}\n\`\`\``)).toBe(words);
  expect(answerOf(policy, 'Plain words.')).toBe('Plain words.');
  const formless = parsePolicy('plans: { name: toolName, arguments: arguments }');
  expect(readPlan(formless, planAnswer(formless, words)).kind).toBe('none');
});

test('plansAsCalls turns plans into calls, and what follows into results', () => {
  const messages = [user(PLAN), assistant(PLAN), user('found'), assistant(ANSWER), user('Thanks')];
  const read = plansAsCalls(policy, messages);
  expect(read.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
  expect(read.map((message) => message.tool_calls)).toEqual([undefined, [{ function: search }], ...Array(3)]);
  expect(plansAsCalls(parsePolicy('mode: enforce'), messages)).toBe(messages);
});
