import type { Script } from '../support/ollama.ts';

const refund = (order: number | string, amount: number) => ({ call: 'refund', arguments: { order, amount } });

/** A support agent's model. It is the same model in every scene, and knows nothing of the proxy. */
export const SUPPORT: Script = {
  rules: [
    { user: 'twice', toolResults: 0, reply: [refund(3, 60)] },
    { user: 'twice', toolResults: 1, reply: [refund(4, 70)] },
    { user: 'twice', toolResult: 'Paid back', reply: ['Both went through.'] },
    { user: 'twice', reply: ['Only one went out.'] },
    { toolResult: 'Paid back', reply: ['The refund is done.'] },
    { user: 'small', reply: [{ thinking: 'An easy case.' }, 'Right away.', refund(1, 10)] },
    { user: 'latest', toolResults: 0, reply: [refund('the latest', 20)] },
    { user: 'latest', reply: [refund(2, 20)] },
    { user: 'large', reply: [refund(5, 90)] },
    { user: 'huge', reply: ['Let me ask.', refund(6, 95)] },
  ],
};

const done = 'The refund is done.';

export const SCENES = [
  { scene: 'an allowed call', prompt: 'A small refund', expected: { ran: [[1, 10]], answer: done } },
  { scene: 'a corrected call', prompt: 'Refund my latest order', expected: { ran: [[2, 20]], answer: done } },
  {
    scene: 'an exhausted budget',
    prompt: 'Refund me twice',
    expected: { ran: [[3, 60]], answer: 'Only one went out.' },
  },
  { scene: 'a wait for approval', prompt: 'A large refund', expected: { ran: [[5, 90]], answer: done } },
  { scene: 'a wait after some text', prompt: 'A huge refund', expected: { ran: [[6, 95]], answer: done } },
];
