import { expect, test } from 'vitest';
import { outcome, slips, split } from './support.ts';

test.each(slips)('$id: $about', ({ tools, reply, expect: expected }) => {
  const whole = outcome(tools, reply);
  if (expected.dispatch) expect(whole.calls).toEqual(expected.dispatch);
  else if (expected.text) expect(whole).toEqual({ text: reply.content });
  else expect(whole).toHaveProperty('refused');

  expect(outcome(tools, reply, { chunks: [...reply.content] })).toEqual(whole);
  for (let cut = 1; cut < reply.content.length; cut++) {
    expect(outcome(tools, reply, { chunks: split(reply.content, [cut]) })).toEqual(whole);
  }
});
