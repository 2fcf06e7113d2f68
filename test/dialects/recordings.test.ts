import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/conversation/failure.ts';
import { seal } from '../../src/conversation/seal.ts';
import type { Dialect } from '../../src/dialects/dialect.ts';
import { native } from '../../src/dialects/native.ts';
import { DIALECTS, objectsOf, recording, type Wire } from './wire.ts';

const CASES = [
  'text',
  'tool-call',
  'parallel-calls',
  'text-then-call',
  'thinking',
  'thinking-then-call',
  'after-tool-result',
];

const read = (dialect: Dialect, name: string) => dialect.read(JSON.parse(recording(name).request.body));

/** What `dialect` writes for a recorded request, given what `/api/chat` streamed in the same case. */
function replay(dialect: Dialect, folder: string, name: string, suffix: string): string {
  const chunks = objectsOf(recording(`api-chat/${name}.stream`).body);
  const deltas = chunks.map(({ message }) => ({ content: message.content, thinking: message.thinking ?? '' }));
  const reply = {
    content: deltas.map((delta) => delta.content).join(''),
    thinking: deltas.map((delta) => delta.thinking).join(''),
    calls: chunks.flatMap((chunk) => chunk.message.tool_calls ?? []).map((call) => seal(call.id, call.function)),
    doneReason: chunks.at(-1).done_reason,
    usage: chunks.at(-1),
  };
  const { conversation, writer } = read(dialect, `${folder}/${name}${suffix}`);
  if (!conversation.stream) return writer.whole(reply);
  const text = deltas.filter((delta) => delta.content || delta.thinking).map((delta) => writer.delta(delta));
  return text.join('') + writer.end(reply);
}

/** Without what varies from run to run, and the counts, which the gist covers. */
function stable(value: Wire): Wire {
  const varies = /^(id|\w+_id|created|\w+_at|\w+_duration|\w+_tokens|\w+_count|sequence_number)$/;
  return JSON.parse(JSON.stringify(value, (key, inner) => (varies.test(key) && inner !== null ? typeof inner : inner)));
}

describe.each(DIALECTS)('$path against its recordings', ({ path, folder, dialect, gist }) => {
  describe.each(['', '.stream'])('NAME%s.json', (suffix) => {
    it.each(CASES)('reads %s into the conversation that /api/chat gives', (name) => {
      const { model, messages, tools, stream } = read(native, `api-chat/${name}${suffix}`).conversation;
      const unnamed = messages.map(({ tool_name, ...message }) => message);
      expect(read(dialect, `${folder}/${name}${suffix}`).conversation).toMatchObject({
        model,
        messages: unnamed,
        tools,
        stream,
      });
    });

    it.each(CASES)('writes for %s what Ollama does', (name) => {
      const recorded = gist(recording(`${folder}/${name}${suffix}`).body);
      // Ollama's responses dialect loses the text before a call.
      if (path === '/v1/responses' && name === 'text-then-call') recorded.content = 'Let me check.';
      const written = gist(replay(dialect, folder, name, suffix));
      expect({ ...written, tokens: written.tokens[1] }).toEqual({ ...recorded, tokens: recorded.tokens[1] });
    });

    it('says that a reply was cut off', () => {
      const { ending, content, calls } = gist(replay(dialect, folder, 'cut-off-in-call', suffix));
      const expected = { '/v1/responses': 'incomplete', '/v1/messages': 'max_tokens' }[path] ?? 'length';
      expect({ ending, content, calls }).toEqual({ ending: expected, content: '', calls: [] });
    });
  });

  it.each(['text', 'parallel-calls', 'thinking-then-call'])('writes every field that Ollama does for %s', (name) => {
    const recorded = JSON.parse(recording(`${folder}/${name}`).body);
    expect(stable(JSON.parse(replay(dialect, folder, name, '')))).toMatchObject(
      stable({ ...recorded, tools: undefined }),
    );
  });

  it('streams text in the same events as Ollama, under the same type', () => {
    const { body, headers } = recording(`${folder}/text.stream`);
    const written = replay(dialect, folder, 'text', '.stream');
    const framing = (text: string) => text.replace(/\{.*/g, '{}');
    expect(framing(written)).toBe(framing(body));
    expect(read(dialect, `${folder}/text.stream`).writer.streamType).toBe(headers['Content-Type']);
  });

  it('writes errors as Ollama does', () => {
    const written = dialect.error(new Failure('unknown_model', "model 'absent' not found"));
    expect(stable(JSON.parse(written))).toEqual(stable(JSON.parse(recording(`${folder}/unknown-model`).body)));
  });
});
