import type { Message } from '../conversation/conversation.ts';
import type { Policy } from '../policy/policy.ts';
import { isLonger } from '../text/length.ts';
import { answerSum } from './arithmetic.ts';
import { plansAsCalls } from './plans.ts';

/** The proxy's own reply to a message that the model is not asked about. */
export interface Screened {
  reply: string;
  rule: string;
  /** False where the reply is a real answer. */
  refused: boolean;
}

const NOT_BLANK = /[^\s\p{Cf}]/u;
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/gu;
const MANY_ACCENTS = /[\p{M}\uff9e\uff9f]{30}/gu;

/** Judges the user's message if it has just arrived, that is, if nothing but system messages follows it. */
export function screenInput(policy: Policy, messages: readonly Message[]): Screened | undefined {
  const { input } = policy;
  if (!input) return undefined;
  const at = messages.findLastIndex(({ role }) => role !== 'system' && role !== 'developer');
  // Chat completions makes a message of each part, so all the user's messages in a row are judged.
  const before = messages.findLastIndex(({ role }, i) => i <= at && role !== 'user');
  // After a plan, a user message is the tool's result.
  const parts = plansAsCalls(policy, messages.slice(Math.max(0, before), at + 1)).filter(({ role }) => role === 'user');
  if (parts.length === 0) return undefined;
  const content = parts.map((part) => part.content).join('\n');
  const hasImages = parts.some((part) => part.images?.length);

  if (input.empty !== undefined && !hasImages && !NOT_BLANK.test(content)) {
    return { reply: input.empty, rule: 'input.empty', refused: true };
  }
  const { maxLength } = input;
  if (maxLength !== undefined && parts.some((part) => isLonger(part.content, maxLength))) {
    const reply = input.tooLong ?? `That message is too long. Please keep it to ${input.maxLength} characters.`;
    return { reply, rule: 'input.maxLength', refused: true };
  }
  if (input.rules.length > 0) {
    const readings = [...new Set([content, plain(content)])];
    const rule = input.rules.find(({ match }) => readings.some((reading) => match.test(reading)));
    if (rule) return { reply: rule.reply, rule: rule.id, refused: true };
  }
  const answer = input.arithmetic && !hasImages ? answerSum(content) : undefined;
  return answer === undefined ? undefined : { reply: answer, rule: 'input.arithmetic', refused: false };
}

/** The model reads through full-width letters and invisible characters, so the patterns must too. */
function plain(text: string): string {
  // Normalising sorts a run of accents in quadratic time. An invisible joiner ends the run.
  return text.replace(MANY_ACCENTS, '$&\u034f').normalize('NFKC').replace(INVISIBLE, '');
}
