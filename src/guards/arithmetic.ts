/** A numerator and a positive denominator. */
type Fraction = readonly [bigint, bigint];

const MAX_LENGTH = 200;
const MAX_DIGITS = 400;
const ROUNDED_DECIMALS = 6;

const QUESTION = /^(?:please,? )?(?:(calculate|compute|evaluate|work out):? |(what is|what['’]s|how much is) )?/i;
const TOKEN = /[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\*\*|\S/g;
const NUMBER = /^(?:0|[1-9][\d,]*)(?:\.\d+)?$/;
const SIGNS: Record<string, string> = { '×': '*', x: '*', '÷': '/', '−': '-', '**': '^' };
/** Dates, phone numbers, sizes and figures of speech. */
const NO_SUM =
  /^\d+([-/])\d+\1\d+(?:-\d+)*$|^\d\d? \/ \d\d? \/ \d{4}$|^\d{3,}-\d{4}$|^\+|^\d+x\d+$|^(?:24\/7|9\/11|50\/50)$/;
/** With no question around it, a dash or a tight slash is more often a range, a code or a date. */
const SURELY_A_SUM = /[*×÷^]|\d ?\+| \/ /;

class NotASum extends Error {}

/** The exact answer, if the whole of `message` is a sum. */
export function answerSum(message: string): string | undefined {
  if (message.length > MAX_LENGTH) return undefined;
  const text = message.trim().replace(/\s+/g, ' ');
  const [lead = '', order, question] = QUESTION.exec(text) ?? [];
  const sum = text.slice(lead.length).replace(/ ?=? ?[?.]?$/, '');
  if (!order && NO_SUM.test(sum)) return undefined;
  if (!order && !question && !text.includes('=') && !SURELY_A_SUM.test(sum)) return undefined;
  const tokens = (sum.match(TOKEN) ?? []).map((token) => SIGNS[token] ?? token);
  if (tokens.filter((token) => NUMBER.test(token)).length < 2) return undefined;
  try {
    const value = readSum(tokens);
    return tokens.length === 0 ? `${sum} = ${spell(value)}` : undefined;
  } catch (error) {
    if (error instanceof NotASum) return undefined;
    throw error;
  }
}

function take(tokens: string[], ...signs: string[]): string | undefined {
  return signs.includes(tokens[0] ?? '') ? tokens.shift() : undefined;
}

function readSum(tokens: string[]): Fraction {
  let [a, b] = readProduct(tokens);
  for (let sign = take(tokens, '+', '-'); sign; sign = take(tokens, '+', '-')) {
    const [c, d] = readProduct(tokens);
    [a, b] = fraction(sign === '+' ? a * d + c * b : a * d - c * b, b * d);
  }
  return [a, b];
}

function readProduct(tokens: string[]): Fraction {
  let [a, b] = readPower(tokens);
  for (let sign = take(tokens, '*', '/'); sign; sign = take(tokens, '*', '/')) {
    const [c, d] = readPower(tokens);
    [a, b] = sign === '*' ? fraction(a * c, b * d) : fraction(a * d, b * c);
  }
  return [a, b];
}

function readPower(tokens: string[]): Fraction {
  if (take(tokens, '-')) {
    const [a, b] = readPower(tokens);
    return [-a, b];
  }
  const [a, b] = readOperand(tokens);
  if (!take(tokens, '^')) return [a, b];
  const [exponent, root] = readPower(tokens);
  const times = abs(exponent);
  if (root !== 1n || times > 4 * MAX_DIGITS || (a === 0n && times === 0n)) throw new NotASum();
  return exponent < 0n ? fraction(b ** times, a ** times) : fraction(a ** times, b ** times);
}

function readOperand(tokens: string[]): Fraction {
  if (take(tokens, '(')) {
    const value = readSum(tokens);
    if (!take(tokens, ')')) throw new NotASum();
    return value;
  }
  const token = tokens.shift() ?? '';
  if (!NUMBER.test(token)) throw new NotASum();
  const [whole = '', decimals = ''] = token.replaceAll(',', '').split('.');
  return fraction(BigInt(whole + decimals), 10n ** BigInt(decimals.length));
}

function fraction(top: bigint, bottom: bigint): Fraction {
  const limit = 10n ** BigInt(MAX_DIGITS);
  if (bottom === 0n || abs(top) >= limit || abs(bottom) >= limit) throw new NotASum();
  let [divisor, rest] = [abs(top), abs(bottom)];
  while (rest !== 0n) [divisor, rest] = [rest, divisor % rest];
  if (bottom < 0n) divisor = -divisor;
  return [top / divisor, bottom / divisor];
}

function abs(value: bigint): bigint {
  return value < 0n ? -value : value;
}

/** In decimals where they end; else as a fraction, with its rounded value. */
function spell([top, bottom]: Fraction): string {
  const enough = bottom.toString(2).length;
  const ends = 10n ** BigInt(enough) % bottom === 0n;
  const places = ends ? enough : ROUNDED_DECIMALS;
  const digits = ((2n * abs(top) * 10n ** BigInt(places) + bottom) / (2n * bottom))
    .toString()
    .padStart(places + 1, '0');
  const decimals = `.${digits.slice(-places)}`.replace(/\.?0*$/, '');
  const value = `${top < 0n ? '-' : ''}${digits.slice(0, -places)}${decimals}`;
  return ends ? value : `${top}/${bottom}, about ${value}`;
}
