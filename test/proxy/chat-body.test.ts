import fc from 'fast-check';
import { expect, it } from 'vitest';
import { joinBody, spellMessages } from '../../src/ollama/chat-body.ts';

it('spells any messages as JSON that reads back the same, also from bytes', () => {
  const unit = fc.constantFrom('a', ' ', '"', '\\', '\n', '\0', 'é', '😀', '\ud800', '\u2028');
  const text = fc
    .tuple(fc.string({ unit, maxLength: 3 }), fc.constantFrom(0, 0, 500, 17_000))
    .map(([odd, length]) => 'x'.repeat(length) + odd);
  const calls = fc.constant([{ id: 'c', function: { name: 'f', arguments: { a: 1 } } }]);
  const fields = { role: text, content: text, thinking: text, tool_name: text, tool_call_id: text, tool_calls: calls };
  const message = fc.record(
    { ...fields, images: fc.array(text, { minLength: 1, maxLength: 3 }) },
    { requiredKeys: ['role', 'content'] },
  );
  const property = fc.property(fc.array(message, { maxLength: 4 }), (messages) => {
    expect(JSON.parse(Buffer.from(joinBody(spellMessages(messages))).toString())).toEqual(messages);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});
