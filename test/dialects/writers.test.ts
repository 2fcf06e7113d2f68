import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/conversation/failure.ts';
import type { Reply } from '../../src/conversation/reply.ts';
import { seal } from '../../src/conversation/seal.ts';
import { chatCompletions } from '../../src/dialects/chat-completions.ts';
import { messages } from '../../src/dialects/messages.ts';
import { native } from '../../src/dialects/native.ts';
import { responses } from '../../src/dialects/responses.ts';
import { plain } from './requests.ts';
import { DIALECTS, objectsOf, type Wire } from './wire.ts';

const durations = { total_duration: 4, load_duration: 1, prompt_eval_duration: 1, eval_duration: 2 };
const usage = { prompt_eval_count: 11, eval_count: 5, ...durations };
const reply = (fields: Partial<Reply> = {}): Reply => ({
  ...{ content: '', thinking: '', calls: [], doneReason: 'stop', usage },
  ...fields,
});
const call = (n: number) => seal(`call_${n}`, { name: 'find', arguments: { n } });
const request = { ...plain('m"\n', 'hi'), stream_options: { include_usage: true } };

describe.each(DIALECTS)('the writer of $path', ({ dialect, gist }) => {
  const writer = () => dialect.read(request).writer;

  it('streams what it would write whole, whatever the text and wherever keep-alives fall', () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', '\n\ndata: [DONE]\n\n', '"}\n{"', '\r'));
    const steps = fc.array(fc.record({ content: text, thinking: text }), { maxLength: 8 });
    const property = fc.property(steps, fc.nat(3), (deltas, count) => {
      const content = deltas.map((delta) => delta.content).join('');
      const thinking = deltas.map((delta) => delta.thinking).join('');
      const whole = reply({ content, thinking, calls: Array.from({ length: count }, (_, n) => call(n)) });
      const stream = writer();
      const body = deltas.map((delta) => (delta.content || delta.thinking ? stream.delta(delta) : stream.keepAlive()));
      const learnt = gist(body.join('') + stream.end(whole));
      expect(learnt).toEqual(gist(writer().whole(whole)));
      const calls = whole.calls.map((_, n) => ({ index: n, name: 'find', arguments: { n } }));
      expect(learnt).toMatchObject({ content, thinking, calls, tokens: [11, 5] });
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });

  it('puts the report on the final object, and only when there is one', () => {
    const report = { outcome: 'refused' as const, refusals: [], repairs: ['name'] };
    for (const write of ['whole', 'end'] as const) {
      expect(objectsOf(writer()[write](reply({ report }))).at(-1).tollcall).toEqual(report);
      expect(writer()[write](reply())).not.toContain('tollcall');
    }
  });

  it('sends an object with every keep-alive', () => {
    const stream = writer();
    const sent = [
      stream.keepAlive(),
      stream.keepAlive(),
      stream.delta({ content: 'a', thinking: '' }),
      stream.keepAlive(),
    ];
    for (const text of sent) expect(objectsOf(text)).not.toEqual([]);
  });

  it('reports an error in mid-stream', () => {
    const stream = writer();
    stream.delta({ content: 'Let me', thinking: '' });
    const [{ error }] = objectsOf(stream.fail(new Failure('upstream_error', 'It broke.')));
    expect(error.message ?? error).toBe('It broke.');
  });
});

describe('/api/chat', () => {
  it('sends calls in a chunk before the last', () => {
    expect(objectsOf(native.read(request).writer.end(reply({ calls: [call(0), call(1)] })))).toMatchObject([
      { done: false, message: { tool_calls: [0, 1].map((index) => ({ id: `call_${index}`, function: { index } })) } },
      { done: true, message: { content: '' }, ...usage },
    ]);
  });

  it('answers a load request without counts', () => {
    const written = JSON.parse(native.read({ model: 'm' }).writer.whole(reply({ doneReason: 'load' })));
    expect(Object.keys(written)).toEqual(['model', 'created_at', 'message', 'done', 'done_reason']);
  });
});

it('writes logprobs where each dialect has them', () => {
  const logprobs = [{ token: 'a', logprob: -1 }];
  expect(JSON.parse(native.read(request).writer.whole(reply({ logprobs }))).logprobs).toEqual(logprobs);
  const { choices } = JSON.parse(chatCompletions.read(request).writer.whole(reply({ logprobs })));
  expect(choices[0].logprobs).toEqual({ content: logprobs });
});

it('names the role once in chat completions, and sends usage only on request', () => {
  const { writer } = chatCompletions.read(plain('m', 'hi'));
  const body = writer.keepAlive() + writer.delta({ content: 'a', thinking: '' }) + writer.end(reply({ content: 'a' }));
  expect(objectsOf(body).map((chunk) => chunk.choices[0].delta.role)).toEqual(['assistant', undefined, undefined]);
  expect(body).not.toContain('usage');
});

it('closes each item of a response before the next, under an index of its own', () => {
  const { writer } = responses.read(request);
  const body =
    writer.delta({ content: 'a', thinking: 'b' }) + writer.end(reply({ content: 'a', calls: [call(0), call(1)] }));
  const events = objectsOf(body);
  expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
  expect(events.filter((event) => event.item).map((event) => `${event.type.slice(21)} ${event.output_index}`)).toEqual(
    [0, 1, 2, 3].flatMap((index) => [`added ${index}`, `done ${index}`]),
  );
  const kinds = events.at(-1).response.output.map((item: Wire) => item.type);
  expect(kinds).toEqual(['reasoning', 'message', 'function_call', 'function_call']);
});

it('never writes null for an empty answer', () => {
  expect(JSON.parse(messages.read(request).writer.whole(reply())).content).toEqual([]);
  const { response } = objectsOf(responses.read(request).writer.end(reply())).at(-1);
  expect(response.output).toMatchObject([{ type: 'message', content: [{ text: '' }] }]);
});
