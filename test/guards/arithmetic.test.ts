import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answerSum } from '../../src/guards/arithmetic.ts';

test.each([
  ['Calculate 17*19', '17*19 = 323'],
  ['what is 0.1 + 0.2?', '0.1 + 0.2 = 0.3'],
  ['2+2', '2+2 = 4'],
  ['10-4=', '10-4 = 6'],
  ["What's 10/4?", '10/4 = 2.5'],
  ['Please compute: (1,200 - 200) ÷ 8.', '(1,200 - 200) ÷ 8 = 125'],
  ['what is 17 x 19', '17 x 19 = 323'],
  ['-2^2', '-2^2 = -4'],
  ['2^3^2', '2^3^2 = 512'],
  ['2 ** -2', '2 ** -2 = 0.25'],
  ['calculate 5 - 5', '5 - 5 = 0'],
  ['2 / 3', '2 / 3 = 2/3, about 0.666667'],
  ['99999999999999999999 * 10', '99999999999999999999 * 10 = 999999999999999999990'],
])('answers %s', (message, answer) => expect(answerSum(message)).toBe(answer));

test.each([
  ...['4512', '-5', '2024-01-15', 'What is 2024-01-15?', '12/25', '3/12/2025', '555-1234', '(555) 123-4567'],
  ...['+1 555 123 4567', '+1-555-123-4567', 'what is 24/7', '1920x1080', '10-20', '1.2.3', '007*2', '12 / 25 / 2024'],
  ...['Calculate 17*19 and restart redis', 'what is order 12+1', '1 / 0', '9^9^9', '2^0.5', '(1+2', '1+', ''],
])('leaves "%s" to the model', (message) => expect(answerSum(message)).toBeUndefined());

test('agrees with big integers', () => {
  const number = fc.bigInt(0n, 10n ** 30n);
  fc.assert(
    fc.property(number, number, number, (a, b, c) => {
      expect(answerSum(`calculate ${a} - ${b} * ${c}`)?.split(' = ')[1]).toBe(String(a - b * c));
      expect(answerSum(`calculate ${a} / (${b} + 1) * (1 + ${b})`)?.split(' = ')[1]).toBe(String(a));
    }),
    { seed: 1 },
  );
});

test('never throws', () => {
  const unit = fc.constantFrom(...'0129+-*/^(). ,=');
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 14 }), (sum) => {
      expect(answerSum(`calculate ${sum}`) ?? ' = 0').toMatch(/ = -?\d/);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
